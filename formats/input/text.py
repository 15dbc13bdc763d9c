"""Text into typed values, by the parser that casts use. `load` first tidies the spelling."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.formats.binary import contents
from shardjoin.formats.input import dates, numbers
from shardjoin.formats.input.options import BadValue, ReadOptions
from shardjoin.formats.input.times import require_on_clock
from shardjoin.semantics.types import DataType, Kind
from shardjoin.shard.functions import vectors
from shardjoin.shard.functions.calendar import has_clock
from shardjoin.shard.functions.text import from_text

NULL_WORDS = ("", "NULL", "null", "Null", "None", "NA", "N/A", "n/a", "#N/A")
_MIDNIGHT = r"[ T]00:00:00(\.0*)?(Z|[+-]00(:?00)?)?$"
_IN_UTC = DataType(Kind.DATETIME64, timezone="UTC")


@dataclass(frozen=True)
class Spelling:
    """How one file writes its values. What it leaves open at first, later rows may show."""

    zone: str = "UTC"
    tidy: bool = False
    date_format: str | None = None
    day_first: bool | None = None
    decimal_point: str | None = None
    semicolons: bool = False  # as where the comma is the decimal mark
    on_inner_default: Callable[[], None] = lambda: None  # for a NULL inside an array or tuple

    @classmethod
    def of(cls, options: ReadOptions, zone: str) -> Spelling:
        return cls(zone, options.tidy, options.date_format, None, options.decimal_point)

    def learn(self, columns: Iterable[tuple[pa.Array, DataType]]) -> Spelling:
        day_first, point = self.day_first, self.decimal_point
        for texts, type_ in columns:
            if type_.is_temporal and self.tidy and day_first is None:
                day_first = dates.day_comes_first(texts)
            elif type_.is_number and self.tidy and point is None:
                point = numbers.decimal_point_in(texts)
        return replace(self, day_first=day_first, decimal_point=point)


def parse_text(texts: pa.Array, type_: DataType, spelling: Spelling) -> pa.Array:
    """From large_binary to the layout of any type."""
    if spelling.tidy and type_.nullable and not type_.is_string and type_.kind is not Kind.ENUM:
        texts = without_null_words(texts)
    if type_.is_temporal:
        return _times(texts, type_, spelling)
    if type_.is_number and type_.kind is not Kind.BOOL and spelling.tidy:
        texts = _tidy_numbers(texts.cast(pa.large_string()), type_, spelling).cast(texts.type)
    return from_text(texts, type_.plain.or_null(), spelling.zone)


def _times(texts: pa.Array, type_: DataType, spelling: Spelling) -> pa.Array:
    if spelling.tidy:
        strings = texts.cast(pa.large_string())
        texts = dates.plain_dates(strings, spelling.date_format, spelling.day_first).cast(
            texts.type
        )
    if not has_clock(type_):
        return from_text(_without_midnight(texts), type_, spelling.zone)
    stored, zone = from_text(texts, type_, spelling.zone), type_.timezone or spelling.zone
    if spelling.tidy and zone != "UTC":
        instants = vectors.numbers(stored.drop_null()).astype(np.int64) // 10**type_.scale
        as_written = vectors.numbers(from_text(texts, _IN_UTC, "UTC").drop_null())
        is_local = instants != as_written  # the others name their zone
        require_on_clock(as_written[is_local], instants[is_local], zone)
    return stored


def _without_midnight(texts: pa.Array) -> pa.Array:
    """A cast drops the time of day, but in ClickHouse's formats too a Date may have none."""
    if b":" not in contents(texts):
        return texts
    days = pc.replace_substring_regex(texts, _MIDNIGHT, "")
    if b":" in contents(days):
        raise BadValue("it has a time of day")
    return days


def without_null_words(texts: pa.Array) -> pa.Array:
    return pc.if_else(pc.is_in(texts, pa.array(NULL_WORDS, texts.type)), None, texts)


def _tidy_numbers(texts: pa.Array, type_: DataType, spelling: Spelling) -> pa.Array:
    likely_point = not spelling.semicolons and not type_.is_integer
    texts = numbers.plain_numbers(texts, spelling.decimal_point, likely_point)
    if type_.is_integer and b"." in contents(texts):
        return pc.replace_substring_regex(texts, r"(\d)\.0*$", r"\1")
    if type_.kind is Kind.DECIMAL and _loses_digits(texts, type_.scale):
        raise BadValue(f"it has more than {type_.scale} digits after the point")
    return texts


def _loses_digits(texts: pa.Array, scale: int) -> bool:
    if numbers.any_match(texts, rf"\.\d{{{scale}}}\d*[1-9]\d*$"):
        return True
    scientific = texts.filter(pc.match_substring_regex(texts, r"^[-+]?\d*\.?\d+[eE][-+]?\d{1,3}$"))
    return any((Fraction(text) * 10**scale).denominator > 1 for text in scientific.to_pylist())
