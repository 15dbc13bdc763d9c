"""Dates, times and intervals."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import timedelta
from functools import partial

from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.quoting import quote
from shardjoin.semantics.text_dates import parse_date, parse_instant
from shardjoin.semantics.types.base import (
    DataType,
    Descriptor,
    Kind,
    Physical,
    Value,
    ValueLayout,
    describes,
)
from shardjoin.semantics.types.names import TypeText, family, named
from shardjoin.semantics.types.numbers import INTEGER_TEXT
from shardjoin.semantics.zones import DAY, EPOCH, load_zone, offset_at

FIRST_DAY, LAST_DAY = -719_528, 2_932_896  # of Date32: the years 0 and 9999
LAST_DATETIME_DAY = 49_709  # 2106-02-06, the last that a DateTime holds whole
INTERVAL_UNITS = (
    *("Nanosecond", "Microsecond", "Millisecond", "Second", "Minute", "Hour"),
    *("Day", "Week", "Month", "Quarter", "Year"),
)
_CYCLE_DAYS = 146_097  # the calendar repeats after 400 years


def datetime_type(scale: int | None, zone: str | None) -> DataType:
    """DateTime64 if there is a scale, else DateTime."""
    if zone:
        load_zone(zone)
    if scale is None:
        return DataType(Kind.DATETIME, timezone=zone or None)
    if not 0 <= scale <= 9:
        raise Error(Code.ARGUMENT_OUT_OF_BOUND, f"Scale {scale} of DateTime64 is not within 0 to 9")
    return DataType(Kind.DATETIME64, scale=scale, timezone=zone or None)


def _clock_text(local: int) -> str:
    cycles, seconds = divmod(local, _CYCLE_DAYS * DAY)  # Python has no year 0
    moment = EPOCH + timedelta(seconds=seconds)
    return f"{moment.year + 400 * cycles:04}-{moment:%m-%d %H:%M:%S}"


class _Moment(Descriptor):
    is_textual = is_countable = True

    def common(self, types: Sequence[DataType]) -> DataType | None:
        if not all(t.is_temporal for t in types):
            return None
        clocks = [t for t in types if t.kind in (Kind.DATETIME, Kind.DATETIME64)]
        if not clocks:
            return DATE32
        finest = max(clocks, key=lambda t: (t.scale, t.kind is Kind.DATETIME64))
        too_narrow = DATE32 in types and finest.kind is Kind.DATETIME
        return DataType(Kind.DATETIME64) if too_narrow else finest


@describes(Kind.DATE)
class _Date(_Moment):
    parse_error = Code.CANNOT_PARSE_DATE

    def layout(self, type_: DataType) -> ValueLayout:
        return ValueLayout(Physical.UNSIGNED, 16)

    def parse(self, text: str, type_: DataType, zone: str) -> Value:
        return parse_date(text)

    def show(self, value: Value, type_: DataType, zone: str) -> str:
        assert isinstance(value, int)
        return _clock_text(value * DAY).split()[0]


@describes(Kind.DATE32)
class _Date32(_Date):
    def layout(self, type_: DataType) -> ValueLayout:
        return ValueLayout(Physical.SIGNED, 32)

    def value_range(self, type_: DataType) -> tuple[int, int]:
        return FIRST_DAY, LAST_DAY


@describes(Kind.DATETIME)
class _DateTime(_Moment):
    parse_error = Code.CANNOT_PARSE_DATETIME

    def name(self, type_: DataType) -> str:
        return f"DateTime({quote(type_.timezone)})" if type_.timezone else "DateTime"

    def layout(self, type_: DataType) -> ValueLayout:
        return ValueLayout(Physical.UNSIGNED, 32)

    def parse(self, text: str, type_: DataType, zone: str) -> Value:
        return parse_instant(text, type_.scale, type_.timezone or zone)

    def show(self, value: Value, type_: DataType, zone: str) -> str:
        assert isinstance(value, int)
        seconds, ticks = divmod(value, 10**type_.scale)
        text = _clock_text(seconds + offset_at(seconds, type_.timezone or zone))
        return f"{text}.{ticks:0{type_.scale}}" if type_.scale else text


@describes(Kind.DATETIME64)
class _DateTime64(_DateTime):
    can_be_low_cardinality = False

    def name(self, type_: DataType) -> str:
        zone = f", {quote(type_.timezone)}" if type_.timezone else ""
        return f"DateTime64({type_.scale}{zone})"

    def layout(self, type_: DataType) -> ValueLayout:
        return ValueLayout(Physical.SIGNED, 64)

    def value_range(self, type_: DataType) -> tuple[int, int]:
        ticks = DAY * 10**type_.scale
        return max(FIRST_DAY * ticks, -(1 << 63)), min((LAST_DAY + 1) * ticks, 1 << 63) - 1


@describes(Kind.INTERVAL)
class _Interval(Descriptor):
    is_countable = True

    def name(self, type_: DataType) -> str:
        return f"Interval{type_.label}"

    def layout(self, type_: DataType) -> ValueLayout:
        return ValueLayout(Physical.SIGNED, 64)

    def parse(self, text: str, type_: DataType, zone: str) -> Value:
        return int(text) if INTEGER_TEXT.fullmatch(text) else None

    def show(self, value: Value, type_: DataType, zone: str) -> str:
        return str(value)


def _read_datetime(default_scale: int | None, text: TypeText) -> DataType:
    def argument() -> str | int:
        return text.quoted() if text.peek() == "'" else text.integer()

    arguments = text.arguments(argument, range(3))
    zone = next((a for a in arguments if isinstance(a, str)), None)
    scale = next((a for a in arguments if isinstance(a, int)), default_scale)
    return datetime_type(scale if scale or default_scale else None, zone)


DATE = named(DataType(Kind.DATE), "DATE")
DATE32 = named(DataType(Kind.DATE32), "DATE32")
DATETIME = DataType(Kind.DATETIME)
family("DateTime", partial(_read_datetime, None), "DATETIME, DATETIME32, TIMESTAMP")
family("DateTime64", partial(_read_datetime, 3), "DATETIME64")
for _unit in INTERVAL_UNITS:
    named(DataType(Kind.INTERVAL, label=_unit))
