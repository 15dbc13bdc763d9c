"""Arrow's timestamps, which may be on no clock in particular, as days and as instants."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.formats.arrow import TIME_UNITS
from shardjoin.formats.input.options import BadValue, Typed
from shardjoin.semantics.errors import Code
from shardjoin.semantics.types import DATE32, DataType, Kind
from shardjoin.semantics.zones import DAY
from shardjoin.shard.functions import calendar, vectors
from shardjoin.shard.functions.vectors import Vector

_MAX_SECONDS = 1 << 39  # well past the year 9999


def typed_times(times: pa.Array, target: DataType, zone: str) -> Typed:
    """A naive time is on the column's clock. Digits that the column has no place for are cut."""
    digits, present = TIME_UNITS[times.type.unit], vectors.validity(times)
    ticks = vectors.numbers(times.view(pa.int64()).fill_null(0))
    seconds = ticks // 10**digits
    if seconds.min() < -_MAX_SECONDS or seconds.max() > _MAX_SECONDS:
        raise BadValue("it is out of range", Code.VALUE_IS_OUT_OF_RANGE_OF_DATA_TYPE)
    if not calendar.has_clock(target):
        days, rest = np.divmod(_on_own_clock(seconds, times.type.tz), DAY)
        if (rest | ticks % 10**digits)[present].any():
            raise BadValue("it has a time of day")
        return Typed(pa.array(days.astype(np.int32), mask=~present), DATE32)
    scale, zone = min(digits, target.scale), target.timezone or zone
    ticks = ticks // 10 ** (digits - scale)
    if times.type.tz is None and zone != "UTC":
        instants = calendar.to_instants(seconds, zone)
        require_on_clock(seconds[present], instants[present], zone)
        ticks += (instants - seconds) * 10**scale
    return Typed(pa.array(ticks, mask=~present), DataType(Kind.DATETIME64, scale=scale))


def require_on_clock(local: Vector, instants: Vector, zone: str) -> None:
    if (calendar.to_local(instants, zone) != local).any():
        raise BadValue(f"clocks in {zone} skip that time")


def _on_own_clock(seconds: Vector, zone: str | None) -> Vector:
    """Arrow's zone is a name, or a fixed offset such as +02:00."""
    if zone and zone[0] in "+-":
        local = pc.local_timestamp(pa.array(seconds, pa.timestamp("s", zone)))
        return vectors.numbers(local.view(pa.int64()))
    return calendar.to_local(seconds, zone or "UTC")
