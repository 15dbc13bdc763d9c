"""Days, months and time zones. A local time is seconds since 1970 on a zone's clock."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from shardjoin.semantics.types import DataType, Kind
from shardjoin.semantics.types.times import FIRST_DAY, LAST_DATETIME_DAY, LAST_DAY
from shardjoin.semantics.zones import DAY, offset_at
from shardjoin.shard.functions.vectors import Vector

_PERIOD_BITS = 25  # a zone's changes are found for about a year at a time
_PROBE = 4 * DAY  # no zone has changed its offset and changed it back sooner


def has_clock(type_: DataType) -> bool:
    return type_.kind in (Kind.DATETIME, Kind.DATETIME64)


def local_seconds(values: Vector, type_: DataType, zone: str) -> Vector:
    """The local time of stored dates or times. `zone` serves if the type names none."""
    values = values.astype(np.int64, copy=False)
    if not has_clock(type_):
        return values * DAY
    local = to_local(values // 10**type_.scale if type_.scale else values, type_.timezone or zone)
    if type_.kind is Kind.DATETIME:
        return local
    return np.clip(local, FIRST_DAY * DAY, (LAST_DAY + 1) * DAY - 1)  # the calendar ends there


def local_days(values: Vector, type_: DataType, zone: str) -> Vector:
    return local_seconds(values, type_, zone) // DAY if has_clock(type_) else values


def unix_seconds(values: Vector, type_: DataType, zone: str) -> Vector:
    values = values.astype(np.int64, copy=False)
    return values // 10**type_.scale if has_clock(type_) else day_starts(values, zone)


def to_local(instants: Vector, zone: str) -> Vector:
    if zone == "UTC" or not len(instants):
        return instants
    starts, offsets = _changes(instants, zone)
    return np.asarray(instants + offsets[np.searchsorted(starts[1:], instants, "right")])


def to_instants(local: Vector, zone: str) -> Vector:
    """Where the clocks were turned, the greater offset counts, as in ClickHouse."""
    if zone == "UTC" or not len(local):
        return local
    starts, offsets = _changes(local, zone)
    return np.asarray(local - offsets[np.searchsorted(starts[1:] + offsets[:-1], local, "right")])


def first_instants(local: Vector, zone: str) -> Vector:
    """When the clocks first reach each time: for one that they skip, the moment that they do."""
    if zone == "UTC" or not len(local):
        return local
    starts, offsets = _changes(local, zone)
    periods = np.searchsorted(starts[1:] + offsets[:-1], local, "right")
    instants = local - offsets[periods]
    return np.where(periods > 0, np.maximum(instants, starts[periods]), instants)


def day_starts(days: Vector, zone: str) -> Vector:
    return first_instants(days.astype(np.int64) * DAY, zone)


def nearest_datetimes(days: Vector, zone: str) -> Vector:
    """`day_starts`, for the nearest days that start within the range of a DateTime."""
    starts = day_starts(np.clip(days.astype(np.int64), 0, LAST_DATETIME_DAY), zone)
    return np.where(starts < 0, starts + DAY, starts)


def by_day(days: Vector, compute: Callable[[Vector], Vector]) -> Vector:
    """`compute(days)`, through a table where there are fewer days in the range than rows."""
    first, last = int(days.min()), int(days.max())
    if last - first >= len(days):
        return compute(days.astype(np.int64))
    places: Vector = days - days.dtype.type(first)
    return np.take(compute(np.arange(first, last + 1)), places, mode="wrap")


def months_of(days: Vector) -> Vector:
    """Months since January 1970."""
    return days.astype("datetime64[D]").astype("datetime64[M]").view(np.int64)


def first_day(months: Vector) -> Vector:
    return months.astype("datetime64[M]").astype("datetime64[D]").view(np.int64)


def add_months(days: Vector, count: Vector) -> Vector:
    """A day that the new month lacks becomes its last."""
    months = months_of(days)
    moved = first_day(months + count) + (days - first_day(months))
    return np.asarray(np.minimum(moved, first_day(months + count + 1) - 1))


def _changes(seconds: Vector, zone: str) -> tuple[Vector, Vector]:
    """When each offset begins, and the offsets, for at least a day around every given time."""
    seconds = np.clip(seconds, FIRST_DAY * DAY, LAST_DAY * DAY)
    first, last = int(seconds.min()) >> _PERIOD_BITS, int(seconds.max()) >> _PERIOD_BITS
    periods = range(first - 1, last + 2)
    if len(periods) > 200:
        present = np.unique(seconds >> _PERIOD_BITS)
        periods = np.unique([present - 1, present, present + 1]).tolist()
    table = np.array([change for period in periods for change in _period(zone, period)])
    return table[:, 0], table[:, 1]


@lru_cache(maxsize=16_384)
def _period(zone: str, period: int) -> tuple[tuple[int, int], ...]:
    start, end = period << _PERIOD_BITS, (period + 1) << _PERIOD_BITS
    changes = [(start, offset_at(start, zone))]
    for probe in range(start, end, _PROBE):
        span, known = range(probe, min(probe + _PROBE + 1, end)), changes[-1][1]
        if (offset := offset_at(span[-1], zone)) != known:
            index = bisect_left(span, True, key=lambda second: offset_at(second, zone) != known)
            changes.append((span[index], offset))
    return tuple(changes)
