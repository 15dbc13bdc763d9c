"""Dates as people save them, spelt anew so that ClickHouse's parser can read them in one way.

That parser guesses: it takes 01/02/2024 for February, and 01/13/2024 beside it for January.
`load` instead settles the order once for a file, and refuses what the file leaves open.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.formats.input.numbers import all_match
from shardjoin.formats.input.options import Ambiguous, BadValue
from shardjoin.semantics.text_dates import parse_instant
from shardjoin.semantics.zones import EPOCH

_UNIX_TIME = r"\d{9,10}(?:\.\d+)?|\d{13}|\d{16}|\d{19}"
_PLAIN = (
    r"^(?:\d{4}-\d\d-\d\d(?:[T ](?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d+)?(?:Z|[+-]\d\d:?\d\d)?)?"
    rf"|{_UNIX_TIME})$"
)
_DAY_AND_TIME = (
    r"^(?P<day>.*?)(?:[T ,]+(?P<clock>\d\d?:[0-5]\d(?::[0-5]\d)?)(?:[.,](?P<fraction>\d+))?"
    r" ?(?P<half>[AaPp][Mm])? ?(?P<zone>Z|UTC|GMT|[+-]\d\d(?::?[0-5]\d)?)?)?$"
)
_YEAR_FIRST = re.compile(r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d{8}", re.ASCII)
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2\d{4}", re.ASCII)
_MONTH_NAMED = re.compile(r"(?:\d\d? [A-Za-z]+|[A-Za-z]+ \d\d?) \d{4}", re.ASCII)
_SHORT_YEAR = re.compile(r"\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d|\d\d?[- ][A-Za-z]{3}[- ]\d\d")


def day_comes_first(texts: pa.Array) -> bool | None:
    """Whether 13/01/2024 or 01/13/2024 is the way of this column, if a value shows it."""
    pattern = r"^\s*(?P<first>\d\d?)[-/.](?P<second>\d\d?)[-/.]\d{4}"
    # Matching is far quicker than extracting.
    candidates = texts.filter(pc.match_substring_regex(texts, pattern))
    parts = pc.extract_regex(candidates, pattern)
    first, second = (pc.max(part.cast(pa.int8())).as_py() or 0 for part in parts.flatten())
    return first > 12 if max(first, second) > 12 else None


def plain_dates(texts: pa.Array, date_format: str | None, day_first: bool | None) -> pa.Array:
    """In the form of ISO 8601. Unix times stay as they are."""
    if date_format:
        texts = _each_distinct(texts, lambda text: _by_format(text, date_format))
    if all_match(texts, _PLAIN):
        return texts
    texts = pc.utf8_trim_whitespace(texts)
    written = pc.if_else(pc.match_substring_regex(texts, f"^(?:{_UNIX_TIME})$"), None, texts)
    matched = pc.extract_regex(written, _DAY_AND_TIME)
    if matched.null_count > written.null_count:
        raise BadValue
    day, clock, fraction, half, zone = matched.flatten()
    plain = _joined(
        _each_distinct(day, lambda text: _plain_day(text, date_format, day_first)),
        _each_distinct(_joined(clock, half), _plain_clock),
        pc.replace_substring_regex(fraction, r"^(\d)", r".\1", max_replacements=1),
        pc.replace_substring_regex(zone, "UTC|GMT", "Z"),
    )
    return pc.coalesce(plain, texts)


def _each_distinct(texts: pa.Array, respell: Callable[[str], str]) -> pa.Array:
    encoded = texts.dictionary_encode()
    return pa.array(map(respell, encoded.dictionary.to_pylist()), texts.type).take(encoded.indices)


def _joined(*parts: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(*parts, pa.scalar("", parts[0].type))


def _by_format(text: str, date_format: str) -> str:
    try:
        return datetime.strptime(text.strip(), date_format).isoformat()
    except ValueError:
        return text


def _plain_clock(text: str) -> str:
    if text and int(text.partition(":")[0]) > (12 if text[-1].isalpha() else 23):
        raise BadValue
    return text and _parsed(f"1970-01-01 {text}").strftime(" %H:%M:%S")


def _plain_day(text: str, date_format: str | None, day_first: bool | None) -> str:
    if date_format:
        with suppress(ValueError):
            return datetime.strptime(text, date_format).date().isoformat()
    if _YEAR_FIRST.fullmatch(text):
        return _parsed(text).date().isoformat()
    if _MONTH_NAMED.fullmatch(words := " ".join(re.split(r"[-/,. ]+", text))):
        return _parsed(words).date().isoformat()
    if date_format:
        raise BadValue(f"it is no date of the form {date_format}")
    if found := _YEAR_LAST.fullmatch(text):
        first, separator, second = found.groups()
        if day_first is None and separator != "." and int(first) != int(second):
            day, month = (f"'%{a}{separator}%{b}{separator}%Y'" for a, b in ("dm", "md"))
            raise Ambiguous(
                f"either day or month may come first. Give --date-format {day} or {month}"
            )
        if int(first if day_first is False else second) > 12:
            raise BadValue("its day and month are not in the order of the rows before")
        return _parsed(text, month_first=day_first is False).date().isoformat()
    if _SHORT_YEAR.fullmatch(text):
        raise Ambiguous("the year has two digits. Give --date-format, such as '%d/%m/%y'")
    raise BadValue


def _parsed(text: str, month_first: bool = False) -> datetime:
    if (seconds := parse_instant(text, 0, "UTC", month_first)) is None:
        raise BadValue
    return EPOCH + timedelta(seconds=seconds)
