"""What a mode makes of a statement: its rewrite, and what `check` finds wrong with it.

Nothing is called safe unless `check` looked at the whole statement and found no fault.
"""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from difflib import SequenceMatcher
from functools import partial

from shardjoin.rewriter.check.finding import Finding, FindingKind
from shardjoin.rewriter.check.statement import StatementReview
from shardjoin.rewriter.modes import all_changes
from shardjoin.rewriter.modes.changes import Decision
from shardjoin.rewriter.modes.edits import Edit, apply_edits
from shardjoin.rewriter.modes.text_edits import text_edits
from shardjoin.rewriter.statements import SelectStatement
from shardjoin.semantics.errors import Error
from shardjoin.server.errors import reported
from shardjoin.server.play.inspector import Data, Inspector
from shardjoin.server.play.text import StatementText

_UNPROVED = (FindingKind.UNCHECKED, FindingKind.ASSUMES_COPIES)
_TOKEN = re.compile(r"\w+|\s+|.")


def reviewed(inspector: Inspector, text: StatementText, mode: str) -> Data:
    """`mode` holds wherever the text sets no other. A failure here must not cost the answer."""
    is_auto = text.modes(mode) == {"auto"}
    if not text.glance.runs_a_query or (is_auto and inspector.is_gateway):  # its route says all
        return {"findings": []}
    try:
        with inspector.review(text.sql, mode) as review:
            if review is None:
                return {"findings": []}
            findings = [] if is_auto else review.findings()
            return {"findings": list(map(_finding, findings)), **_rewrite(review, findings)}
    except Exception as exception:
        error = reported(exception)
        findings = [] if is_auto else [Finding.unchecked(error)]
        return {"findings": list(map(_finding, findings)), "noRewrite": error.message}


def as_forwarded(sql: str, edited: str) -> Data:
    """The rewrite that a gateway made, told from the two texts."""
    before, after = _TOKEN.findall(sql), _TOKEN.findall(edited)
    pieces = [
        {"before": "".join(before[a:b]), "after": "".join(after[c:d]), "changed": tag != "equal"}
        for tag, a, b, c, d in SequenceMatcher(None, before, after).get_opcodes()
    ]
    return {"rewrite": {"pieces": pieces, "decisions": []}}


def _finding(finding: Finding) -> Data:
    is_unproved = finding.kind in _UNPROVED
    level = "unproved" if is_unproved else "advice" if finding.kind.is_warning else "wrong"
    return {**asdict(finding), "level": level}


def _rewrite(review: StatementReview, findings: Sequence[Finding]) -> Data:
    if not isinstance(review.statement, SelectStatement) or not review.queries:
        return {}
    sql, prover = review.source.script, review.queries[0].prover
    try:
        changes = all_changes(prover)
    except Error as refusal:
        return {"noRewrite": refusal.message}
    edits = text_edits(prover.tree, changes, sql)
    decisions = sorted(changes.decisions.values(), key=partial(_offset, sql))
    faults = [_finding(each) for each in findings if _finding(each)["level"] != "advice"]
    return {
        "isProved": bool(decisions) and not faults,
        "rewrite": {
            "pieces": list(_pieces(sql, edits, decisions)),
            "decisions": [{**asdict(d), "level": _level(d, faults)} for d in decisions],
        },
    }


def _level(decision: Decision, faults: Sequence[Data]) -> object:
    """A fault elsewhere may still reach this join, through a subquery or a CTE."""
    place = decision.line, decision.column
    own = (fault["level"] for fault in faults if (fault["line"], fault["column"]) == place)
    return next(own, "unproved") if faults else "safe"


def _pieces(sql: str, edits: list[Edit], decisions: list[Decision]) -> Iterator[dict[str, object]]:
    """The two texts side by side: what they share, what differs, and where each decision falls."""
    after, at, at_after = apply_edits(sql, edits), 0, 0
    marks = deque(enumerate(_offset(sql, decision) for decision in decisions))

    def taken(text: str) -> str:
        """With the space that `apply_edits` may have put before it."""
        nonlocal at_after
        start = at_after
        at_after += len(text) + (not after.startswith(text, start))
        return after[start:at_after]

    for edit in [*sorted(edits, key=lambda edit: edit[:2]), Edit(len(sql), len(sql), "")]:
        while marks and marks[0][1] <= edit.start:
            number, offset = marks.popleft()
            yield {"before": sql[at:offset], "after": taken(sql[at:offset])}
            yield {"decision": number}
            at = max(at, offset)
        yield {"before": sql[at : edit.start], "after": taken(sql[at : edit.start])}
        yield {"before": sql[edit.start : edit.end], "after": taken(edit.text), "changed": True}
        at = edit.end


def _offset(sql: str, decision: Decision) -> int:
    if decision.line is None or decision.column is None:
        return len(sql)
    return len(sql) - len(sql.split("\n", decision.line - 1)[-1]) + decision.column - 1
