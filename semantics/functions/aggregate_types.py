"""Result types of aggregate and window functions. None means that the arguments are illegal."""

from __future__ import annotations

from shardjoin.semantics.supertype import common_type
from shardjoin.semantics.types import (
    DATETIME,
    FLOAT32,
    FLOAT64,
    INT64,
    UINT8,
    UINT64,
    DataType,
    Kind,
    array_of,
    decimal,
)


def count(*_: DataType) -> DataType:
    return UINT64


def different_values(x: DataType) -> DataType:
    return array_of(DATETIME if x.kind is Kind.DATETIME else x)  # ClickHouse drops the time zone


def first(x: DataType, *_: DataType) -> DataType:
    return x


def total(x: DataType) -> DataType | None:
    match x.kind:
        case Kind.INT | Kind.ENUM:
            return INT64
        case Kind.UINT | Kind.BOOL:
            return UINT64
        case Kind.DECIMAL:
            return decimal(38, x.scale)
    return FLOAT64 if x.is_number else None


def average(x: DataType) -> DataType | None:
    return FLOAT64 if x.is_number else x if x.is_temporal else None


def weighted_average(x: DataType, weight: DataType) -> DataType | None:
    return FLOAT64 if _is_native_number(x) and _is_native_number(weight) else None


def ranked(x: DataType) -> DataType | None:
    return x if x.is_number or (x.is_temporal and x.kind is not Kind.DATE32) else None


def interpolated(x: DataType) -> DataType | None:
    return FLOAT64 if _is_native_number(x) else ranked(x)


def spread(x: DataType) -> DataType | None:
    if x.is_number or x.kind is Kind.ENUM:
        return FLOAT32 if x == FLOAT32 else FLOAT64
    return None


def joint_spread(x: DataType, y: DataType) -> DataType | None:
    return FLOAT32 if x == y == FLOAT32 else weighted_average(x, y)


def bits(x: DataType) -> DataType | None:
    return UINT8 if x.kind is Kind.BOOL else x if x.is_integer else None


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
