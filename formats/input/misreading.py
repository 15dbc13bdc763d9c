"""Signs that a file as a person saved it would be misread."""

from __future__ import annotations

import codecs
import re
from typing import cast

import pyarrow as pa

from shardjoin.formats.input.options import Piece
from shardjoin.formats.input.records import count_lines
from shardjoin.semantics.errors import Code, Error

_FOREIGN_ESCAPE = re.compile(rb"(?<!\\)(?:\\\\)*+\\[^'ntr0bfN]")
_TOTAL = re.compile(rb"\s*(?:(?:grand )?totals?|sum):?\s*", re.IGNORECASE)


def require_text(head: bytes) -> None:
    """UTF-16 with no BOM may be valid UTF-8, but no header has a zero byte."""
    require_utf8(head, 1, final=False)
    if b"\0" in head[:2]:
        message = "The text starts with a zero byte. Give --encoding, such as utf-16-le"
        raise Error(Code.INCORRECT_DATA, message)


def require_utf8(data: bytes, line: int, final: bool = True) -> None:
    """`data` starts on `line`. Unless it is `final`, it may end inside a character."""
    try:
        codecs.utf_8_decode(data, "strict", final)
    except UnicodeDecodeError as error:
        raise Error(
            Code.INCORRECT_DATA,
            f"Line {line + count_lines(data[: error.start])}: The text is not UTF-8. "
            "Give --encoding, such as cp1252 or utf-16",
        ) from None


def require_clickhouse_escapes(data: bytes, line: int) -> None:
    """Other programs write `C:\\Users\\new` as it is, which TSV reads with a line break."""
    if found := _FOREIGN_ESCAPE.search(data) if b"\\" in data else None:
        raise Error(
            Code.CANNOT_PARSE_ESCAPE_SEQUENCE,
            f"Line {line + count_lines(data[: found.start()])}: A backslash may be itself or "
            "start an escape. Give --format TSVRawWithNames or --format TSVWithNames",
        )


def require_one_header(data: bytes, line: int, header: bytes, format_name: str) -> None:
    """Files that were joined end to end each bring theirs."""
    if header and (at := (b"\n" + data).find(b"\n" + header)) >= 0:
        raise Error(
            Code.INCORRECT_DATA,
            f"Line {line + count_lines(data[:at])}: The header is repeated. "
            f"Remove it, or give --format {format_name} to load it as a row",
        )


def require_no_total(last: Piece, format_name: str) -> None:
    """A spreadsheet's row of totals would double every sum."""
    cells = [cast(pa.Array, texts)[-1].as_py() for texts in last.values.values()]
    filled = [cell for cell in cells if cell]
    if len(filled) > 1 and _TOTAL.fullmatch(filled[0]) and last.line_of:
        raise Error(
            Code.INCORRECT_DATA,
            f"Line {last.line_of(last.rows - 1)}: The last row looks like a total. "
            f"Remove it, or give --format {format_name} to load it",
        )
