"""The other JSON formats that clients send: rows as arrays, and whole documents."""

from __future__ import annotations

import codecs
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

from shardjoin.formats.input.json import as_piece, decode_values
from shardjoin.formats.input.options import (
    BATCH_ROWS,
    CHUNK_BYTES,
    MAX_ROW_BYTES,
    Piece,
    ReadOptions,
    row_too_long,
)
from shardjoin.formats.registry import Format
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Column


def read_json_arrays(
    stream: BinaryIO, format: Format, columns: Sequence[Column] | None, options: ReadOptions
) -> Iterator[Piece]:
    names, header = None if columns is None else [c.id for c in columns], format.header_rows
    data, line = stream.read(len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8), 1
    while True:
        more = stream.read(max(CHUNK_BYTES, len(data)))
        data += more
        rows, lines, end = decode_values(data, line, list, final=not more)
        if rows and header and header == format.header_rows:
            names = list(map(str, rows[0]))
        skipped = min(header, len(rows))
        header -= skipped
        objects = _as_objects(rows[skipped:], names, lines[skipped:])
        yield as_piece(objects, lines[skipped:], columns, options, format)
        data, line = data[end:], line + data.count(b"\n", 0, end)
        if not more:
            return
        if len(data) > MAX_ROW_BYTES:
            raise row_too_long()


def read_json_document(
    stream: BinaryIO, format: Format, columns: Sequence[Column] | None, options: ReadOptions
) -> Iterator[Piece]:
    """It is read whole, so it has the limit of one row."""
    data = stream.read(MAX_ROW_BYTES + 1).removeprefix(codecs.BOM_UTF8)
    if len(data) > MAX_ROW_BYTES - len(codecs.BOM_UTF8):
        message = f"{format.name} may take {MAX_ROW_BYTES >> 20} MiB. JSONEachRow has no limit"
        raise Error(Code.TOO_MANY_BYTES, message)
    shape = list if format.name == "JSONCompactColumns" else dict
    names = None if columns is None else [column.id for column in columns]
    documents, _, _ = decode_values(data, 1, shape, final=True)
    if format.name == "JSON" and not all(map(_has_data, documents)):
        rows = documents  # as in ClickHouse, this name also takes JSONEachRow
    else:
        rows = [row for document in documents for row in _rows_in(document, format, names)]
    for start in range(0, len(rows), BATCH_ROWS):
        yield as_piece(rows[start : start + BATCH_ROWS], None, columns, options, format)


def _has_data(document: dict[str, Any]) -> bool:
    return "meta" in document and "data" in document


def _rows_in(document: Any, format: Format, names: list[str] | None) -> list[dict[str, Any]]:
    try:
        if format.name == "JSONObjectEachRow":
            rows = list(document.values())
        elif format.name == "JSONCompactColumns":
            rows = _as_objects([list(row) for row in zip(*document, strict=True)], names)
        elif "Columns" in format.name:
            data = document["data"] if format.name.endswith("Metadata") else document
            rows = [dict(zip(data, row, strict=True)) for row in zip(*data.values(), strict=True)]
        elif "Compact" in format.name:
            given = [column["name"] for column in document.get("meta", ())]
            rows = _as_objects(document["data"], given or names)
        else:
            rows = list(document["data"])
        if all(isinstance(row, dict) for row in rows):
            return rows
    except (AttributeError, KeyError, TypeError, ValueError):
        pass
    raise Error(Code.INCORRECT_DATA, f"The JSON is not of the shape of {format.name}")


def _as_objects(
    rows: list[Any], names: list[str] | None, lines: Sequence[int] = ()
) -> list[dict[str, Any]]:
    if names is None:
        names = [f"c{position + 1}" for position in range(len(rows[0]) if rows else 0)]
    for index, row in enumerate(rows):
        if not isinstance(row, list) or len(row) != len(names):
            where = f"Line {lines[index]}" if lines else f"Row {index + 1}"
            message = f"{where}: Expected an array of {len(names)} values"
            raise Error(Code.CANNOT_PARSE_INPUT_ASSERTION_FAILED, message)
    return [dict(zip(names, row, strict=True)) for row in rows]
