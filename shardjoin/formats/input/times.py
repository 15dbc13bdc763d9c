"""Arrow's timestamps into ClickHouse's four types of date and time."""

from __future__ import annotations

from datetime import date

import pyarrow as pa
import pyarrow.compute as pc

from semantics.errors import Code
from semantics.types import DataType, Kind
from shard.batch import layout
from shardjoin.formats.arrow import TIME_UNITS
from shardjoin.formats.input.options import BadValue

DAY = 86400
_FIRST, _LAST = ((day - date(1970, 1, 1)).days for day in (date(1900, 1, 1), date(2299, 12, 31)))
_DAYS = {Kind.DATE: (0, 0xFFFF), Kind.DATE32: (_FIRST, _LAST)}


def store_times(
    times: pa.Array, type_: DataType, zone: str, in_utc: pa.Array | None = None
) -> pa.Array:
    """Naive timestamps are on the column's clock, but for those that `in_utc` marks."""
    digits = TIME_UNITS[times.type.unit]
    if type_.kind in _DAYS:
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
    if type_.kind is Kind.DATETIME64:
        low, high = _FIRST * DAY * 10**type_.scale, (_LAST + 1) * DAY * 10**type_.scale - 1
    else:
        low, high = _DAYS.get(type_.kind, (0, 0xFFFFFFFF))
    least, most = pc.min_max(ticks).as_py().values()
    if least is not None and (least < low or most > high):
        raise BadValue("it is out of range", Code.VALUE_IS_OUT_OF_RANGE_OF_DATA_TYPE)
    return ticks.cast(layout(type_))
