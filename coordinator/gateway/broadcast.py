"""Whether GLOBAL is cheap: every shard is sent the whole right side, and holds it in memory."""

from __future__ import annotations

from collections.abc import Mapping

from sqlglot import exp

from shardjoin.coordinator.gateway.requester import Requester
from shardjoin.rewriter.modes.expansion import views_around
from shardjoin.rewriter.sql import span
from shardjoin.upstream.errors import Refusal
from shardjoin.upstream.parts import Size

# A row costs its own bytes in the temporary table and again in the join, and a hash table's slot.
_COPIES, _SLOT_BYTES = 2, 64
_BYTE_LIMITS = (
    "max_memory_usage",
    "max_bytes_in_join",
    "max_bytes_in_set",
    "max_bytes_to_transfer",
)
_ROW_LIMITS = ("max_rows_in_join", "max_rows_in_set", "max_rows_to_transfer")
_REDUCING = ("where", "prewhere", "group", "having", "limit", "distinct")


def most_rows(size: Size, wished: int, settings: Mapping[str, str]) -> int:
    """That a right side may have, if its rows are like these."""
    row_bytes = _COPIES * size.bytes // max(size.rows, 1) + _SLOT_BYTES
    units = dict.fromkeys(_BYTE_LIMITS, row_bytes) | dict.fromkeys(_ROW_LIMITS, 1)
    limits = {name: int(settings[name]) for name in units if settings.get(name, "").isdecimal()}
    return min([wished, *(limit // units[name] for name, limit in limits.items() if limit)])


def is_reduced_to(most: int, side: exp.Expr, sql: str, requester: Requester) -> bool:
    """A filter may leave little of a large table. The server counts, and stops past `most`."""
    is_own_text = isinstance(side, exp.Subquery) and not views_around(side)
    selects = side.find_all(exp.Select) if is_own_text else ()
    if not any(select.args.get(clause) for select in selects for clause in _REDUCING):
        return False
    start, end = span(side.this)
    count = f"SELECT count() FROM (SELECT 1 FROM ({sql[start:end]}\n) LIMIT {most + 1})"
    try:
        return int(requester.rows(count, requester.context)[0][0]) <= most
    except (Refusal, IndexError):  # it leans on a WITH outside it
        return False
