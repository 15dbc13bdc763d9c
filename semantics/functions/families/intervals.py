"""Moving, rounding and measuring dates and times by units of the calendar."""

from __future__ import annotations

from dataclasses import replace

from shardjoin.semantics.errors import Code, Error, near, not_implemented
from shardjoin.semantics.expr import Expr, Literal
from shardjoin.semantics.functions.calls import Arguments
from shardjoin.semantics.functions.constants import literal
from shardjoin.semantics.functions.families.dates import zone_of, zoned
from shardjoin.semantics.functions.family import Family
from shardjoin.semantics.functions.parameters import (
    CLOCK,
    INTERVAL,
    MOMENT,
    NATIVE,
    TEXT,
    ZONE,
    constant,
    either,
    of_kind,
    optional,
)
from shardjoin.semantics.types import (
    DATE,
    DATE32,
    INT64,
    INTERVAL_UNITS,
    DataType,
    Kind,
    datetime_type,
)

family = Family("Intervals")

SUBSECOND_SCALES = {"Nanosecond": 9, "Microsecond": 6, "Millisecond": 3}
SECONDS = {"Second": 1, "Minute": 60, "Hour": 3600}
DAYS = {"Day": 1, "Week": 7}
MONTHS = {"Month": 1, "Quarter": 3, "Year": 12}

_UNIT = constant(TEXT, "unit")
_ABBREVIATIONS = (
    *("ns", "us u", "ms", "ss s", "mi n", "hh h"),
    *("dd d", "wk ww", "mm m", "qq q", "yy yyyy"),
)
_UNITS = {
    spelling: unit
    for unit, short in zip(INTERVAL_UNITS, _ABBREVIATIONS, strict=True)
    for spelling in (unit.lower(), f"{unit.lower()}s", *short.split())
}


def _unit(args: Arguments) -> str:
    name = args.text(0).lower()
    if name not in _UNITS:
        raise Error(Code.BAD_ARGUMENTS, f"{args.name} has no unit {name!r}{near(name, _UNITS)}")
    return _UNITS[name]


@family.signature(
    " ".join(f"{verb}{unit}s" for verb in ("add", "subtract") for unit in INTERVAL_UNITS),
    [either(MOMENT, TEXT), NATIVE, ZONE],
    can_fail=lambda call: call.type.kind is Kind.DATETIME64,
)
def _shift(args: Arguments) -> Expr:
    """The moment is first converted to the result's type."""
    unit = args.name.removeprefix("add").removeprefix("subtract").removesuffix("s")
    moment = zoned(args, args[0], 2)
    type_, zone = moment.type.plain, zone_of(args, moment, 2)
    if unit in SUBSECOND_SCALES:
        if not CLOCK.accepts(type_):
            raise args.illegal("a date has no fractions of a second")
        type_ = datetime_type(max(type_.scale, SUBSECOND_SCALES[unit]), zone)
    elif unit in SECONDS and not CLOCK.accepts(type_):
        type_ = datetime_type(3 if type_ == DATE32 else None, zone)
    return args.build(type_, args.convert(moment, type_), args.convert(args[1], INT64))


def _shift_by(args: Arguments) -> Expr:
    """dateAdd(unit, count, moment), or addDate(moment, interval)."""
    operator = "plus" if "add" in args.name.lower() else "minus"
    if len(args) == 3:
        return args.call(operator, args[2], args.call(f"toInterval{_unit(args)}", args[1]))
    return args.call(operator, *args)


_MOVED = either(MOMENT, TEXT)
_SHIFT = [_UNIT, NATIVE, _MOVED]
for _verb in ("Add", "Sub"):
    _aliases = (f"date_{_verb}", f"timestamp{_verb}", f"timestamp_{_verb}")
    family.define(f"date{_verb}", _SHIFT, _shift_by, aliases=_aliases, any_case=True)
family.define("addDate subDate", [_MOVED, INTERVAL], _shift_by, any_case=True)


def _difference(args: Arguments) -> Expr:
    moments = (zoned(args, args[i], 3) for i in (1, 2))
    return replace(args, zone=args.text(3) or args.zone).build(
        INT64, literal(_unit(args)), *moments
    )


_DIFFERENCE = [_UNIT, MOMENT, MOMENT, ZONE]
family.define(
    "dateDiff",
    _DIFFERENCE,
    _difference,
    aliases=("date_diff", "timestampDiff", "timestamp_diff"),
    any_case=True,
)
family.define("age", _DIFFERENCE, _difference, any_case=True)
family.define(
    "timeDiff", [MOMENT, MOMENT], lambda a: a.call("dateDiff", "second", *a), any_case=True
)


def _start(args: Arguments, moment: Expr, count: int, unit: str, result: DataType) -> Expr:
    """Every rounding down is toStartOfInterval, with the result type that its name promises."""
    if unit in SECONDS.keys() | SUBSECOND_SCALES.keys() and not CLOCK.accepts(moment.type):
        raise args.illegal(f"a date has no {unit.lower()}s")
    if not 0 < count < 1 << 31:
        raise Error(Code.ARGUMENT_OUT_OF_BOUND, f"The interval of {args.name} must be positive")
    step = Literal(count, DataType(Kind.INTERVAL, label=unit))
    return replace(args.build(result, moment, step), name="toStartOfInterval")


@family.signature(
    "toStartOfInterval",
    [MOMENT, constant(INTERVAL), optional(constant(either(TEXT, MOMENT), "zone"))],
    aliases=("date_bin", "time_bucket"),
)
def _start_of_interval(args: Arguments) -> Expr:
    if len(args) > 2 and args.types[2].is_temporal:
        raise not_implemented("toStartOfInterval with an origin")
    moment, step, unit = zoned(args, args[0], 2), args[1], args.types[1].label
    if not (isinstance(step, Literal) and isinstance(step.value, int)):
        raise args.not_constant(1, "interval")
    result = moment.type.plain
    if unit in SUBSECOND_SCALES:
        if result.kind is not Kind.DATETIME64:
            raise args.illegal("only a DateTime64 has fractions of a second")
        result = replace(result, scale=max(result.scale, SUBSECOND_SCALES[unit]))
    return _start(args, moment, step.value, unit, result)


@family.signature("dateTrunc", [_UNIT, MOMENT, ZONE], aliases=("date_trunc",), any_case=True)
def _truncate(args: Arguments) -> Expr:
    unit, moment = _unit(args), zoned(args, args[1], 2)
    wide = moment.type.kind in (Kind.DATE32, Kind.DATETIME64)
    if unit == "Week" or unit in MONTHS:
        return _start(args, moment, 1, unit, DATE32 if wide else DATE)
    scale = SUBSECOND_SCALES.get(unit, 0) if wide else None
    return _start(args, moment, 1, unit, datetime_type(scale, zone_of(args, moment, 2)))


_STARTS = {
    "toStartOfDay": (1, "Day"),
    "toStartOfHour": (1, "Hour"),
    "timeSlot": (30, "Minute"),
    "toStartOfFifteenMinutes": (15, "Minute"),
    "toStartOfTenMinutes": (10, "Minute"),
    "toStartOfFiveMinutes": (5, "Minute"),
    "toStartOfMinute": (1, "Minute"),
}


def _start_of(args: Arguments) -> Expr:
    result = datetime_type(None, zone_of(args, args[0], 1))
    return _start(args, zoned(args, args[0], 1), *_STARTS[args.name], result)


for _name in _STARTS:
    _aliases_of = ("toStartOfFiveMinute",) if "Five" in _name else ()
    family.define(_name, [MOMENT, ZONE], _start_of, aliases=_aliases_of)


@family.signature(
    "toStartOfSecond toStartOfMillisecond toStartOfMicrosecond",
    [of_kind("DateTime64", Kind.DATETIME64), ZONE],
)
def _start_of_fraction(args: Arguments) -> Expr:
    step = args.call(args.name.replace("toStartOf", "toInterval"), 1)
    return args.call("toStartOfInterval", args[0], step, *args.exprs[1:])
