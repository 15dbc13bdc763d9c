"""Arrow's timestamps into ClickHouse's four types of date and time."""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.formats.arrow import TIME_UNITS
from shardjoin.formats.input.options import BadValue
from shardjoin.semantics.errors import Code
from shardjoin.semantics.functions.text_values import value_range
from shardjoin.semantics.types import DataType, Kind
from shardjoin.semantics.zones import DAY
from shardjoin.shard.batch import layout


def store_times(
    times: pa.Array, type_: DataType, zone: str, in_utc: pa.Array | None = None
) -> pa.Array:
    """Naive timestamps are on the column's clock, but for those that `in_utc` marks."""
    digits = TIME_UNITS[times.type.unit]
    if type_.kind in (Kind.DATE, Kind.DATE32):
        ticks = (pc.local_timestamp(times) if times.type.tz else times).view(pa.int64())
        if pc.any(pc.not_equal(pc.remainder(ticks, DAY * 10**digits), 0)).as_py():
            raise BadValue("it has a time of day")
        return store_ticks(pc.divide(ticks, DAY * 10**digits), type_)
    ticks, zone = times.view(pa.int64()), type_.timezone or zone
    if times.type.tz is None and zone != "UTC":
        local = times if in_utc is None else pc.if_else(in_utc, None, times)
        try:
            moments = pc.assume_timezone(local, zone, ambiguous="earliest")
        except pa.ArrowInvalid:
            raise BadValue(f"clocks in {zone} skip that time") from None
        ticks = pc.coalesce(moments.view(pa.int64()), ticks)
    if digits > type_.scale:
        step = 10 ** (digits - type_.scale)
        ticks = pc.divide(pc.subtract(ticks, pc.modulo(ticks, step)), step)
    else:
        ticks = pc.multiply_checked(ticks, 10 ** (type_.scale - digits))
    return store_ticks(ticks, type_)


def store_ticks(ticks: pa.Array, type_: DataType) -> pa.Array:
    """Days for a date, else the type's fractions of a second."""
    low, high = value_range(type_)
    least, most = pc.min_max(ticks).as_py().values()
    if least is not None and (least < low or most > high):
        raise BadValue("it is out of range", Code.VALUE_IS_OUT_OF_RANGE_OF_DATA_TYPE)
    return ticks.cast(layout(type_))
