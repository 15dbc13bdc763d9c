"""Reads a setting's value, as SQL, YAML, a URL or Python gives it."""

from __future__ import annotations

import math
import zoneinfo
from collections.abc import Callable, Sequence

from shardjoin.semantics.errors import Code, Error, near
from shardjoin.semantics.releases import NEWEST, OLDEST, Release

MODES = ("auto", "deny", "local", "global", "allow")
JOIN_ALGORITHMS = (
    *("auto", "default", "grace_hash", "hash", "parallel_hash"),
    *("partial_merge", "full_sorting_merge", "prefer_partial_merge", "direct", "ie_join"),
)
_TOTALS_MODES = (
    *("before_having", "after_having_exclusive"),
    *("after_having_inclusive", "after_having_auto"),
)
_OVERFLOW_MODES = ("throw", "break")
_TRUTH = {"1": True, "true": True, "0": False, "false": False}
_UNITS = {unit: 1000**n for n, unit in enumerate("kMGT", 1)} | {"K": 1000}
_UNITS |= {f"{unit}i": 1024**n for n, unit in enumerate("KMGT", 1)}


def as_text(value: object) -> str:
    if isinstance(value, bool) or (isinstance(value, float) and value.is_integer()):
        return str(int(value))
    if isinstance(value, list | tuple):
        return ",".join(map(as_text, value))
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def read(name: str, value: object, like: type) -> object:
    """The value of one of our settings, whose Python type is `like`."""
    reader = _BY_NAME.get(name) or _BY_TYPE[like]
    return reader(name, as_text(value))


def _refuse(name: str, text: str, expected: str, code: Code = Code.BAD_ARGUMENTS) -> Error:
    return Error(code, f"Setting {name} cannot be '{text}': it takes {expected}")


def _truth(name: str, text: str) -> bool:
    if text.lower() not in _TRUTH:
        raise _refuse(name, text, "0 or 1", Code.CANNOT_PARSE_BOOL)
    return _TRUTH[text.lower()]


def _count(name: str, text: str) -> int:
    digits = text.rstrip("kKMGTi")
    unit = _UNITS.get(text[len(digits) :], int(digits == text))
    if not (digits.isdecimal() and len(digits) <= 20 and unit):
        expected = "a whole number such as 1000 or '100M'"
        raise _refuse(name, text, expected, Code.CANNOT_PARSE_INPUT_ASSERTION_FAILED)
    return int(digits) * unit


def _block_size(name: str, text: str) -> int:
    if not (rows := _count(name, text)):
        raise _refuse(name, text, "a number above 0")
    return min(rows, 1 << 20)


def _threads(name: str, text: str) -> int:
    return 0 if text.startswith("auto") else min(_count(name, text), 256)


def _quorum(name: str, text: str) -> str:
    return text if text == "auto" else str(_count(name, text))


def _seconds(name: str, text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds < 1e9:
        raise _refuse(name, text, "a number of seconds")
    return seconds


def _one_of(choices: Sequence[str]) -> Callable[[str, str], str]:
    def choose(name: str, text: str) -> str:
        for choice in choices:
            if choice.lower() == text.strip().lower():
                return choice
        listed = ", ".join(f"'{choice}'" for choice in choices)
        raise _refuse(name, text, f"one of {listed}{near(text, choices)}")

    return choose


def _algorithms(name: str, text: str) -> str:
    return ",".join(_one_of(JOIN_ALGORITHMS)(name, part) for part in text.split(","))


def _release(name: str, text: str) -> str:
    release = Release.parse(text)
    if release is None or not OLDEST <= release <= NEWEST:
        raise _refuse(name, text, f"a release from '{OLDEST}' to '{NEWEST}'")
    return str(release)


def _compatibility(name: str, text: str) -> str:
    release = Release.parse(text)
    if text and release is None:
        raise _refuse(name, text, "a release such as '21.3'")
    return str(release or "")


def _zone(name: str, text: str) -> str:
    try:
        return zoneinfo.ZoneInfo(text or "UTC").key
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        hint = near(text, zoneinfo.available_timezones())
        raise _refuse(name, text, f"a time zone such as 'Europe/Oslo'{hint}") from None


def _character(name: str, text: str) -> str:
    if len(text) != 1 or not text.isascii():
        raise _refuse(name, text, "one ASCII character")
    return text


_BY_TYPE: dict[type, Callable[[str, str], object]] = {
    bool: _truth,
    int: _count,
    float: _seconds,
    str: lambda _, text: text,
}
_BY_NAME: dict[str, Callable[[str, str], object]] = {
    "distributed_product_mode": _one_of(MODES),
    "clickhouse_release": _release,
    "compatibility": _compatibility,
    "join_algorithm": _algorithms,
    "join_default_strictness": _one_of(("ALL", "ANY", "")),
    "union_default_mode": _one_of(("ALL", "DISTINCT", "")),
    "intersect_default_mode": _one_of(("ALL", "DISTINCT", "")),
    "except_default_mode": _one_of(("ALL", "DISTINCT", "")),
    "session_timezone": _zone,
    "totals_mode": _one_of(_TOTALS_MODES),
    "read_overflow_mode": _one_of(_OVERFLOW_MODES),
    "result_overflow_mode": _one_of(_OVERFLOW_MODES),
    "max_block_size": _block_size,
    "max_threads": _threads,
    "insert_quorum": _quorum,
    "deduplicate_insert": _one_of(("enable", "disable", "backward_compatible_choice")),
    "format_csv_delimiter": _character,
    "date_time_output_format": _one_of(("simple", "iso", "unix_timestamp")),
}
