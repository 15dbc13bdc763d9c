"""`additional_result_filter` as a WHERE around the query.

Under the analyzer the setting travels to the shards, where it meets columns that are not yet the
result's. The query then fails, or gives the rows that the filter should have dropped.
"""

from __future__ import annotations

from itertools import accumulate

from shardjoin.coordinator.gateway.glance import BRACKETS, Glance

RESULT_FILTER = "additional_result_filter"


def with_filter_outside(query: Glance, condition: str) -> str:
    """The SETTINGS and FORMAT at its end stay there, since they are for the whole statement."""
    query = query.without([each for each in query.assignments if each.name == RESULT_FILTER])
    depths = accumulate(BRACKETS.get(word, 0) for word in query.words)
    outermost = [at for at, depth in enumerate(depths) if not depth]
    last = max((at for at in outermost if query.word(at) == "SELECT"), default=0)
    clauses = {each.at - 1 for each in query.assignments if query.word(each.at - 1) == "SETTINGS"}
    clauses |= {query.format_at - 1} if query.format_at else set()
    ends = (at for at in outermost if at > last and (at in clauses or query.word(at) == ";"))
    end = query.lexemes[next(ends, len(query.words)) - 1].end
    return f"SELECT * FROM ({query.sql[:end]}) WHERE ({condition}\n){query.sql[end:]}"
