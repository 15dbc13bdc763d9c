"""From a reader's pieces to blocks in the table's types, naming the place of a bad value."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import pyarrow as pa

from shardjoin.formats.bisection import first_failure
from shardjoin.formats.input.arrow_types import is_text
from shardjoin.formats.input.convert import convert
from shardjoin.formats.input.options import BadValue, Piece, Typed, Values
from shardjoin.formats.input.text import Spelling
from shardjoin.formats.rows import IncomingBlock
from shardjoin.semantics.errors import Error
from shardjoin.semantics.expr import Column
from shardjoin.semantics.quoting import quote
from shardjoin.semantics.types import DataType
from shardjoin.shard.batch import Batch
from shardjoin.shard.functions.text import to_text


def to_blocks(
    pieces: Iterable[Piece], columns: Sequence[Column], spelling: Spelling
) -> Iterator[IncomingBlock]:
    before = 0
    for piece in pieces:
        present = [column for column in columns if column.id in piece.values]
        if piece.delimiter:
            spelling = replace(spelling, semicolons=piece.delimiter == ";")
        if spelling.tidy:
            spelling = spelling.learn(_texts(piece, present))
        arrays, omitted, null_inside = {}, dict(piece.omitted), set[str]()
        for column in present:
            noting = replace(spelling, on_inner_default=partial(null_inside.add, column.id))
            try:
                arrays[column.id], nulls = convert(piece.values[column.id], column.type, noting)
            except BadValue as failure:
                raise _refusal(piece, before, column, spelling, failure) from None
            if nulls is not None:
                omitted[column.id] = nulls
        if piece.rows:
            yield IncomingBlock(Batch(arrays, piece.rows), omitted, null_inside)
        before += piece.rows


def _texts(piece: Piece, columns: Sequence[Column]) -> Iterator[tuple[pa.Array, DataType]]:
    """The columns whose spelling may say something about the file's."""
    for column in columns:
        values = piece.values[column.id]
        if isinstance(values, Typed):
            continue
        if isinstance(values, list):
            if column.type.is_temporal:
                texts = [v for v in values if isinstance(v, str) and v.isascii()]
                yield pa.array(texts, pa.large_binary()), column.type
        elif piece.delimiter or (column.type.is_temporal and is_text(values.type)):
            yield values.cast(pa.large_binary()) if is_text(values.type) else values, column.type


def _refusal(
    piece: Piece, before: int, column: Column, spelling: Spelling, failure: BadValue
) -> Error:
    values = piece.values[column.id]
    found = first_failure(
        lambda rows: convert(values[rows], column.type, spelling), len(values), BadValue
    )
    row, failure = found or (0, failure)
    line = f" (line {piece.line_of(row)})" if piece.line_of else ""
    reason = f": {failure.reason}" if failure.reason else ""
    message = f"Cannot read {_shown(values, row)} as {column.type}{reason}"
    code = failure.code or column.type.descriptor.parse_error
    return Error(code, f"Row {before + row + 1}{line}, column {column.id}: {message}")


def _shown(values: Values, row: int) -> str:
    if isinstance(values, Typed):
        values = to_text(values.array.slice(row, 1), values.type, "UTC")
        row = 0
    value = values[row]
    if isinstance(value, pa.Scalar):
        try:
            value = value.as_py()
        except (ValueError, OverflowError):
            value = getattr(value, "value", "the value")
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    text = str(value)
    text = text if len(text) <= 80 else text[:80] + "…"
    return quote(text) if isinstance(value, str) else text
