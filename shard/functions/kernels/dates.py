"""The parts of dates and times."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from shardjoin.semantics.expr import Call
from shardjoin.semantics.functions.text_values import value_range
from shardjoin.semantics.types import Kind
from shardjoin.semantics.types.times import FIRST_DAY
from shardjoin.semantics.zones import DAY
from shardjoin.shard.functions import calendar
from shardjoin.shard.functions.calendar import first_day, months_of
from shardjoin.shard.functions.registry import integer_of, kernel, numeric
from shardjoin.shard.functions.vectors import Vector, dtype_of, numbers

_Part = Callable[[Vector], Vector]


def _year(days: Vector) -> Vector:
    return np.asarray(months_of(days) // 12 + 1970)


def _new_year(year: Vector) -> Vector:
    return first_day((year - 1970) * 12)


def _month(days: Vector) -> Vector:
    return np.asarray(months_of(days) % 12 + 1)


def _day_of_month(days: Vector) -> Vector:
    return np.asarray(days - first_day(months_of(days)) + 1)


def _week_start(days: Vector, monday: bool) -> Vector:
    return np.asarray(days - (days + 4 - monday) % 7)


def _first_week(year: Vector, mode: int) -> Vector:
    """Week 1 has four or more days in the year, or is the first that starts in it."""
    monday = bool(mode & 1)
    return _week_start(_new_year(year) + (3 if monday != bool(mode & 4) else 6), monday)


def _year_and_week(days: Vector, mode: int) -> tuple[Vector, Vector]:
    """By MySQL's modes. With bit 1 set, a week belongs whole to one year, and none is week 0."""
    if mode & 8:  # week 1 is the one with January 1
        start = _week_start(days, bool(mode & 1))
        year = _year(start + 6)
        return year, (start - _week_start(_new_year(year), bool(mode & 1))) // 7 + 1
    year = _year(days)
    if mode & 2:
        year = year - (days < _first_week(year, mode)) + (days >= _first_week(year + 1, mode))
    return year, (days - _first_week(year, mode)) // 7 + 1


def _yyyymmdd(days: Vector) -> Vector:
    return np.asarray(_year(days) * 10_000 + _month(days) * 100 + _day_of_month(days))


_ISO = 3
DAY_PARTS: dict[str, _Part] = {
    "toYear": _year,
    "toQuarter": lambda days: months_of(days) % 12 // 3 + 1,
    "toMonth": _month,
    "toDayOfYear": lambda days: days - _new_year(_year(days)) + 1,
    "toDayOfMonth": _day_of_month,
    "toISOYear": lambda days: _year_and_week(days, _ISO)[0],
    "toISOWeek": lambda days: _year_and_week(days, _ISO)[1],
    "toYYYYMM": lambda days: _yyyymmdd(days) // 100,
    "toYYYYMMDD": _yyyymmdd,
    "toDaysSinceYearZero": lambda days: days - FIRST_DAY,
    "toRelativeYearNum": _year,
    "toRelativeQuarterNum": lambda days: months_of(days) // 3 + 1970 * 4,
    "toRelativeMonthNum": lambda days: months_of(days) + 1970 * 12 + 1,
    "toRelativeWeekNum": lambda days: (days + 3) // 7,
    "toRelativeDayNum": lambda days: days,
    "toStartOfYear": lambda days: _new_year(_year(days)),
    "toStartOfISOYear": lambda days: _first_week(_year_and_week(days, _ISO)[0], _ISO),
    "toStartOfQuarter": lambda days: first_day(months_of(days) // 3 * 3),
    "toStartOfMonth": lambda days: first_day(months_of(days)),
    "toLastDayOfMonth": lambda days: first_day(months_of(days) + 1) - 1,
    "toMonday": lambda days: _week_start(days, True),
}
_WEEK_PARTS: dict[str, Callable[[Vector, int], Vector]] = {
    "toDayOfWeek": lambda days, mode: (days + 3 + (mode >> 1 & 1)) % 7 + (mode & 3 in (0, 3)),
    "toWeek": lambda days, mode: _year_and_week(days, mode)[1],
    "toYearWeek": lambda days, mode: np.dot((100, 1), _year_and_week(days, mode | 2)),
    "toStartOfWeek": lambda days, mode: _week_start(days, bool(mode & 1)),
    "toLastDayOfWeek": lambda days, mode: _week_start(days, bool(mode & 1)) + 6,
}
CLOCK_PARTS: dict[str, _Part] = {
    "toHour": lambda local: local // 3600 % 24,
    "toMinute": lambda local: local // 60 % 60,
    "toSecond": lambda local: local % 60,
}
_RELATIVE_SECONDS = {"toRelativeHourNum": 3600, "toRelativeMinuteNum": 60, "toRelativeSecondNum": 1}


@numeric(" ".join([*DAY_PARTS, *_WEEK_PARTS]))
def _day_part(call: Call, values: Vector, *options: Vector) -> Vector:
    def compute(days: Vector) -> Vector:
        if call.name in DAY_PARTS:
            part = DAY_PARTS[call.name](days)
        else:
            part = _WEEK_PARTS[call.name](days, integer_of(call, 1) & 15)
        return np.clip(part, *value_range(call.type)).astype(dtype_of(call.type))

    days = calendar.local_days(values, call.args[0].type, call.zone)
    return calendar.by_day(days, compute)


@numeric(" ".join(CLOCK_PARTS))
def _clock_part(call: Call, values: Vector) -> Vector:
    return CLOCK_PARTS[call.name](calendar.local_seconds(values, call.args[0].type, call.zone))


@numeric("toMillisecond")
def _millisecond(call: Call, values: Vector) -> Vector:
    ticks = 10 ** call.args[0].type.scale
    return np.asarray(values.astype(np.int64) % ticks * 1000 // ticks)


@numeric("toYYYYMMDDhhmmss")
def _digits(call: Call, values: Vector) -> Vector:
    local = calendar.local_seconds(values, call.args[0].type, call.zone)
    result = calendar.by_day(local // DAY, _yyyymmdd)
    for part in CLOCK_PARTS.values():
        result = result * 100 + part(local)
    return result


@numeric(" ".join(_RELATIVE_SECONDS))
def _relative(call: Call, values: Vector) -> Vector:
    seconds = calendar.unix_seconds(values, call.args[0].type, call.zone)
    if call.name == "toRelativeHourNum":  # a zone that is off the hour counts from its own day
        offset = _offset(call, values)
        seconds = seconds + np.where(offset % 3600, DAY - offset, 0)
    units: Vector = seconds // _RELATIVE_SECONDS[call.name]
    return np.clip(units, *value_range(call.type))


@numeric("timezoneOffset")
def _offset(call: Call, values: Vector) -> Vector:
    type_ = call.args[0].type
    local = calendar.local_seconds(values, type_, call.zone)
    return np.asarray(local - calendar.unix_seconds(values, type_, call.zone))


@numeric(
    " ".join(
        f"{way}UnixTimestamp64{unit}"
        for way in ("to", "from")
        for unit in ("Second", "Milli", "Micro", "Nano")
    )
)
def _ticks(call: Call, values: Vector) -> Vector:
    return values


@kernel("makeDate makeDate32 makeDateTime", broadcasts=True)
def _make(call: Call, *arrays: pa.Array) -> Vector:
    """A day past its month's end runs on into the next; other nonsense gives 1970."""
    parts = (np.nan_to_num(numbers(array).astype(np.float64), nan=-1) for array in arrays[:6])
    year, month, day, *clock = (np.clip(part, -1, 10_000).astype(np.int64) for part in parts)
    days = first_day((year - 1970) * 12 + month - 1) + day - 1
    valid = (year >= 0) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)
    lowest, highest = value_range(call.type)
    if call.type.kind is not Kind.DATETIME:
        return np.where(valid & (days >= lowest) & (days <= highest), days, 0)
    for part in clock:
        valid = valid & (part >= 0) & (part < 100)
    local = days * DAY + clock[0] * 3600 + clock[1] * 60 + clock[2]
    instants = calendar.to_instants(local, call.type.timezone or call.zone)
    return np.where(valid, np.clip(instants, lowest, highest), 0)
