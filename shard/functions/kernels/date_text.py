"""Dates and times written and read by a format, with MySQL's specifiers."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

import numpy as np
import pyarrow as pa

from shardjoin.semantics.errors import Code, Error, not_implemented
from shardjoin.semantics.expr import Call
from shardjoin.semantics.functions.text_values import nearest_in_range
from shardjoin.semantics.text_dates import MONTHS, WEEKDAYS, parse_instant, with_year
from shardjoin.semantics.zones import DAY, EPOCH, instant_of, offset_at
from shardjoin.shard.functions import calendar, strings
from shardjoin.shard.functions.kernels.dates import CLOCK_PARTS, DAY_PARTS
from shardjoin.shard.functions.registry import Compute, prepared, rowwise, text_of
from shardjoin.shard.functions.vectors import Vector, indices, map_rows, numbers

_SHORTHANDS = {"D": "%m/%d/%y", "F": "%Y-%m-%d", "r": "%I:%i %p", "R": "%H:%i", "T": "%H:%i:%S"}
_CHARACTERS = {"%": "%", "n": "\n", "t": "\t"}


@dataclass(frozen=True)
class _Moments:
    local: Vector
    offset: Vector
    microsecond: Vector

    def part(self, name: str) -> Vector:
        if name in CLOCK_PARTS:
            return CLOCK_PARTS[name](self.local)
        return calendar.by_day(self.local // DAY, DAY_PARTS[name])

    @property
    def weekday(self) -> Vector:
        """From Monday as 0."""
        return np.asarray((self.local // DAY + 3) % 7)


_Writer = Callable[[_Moments], pa.Array]


def _number(values: Vector, width: int) -> pa.Array:
    return strings.digits(indices(values), width)


def _part(name: str, width: int) -> _Writer:
    return lambda moments: _number(moments.part(name) % 10**width, width)


def _word(words: tuple[str, ...], places: Vector, size: int | None = None) -> pa.Array:
    return pa.array([word[:size].encode() for word in words], strings.BYTES).take(indices(places))


def _hour_of_twelve(moments: _Moments) -> pa.Array:
    return _number((moments.part("toHour") + 11) % 12 + 1, 2)


def _zone_offset(moments: _Moments) -> pa.Array:
    hours, minutes = np.divmod(np.abs(moments.offset) // 60, 60)
    return strings.join(_word(("+", "-"), moments.offset < 0), _number(hours * 100 + minutes, 4))


_WRITERS: dict[str, _Writer] = {
    "Y": _part("toYear", 4),
    "y": _part("toYear", 2),
    "C": lambda moments: _number(moments.part("toYear") // 100, 2),
    "G": _part("toISOYear", 4),
    "g": _part("toISOYear", 2),
    "V": _part("toISOWeek", 2),
    "Q": _part("toQuarter", 1),
    **dict.fromkeys("mc", _part("toMonth", 2)),
    "M": lambda moments: _word(MONTHS, moments.part("toMonth") - 1),
    "b": lambda moments: _word(MONTHS, moments.part("toMonth") - 1, 3),
    "j": _part("toDayOfYear", 3),
    "d": _part("toDayOfMonth", 2),
    "e": lambda moments: _number(moments.part("toDayOfMonth"), 0),
    "W": lambda moments: _word(WEEKDAYS, moments.weekday),
    "a": lambda moments: _word(WEEKDAYS, moments.weekday, 3),
    "u": lambda moments: _number(moments.weekday + 1, 1),
    "w": lambda moments: _number((moments.weekday + 1) % 7, 1),
    **dict.fromkeys("Hk", _part("toHour", 2)),
    **dict.fromkeys("hIl", _hour_of_twelve),
    "p": lambda moments: _word(("AM", "PM"), moments.part("toHour") >= 12),
    "i": _part("toMinute", 2),
    **dict.fromkeys("sS", _part("toSecond", 2)),
    "f": lambda moments: _number(moments.microsecond, 6),
    "z": _zone_offset,
}
# The same fields as strptime spells them.
_READERS = dict(zip("YymcMbjdeWaHkhIlpisSfz", "YymmBbjddAaHHIIIpMSSfz", strict=True))


def _fields(layout: str) -> Iterator[tuple[str, str]]:
    """Plain text, each with the letter of the specifier that follows it, if one does."""
    while layout:
        text, percent, layout = layout.partition("%")
        letter, layout = layout[:1], layout[1:]
        if percent and letter not in _WRITERS.keys() | _SHORTHANDS.keys() | _CHARACTERS.keys():
            raise Error(Code.BAD_ARGUMENTS, f"There is no format specifier '%{letter}'")
        layout = _SHORTHANDS.get(letter, "") + layout
        yield text + _CHARACTERS.get(letter, ""), letter if letter in _WRITERS else ""


@prepared("formatDateTime")
def _format(call: Call) -> Compute:
    type_ = call.args[0].type
    fields = list(_fields(text_of(call, 1).decode("latin-1")))

    def compute(array: pa.Array, _: pa.Array) -> pa.Array:
        values = numbers(array).astype(np.int64)
        local = calendar.local_seconds(values, type_, call.zone)
        offset = local - calendar.unix_seconds(values, type_, call.zone)
        moments = _Moments(local, offset, values % 10**type_.scale * 10**6 // 10**type_.scale)
        written = {letter: _WRITERS[letter](moments) for _, letter in fields if letter}
        pairs = ((text.encode("latin-1"), written.get(letter, b"")) for text, letter in fields)
        return strings.join(b"", *(piece for pair in pairs for piece in pair))

    return compute


def _checked(call: Call, text: bytes, ticks: int | None) -> int | None:
    if ticks is None and not call.name.endswith("OrNull"):
        shown = text[:100].decode(errors="replace")
        raise Error(Code.CANNOT_PARSE_DATETIME, f"Cannot parse string {shown!r} as a time")
    return None if ticks is None else nearest_in_range(ticks, call.type)


@rowwise(
    " ".join(
        f"parseDateTime{bits}BestEffort{style}{suffix}"
        for bits in ("", "64")
        for style in ("", "US")
        for suffix in ("", "OrNull")
    )
)
def _best_effort(call: Call, text: bytes, *constants: object) -> int | None:
    zone = call.type.timezone or call.zone
    read = partial(parse_instant, scale=call.type.scale, zone=zone, month_first="US" in call.name)
    if (ticks := read(written := text.decode("latin-1"))) is not None:
        return _checked(call, text, ticks)
    today = (int(now := time.time()) + offset_at(int(now), zone)) // DAY
    tomorrow = instant_of((today + 1) * DAY, zone) * 10**call.type.scale
    year = (EPOCH + timedelta(today)).year
    # With no year, it is the last such day that has begun.
    guesses = (read(with_year(written, each) or "") for each in (year, year - 1))
    return _checked(call, text, next((at for at in guesses if at and at < tomorrow), None))


@prepared("parseDateTime parseDateTimeOrNull")
def _by_format(call: Call) -> Compute:
    layout = ""
    for text, letter in _fields(text_of(call, 1, b"%F %T").decode("latin-1")):
        if letter and (letter not in _READERS or f"%{_READERS[letter]}" in layout):
            raise not_implemented(f"The specifier %{letter} in this format of {call.name}")
        layout += text.replace("%", "%%") + (letter and f"%{_READERS[letter]}")

    def parse(text: bytes) -> int | None:
        try:
            moment = datetime.strptime(text.decode("latin-1"), layout)
        except ValueError:
            return _checked(call, text, None)
        if "%y" not in layout.lower():
            moment = moment.replace(year=2000)
        if moment.tzinfo:
            return _checked(call, text, int(moment.timestamp()))
        local = int((moment - EPOCH).total_seconds())
        return _checked(call, text, instant_of(local, call.type.timezone or call.zone))

    return lambda array, *constants: map_rows(parse, [array], call.type)
