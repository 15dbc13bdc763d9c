"""Which granules a condition rules out, from their least and greatest values."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from shardjoin.semantics.expr import Call, Column, Expr, Literal
from shardjoin.semantics.types import DataType
from shardjoin.shard.storage.index import Range

# Given each stored column's position, and the range at each, whether a row may meet the condition.
Test: TypeAlias = Callable[[Mapping[str, int], Sequence[Range]], bool]

_MAY_HOLD: dict[str, Callable[[Any, Any, Any], bool]] = {
    "equals": lambda low, high, value: low <= value <= high,
    "less": lambda low, high, value: low < value,
    "lessOrEquals": lambda low, high, value: low <= value,
    "greater": lambda low, high, value: high > value,
    "greaterOrEquals": lambda low, high, value: high >= value,
}
MIRRORED = {
    "less": "greater",
    "lessOrEquals": "greaterOrEquals",
    "greater": "less",
    "greaterOrEquals": "lessOrEquals",
}


def range_test(condition: Expr | None, names: Mapping[Column, str]) -> Test | None:
    """None where the condition says nothing about ranges."""
    match condition:
        case Call("and", args):
            tests = [test for arg in args if (test := range_test(arg, names))]
            return (lambda *stored: all(test(*stored) for test in tests)) if tests else None
        case Call("or", args):
            tests = [test for arg in args if (test := range_test(arg, names))]
            if len(tests) == len(args):
                return lambda *stored: any(test(*stored) for test in tests)
        case Call("in", (Column() as column, *items)) if column in names:
            if all(compares_as_stored(column, item) for item in items):
                values = sorted(item.value for item in items)  # type: ignore[attr-defined]
                return _column_test(names[column], _overlaps, values)
        case Call("_inSet", (Column() as column, Literal(tuple(values)))) if column in names:
            if set(map(type, values)) <= {int, bytes}:
                return _column_test(names[column], _overlaps, sorted(values))  # type: ignore[type-var]
        case Call(name, (Literal() as literal, Column() as column)) if name in _MAY_HOLD:
            mirrored = Call(MIRRORED.get(name, name), (column, literal), condition.type)
            return range_test(mirrored, names)
        case Call(name, (Column() as column, Literal() as literal)) if name in _MAY_HOLD:
            # ClickHouse does not order UUIDs by their bytes.
            ordered = name == "equals" or not column.type.descriptor.key_order
            if column in names and ordered and compares_as_stored(column, literal):
                return _column_test(names[column], _MAY_HOLD[name], literal.value)
    return None


def _column_test(name: str, may_hold: Callable[[Any, Any, Any], bool], operand: object) -> Test:
    def test(positions: Mapping[str, int], ranges: Sequence[Range]) -> bool:
        ends = ranges[positions[name]] if name in positions else None
        return ends is None or may_hold(*ends, operand)

    return test


def _overlaps(low: Any, high: Any, values: Sequence[Any]) -> bool:
    first = bisect_left(values, low)
    return first < len(values) and values[first] <= high


def compares_as_stored(column: Column, item: Expr) -> bool:
    """Whether their stored values compare as they do."""
    if not isinstance(item, Literal) or not isinstance(item.value, int | bytes):
        return False
    both_integers = column.type.is_integer and item.type.is_integer
    return both_integers or column.type == item.type or _unit(column.type) == _unit(item.type)


def _unit(type_: DataType) -> DataType:
    return replace(type_.plain, timezone=None, precision=0)
