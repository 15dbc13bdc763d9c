"""Result types of aggregate and window functions. None means that the arguments are illegal."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

from shardjoin.semantics.supertype import common_type
from shardjoin.semantics.types import (
    DATETIME,
    FLOAT32,
    FLOAT64,
    INT64,
    STRING,
    UINT8,
    UINT64,
    DataType,
    Kind,
    array_of,
    decimal,
    storage_digits,
    tuple_of,
)

Rule: TypeAlias = Callable[..., DataType | None]
_MOST_EVENTS = 32


def count(*_: DataType) -> DataType:
    return UINT64


def different_values(x: DataType) -> DataType:
    return array_of(DATETIME if x.kind is Kind.DATETIME else x)  # ClickHouse drops the time zone


def first(x: DataType, *_: DataType) -> DataType:
    return x


def least(*types: DataType) -> DataType | None:
    """The first argument, in the row where the last is least."""
    return None if types[-1].kind is Kind.AGGREGATE_FUNCTION else types[0]


def same(x: DataType) -> DataType | None:
    return UINT8 if x.kind is Kind.BOOL else x if x.is_number else None


def or_null(x: DataType) -> DataType | None:
    return None if x.elements else x.or_null()


def real(*_: DataType) -> DataType:
    return FLOAT64


def total(x: DataType) -> DataType | None:
    match x.kind:
        case Kind.INT | Kind.ENUM:
            return INT64
        case Kind.UINT | Kind.BOOL:
            return UINT64
        case Kind.DECIMAL:
            return decimal(max(storage_digits(x), 38), x.scale)
        case Kind.WIDE_INT | Kind.WIDE_UINT:
            return x
    return FLOAT64 if x.is_number else None


def average(x: DataType) -> DataType | None:
    return FLOAT64 if x.is_number else x if x.is_temporal else None


def weighted_average(x: DataType, weight: DataType) -> DataType | None:
    return FLOAT64 if _is_native_number(x) and _is_native_number(weight) else None


def ranked(x: DataType) -> DataType | None:
    return x if x.is_number or (x.is_temporal and x.kind is not Kind.DATE32) else None


def interpolated(x: DataType) -> DataType | None:
    return FLOAT64 if _is_native_number(x) or x.is_wide_integer else ranked(x)


def rounded(result: DataType) -> Rule:
    """For a quantile that is computed in floats and gives dates as dates."""
    return lambda x: result if _is_native_number(x) else x if _is_short_time(x) else None


def as_number(result: DataType) -> Rule:
    return lambda x: result if _is_native_number(x) or _is_short_time(x) else None


def weighted(rule: Rule) -> Rule:
    return lambda x, weight: rule(x) if weight.kind in (Kind.UINT, Kind.BOOL) else None


def listed(rule: Rule) -> Rule:
    return lambda *types: (element := rule(*types)) and array_of(element)


def counted_items(x: DataType, *_: DataType) -> DataType:
    return array_of(replace(tuple_of(x, UINT64, UINT64), names=("item", "count", "error")))


def total_and_count(x: DataType) -> DataType | None:
    result = total(x) if x.is_number else None
    return result and tuple_of(result, UINT64)


def line(x: DataType, y: DataType) -> DataType | None:
    slope_and_intercept = replace(tuple_of(FLOAT64, FLOAT64), names=("k", "b"))
    return slope_and_intercept if x.is_number and y.is_number else None


def histogram(x: DataType) -> DataType | None:
    return array_of(tuple_of(FLOAT64, FLOAT64, FLOAT64)) if _is_native_number(x) else None


def joined(x: DataType, delimiter: DataType = STRING) -> DataType | None:
    return STRING if delimiter.is_string else None


def retention(*conditions: DataType) -> DataType | None:
    return array_of(UINT8) if _are_events(conditions) else None


def funnel(time: DataType, *conditions: DataType) -> DataType | None:
    is_time = time.kind is Kind.UINT or _is_short_time(time)
    return UINT8 if is_time and _are_events(conditions) else None


def matches(*types: DataType) -> DataType | None:
    return funnel(*types) and UINT64


def rises(x: DataType, time: DataType = UINT64) -> DataType | None:
    is_time = _is_native_number(time) or time.is_temporal
    return same(x) if _is_native_number(x) and is_time else None


def native_total(x: DataType) -> DataType | None:
    return total(x) if _is_native_number(x) else None


def native_mean(x: DataType) -> DataType | None:
    return FLOAT64 if _is_native_number(x) else None


def by_key(rule: Rule) -> Rule:
    """An array of keys and arrays of values, apart or as one tuple."""

    def result(*types: DataType) -> DataType | None:
        arrays = types[0].elements if len(types) == 1 and types[0].kind is Kind.TUPLE else types
        if len(arrays) < 2 or any(array.kind is not Kind.ARRAY for array in arrays):
            return None
        key, *values = (array.elements[0] for array in arrays)
        results = [found for value in values if (found := rule(value.plain))]
        if len(results) < len(values):
            return None
        return tuple_of(*map(array_of, (replace(key, low_cardinality=False), *results)))

    return result


def keyed_total(x: DataType) -> DataType | None:
    return x if x.kind is Kind.DECIMAL else total(x) if x.is_number else None


def spread(x: DataType) -> DataType | None:
    if x.is_number or x.kind is Kind.ENUM:
        return FLOAT32 if x == FLOAT32 else FLOAT64
    return None


def joint_spread(x: DataType, y: DataType) -> DataType | None:
    return FLOAT32 if x == y == FLOAT32 else weighted_average(x, y)


def bits(x: DataType) -> DataType | None:
    return UINT8 if x.kind is Kind.BOOL else x if x.is_integer or x.is_wide_integer else None


def tile(buckets: DataType) -> DataType | None:
    return UINT64 if buckets.is_integer and not buckets.nullable else None


def shifted(
    x: DataType, offset: DataType = UINT8, default: DataType | None = None
) -> DataType | None:
    if not offset.is_integer or offset.nullable:
        return None
    return x if default is None else common_type([x, default])


def _is_native_number(x: DataType) -> bool:
    return x.is_integer or x.kind is Kind.FLOAT


def _is_short_time(x: DataType) -> bool:
    return x.kind in (Kind.DATE, Kind.DATETIME)


def _are_events(conditions: tuple[DataType, ...]) -> bool:
    flags = all(type_ == UINT8 or type_.kind is Kind.BOOL for type_ in conditions)
    return flags and len(conditions) <= _MOST_EVENTS
