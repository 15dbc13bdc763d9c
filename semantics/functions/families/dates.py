"""The parts of dates and times, and their text."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Expr, Literal
from shardjoin.semantics.functions.calls import Arguments
from shardjoin.semantics.functions.constants import literal
from shardjoin.semantics.functions.family import Family, Signature
from shardjoin.semantics.functions.parameters import (
    CLOCK,
    INTEGER,
    MOMENT,
    NATIVE,
    TEXT,
    ZONE,
    Parameter,
    constant,
    either,
    of_kind,
    optional,
)
from shardjoin.semantics.types import (
    DATE,
    DATE32,
    INT32,
    INT64,
    STRING,
    UINT8,
    UINT16,
    UINT32,
    UINT64,
    DataType,
    Kind,
    datetime_type,
)

family = Family("Dates and times")

_MODE = optional(constant(INTEGER, "mode"))
_SCALE = optional(constant(INTEGER, "scale"))
_FORMAT = constant(TEXT, "format")
_PRECISE = of_kind("DateTime64", Kind.DATETIME64)
_SCALES = {"Second": 0, "Milli": 3, "Micro": 6, "Nano": 9}


def zoned(args: Arguments, expr: Expr, zone_index: int) -> Expr:
    """A time in the zone that an optional argument names. Text is read as a time."""
    if expr.type.is_string:
        return args.convert(expr, datetime_type(3, args.text(zone_index)))
    if zone_index < len(args) and CLOCK.accepts(expr.type):
        return args.call("toTimezone", expr, args[zone_index])
    return expr


def zone_of(args: Arguments, expr: Expr, zone_index: int) -> str | None:
    return args.text(zone_index) or expr.type.timezone


def _part(result: DataType, options: int = 0) -> Signature:
    """The kernel is given the value in its zone, and the options before the zone."""

    def signature(args: Arguments) -> Expr:
        value = zoned(args, args[0], 1 + options)
        if not CLOCK.accepts(value.type):  # a date has no zone of its own to find midnight in
            args = replace(
                args, zone=datetime_type(None, args.text(1 + options)).timezone or args.zone
            )
        return args.build(result, value, *args.exprs[1 : 1 + options])

    return signature


def _define_part(name: str, of: Parameter, result: DataType, *aliases: str) -> None:
    family.define(name, [of, ZONE], _part(result), aliases=aliases, any_case=bool(aliases))


_define_part("toYear", MOMENT, UINT16, "YEAR")
_define_part("toQuarter", MOMENT, UINT8, "QUARTER")
_define_part("toMonth", MOMENT, UINT8, "MONTH")
_define_part("toDayOfYear", MOMENT, UINT16, "DAYOFYEAR")
_define_part("toDayOfMonth", MOMENT, UINT8, "DAYOFMONTH", "DAY")
_define_part("toHour", CLOCK, UINT8, "HOUR")
_define_part("toMinute", CLOCK, UINT8, "MINUTE")
_define_part("toSecond", CLOCK, UINT8, "SECOND")
_define_part("toMillisecond", CLOCK, UINT16, "MILLISECOND")
_define_part("toISOWeek", MOMENT, UINT8)
_define_part("toISOYear toRelativeYearNum", MOMENT, UINT16)
_define_part("toRelativeQuarterNum toRelativeMonthNum", MOMENT, UINT32)
_define_part("toRelativeWeekNum toRelativeDayNum", MOMENT, UINT32)
_define_part("toRelativeHourNum toRelativeMinuteNum toRelativeSecondNum", MOMENT, UINT32)
_define_part("toYYYYMM toYYYYMMDD", MOMENT, UINT32)
_define_part("toYYYYMMDDhhmmss", MOMENT, UINT64)
_define_part("toDaysSinceYearZero", of_kind("date", Kind.DATE, Kind.DATE32), UINT32, "TO_DAYS")
_define_part("toStartOfYear toStartOfISOYear toStartOfQuarter toStartOfMonth", MOMENT, DATE)
_define_part("toMonday", MOMENT, DATE)
_define_part("toLastDayOfMonth", MOMENT, DATE, "LAST_DAY")

_WEEKLY = [either(MOMENT, TEXT), _MODE, ZONE]
family.define("toDayOfWeek", _WEEKLY, _part(UINT8, 1), aliases=("DAYOFWEEK",), any_case=True)
family.define("toWeek", _WEEKLY, _part(UINT8, 1), aliases=("week",), any_case=True)
family.define("toYearWeek", _WEEKLY, _part(UINT32, 1), aliases=("yearweek",), any_case=True)
family.define("toStartOfWeek toLastDayOfWeek", [MOMENT, _MODE, ZONE], _part(DATE, 1))


@family.signature("toTimezone", [CLOCK, constant(TEXT, "zone")], aliases=("toTimeZone",))
def _to_zone(args: Arguments) -> Expr:
    zone = datetime_type(None, args.text(1)).timezone
    return args.convert(args[0], replace(args.types[0], timezone=zone))


family.define(
    "timezoneOf",
    [CLOCK],
    lambda args: literal(args.types[0].timezone or args.zone),
    aliases=("timeZoneOf",),
)
family.define("timezoneOffset", [CLOCK], INT32, aliases=("timeZoneOffset",))


@family.signature("toUnixTimestamp", [either(MOMENT, TEXT, NATIVE), ZONE])
def _to_unix(args: Arguments) -> Expr:
    if args.types[0].kind in (Kind.DATE, Kind.DATE32):  # its midnight in UTC, whatever the zone
        return args.convert(args.call("toDateTime", args[0], "UTC"), UINT32)
    moment = args[0] if args.types[0].is_number else args.call("toDateTime", *args)
    return args.convert(moment, UINT32)


@family.signature(" ".join(f"toUnixTimestamp64{unit}" for unit in _SCALES), [_PRECISE])
def _to_ticks(args: Arguments) -> Expr:
    scale = _SCALES[args.name.removeprefix("toUnixTimestamp64")]
    return args.build(INT64, args.convert(args[0], replace(args.types[0], scale=scale)))


@family.signature(" ".join(f"fromUnixTimestamp64{unit}" for unit in _SCALES), [INTEGER, ZONE])
def _from_ticks(args: Arguments) -> Expr:
    scale = _SCALES[args.name.removeprefix("fromUnixTimestamp64")]
    return args.build(datetime_type(scale, args.text(1)), args[0])


@family.signature(
    "fromUnixTimestamp",
    [either(INTEGER, MOMENT), optional(_FORMAT), ZONE],
    aliases=("FROM_UNIXTIME", "from_unixtime"),
)
def _from_unix(args: Arguments) -> Expr:
    moment = args[0] if args.types[0].is_temporal else args.call("toDateTime", args[0])
    return args.call("formatDateTime", moment, *args.exprs[1:]) if len(args) > 1 else moment


@family.signature("formatDateTime", [MOMENT, _FORMAT, ZONE], aliases=("DATE_FORMAT", "date_format"))
def _format(args: Arguments) -> Expr:
    return args.build(STRING, zoned(args, args[0], 2), args[1])


_PART_FORMATS = {"year": "%Y", "quarter": "%Q", "month": "%M", "weekday": "%W"}
_PART_FUNCTIONS = {"week": "toISOWeek", "dayofyear": "toDayOfYear", "day": "toDayOfMonth"} | {
    unit: f"to{unit.title()}" for unit in ("hour", "minute", "second")
}


@family.signature("dateName", [constant(TEXT, "part"), MOMENT, ZONE], any_case=True)
def _date_name(args: Arguments) -> Expr:
    part, moment = args.text(0).lower(), zoned(args, args[1], 2)
    if part in _PART_FORMATS:
        return args.call("formatDateTime", moment, _PART_FORMATS[part])
    if part not in _PART_FUNCTIONS:
        raise Error(Code.BAD_ARGUMENTS, f"Invalid date part {part!r} for function dateName")
    return args.call("toString", args.call(_PART_FUNCTIONS[part], moment))


family.define("monthName", [MOMENT], lambda a: a.call("dateName", "month", *a), any_case=True)


def _define_parsers(stem: str, parameters: Sequence[Parameter]) -> None:
    def or_zero(args: Arguments) -> Expr:
        found = args.call(f"{stem}OrNull", *args)
        return args.call("ifNull", found, Literal(0, found.type.plain))

    def result(args: Arguments) -> DataType:
        scale = args.integer(1, 3) if "64" in stem else None
        zone = args.text(len(parameters) - 1, "" if "BestEffort" in stem else args.zone)
        return datetime_type(scale, zone)

    family.define(stem, parameters, result, can_fail=True)
    family.define(f"{stem}OrNull", parameters, lambda args: result(args).or_null())
    family.formula(f"{stem}OrZero", parameters, or_zero)


for _style in ("BestEffort", "BestEffortUS"):
    _define_parsers(f"parseDateTime{_style}", [TEXT, ZONE])
    _define_parsers(f"parseDateTime64{_style}", [TEXT, _SCALE, ZONE])
_define_parsers("parseDateTime", [TEXT, optional(_FORMAT), ZONE])

family.define("makeDate", [NATIVE] * 3, DATE, any_case=True)
family.define("makeDate32", [NATIVE] * 3, DATE32, any_case=True)
family.define(
    "makeDateTime", [*[NATIVE] * 6, ZONE], lambda a: datetime_type(None, a.text(6)), any_case=True
)


def _from_digits(args: Arguments) -> Expr:
    year, month = (args.call("intDiv", args[0], power) for power in (10_000, 100))
    parts = (year, args.call("modulo", month, 100), args.call("modulo", args[0], 100))
    return args.call(args.name.replace("YYYYMMDDTo", "make"), *parts)


family.formula("YYYYMMDDToDate YYYYMMDDToDate32", [INTEGER], _from_digits, any_case=True)
