"""Choosing a type for each column of a file: the first that holds all its values unchanged."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.formats.binary import contents
from shardjoin.formats.input import numbers
from shardjoin.formats.input.convert import as_arrow, convert
from shardjoin.formats.input.names import simplified
from shardjoin.formats.input.options import Ambiguous, BadValue, Fraction, Piece, Typed, Values
from shardjoin.formats.input.text import Spelling, without_null_words
from shardjoin.formats.rows import Header
from shardjoin.semantics import types
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.supertype import common_type
from shardjoin.semantics.types import DataType, Kind

_MAX_DEPTH = 32
# No leading zero or plus: 007 and +4930123 are names, not numbers.
_INTEGER = r"^(?:0|-?[1-9]\d*)$"
# A Float64 keeps 15 digits of a whole number; it is written with up to 17 in all.
_FLOAT = (
    r"^-?(?:(?:0|[1-9]\d{0,14})(?:\.\d*)?(?:[eE][-+]?\d\d?)?|\.\d+"
    r"|\d\.?\d*[eE][-+][0-2]\d\d|inf|nan|NaN)$"
)
_TOO_PRECISE = r"[1-9](?:\.?\d){16}\.?\d*[1-9]"
# ClickHouse's parser would also take 2024-01, or the version 1.2.34, for a time.
_WHOLE_DAY = r"^(?:\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/]\d\d?[-/]\d{4})"
_DAY = r"[^:]*\d[-/., ]+\w[^:]*"


def _time(digits: int) -> str:
    return rf"^{_DAY}(?::\d\d(?::\d\d(?:[.,]\d{{0,{digits}}}0*)?)?(?:[^\d.,:].*)?)?$"


_CANDIDATES = {
    types.INT64: _INTEGER,
    types.UINT64: _INTEGER,
    types.FLOAT64: _FLOAT,
    types.BOOL: r"^(?i:true|false)$",
    types.DATE: f"^{_DAY}$",
    types.DATE32: f"^{_DAY}$",
    types.DATETIME: _time(0),
    **{DataType(Kind.DATETIME64, scale=digits): _time(digits) for digits in (3, 6, 9)},
}


@dataclass
class Guess:
    """What the values seen so far allow."""

    candidates: list[DataType] = field(default_factory=lambda: list(_CANDIDATES))
    declared: DataType | None = None
    element: Guess | None = None  # for arrays
    depth: int = 0
    scalars: bool = False  # whether any were seen
    nulls: bool = False
    blanks: bool = False  # NULL in a column of numbers, but not in one of strings

    def type(self, always_nullable: bool) -> DataType:
        if self.declared is not None:
            keep = always_nullable or self.nulls
            return self.declared if keep else replace(self.declared, nullable=False)
        if self.element is not None and not self.scalars:
            return types.array_of(self.element.type(always_nullable))
        typed = self.scalars and self.candidates and self.element is None
        found = self.candidates[0] if typed else types.STRING
        return (
            found.or_null() if always_nullable or self.nulls or (typed and self.blanks) else found
        )

    def add_texts(self, texts: pa.Array, spelling: Spelling, plain: pa.Array | None) -> None:
        """`plain` is the same texts as ClickHouse would spell them, if they may be numbers."""
        self.scalars |= texts.null_count < len(texts)
        kept: list[DataType] = []
        for type_ in self.candidates:
            values = plain if type_.is_number and type_.kind is not Kind.BOOL else texts
            if values is None:
                continue
            if (kept and _follows(kept[0], type_, values)) or _fits(values, type_, spelling):
                kept.append(type_)
        self.candidates = kept

    def add_objects(self, values: list[Any], spelling: Spelling) -> None:
        present = [value for value in values if value is not None]
        self.nulls |= len(present) < len(values)
        if arrays := [value for value in present if isinstance(value, list)]:
            if self.depth == _MAX_DEPTH:
                raise Error(Code.TOO_DEEP_RECURSION, f"Arrays nest deeper than {_MAX_DEPTH}")
            self.element = self.element or Guess(depth=self.depth + 1)
            self.element.add_objects([item for array in arrays for item in array], spelling)
        scalars = [value for value in present if not isinstance(value, list)]
        texts = as_arrow([str(value).encode(errors="replace") for value in scalars])
        texts = texts.cast(pa.large_string())
        numeric = all(isinstance(value, int | Fraction) for value in scalars)
        if any(type(value) is str for value in scalars):
            self.candidates = [type_ for type_ in self.candidates if type_.is_temporal]
        self.add_texts(texts, spelling, texts if numeric else None)


def _follows(fitting: DataType, wider: DataType, texts: pa.Array) -> bool:
    """Whether one type's holding the texts shows that a later candidate does, with no parsing."""
    if fitting == types.INT64 and wider == types.UINT64:
        return b"-" not in contents(texts)
    if fitting == types.INT64 and wider == types.FLOAT64:
        return bool((pc.max(pc.binary_length(texts)).as_py() or 0) <= 15)
    if fitting in (types.DATE, types.DATETIME):
        return wider.kind in (Kind.DATE32, Kind.DATETIME64)
    return False


def _fits(texts: pa.Array, type_: DataType, spelling: Spelling) -> bool:
    if not numbers.all_match(texts, _CANDIDATES[type_]):
        return False
    if type_.is_temporal and not spelling.tidy and not numbers.all_match(texts, _WHOLE_DAY):
        return False
    if type_.kind is Kind.FLOAT:
        return not numbers.any_match(texts, _TOO_PRECISE)
    try:
        tidy = spelling.tidy and type_.is_temporal  # numbers have been tidied
        convert(texts, type_, replace(spelling.learn([(texts, type_)]), tidy=tidy))
    except BadValue as failure:
        return isinstance(failure, Ambiguous)  # reading it will ask which way is meant
    return True


class Inference:
    """Looks at every row: a type chosen from the first ones would turn a late 007 into 7."""

    def __init__(self, always_nullable: bool) -> None:
        self._always_nullable = always_nullable
        self._guesses: dict[str, Guess] = {}

    @property
    def header(self) -> Header:
        return tuple((name, g.type(self._always_nullable)) for name, g in self._guesses.items())

    def add_file(self, pieces: Iterable[Piece], spelling: Spelling) -> None:
        earlier = {simplified(name): guess for name, guess in self._guesses.items()}

        def guess(name: str) -> Guess:
            known = self._guesses.get(name) or earlier.get(simplified(name))
            return known or self._guesses.setdefault(name, Guess())

        for piece in pieces:
            for name, type_ in (piece.types or {}).items():
                before = guess(name).declared
                guess(name).declared = (
                    type_ if before in (None, type_) else common_type([before, type_])
                )
            if piece.types and self._always_nullable:
                return
            if piece.delimiter and spelling.tidy:
                spelling = _learn(spelling, piece)
            for name, values in piece.values.items():
                _add(guess(name), values, piece, name, spelling)


def _learn(spelling: Spelling, piece: Piece) -> Spelling:
    """Between commas, "1,5" is as likely a list as a number, so it shows nothing."""
    spelling = replace(spelling, semicolons=piece.delimiter == ";")
    if spelling.decimal_point:
        return spelling
    columns = (without_null_words(t) for t in piece.values.values() if numbers.has_marks(t))
    learned = spelling.learn((t, types.FLOAT64) for t in columns if numbers.look_like_numbers(t))
    return spelling if learned.decimal_point == piece.delimiter == "," else learned


def _add(guess: Guess, values: Values, piece: Piece, name: str, spelling: Spelling) -> None:
    if isinstance(values, list):
        guess.add_objects(values, spelling)
        return
    if isinstance(values, Typed):
        values = values.array
    empty = piece.omitted[name].true_count if name in piece.omitted else 0
    guess.nulls |= values.null_count > (0 if guess.declared else empty)
    if guess.declared is not None or not guess.candidates:
        return
    try:
        texts = values.cast(pa.large_string())
    except pa.ArrowInvalid:
        guess.candidates = []
        return
    blank = pc.if_else(pc.equal(texts, ""), None, texts)
    texts = without_null_words(texts) if spelling.tidy else blank
    guess.blanks |= texts.null_count > 0
    numeric = any(type_.is_number for type_ in guess.candidates)
    guess.add_texts(texts, spelling, _as_numbers(texts, spelling) if numeric else None)


def _as_numbers(texts: pa.Array, spelling: Spelling) -> pa.Array | None:
    if not spelling.tidy:
        return texts
    if numbers.any_match(texts, r"\d \d") and not numbers.any_match(texts, "[.,]"):
        return None  # more often a phone number or a postcode than thousands set apart
    try:
        return numbers.plain_numbers(texts, spelling.decimal_point, not spelling.semicolons)
    except Ambiguous:  # reading it will ask which way is meant
        return pc.replace_substring(texts, ",", ".")
    except BadValue:
        return None
