"""Comparing a cluster's answer with that of one node that holds all the data."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.wording import counted

if TYPE_CHECKING:
    from shardjoin.client import Session
    from shardjoin.formats.comparison import Row
    from shardjoin.result import Result

__all__ = ["assert_same_on_one_node"]

SHOWN_ROWS = 10


def assert_same_on_one_node(
    db: Session,
    sql: str,
    settings: Mapping[str, object] | None = None,
    parameters: Mapping[str, object] | None = None,
) -> None:
    """Fail, showing the rows lost or repeated, unless one node gives the same rows in any order."""
    __tracebackhide__ = True
    from shardjoin.client import Session
    from shardjoin.rewriter.sql import parse
    from shardjoin.rewriter.statements import SelectStatement
    from shardjoin.testing.one_node import on_one_node

    statement = parse(sql, parameters=parameters)
    if not isinstance(statement, SelectStatement) or statement.outfile:
        raise Error(Code.BAD_ARGUMENTS, "Only the rows of a SELECT can be compared")
    sharded = db.query(sql, settings, parameters)
    with on_one_node(db._session) as session:
        whole = Session(session).query(sql, settings, parameters)
    if differences := list(_differences(sharded, whole)):
        mode = sharded._output.settings.distributed_product_mode
        heading = f"Under distributed_product_mode = '{mode}' the answer is not that of one node."
        columns = f"Columns: {', '.join(whole.columns)}"
        raise AssertionError("\n".join([heading, sql.strip(), columns, *differences]))


def _differences(sharded: Result, whole: Result) -> Iterator[str]:
    from shardjoin.formats.comparison import RowDifference

    got, expected = sharded.rows(), whole.rows()
    if difference := RowDifference.of(got, expected):
        yield f"Rows: {len(got):,} on the cluster, {len(expected):,} on one node"
    yield from _section("Lost", difference.lost)
    yield from _section("Repeated", difference.repeated)
    yield from _section("Not on one node", difference.foreign)
    if RowDifference.of(*([each.totals] if each.totals else [] for each in (sharded, whole))):
        yield f"Totals: {sharded.totals} on the cluster, {whole.totals} on one node"


def _section(title: str, rows: Counter[Row]) -> Iterator[str]:
    if rows:
        yield f"{title}, {counted(rows.total(), 'row')}:"
    for row, count in rows.most_common(SHOWN_ROWS):
        yield f"  {row}" + f" × {count:,}" * (count > 1)
    if len(rows) > SHOWN_ROWS:
        yield f"  and {len(rows) - SHOWN_ROWS:,} others"
