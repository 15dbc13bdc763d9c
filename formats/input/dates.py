"""Dates and times in the spellings that people use."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime

import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.formats.arrow import TIME_UNITS
from shardjoin.formats.input.options import Ambiguous, BadValue
from shardjoin.semantics.zones import DAY, EPOCH

_DAY_AND_TIME = (
    r"^(?P<day>.*?)(?:[T ,]+(?P<hour>\d\d?):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d)(?:[.,](?P<fraction>\d+))?)? ?(?P<half>[AaPp][Mm])? ?"
    r"(?P<zone>Z|UTC|GMT|(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>[0-5]\d)?)?)?$"
)
_UNIX_TIME = r"^(?P<second>\d{9,10})(?:\.(?P<fraction>\d+))?$"
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)|(\d{4})(\d\d)(\d\d)", re.ASCII)
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4})", re.ASCII)
_SHORT_YEAR = re.compile(r"\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d|\d\d?[- ][A-Za-z]{3}[- ]\d\d")
_MONTH_NAMED = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")


def day_comes_first(texts: pa.Array) -> bool | None:
    """Whether 13/01/2024 or 01/13/2024 is the way of this column, if a value shows it."""
    pattern = r"^\s*(?P<first>\d\d?)[-/.](?P<second>\d\d?)[-/.]\d{4}"
    # Matching is far quicker than extracting.
    candidates = texts.filter(pc.match_substring_regex(texts, pattern))
    parts = pc.extract_regex(candidates, pattern)
    first, second = (pc.max(part.cast(pa.int8())).as_py() or 0 for part in parts.flatten())
    return first > 12 if max(first, second) > 12 else None


def parse_times(
    texts: pa.Array, unit: str, date_format: str | None, day_first: bool | None
) -> tuple[pa.Array, pa.Array | None]:
    """Naive timestamps, and which of them are in UTC, if any are: the rest are on a local clock."""
    if date_format:
        texts = _each_distinct(texts, lambda text: _as_iso(text, date_format), texts.type)
    else:
        with suppress(pa.ArrowInvalid):
            return texts.cast(pa.timestamp(unit)), None
    texts = pc.utf8_trim_whitespace(texts)
    unix = pc.extract_regex(texts, _UNIX_TIME)
    written = pc.if_else(unix.is_valid(), None, texts)
    matched = pc.extract_regex(written, _DAY_AND_TIME)
    if matched.null_count > written.null_count:
        raise BadValue
    parts = dict(zip(matched.type.names, matched.flatten(), strict=True))
    days = _each_distinct(parts["day"], lambda day: _days(day, date_format, day_first), pa.int64())
    unix_seconds, unix_fraction = unix.flatten()
    seconds = pc.add(pc.multiply(days, DAY), _seconds_of_day(parts))
    seconds = pc.coalesce(seconds, _number(unix_seconds))
    digits = TIME_UNITS[unit]
    fraction = pc.utf8_rpad(pc.coalesce(parts["fraction"], unix_fraction), digits, "0")
    fraction = _number(pc.utf8_slice_codeunits(fraction, 0, digits))
    ticks = pc.add_checked(pc.multiply_checked(seconds, 10**digits), fraction)
    return ticks.view(pa.timestamp(unit)), pc.not_equal(parts["zone"], "").fill_null(True)


def _each_distinct(texts: pa.Array, parse: Callable[[str], object], type_: pa.DataType) -> pa.Array:
    encoded = texts.dictionary_encode()
    return pa.array(map(parse, encoded.dictionary.to_pylist()), type_).take(encoded.indices)


def _number(digits: pa.Array) -> pa.Array:
    return pc.utf8_lpad(digits, 1, "0").cast(pa.int64())


def _seconds_of_day(parts: dict[str, pa.Array]) -> pa.Array:
    hour, half = _number(parts["hour"]), pc.ascii_lower(parts["half"])
    whole_day = pc.equal(half, "")
    if pc.any(pc.greater(hour, pc.if_else(whole_day, 23, 12))).as_py():
        raise BadValue
    afternoon = pc.if_else(pc.equal(half, "pm"), 12, 0)
    hour = pc.if_else(whole_day, hour, pc.add(pc.remainder(hour, 12), afternoon))
    offset = pc.add(pc.multiply(_number(parts["hours"]), 60), _number(parts["minutes"]))
    offset = pc.if_else(pc.equal(parts["sign"], "-"), pc.negate(offset), offset)
    minutes = pc.subtract(pc.add(pc.multiply(hour, 60), _number(parts["minute"])), offset)
    return pc.add(pc.multiply(minutes, 60), _number(parts["second"]))


def _as_iso(text: str, date_format: str) -> str:
    try:
        return datetime.strptime(text.strip(), date_format).isoformat()
    except ValueError:
        return text


def _days(text: str, date_format: str | None, day_first: bool | None) -> int:
    try:
        return (_date(text, date_format, day_first) - EPOCH.date()).days
    except ValueError:
        raise BadValue(f"it is no date of the form {date_format}" if date_format else "") from None


def _date(text: str, date_format: str | None, day_first: bool | None) -> date:
    if date_format:
        with suppress(ValueError):
            return datetime.strptime(text, date_format).date()
    if found := _YEAR_FIRST.fullmatch(text):
        return date(*map(int, filter(None, found.groups())))
    if found := None if date_format else _YEAR_LAST.fullmatch(text):
        first, separator, second, year = found.groups()
        if day_first is None and separator != "." and int(first) != int(second):
            day, month = (f"'%{a}{separator}%{b}{separator}%Y'" for a, b in ("dm", "md"))
            raise Ambiguous(
                f"either day or month may come first. Give --date-format {day} or {month}"
            )
        day, month = (second, first) if day_first is False else (first, second)
        return date(int(year), int(month), int(day))
    if not date_format and _SHORT_YEAR.fullmatch(text):
        raise Ambiguous("the year has two digits. Give --date-format, such as '%d/%m/%y'")
    words = " ".join(re.split(r"[-/,. ]+", text))
    for spelling in _MONTH_NAMED:
        with suppress(ValueError):
            return datetime.strptime(words, spelling).date()
    raise ValueError(text)
