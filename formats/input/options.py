"""What a reader is told, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import pyarrow as pa
from sqlglot import exp

from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Expr
from shardjoin.semantics.types import DataType

CHUNK_BYTES = 1 << 20
MAX_ROW_BYTES = 128 << 20
BATCH_ROWS = 1 << 16


@dataclass(frozen=True)
class Typed:
    """Values as the engine holds them, in a type that may not be their column's."""

    array: pa.Array
    type: DataType

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, rows: slice) -> Typed:
        return Typed(self.array[rows], self.type)


Values: TypeAlias = "pa.Array | list[Any] | Typed"


@dataclass(frozen=True)
class ReadOptions:
    """What is None is worked out from the file; a file that leaves it open is refused."""

    delimiter: str | None = None
    encoding: str | None = None
    date_format: str | None = None
    decimal_point: str | None = None
    skip_rows: int | None = None
    skip_unknown: bool = False  # columns that the table does not have
    json_as_text: bool = False  # in RowBinary
    tidy: bool = False  # expect files as people save them, not only as ClickHouse writes them
    guess_format: bool = False  # the format comes from the file's name alone
    notify: Callable[[str], None] = lambda _: None
    zone: str = "UTC"
    resolve: Callable[[exp.Expr], Expr] | None = None  # types an expression in the Values format

    @property
    def layout_advice(self) -> str:
        """For a line that is not cut into the fields expected."""
        if self.tidy:
            return ". See --delimiter and --skip-rows"
        return (
            ". For another delimiter set format_csv_delimiter; `shardjoin load` also skips titles"
        )


@dataclass(frozen=True)
class Piece:
    """Some rows of a file, by column name, in whatever types the file has them."""

    values: Mapping[str, Values]
    rows: int
    omitted: Mapping[str, pa.BooleanArray] = field(default_factory=dict)
    types: Mapping[str, DataType] | None = None  # as the file declares them, when asked to describe
    delimiter: str | None = None  # of a file whose values are all text
    line_of: Callable[[int], int] | None = None


class Fraction(str):
    """A JSON number with a point or an exponent, as written, so that a Decimal loses no digit."""


class BadValue(Exception):
    """Raised for a column as a whole. The caller finds the row, and knows the file."""

    def __init__(self, reason: str = "", code: Code | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.code = code


class Ambiguous(BadValue):
    """The value can be read in two ways, and `reason` names the option that settles it."""


def row_too_long() -> Error:
    message = f"A row is longer than {MAX_ROW_BYTES >> 20} MiB. Maybe a quote is never closed"
    return Error(Code.TOO_LARGE_STRING_SIZE, message)
