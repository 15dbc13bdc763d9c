"""Comparisons, exact between any two numbers."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.semantics.expr import Call
from shardjoin.semantics.functions.constants import midnight_zone
from shardjoin.semantics.supertype import common_type
from shardjoin.semantics.types import STRING, DataType, Kind
from shardjoin.shard.batch import layout
from shardjoin.shard.functions import calendar, strings, substrings, vectors
from shardjoin.shard.functions.convert import convert, to_floats
from shardjoin.shard.functions.kernels.arithmetic import aligned
from shardjoin.shard.functions.lists import comparable, paired_ranks
from shardjoin.shard.functions.registry import Compute, Result, kernel, prepared
from shardjoin.shard.functions.vectors import Mask, Vector, numbers

_MANY_ROWS = 1 << 14

_Relation = Callable[[Vector, Vector], Vector]
_RELATIONS: dict[str, tuple[_Relation, str]] = {
    "equals": (operator.eq, "equal"),
    "notEquals": (operator.ne, "not_equal"),
    "less": (operator.lt, "less"),
    "lessOrEquals": (operator.le, "less_equal"),
    "greater": (operator.gt, "greater"),
    "greaterOrEquals": (operator.ge, "greater_equal"),
    "isNotDistinctFrom": (operator.eq, "equal"),
}


@prepared("equals notEquals less lessOrEquals greater greaterOrEquals", broadcasts=True)
def _compare(call: Call) -> Callable[[pa.Array, pa.Array], Mask]:
    left, right = (arg.type.plain for arg in call.args)
    relation = _RELATIONS[call.name][0]
    if strings.BYTES in (layout(left), layout(right)):
        return lambda *arrays: _compare_strings(call, *arrays)
    if left.elements or left.kind is Kind.TUPLE:
        return lambda *arrays: relation(*_nested_ranks(call, *arrays))
    if left == right:
        return lambda a, b: np.asarray(relation(numbers(a), numbers(b)), bool)
    return lambda a, b: np.asarray(_compare_numbers(call, numbers(a), numbers(b)), bool)


@prepared("isNotDistinctFrom", broadcasts=True)
def _not_distinct(call: Call) -> Compute:
    equal = _compare(call)

    def compute(left: pa.Array, right: pa.Array) -> Result:
        first, second = vectors.validity(left), vectors.validity(right)
        same = equal(*map(vectors.with_stand_ins, (left, right), (arg.type for arg in call.args)))
        return np.where(first & second, same, first == second)

    return compute


@kernel("_sameBits _sameBitsOrNull", broadcasts=True)
def _same_bits(call: Call, left: pa.Array, right: pa.Array) -> Result:
    first, second = (numbers(a).astype(np.float64).view(np.int64) for a in (left, right))
    known = vectors.validity(left), vectors.validity(right)
    return np.where(known[0] & known[1], first == second, known[0] == known[1])


def _nested_ranks(call: Call, *arrays: pa.Array) -> tuple[Vector, Vector]:
    type_ = common_type(arg.type for arg in call.args)
    alike = (
        convert(a, arg.type, type_, call.zone) for a, arg in zip(arrays, call.args, strict=True)
    )
    return paired_ranks(*(comparable(array, type_) for array in alike))


def _compare_strings(call: Call, *arrays: pa.Array) -> Mask:
    types = [arg.type.plain for arg in call.args]
    if types[0] != types[1] and (shared := common_type(types)) != STRING:
        arrays = tuple(convert(a, t, shared, call.zone) for a, t in zip(arrays, types, strict=True))
    elif types[0] != types[1]:
        # Zero bytes at the end do not count beside a FixedString.
        fixed = any(type_.length for type_ in types)
        texts = (convert(a, t, STRING, call.zone) for a, t in zip(arrays, types, strict=True))
        arrays = tuple(strings.without_padding(text) if fixed else text for text in texts)
    if call.name.startswith(("less", "greater")):
        arrays = tuple(map(comparable, arrays, types))
    elif min(map(len, arrays)) == 1:
        text, array = sorted(arrays, key=len)
        found = substrings.equals(array, text[0].as_py() or b"")
        return ~found if call.name == "notEquals" else found
    rows = max(map(len, arrays))
    operands = [array if len(array) == rows else array[0] for array in arrays]
    return vectors.from_bits(pc.call_function(_RELATIONS[call.name][1], operands))


def _compare_numbers(call: Call, left: Vector, right: Vector) -> Vector:
    relation, (first, second) = _RELATIONS[call.name][0], (arg.type for arg in call.args)
    if (first.kind, second.kind) == (Kind.DECIMAL, Kind.FLOAT) and _is_column_and_constant(
        left, right
    ):
        return _compare_digits(call.name, left, *digits_equal_to(float(right[0]), first.scale))
    if Kind.FLOAT in (first.kind, second.kind):
        floats = to_floats(left, first), to_floats(right, second)
        tied = floats[0] == floats[1]
        if not any(t.is_integer or t.is_wide_integer for t in (first, second)) or not _is_rounded(
            floats[0], tied
        ):
            return relation(*floats)
        return relation(left.astype(object), right.astype(object))
    if calendar.has_clock(first) != calendar.has_clock(second):
        left, right = _seconds(left, first, second, call), _seconds(right, second, first, call)
    return relation(*aligned(call, left, right))


def _is_column_and_constant(digits: Vector, floats: Vector) -> bool:
    is_long = len(digits) >= _MANY_ROWS and digits.dtype != object
    return is_long and len(floats) == 1 and bool(np.isfinite(floats[0]))


@lru_cache(maxsize=256)
def digits_equal_to(value: float, scale: int) -> tuple[int, int]:
    """The range of a Decimal's digits that give this float. It may be empty."""
    unit = float(10**scale)

    def first_where(holds: Callable[[float], bool]) -> int:
        low, high = -(1 << 63), 1 << 63
        while low < high:
            middle = (low + high) // 2
            low, high = (low, middle) if holds(float(middle) / unit) else (middle + 1, high)
        return low

    return first_where(value.__le__), first_where(value.__lt__)


def _compare_digits(name: str, digits: Vector, start: int, stop: int) -> Vector:
    """Spares a division for each row: a larger Decimal never gives a smaller float."""
    match name:
        case "less" | "lessOrEquals":
            return digits < (start if name == "less" else stop)
        case "greater" | "greaterOrEquals":
            return digits >= (stop if name == "greater" else start)
    equal: Vector = (digits >= start) & (digits < stop)
    return ~equal if name == "notEquals" else equal


def _is_rounded(floats: Vector, tied: Vector) -> bool:
    """Whether an integer may equal a float only because it was rounded to one."""
    return bool(tied.any() and (tied & (np.abs(floats) >= 2.0**53)).any())


def _seconds(values: Vector, type_: DataType, other: DataType, call: Call) -> Vector:
    """A date beside a time is its midnight."""
    if type_.kind not in (Kind.DATE, Kind.DATE32):
        return values
    is_narrow = (type_.kind, other.kind) == (Kind.DATE, Kind.DATETIME)
    starts = calendar.nearest_datetimes if is_narrow else calendar.day_starts
    return starts(values, midnight_zone(type_, other, call.zone))
