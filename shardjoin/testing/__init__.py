"""Comparing a cluster's answer with that of one node that holds all the data."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.wording import counted

if TYPE_CHECKING:
    from shardjoin.client import Session
    from shardjoin.result import Result

__all__ = ["assert_same_on_one_node"]

SHOWN_ROWS = 10
FLOAT_TOLERANCE = 1e-9  # a sum's last digits depend on the order of its terms

Row: TypeAlias = tuple[Any, ...]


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
    got, expected = _multiset(sharded.rows()), _multiset(whole.rows())
    lost, surplus = _without_near_pairs(expected - got, got - expected)
    if lost or surplus:
        yield f"Rows: {got.total():,} on the cluster, {expected.total():,} on one node"
    repeated = Counter({row: count for row, count in surplus.items() if row in expected})
    yield from _section("Lost", lost)
    yield from _section("Repeated", repeated)
    yield from _section("Not on one node", surplus - repeated)
    ours, theirs = (_multiset([each.totals] if each.totals else []) for each in (sharded, whole))
    if any(_without_near_pairs(ours, theirs)):
        yield f"Totals: {sharded.totals} on the cluster, {whole.totals} on one node"


def _section(title: str, rows: Counter[Row]) -> Iterator[str]:
    if rows:
        yield f"{title}, {counted(rows.total(), 'row')}:"
    for row, count in rows.most_common(SHOWN_ROWS):
        yield f"  {row}" + f" × {count:,}" * (count > 1)
    if len(rows) > SHOWN_ROWS:
        yield f"  and {len(rows) - SHOWN_ROWS:,} others"


def _multiset(rows: Sequence[Row]) -> Counter[Row]:
    return Counter(map(_hashable, rows))


def _hashable(value: Any) -> Any:
    """Every NaN becomes one object, which a tuple takes to equal itself."""
    if isinstance(value, list | tuple):
        return tuple(map(_hashable, value))
    return math.nan if isinstance(value, float) and math.isnan(value) else value


def _without_near_pairs(
    left: Counter[Row], right: Counter[Row]
) -> tuple[Counter[Row], Counter[Row]]:
    """Takes out of both the rows that differ only in the last digits of their floats."""
    left, right, others = left.copy(), right.copy(), _by_shape(right)
    for shape, ours in _by_shape(left).items():
        theirs = others[shape]
        while ours and theirs:
            (floats, row), (other_floats, other) = ours[-1], theirs[-1]
            if all(map(_is_near, floats, other_floats)):
                left[row] -= 1
                right[other] -= 1
                del ours[-1], theirs[-1]
            else:
                (ours if floats > other_floats else theirs).pop()
    return +left, +right


def _by_shape(rows: Counter[Row]) -> defaultdict[Hashable, list[tuple[list[float], Row]]]:
    """The rows that are equal but for their finite floats, in the order of those."""
    groups = defaultdict(list)
    for row in rows.elements():
        floats: list[float] = []
        groups[_shape(row, floats)].append((floats, row))
    for group in groups.values():
        group.sort(key=lambda item: item[0])
    return groups


def _shape(value: Hashable, floats: list[float]) -> Hashable:
    if isinstance(value, tuple):
        return tuple(_shape(item, floats) for item in value)
    if isinstance(value, float) and math.isfinite(value):
        floats.append(value)
        return float
    return value


def _is_near(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=FLOAT_TOLERANCE)
