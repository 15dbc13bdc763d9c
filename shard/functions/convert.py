"""Converts arrays from one type to another."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import partial

import numpy as np
import pyarrow as pa

from shardjoin.semantics.convertible import check_convertible, converter, element_places, zipped
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.functions.text_values import out_of_range, storage_range, value_range
from shardjoin.semantics.types import INT64, DataType, Kind, Value
from shardjoin.semantics.zones import DAY
from shardjoin.shard.batch import layout, repeat
from shardjoin.shard.functions import calendar, exact, strings, vectors
from shardjoin.shard.functions.dynamic import TypedRows, by_type
from shardjoin.shard.functions.lists import Lists
from shardjoin.shard.functions.text.reading import Reading, read
from shardjoin.shard.functions.text.writing import to_text
from shardjoin.shard.functions.vectors import Mask, Vector, numbers

_DAYS = (Kind.DATE, Kind.DATE32)


class OverflowPolicy(Enum):
    """What becomes of a value that the new type cannot hold."""

    CAST = auto()  # wraps
    NEAREST = auto()  # a date or time stops at the type's end
    INSERT = auto()  # is refused, though a fraction is dropped; NULL becomes the default
    ACCURATE = auto()  # is refused
    OR_NULL = auto()  # becomes NULL


def convert(
    array: pa.Array,
    source: DataType,
    target: DataType,
    zone: str,
    policy: OverflowPolicy = OverflowPolicy.CAST,
) -> pa.Array:
    return _Conversion(source, target, zone, policy).run(array)


def convert_for_insert(array: pa.Array, source: DataType, target: DataType, zone: str) -> pa.Array:
    """Raises for a value out of the column's range."""
    check_convertible(source, target)
    with np.errstate(over="ignore"):
        return convert(array, source, target, zone, OverflowPolicy.INSERT)


def check_decimal(values: Vector, type_: DataType) -> Vector:
    """Raise unless the values fit the integer that stores the type in ClickHouse."""
    if exact.outside(values, *storage_range(INT64 if type_.is_temporal else type_)) is not None:
        raise Error(Code.DECIMAL_OVERFLOW, f"Decimal math overflow in type {type_.plain}")
    return values


def to_floats(values: Vector, type_: DataType) -> Vector:
    floats = values.astype(np.float64, copy=False)
    return floats / float(10**type_.scale) if type_.scale else floats


@dataclass(frozen=True)
class _Conversion:
    source: DataType
    target: DataType
    zone: str
    policy: OverflowPolicy

    def run(self, array: pa.Array) -> pa.Array:
        if self.source == self.target and self.policy is OverflowPolicy.CAST:
            return array
        if self.source.kind is Kind.DYNAMIC:
            return by_type([array], self._of_one_type, self.target)
        if (
            array.null_count
            and self.target.default is not None
            and self.policy is not OverflowPolicy.INSERT
        ):
            code = Code.CANNOT_INSERT_NULL_IN_ORDINARY_COLUMN
            raise Error(code, f"Cannot convert NULL to the type {self.target}")
        if array.null_count == len(array):
            return repeat(self.target.default, self.target, len(array))
        return vectors.fill_nulls(self._values(array), self.target)

    def _of_one_type(self, part: TypedRows) -> pa.Array:
        (source,), (array,) = part.types, part.arrays
        if source.kind is Kind.NOTHING:
            return repeat(self.target.default, self.target, len(array))
        check_convertible(source, self.target)
        return replace(self, source=source).run(array)

    def _values(self, array: pa.Array) -> pa.Array:
        source, target = self.source.plain, self.target.plain
        if source == target or source.kind is target.kind is Kind.AGGREGATE_FUNCTION:
            return array
        if one_by_one := converter(source, target):
            return vectors.map_rows(partial(self._one, one_by_one), [array], target)
        if source.kind is Kind.FIXED_STRING:
            return self._read(strings.without_padding(array))
        if source.is_string or target.is_string or source.kind is target.kind is Kind.ENUM:
            return self._read(to_text(array, source, self.zone))
        if target.kind is Kind.MAP and source.kind is Kind.TUPLE:
            keys, values = Lists.alike(array.flatten(), "CAST")
            entries = pa.StructArray.from_arrays([keys.elements, values.elements], ["1", "2"])
            return replace(self, source=zipped(source)).run(keys.holding(entries))
        if target.is_list:
            lists = Lists.of(array)
            return lists.holding(self._element(0, 0, lists.elements))
        if target.kind is Kind.TUPLE:
            places = zip(element_places(source, target), target.elements, strict=True)
            fields = [
                repeat(type_.default, type_, len(array))
                if at is None
                else self._element(at, n, array.field(at))
                for n, (at, type_) in enumerate(places)
            ]
            return pa.StructArray.from_arrays(fields, fields=list(layout(target)))
        result = self._numbers(vectors.fill_nulls(array, source), array)
        return (
            vectors.with_validity(result, vectors.validity(array)) if array.null_count else result
        )

    def _one(self, convert_value: Callable[[Value], Value], value: Value) -> Value:
        try:
            return None if value is None else convert_value(value)
        except Error:
            if self.policy is not OverflowPolicy.OR_NULL:
                raise
            return None

    def _element(self, origin: int, index: int, array: pa.Array) -> pa.Array:
        source, target = self.source.elements[origin], self.target.elements[index]
        return convert(array, source, target, self.zone, self.policy)

    def _read(self, text: pa.Array) -> pa.Array:
        reading = Reading.LENIENT if self.policy is OverflowPolicy.OR_NULL else Reading.STRICT
        if self.policy is OverflowPolicy.CAST:
            nulls = self.target.nullable and self.source.is_string
            reading = Reading.LENIENT if nulls else Reading.WRAPPING
        return read(text, self.target.plain, self.zone, reading)

    def _numbers(self, filled: pa.Array, array: pa.Array) -> pa.Array:
        values, target = numbers(filled), self.target
        if target.kind is Kind.BOOL:
            return vectors.from_numbers(np.asarray(values != 0, bool), pa.uint8())
        converted, misfits = (
            self._to_floats(values) if target.kind is Kind.FLOAT else self._to_counts(values)
        )
        result = vectors.from_numbers(converted, layout(target))
        if misfits is None or not (misfits := misfits & vectors.validity(array)).any():
            return result
        if self.policy is OverflowPolicy.OR_NULL:
            return vectors.with_validity(result, ~misfits)
        raise self._refusal(array, int(misfits.argmax()))

    def _to_floats(self, values: Vector) -> tuple[Vector, Mask | None]:
        floats = to_floats(values, self.source) if self.source.scale else values
        with np.errstate(over="ignore"):
            result = floats.astype(vectors.dtype_of(self.target))
        if self.policy is OverflowPolicy.CAST:
            return result, None
        if self.policy is OverflowPolicy.INSERT or self.source.scale:
            return result, np.isinf(result) & np.isfinite(floats.astype(np.float64))
        if self.source.kind is Kind.FLOAT:
            return result, (result != values) & ~np.isnan(values)
        return result, np.asarray(exact.from_floats(result) != values, bool)

    def _to_counts(self, values: Vector) -> tuple[Vector, Mask | None]:
        """For a target that is stored as an integer."""
        source, target = self.source, self.target
        misfits: list[Mask | None] = []
        if source.kind is Kind.FLOAT:
            scaled = values * values.dtype.type(10**target.scale) if target.scale else values
            finite = np.isfinite(scaled)
            if target.is_integer and self.policy in (
                OverflowPolicy.ACCURATE,
                OverflowPolicy.OR_NULL,
            ):
                finite &= scaled == np.trunc(scaled)
            misfits.append(~finite)
            counts = exact.from_floats(np.where(finite, scaled, 0))
        elif source.is_temporal and target.is_temporal:
            counts = self._moments(values)
            if self.policy is OverflowPolicy.NEAREST:
                counts = np.clip(
                    exact.holding(exact.magnitude(counts), counts)[0], *value_range(target)
                )
        else:
            counts = exact.rescale(values, target.scale - source.scale)
        if target.is_temporal and not source.is_temporal:
            counts = self._as_moments(counts)
        misfits.append(self._outside(counts))
        found = [mask for mask in misfits if mask is not None]
        return counts, np.logical_or.reduce(found) if found else None

    def _moments(self, values: Vector) -> Vector:
        source, target = self.source, self.target
        if target.kind in _DAYS:
            days = calendar.local_days(values, source, self.zone)
            is_narrow = (source.kind, target.kind) == (Kind.DATETIME, Kind.DATE)
            return np.maximum(days, 0) if is_narrow else days  # time 0 is in 1969 in the west
        zone = target.timezone or self.zone
        if (
            source.kind in _DAYS
            and target.kind is Kind.DATETIME
            and self.policy is OverflowPolicy.NEAREST
        ):
            return calendar.nearest_datetimes(values, zone)
        if source.kind in _DAYS:
            values = calendar.unix_seconds(values, source, zone)
        if (
            source.kind is Kind.DATE
            and target.kind is Kind.DATETIME
            and self.policy is OverflowPolicy.CAST
        ):
            values = np.where(values < 0, values + DAY, values)  # 1970 began too early there
        if target.kind is Kind.DATETIME:
            return np.asarray(values // 10**source.scale)
        return exact.rescale(values, target.scale - source.scale)

    def _as_moments(self, counts: Vector) -> Vector:
        """Numbers as dates or times. One that is too great to count days is a Unix time."""
        lowest, highest = value_range(self.target)
        (counts,) = exact.holding(exact.magnitude(counts), counts)
        if self.target.kind in _DAYS and (counts > highest).any():
            seconds = np.clip(counts, 0, 1 << 40).astype(np.int64)
            if self.target.kind is Kind.DATE:
                seconds = np.minimum(seconds, (1 << 32) - 1)
            counts = np.where(
                counts > highest, calendar.to_local(seconds, self.zone) // DAY, counts
            )
        return np.clip(counts, lowest, highest) if self.policy is OverflowPolicy.CAST else counts

    def _outside(self, counts: Vector) -> Mask | None:
        target = self.target
        if target.kind is Kind.ENUM:
            return ~np.isin(counts, [number for _, number in target.members])
        if self.policy is not OverflowPolicy.CAST:
            return exact.outside(counts, *value_range(target))
        if target.kind in (Kind.DECIMAL, Kind.DATETIME64):
            check_decimal(counts, target)
        elif self.source.kind in (Kind.DECIMAL, Kind.DATETIME64) and target.is_integer:
            return exact.outside(counts, *value_range(target))
        return None

    def _refusal(self, array: pa.Array, row: int) -> Error:
        shown = to_text(array.slice(row, 1), self.source, self.zone)[0].as_py().decode()
        reason = out_of_range(shown, self.target)
        if self.target.kind is Kind.ENUM:
            code = Code.UNKNOWN_ELEMENT_OF_ENUM
        elif self.policy is OverflowPolicy.INSERT:
            code = Code(reason.code)
        elif {self.source.kind, self.target.kind} & {Kind.DECIMAL, Kind.DATETIME64}:
            code = Code.DECIMAL_OVERFLOW
        else:
            code = Code.CANNOT_CONVERT_TYPE
        return Error(code, reason.message)
