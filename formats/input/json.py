"""JSONEachRow: objects one after another, perhaps with commas between and brackets around."""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.json

from shardjoin.formats.input.misreading import require_utf8
from shardjoin.formats.input.names import ColumnNames
from shardjoin.formats.input.options import (
    CHUNK_BYTES,
    MAX_ROW_BYTES,
    Fraction,
    Piece,
    ReadOptions,
    row_too_long,
)
from shardjoin.formats.registry import Format
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Column
from shardjoin.semantics.quoting import from_bytes, to_bytes
from shardjoin.semantics.types import DataType, Kind
from shardjoin.shard.batch import layout

_BETWEEN_ROWS: dict[type, re.Pattern[str]] = {
    dict: re.compile(r"[\s,;\[\]]*"),
    list: re.compile(r"[\s,;]*"),
}
_NULL_TEXTS = ("ᴺᵁᴸᴸ", "NULL")
_LONGEST_TOKEN = 12  # a cut inside a literal or an escape is reported at its start


class _Repeating(dict[str, Any]):
    """An object that has a key twice. A Map takes all its items, and anything else the last."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self._pairs = pairs

    def items(self) -> Any:
        return self._pairs


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    return found if len(found := dict(pairs)) == len(pairs) else _Repeating(pairs)


_DECODER = json.JSONDecoder(
    parse_float=Fraction, parse_constant=Fraction, strict=False, object_pairs_hook=_object
)


def read_json(
    stream: BinaryIO, format: Format, columns: Sequence[Column] | None, options: ReadOptions
) -> Iterator[Piece]:
    data, line = stream.read(len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8), 1
    is_typed = "Strings" not in format.name
    while True:
        more = stream.read(max(CHUNK_BYTES, len(data)))
        data += more
        if options.tidy:
            require_utf8(data, line, final=not more)
        end = data.rfind(b"\n") + 1 if more else len(data)
        piece = _flat_piece(data[:end], columns) if columns and end and is_typed else None
        if piece is None:
            objects, lines, end = decode_values(data, line, dict, final=not more)
            piece = as_piece(objects, lines, columns, options, format)
        yield piece
        data, line = data[end:], line + data.count(b"\n", 0, end)
        if not more:
            return
        if len(data) > MAX_ROW_BYTES:
            raise row_too_long()


def _flat_piece(data: bytes, columns: Sequence[Column]) -> Piece | None:
    """Arrow's reader is far faster, but only for rows that hold just what the types suggest."""
    if any(_needs_its_text(column.type) for column in columns):
        return None
    schema = pa.schema((column.id, _json_type(column)) for column in columns)
    try:
        table = pyarrow.json.read_json(
            pa.BufferReader(data),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
        )
    except pa.ArrowException:
        return None
    # Arrow gives NULL both for `null` and for a key left out, which may have a default.
    nulls = [table[column.id].null_count for column in columns]
    if any(nulls) and not sum(nulls) == data.count(b"null") == len(_NULL_VALUE.findall(data)):
        return None
    return Piece({name: table[name].combine_chunks() for name in schema.names}, table.num_rows)


_NULL_VALUE = re.compile(rb'(?<!\\)": ?null[,}]')


def _needs_its_text(type_: DataType) -> bool:
    return bool(type_.elements) or type_.is_wide_integer or type_.kind in (Kind.DECIMAL, Kind.JSON)


def _json_type(column: Column) -> pa.DataType:
    if column.type.kind is Kind.BOOL:
        return pa.bool_()
    return layout(column.type) if column.type.is_number else pa.large_string()


def decode_values(
    data: bytes, line: int, shape: type, final: bool
) -> tuple[list[Any], list[int], int]:
    """The whole objects or arrays at the start, the line of each, and how many bytes they take."""
    text = from_bytes(data)
    objects, lines, counted, end = [], [], 0, 0
    while (start := _skip(text, end, shape)) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, after = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            cut = error.pos >= len(text) - _LONGEST_TOKEN or error.msg.startswith("Unterminated")
            if cut and not final:
                break
            raise _bad_json(line + text.count("\n", start, error.pos), error.msg) from None
        except (RecursionError, ValueError):
            raise _bad_json(line, "Nested too deeply, or a number is too long") from None
        if not isinstance(value, shape):
            raise _bad_json(line, f"Each row must be an {'object' if shape is dict else 'array'}")
        objects.append(value)
        lines.append(line)
        end = after
    return objects, lines, len(to_bytes(text[:start]))


def _skip(text: str, position: int, shape: type) -> int:
    found = _BETWEEN_ROWS[shape].match(text, position)
    return found.end() if found else position


def _bad_json(line: int, reason: str) -> Error:
    return Error(Code.INCORRECT_DATA, f"Line {line}: Cannot read JSON: {reason}")


def as_piece(
    objects: list[dict[str, Any]],
    lines: list[int] | None,
    columns: Sequence[Column] | None,
    options: ReadOptions,
    format: Format,
) -> Piece:
    names = ColumnNames(columns or ())
    keys = list(dict.fromkeys(key for row in objects for key in row))
    ids = {key: key if columns is None else names.find(key) for key in keys}
    unknown = [key for key in keys if ids[key] is None]
    if unknown and (not options.skip_unknown or len(unknown) == len(keys)):
        raise names.unknown(unknown[0], options)
    if any(id_ not in (key, None) for key, id_ in ids.items()):
        # Of two keys for one column, the one with its very name comes last and stays.
        ranked = (sorted(row.items(), key=lambda item: ids[item[0]] == item[0]) for row in objects)
        objects = [{ids[key] or key: value for key, value in items} for items in ranked]
    values = {id_: [row.get(id_) for row in objects] for id_ in ids.values() if id_ is not None}
    omitted = {
        id_: pa.array([id_ not in row for row in objects]) for id_ in values if None in values[id_]
    }
    if "Strings" in format.name:
        for column in (c for c in columns or () if c.type.nullable and c.id in values):
            values[column.id] = [None if v in _NULL_TEXTS else v for v in values[column.id]]
    return Piece(values, len(objects), omitted, line_of=lines.__getitem__ if lines else None)
