"""Cutting CSV and TSV into whole records, so that Arrow can parse them a chunk at a time.

Arrow lets a quote that is never closed swallow the rows after it, and cannot say on which line
a row lies. Both need the grammar here.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

from shardjoin.formats.input.options import CHUNK_BYTES, MAX_ROW_BYTES, row_too_long
from shardjoin.semantics import quoting
from shardjoin.semantics.errors import Code, Error

NEWLINE = re.compile(rb"\r\n|\n|\r")
_QUOTED = rb'"[^"]*+(?:""[^"]*+)*+"'
_ESCAPED_BREAK = re.compile(rb"\\[\\\n\t]")
_UNLIKE_PYTHONS = re.compile(rb"\\(?![\\'bfnrt]|0(?![0-7]))")
_AS_LETTERS = {b"\\\\": b"\\\\", b"\\\n": b"\\n", b"\\\t": b"\\t"}


@dataclass(frozen=True)
class TextRecord:
    fields: list[bytes]  # as written, quotes included
    start: int
    end: int

    @property
    def is_blank(self) -> bool:
        return not any(self.fields) or (len(self.fields) == 1 and self.fields[0].isspace())


@dataclass(frozen=True)
class Dialect:
    delimiter: bytes
    quotes: bool = False  # as in CSV, which also drops the blanks around a field
    escapes: bool = False  # as in TSV

    def _pattern(self, template: bytes) -> re.Pattern[bytes]:
        """FIELD may have blanks around it; BARE may not."""
        if self.quotes:
            template = template.replace(b"FIELD", rb'(?:_*+QUOTED_*+|(?!_*+")[^,\r\n]*+)')
            template = template.replace(b"BARE", rb'(?:QUOTED|(?!"|_)[^,\r\n]*+(?<!_))')
        template = template.replace(b"FIELD", rb"[^,\r\n]*+").replace(b"QUOTED", _QUOTED)
        symbols = {b",": re.escape(self.delimiter), b"_": b"[%s]" % self.blanks}
        return re.compile(re.sub(rb"[,_]", lambda symbol: symbols[symbol[0]], template))

    @property
    def blanks(self) -> bytes:
        return b" \t".replace(self.delimiter, b"")

    def records(self, data: bytes, start: int = 0) -> Iterator[TextRecord]:
        """One by one, which is slow. It stops short at a malformed or unfinished record."""
        field = self._pattern(rb"(FIELD)(?:(,)|\r\n|\n|\r)")
        fields, position = [], start
        while found := field.match(data, position):
            fields.append(found[1].strip(self.blanks) if self.quotes else found[1])
            position = found.end()
            if not found[2]:
                yield TextRecord(fields, start, position)
                fields, start = [], position

    def text(self, field: bytes) -> bytes:
        if self.quotes and field.startswith(b'"'):
            return field[1:-1].replace(b'""', b'"')
        return unescape(field) if self.escapes else field

    def cut(self, data: bytes) -> tuple[bytes, bytes]:
        """The whole records at the start, ready for Arrow, and the rest."""
        if self.escapes and (b"\\\n" in data or b"\\\t" in data):
            data = _ESCAPED_BREAK.sub(lambda found: _AS_LETTERS[found[0]], data)
        limit = len(data) - data.endswith(b"\r")  # its line feed may be yet to come
        if not self.quotes or not any(symbol in data for symbol in b'"' + self.blanks):
            end = max(data.rfind(b"\n", 0, limit), data.rfind(b"\r", 0, limit)) + 1
            return data[:end], data[end:]
        bare = _end(self._pattern(rb"(?:BARE(?:,BARE)*+(?:\r\n|\n|\r))*+"), data, 0, limit)
        end = _end(self._pattern(rb"(?:FIELD(?:,FIELD)*+(?:\r\n|\n|\r))*+"), data, bare, limit)
        padding = self._pattern(rb"(?<![^,\r\n])(?:_*+(QUOTED)_*+|_++)|(?<!_)_++(?=[,\r\n])")
        return data[:bare] + padding.sub(rb"\1", data[bare:end]), data[end:]

    def is_unfinished(self, rest: bytes) -> bool:
        """Whether more bytes could make a record of it."""
        start = self._pattern(rb'(?:FIELD,)*+(?:FIELD\r?|_*+"[^"]*+(?:""[^"]*+)*+)')
        return not self.quotes or start.fullmatch(rest) is not None


def _end(pattern: re.Pattern[bytes], data: bytes, start: int, limit: int) -> int:
    found = pattern.match(data, start, limit)
    return found.end() if found else start


def count_lines(data: bytes) -> int:
    breaks = data.count(b"\n")
    return breaks + data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else breaks


def chunks(
    data: bytes, stream: BinaryIO, dialect: Dialect, line: int
) -> Iterator[tuple[bytes, int]]:
    """`data` and then the stream, in chunks of whole records, each with its first line's number."""
    while True:
        # As much again as is held, so that a very long record is not scanned too often.
        more = stream.read(len(data) if len(data) > CHUNK_BYTES else CHUNK_BYTES - len(data) + 1)
        last_break = b"\n" if not more and data and not data.endswith(b"\n") else b""
        whole, data = dialect.cut(data + more + last_break)
        if whole:
            yield whole, line
            line += count_lines(whole)
        if data and not (more and dialect.is_unfinished(data)):
            raise bad_quote(line)
        if not more:
            return
        if len(data) > MAX_ROW_BYTES:
            raise row_too_long()


def bad_quote(line: int) -> Error:
    message = f"Line {line}: A quote is never closed, or text follows the closing quote"
    return Error(Code.CANNOT_PARSE_INPUT_ASSERTION_FAILED, message)


def unescape(text: bytes) -> bytes:
    """As in SQL. Python's codec is quicker, where it agrees."""
    if _UNLIKE_PYTHONS.search(text):
        return quoting.to_bytes(quoting.unescape(quoting.from_bytes(text)))
    return text.decode("unicode_escape").encode("latin-1")
