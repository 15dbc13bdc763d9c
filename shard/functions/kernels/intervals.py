"""Moving, rounding and measuring dates and times by units of the calendar."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from shardjoin.semantics.expr import Call
from shardjoin.semantics.functions.families.intervals import DAYS, MONTHS, SECONDS, SUBSECOND_SCALES
from shardjoin.semantics.functions.text_values import value_range
from shardjoin.semantics.types import INTERVAL_UNITS, DataType, Kind
from shardjoin.semantics.types.times import FIRST_DAY, LAST_DAY
from shardjoin.semantics.zones import DAY
from shardjoin.shard.functions import calendar, exact
from shardjoin.shard.functions.convert import check_decimal
from shardjoin.shard.functions.registry import integer_of, kernel, numeric, text_of
from shardjoin.shard.functions.vectors import Vector, numbers

_MAX_STEPS = 1 << 32  # of days or months: past any date, and far from overflow
_FIRST_MONDAY = 4


@numeric(" ".join(f"{verb}{unit}s" for verb in ("add", "subtract") for unit in INTERVAL_UNITS))
def _shift(call: Call, values: Vector, count: Vector) -> Vector:
    type_, values = call.type, values.astype(np.int64)
    unit = call.name.removeprefix("add").removeprefix("subtract").removesuffix("s")
    count = count if call.name.startswith("add") else -count
    if unit in SECONDS or unit in SUBSECOND_SCALES:
        ticks = SECONDS.get(unit, 1) * 10 ** (type_.scale - SUBSECOND_SCALES.get(unit, 0))
        moved = exact.add(values, exact.multiply(count, exact.constant(ticks)))
    elif calendar.has_clock(type_):
        days, time = np.divmod(calendar.local_seconds(values, type_, call.zone), DAY)
        local = np.clip(_move_days(days, count, unit), FIRST_DAY, LAST_DAY) * DAY + time
        instants = calendar.to_instants(local, type_.timezone or call.zone)
        moved = exact.add(exact.rescale(instants, type_.scale), values % 10**type_.scale)
    else:
        moved = _move_days(values, count, unit)
    if unit in MONTHS and type_.kind in (Kind.DATE, Kind.DATETIME):
        moved = np.maximum(moved, 0)  # months stop at 1970, though days wrap round
    return check_decimal(moved, type_) if type_.scale else moved


def _move_days(days: Vector, count: Vector, unit: str) -> Vector:
    count = np.clip(count, -_MAX_STEPS, _MAX_STEPS)
    if unit in DAYS:
        return np.asarray(days + count * DAYS[unit])

    def move(days: Vector) -> Vector:
        return np.clip(calendar.add_months(days, count * MONTHS[unit]), FIRST_DAY, LAST_DAY)

    return calendar.by_day(days, move) if len(count) == 1 else move(days)


@numeric("toStartOfInterval")
def _start(call: Call, values: Vector, step: Vector) -> Vector:
    source, result = call.args[0].type, call.type
    count, unit = integer_of(call, 1), call.args[1].type.label
    if unit in SUBSECOND_SCALES:
        scale = max(source.scale, result.scale)
        ticks = exact.rescale(values, scale - source.scale)
        size = count * 10 ** (scale - SUBSECOND_SCALES[unit])
        return exact.rescale(ticks // size * size, result.scale - scale)
    if unit in SECONDS:
        start = _start_of_time(values, source, call.zone, count, unit)
    else:
        days = calendar.local_days(values, source, call.zone)
        start = calendar.by_day(days, lambda days: _start_of_days(days, count, unit))
        if calendar.has_clock(result):
            start = calendar.day_starts(start, result.timezone or call.zone)
    return np.clip(exact.rescale(start, result.scale), *value_range(result))


def _start_of_time(values: Vector, type_: DataType, zone: str, count: int, unit: str) -> Vector:
    instants, size = calendar.unix_seconds(values, type_, zone), count * SECONDS[unit]
    local = calendar.local_seconds(values, type_, zone)
    if unit == "Second":  # a zone that is off the hour counts from its own midnight
        elapsed = np.where((local - instants) % 3600, local % DAY, instants)
        return np.asarray(instants - elapsed % size)
    if unit == "Minute":
        return np.asarray(instants // size * size)
    if count == 1:
        return np.asarray(instants - local % size)
    return calendar.first_instants(local - local % DAY % size, type_.timezone or zone)


def _start_of_days(days: Vector, count: int, unit: str) -> Vector:
    if unit in DAYS:
        origin = _FIRST_MONDAY if unit == "Week" else 0
        return np.asarray(days - (days - origin) % (count * DAYS[unit]))
    origin = (0 if unit == "Year" else 1900 * 12) - 1970 * 12
    months = calendar.months_of(days)
    return calendar.first_day(months - (months - origin) % (count * MONTHS[unit]))


@kernel("dateDiff age", broadcasts=True)
def _difference(call: Call, _: pa.Array, start: pa.Array, end: pa.Array) -> Vector:
    """dateDiff counts the boundaries between two moments, and age the whole units."""
    unit = text_of(call, 0).decode()
    moments = [(numbers(start), call.args[1].type), (numbers(end), call.args[2].type)]
    if call.name == "age":
        return _whole_units(moments, unit, call.zone)
    first, last = (_number_of_unit(*moment, unit, call.zone) for moment in moments)
    return exact.subtract(last, first)


def _ticks(values: Vector, type_: DataType, zone: str, scale: int) -> Vector:
    if not calendar.has_clock(type_):
        values = calendar.unix_seconds(values, type_, zone)
    return exact.rescale(values, scale - type_.scale)


def _number_of_unit(values: Vector, type_: DataType, unit: str, zone: str) -> Vector:
    if unit in SUBSECOND_SCALES:
        return _ticks(values, type_, zone, SUBSECOND_SCALES[unit])
    if unit in SECONDS:
        instants = calendar.unix_seconds(values, type_, zone)
        past_the_hour = (calendar.local_seconds(values, type_, zone) - instants) % SECONDS[unit]
        return np.asarray((instants + past_the_hour) // SECONDS[unit])
    days = calendar.local_days(values, type_, zone).astype(np.int64)
    if unit in DAYS:
        return (days - _FIRST_MONDAY) // DAYS[unit]
    return calendar.by_day(days, calendar.months_of) // MONTHS[unit]


def _whole_units(moments: list[tuple[Vector, DataType]], unit: str, zone: str) -> Vector:
    scale = max(SUBSECOND_SCALES.get(unit, 0), *(type_.scale for _, type_ in moments))
    if unit in SECONDS or unit in SUBSECOND_SCALES:
        first, last = (_ticks(*moment, zone, scale) for moment in moments)
        size = SECONDS.get(unit, 1) * 10 ** (scale - SUBSECOND_SCALES.get(unit, 0))
    else:
        first, last = (_on_calendar(*moment, zone, scale, unit in MONTHS) for moment in moments)
        size = (31 * MONTHS[unit] if unit in MONTHS else DAYS[unit]) * DAY * 10**scale
    return exact.divide(exact.subtract(last, first), exact.constant(size))


def _on_calendar(values: Vector, type_: DataType, zone: str, scale: int, by_month: bool) -> Vector:
    """Local ticks; `by_month`, on a calendar whose months all have 31 days."""
    days, time = np.divmod(calendar.local_seconds(values, type_, zone), DAY)
    if by_month:
        months = calendar.months_of(days)
        days = months * 31 + days - calendar.first_day(months)
    fraction = exact.rescale(values.astype(np.int64) % 10**type_.scale, scale - type_.scale)
    return exact.add(exact.rescale(days * DAY + time, scale), fraction)
