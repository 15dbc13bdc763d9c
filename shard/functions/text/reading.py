"""Text as values. Arrow reads the usual forms in bulk; the rest are read one by one."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from enum import Enum, auto

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.functions.text_values import (
    nearest_in_range,
    out_of_range,
    parse_value,
    value_range,
)
from shardjoin.semantics.text_dates import parse_instant
from shardjoin.semantics.types import DataType, Kind, Value
from shardjoin.shard.batch import WIDE_DECIMAL, layout, to_array
from shardjoin.shard.functions import exact, strings, vectors
from shardjoin.shard.functions.calendar import has_clock, to_instants
from shardjoin.shard.functions.size_limit import check_size
from shardjoin.shard.functions.vectors import Vector, numbers


class Reading(Enum):
    STRICT = auto()  # raises for text that is no value of the type
    LENIENT = auto()  # gives NULL for it
    WRAPPING = auto()  # as a cast: integers wrap, and dates and times stop at their limits


_TIME = r"-\d\d-\d\d[ T]\d\d:\d\d:\d\d"
_OFFSET = r"(Z|[+-]\d\d:?\d\d)"
# The forms of a time that Arrow reads as ClickHouse does, and the type to read each as.
_TIME_FORMS = {
    rf"\d{{4}}({_TIME}(\.\d{{1,6}})?|-\d\d-\d\d)": pa.timestamp("us"),
    rf"\d{{4}}{_TIME}(\.\d{{1,6}})?{_OFFSET}": pa.timestamp("us", "UTC"),
    rf"(19|20|21)\d\d{_TIME}(\.\d{{1,9}})?": pa.timestamp("ns"),
    rf"(19|20|21)\d\d{_TIME}(\.\d{{1,9}})?{_OFFSET}": pa.timestamp("ns", "UTC"),
    r"\d{9,10}": pa.timestamp("s", "UTC"),
    r"\d{13}": pa.timestamp("ms", "UTC"),
}
_DIGITS = {"s": 0, "ms": 3, "us": 6, "ns": 9}
# What Arrow reads as ClickHouse does.
_USUAL = {
    Kind.INT: r"-?\d{1,18}",
    Kind.UINT: r"\d{1,19}",
    Kind.FLOAT: r"-?\d+(\.\d+)?([eE][-+]?\d{1,2})?",
    Kind.DATE: r"\d{4}-\d\d-\d\d",
    Kind.DATE32: r"\d{4}-\d\d-\d\d",
    Kind.DECIMAL: r"-?\d{1,18}(\.\d{1,18})?",
    Kind.UUID: r"[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}",
}


def from_text(array: pa.Array, type_: DataType, zone: str) -> pa.Array:
    """NULL stays NULL. Raises for the first text that is not a value of the type."""
    return read(array, type_.plain, zone, Reading.STRICT)


def read(array: pa.Array, type_: DataType, zone: str, reading: Reading) -> pa.Array:
    if type_.kind is Kind.STRING:
        return array
    if array.null_count == len(array):
        return pa.nulls(len(array), layout(type_))
    if type_.kind is Kind.AGGREGATE_FUNCTION:
        from shardjoin.shard.aggregate.merging import check_states  # numba is slow to import

        return check_states(array, type_)
    for usual in _usual_rows(array, type_):
        with contextlib.suppress(pa.ArrowInvalid, OverflowError):
            return _read_split(array, usual, type_, zone, reading)
    return _read_each(array, type_, zone, reading)


def _usual_rows(array: pa.Array, type_: DataType) -> Iterator[vectors.Mask]:
    """Guesses at the rows that Arrow can read, the cheaper first. Arrow refuses a wrong one."""
    offsets, data = strings.parts(array)
    sizes, valid = np.diff(offsets), vectors.validity(array)
    if type_.kind is Kind.FIXED_STRING:
        yield valid & (sizes <= type_.length)
    if has_clock(type_) and (form := _time_form(array)):
        if _TIME_FORMS[form] == pa.timestamp("us") and (sizes[valid] == sizes[valid][0]).all():
            yield valid
        yield vectors.from_bits(pc.match_substring_regex(array, f"^(?:{form})$"))
    if type_.kind not in _USUAL:
        return
    if type_.is_temporal:
        yield valid & (sizes == 10)
    elif type_.is_number and ord("-") <= data.min(initial=57) and data.max(initial=0) <= ord("9"):
        yield valid & (sizes > 0) & (sizes <= 20)
    yield vectors.from_bits(pc.match_substring_regex(array, f"^{_USUAL[type_.kind]}$"))


def _time_form(array: pa.Array) -> str | None:
    """That of the first value: the others are most likely written by the same program."""
    first = array.drop_null()[0].as_py() if array.null_count else array[0].as_py()
    text = first if isinstance(first, str) else first.decode("latin-1")
    return next((form for form in _TIME_FORMS if re.fullmatch(form, text, re.ASCII)), None)


def _read_split(
    array: pa.Array, usual: vectors.Mask, type_: DataType, zone: str, reading: Reading
) -> pa.Array:
    if usual.all():
        return _read_usual(array, type_, zone)
    bulk = _read_usual(array.filter(vectors.to_bits(usual)), type_, zone)
    rest = _read_each(vectors.with_validity(array, ~usual), type_, zone, reading)
    return pc.coalesce(vectors.scatter(bulk, usual, type_.or_null()), rest)


def _read_usual(array: pa.Array, type_: DataType, zone: str) -> pa.Array:
    text = strings.as_text(array)
    match type_.kind:
        case Kind.INT | Kind.UINT | Kind.FLOAT:
            result = text.cast(layout(type_))
            if type_.kind is Kind.FLOAT and np.isinf(numbers(result)).any():
                raise OverflowError
            return result
        case Kind.FIXED_STRING:
            check_size(len(array) * type_.length, f"A {type_}")
            return pc.ascii_rpad(text, type_.length, "\0").view(strings.BYTES)
        case Kind.UUID:
            digits = pc.replace_substring(array, "-", "")
            data = bytes.fromhex(strings.parts(digits)[1].tobytes().decode())
            return strings.from_matrix(np.frombuffer(data, np.uint8).reshape(-1, 16))
    values = _counts(text, type_, zone)
    if exact.outside(values, *value_range(type_)) is not None:
        raise OverflowError
    return vectors.from_numbers(values, layout(type_))


def _counts(text: pa.Array, type_: DataType, zone: str) -> Vector:
    if type_.kind in (Kind.DATE, Kind.DATE32):
        return numbers(text.cast(pa.date32()).view(pa.int32()))
    if type_.kind is Kind.DECIMAL:
        if type_.scale > 18:
            raise OverflowError
        return numbers(text.cast(pa.decimal128(38, type_.scale), safe=False).view(WIDE_DECIMAL))
    arrow = _TIME_FORMS[_time_form(text) or ""]
    digits = _DIGITS[arrow.unit]
    written = text.cast(pa.int64()) if digits < 6 else text.cast(arrow).view(pa.int64())
    seconds, fraction = np.divmod(numbers(written), 10**digits)
    instants = seconds if arrow.tz else to_instants(seconds, type_.timezone or zone)
    return exact.add(
        exact.rescale(instants, type_.scale), exact.rescale(fraction, type_.scale - digits)
    )


def _read_each(array: pa.Array, type_: DataType, zone: str, reading: Reading) -> pa.Array:
    encoded = pc.dictionary_encode(array)
    values: list[Value] = []
    for text in encoded.dictionary.to_pylist():
        try:
            values.append(_read_one(text, type_, zone, reading))
        except Error:
            if reading is not Reading.LENIENT:
                raise
            values.append(None)
    return to_array(values, type_).take(encoded.indices)


def _read_one(text: bytes, type_: DataType, zone: str, reading: Reading) -> Value:
    value = parse_value(text, type_, zone)
    shown = text.decode(errors="replace")
    if isinstance(value, float) and reading is Reading.STRICT and _overflows(value, shown, type_):
        raise out_of_range(shown, type_)
    if not isinstance(value, int):
        return value
    lowest, highest = value_range(type_)
    if reading is Reading.STRICT and type_.is_temporal and _is_no_day(shown, type_):
        raise Error(Code.CANNOT_PARSE_DATE, f"There is no day {shown[:100]}")
    if lowest <= value <= highest:
        return value
    if type_.is_temporal and reading is not Reading.STRICT:
        return nearest_in_range(value, type_)
    if type_.kind is Kind.DECIMAL and reading is not Reading.STRICT:
        return value
    if reading is Reading.WRAPPING and (lowest < 0 or value >= 0):
        return (value - lowest) % (highest - lowest + 1) + lowest
    raise out_of_range(shown, type_)


def _overflows(value: float, text: str, type_: DataType) -> bool:
    with np.errstate(over="ignore"):
        return bool(np.isinf(vectors.dtype_of(type_).type(value))) and "inf" not in text.lower()


def _is_no_day(text: str, type_: DataType) -> bool:
    """February 30, which a cast lets run on into March."""
    return type_.kind in (Kind.DATE, Kind.DATE32) and parse_instant(text, 0, "UTC") is None
