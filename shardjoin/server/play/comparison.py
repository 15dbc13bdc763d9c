"""One query under all five modes, each answer held against that of `auto`."""

from __future__ import annotations

import uuid
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from shardjoin.formats.arrow import columns_of
from shardjoin.formats.comparison import Row, RowDifference, hashable
from shardjoin.rewriter.modes.text_edits import MODE_SETTING
from shardjoin.semantics.errors import Code, Error
from shardjoin.server.call import HttpCall
from shardjoin.server.play import cells
from shardjoin.server.play.answer import Answer
from shardjoin.server.play.inspector import Data, Inspector
from shardjoin.server.play.review import reviewed
from shardjoin.server.play.text import StatementText
from shardjoin.shard.batch import Batch

COMPARED_ROWS, SHOWN_ROWS = 200_000, 10
_OTHER_MODES = ("local", "global", "allow", "deny")


def compare(call: HttpCall, inspector: Inspector, sql: str) -> Data:
    text = StatementText(sql).without_modes()
    if not text.is_query:
        raise Error(Code.BAD_ARGUMENTS, "Only a SELECT can be compared, so nothing was run")
    exact = _answer(call, text, "auto")
    modes: list[Data] = [{"mode": "auto", **exact.summary(), "findings": []}]
    for mode in _OTHER_MODES:
        findings = reviewed(inspector, text, mode)["findings"]
        answer = _answer(call, text, mode)
        difference = _difference(answer, exact)
        modes.append(
            {"mode": mode, **answer.summary(), "findings": findings, "difference": difference}
        )
    return {
        "release": inspector.release_for(text.sql),
        "columns": cells.header(exact.output),
        "modes": modes,
    }


def _answer(call: HttpCall, text: StatementText, mode: str) -> Answer:
    """Whatever its words seemed to say, the backend refuses to let it write."""
    submission = call.submission(text.sql)
    settings = {**submission.settings, MODE_SETTING: mode}
    submission = replace(submission, query_id=str(uuid.uuid4()), settings=settings, only_reads=True)
    answer = Answer.of(call, submission, COMPARED_ROWS)
    if answer.error and answer.error.code == Code.QUERY_WAS_CANCELLED:
        raise answer.error
    return answer


def _difference(answer: Answer, exact: Answer) -> Data | None:
    """None unless both are whole."""
    if any(a.error or a.stats.shards_skipped or not a.is_all_kept for a in (answer, exact)):
        return None
    rows = RowDifference.of(_values(answer, answer.kept), _values(exact, exact.kept))
    totals = (
        _values(a, [] if a.output.totals is None else [a.output.totals]) for a in (answer, exact)
    )
    return {
        "lost": _sample(rows.lost, exact),
        "repeated": _sample(rows.repeated, answer),
        "foreign": _sample(rows.foreign, answer),
        "totalsDiffer": bool(RowDifference.of(*totals)),
    }


def _values(answer: Answer, batches: list[Batch]) -> Iterator[Row]:
    for batch in batches:
        arrays = columns_of(batch, len(answer.output.types))
        yield from zip(*(array.to_pylist() for array in arrays), strict=True)


def _sample(rows: Counter[Row], answer: Answer) -> Data:
    """The first few that the answer has."""
    wanted, found, times = dict(rows), list[Batch](), []
    for batch in answer.kept if rows else ():
        for at, row in enumerate(_values(answer, [batch])):
            if count := wanted.pop(hashable(row), 0):
                found.append(batch.slice(at, 1))
                times.append(count)
            if len(found) == SHOWN_ROWS:
                break
        if len(found) == SHOWN_ROWS or not wanted:
            break
    return {
        "count": rows.total(),
        "rows": list(cells.rows_of(answer.output, found)),
        "times": times,
    }
