"""The Values format, as a stream of literals. Expressions belong in an INSERT statement."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

from shardjoin.formats.input.options import CHUNK_BYTES, MAX_ROW_BYTES, Options, Piece, row_too_long
from shardjoin.formats.input.records import unescape
from shardjoin.formats.registry import Format
from shardjoin.semantics.errors import Code, Error, not_implemented
from shardjoin.semantics.expr import Column

_MAX_DEPTH = 64
_TOKEN = re.compile(
    rb"[\s,;]*+(?:(?P<open>[(\[])|(?P<close>[)\]])|'(?P<string>(?:[^'\\]++|\\.|'')*+)'"
    rb"|(?P<word>[-+]?(?:[\d.]++(?:e[-+]?\d++)?|inf|nan|true|false|null))(?=\s*+[,)\]]))",
    re.DOTALL | re.IGNORECASE,
)
_UNFINISHED = re.compile(rb"[\s,;]*+(?:'.*|[-+\w.]*+\s*+)", re.DOTALL)


def read_values(
    stream: BinaryIO, _: Format, columns: Sequence[Column] | None, options: Options
) -> Iterator[Piece]:
    if columns is None:
        raise not_implemented("Working out the columns of a file in the Values format")
    data, before = stream.read(len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8), 0
    while True:
        more = stream.read(max(CHUNK_BYTES, len(data)))
        rows, data = _rows(data + more, before, len(columns))
        if rows:
            fields = zip(columns, zip(*rows, strict=True), strict=True)
            yield Piece({column.id: list(values) for column, values in fields}, len(rows))
        before += len(rows)
        if len(data) > MAX_ROW_BYTES:
            raise row_too_long()
        if not more and data.strip(b" \t\r\n,;"):
            raise _malformed(before, "The row is not finished")
        if not more:
            return


def _rows(data: bytes, before: int, width: int) -> tuple[list[list[Any]], bytes]:
    """The whole rows at the start, with each value as its text, and the rest."""
    stack: list[list[Any]] = [[]]
    rows, position, end = stack[0], 0, 0
    while token := _TOKEN.match(data, position):
        position, kind = token.end(), token.lastgroup
        if kind == "open" and len(stack) < _MAX_DEPTH:
            stack.append([])
        elif len(stack) == 1 or kind == "open":
            raise _malformed(before + len(rows), "Expected a row of values in parentheses")
        elif kind == "string":
            stack[-1].append(unescape(token["string"], "'"))
        elif kind == "word":
            stack[-1].append(None if token["word"].lower() == b"null" else token["word"])
        else:
            items = stack.pop()
            if len(stack) == 1 and len(items) != width:
                raise _malformed(before + len(rows), f"Expected {width} values, found {len(items)}")
            stack[-1].append(items)
            end = position if len(stack) == 1 else end
    if not _UNFINISHED.fullmatch(data, position):
        found = data[position : position + 40].lstrip(b", \n").decode(errors="replace")
        raise _malformed(before + len(rows), f"Expected a literal, found {found}")
    return rows, data[end:]


def _malformed(before: int, reason: str) -> Error:
    return Error(Code.SYNTAX_ERROR, f"Row {before + 1}: {reason}")
