"""The JSON formats: rows on lines of their own, and whole documents."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

import pyarrow as pa

from shardjoin.formats.binary import concatenate, contents
from shardjoin.formats.output.cells import join_cells, spell, spell_names
from shardjoin.formats.output.json import JsonSpeller
from shardjoin.formats.registry import Format
from shardjoin.formats.result import Output
from shardjoin.semantics.quoting import from_bytes
from shardjoin.shard.batch import Batch

_NOT_UTF8 = re.compile("[\udc80-\udcff]+")
_PROGRESS_SECONDS = 0.1


@dataclass(frozen=True)
class _RowSpelling:
    output: Output
    style: JsonSpeller
    compact: bool  # a row is an array, not an object

    @classmethod
    def of(cls, output: Output, format: Format) -> _RowSpelling:
        style = JsonSpeller(settings=output.settings, strings="Strings" in format.name)
        return cls(output, style, "Compact" in format.name)

    def rows(self, batch: Batch, margin: bytes | None = None, spread: bool = True) -> pa.Array:
        """An object's keys start from `margin`, and if `spread` so do its nested values."""
        if self.compact:
            return join_cells(spell(batch, self.output, self.style), b"[", b", ", b"]")
        row = replace(self.style, margin=margin)
        values = spell(batch, self.output, row.deeper if spread else self.style)
        return row.object(self.output.names, values)

    def meta(self, margin: bytes | None) -> pa.Array:
        row = replace(self.style, margin=margin)
        words = (spell_names(each, self.style) for each in self.output.header_rows)
        return row.object(["name", "type"], [pa.array(each, pa.large_binary()) for each in words])


def write_lines(output: Output, format: Format) -> Iterator[bytes]:
    spelling = _RowSpelling.of(output, format)
    for header in output.header_rows[: format.header_rows]:
        yield b"[" + b", ".join(spell_names(header, spelling.style)) + b"]\n"
    for batch in output.batches:
        yield contents(concatenate(spelling.rows(batch), b"\n"))


def write_events(output: Output, format: Format) -> Iterator[bytes]:
    """The formats WithProgress."""
    spelling, reported = _RowSpelling.of(output, format), time.monotonic()

    def progress() -> bytes:
        return (
            b'{"progress":%s}\n' % json.dumps(output.stats.progress, separators=(",", ":")).encode()
        )

    yield b'{"meta":[' + contents(concatenate(b",", spelling.meta(None)))[1:] + b"]}\n"
    for batch in output.batches:
        yield contents(concatenate(b'{"row":', spelling.rows(batch), b"}\n"))
        if time.monotonic() - reported > _PROGRESS_SECONDS:
            reported = time.monotonic()
            yield progress()
    if output.totals is not None:
        yield contents(concatenate(b'{"totals":', spelling.rows(output.totals), b"}\n"))
    if output.rows_before_limit:
        yield b'{"rows_before_limit_at_least":%d}\n' % output.rows_before_limit()
    yield progress()


def write_named_rows(output: Output, format: Format) -> Iterator[bytes]:
    """JSONObjectEachRow."""
    spelling, count = _RowSpelling.of(output, format), 0
    yield b"{\n"
    for batch in output.batches:
        numbers = pa.arange(count + 1, count + 1 + batch.rows).cast(pa.large_string())
        keys = concatenate(b',\n\t"row_', numbers.cast(pa.large_binary()), b'": ')
        yield contents(concatenate(keys, spelling.rows(batch)))[0 if count else 2 :]
        count += batch.rows
    yield b"\n}\n"


def write_columns(output: Output, format: Format) -> Iterator[bytes]:
    spelling = _RowSpelling.of(output, format)
    yield _columns(spelling, b"")[0] + b"\n"


def write_document(output: Output, format: Format) -> Iterator[bytes]:
    """Unlike the formats with a row on each line, these promise valid UTF-8."""
    for part in _document(_RowSpelling.of(output, format), "Columns" in format.name):
        yield part if part.isascii() else _NOT_UTF8.sub("\ufffd", from_bytes(part)).encode()


def _document(spelling: _RowSpelling, by_column: bool) -> Iterator[bytes]:
    output, count = spelling.output, 0
    meta = contents(concatenate(b",\n\t\t", spelling.meta(b"\t\t")))
    yield b'{\n\t"meta":\n\t[' + meta[1:] + b'\n\t],\n\n\t"data":\n\t'
    if by_column:
        data, count = _columns(spelling, b"\t")
        yield data + b",\n\n"
    else:
        yield b"[\n"
        for batch in output.batches:
            data = contents(concatenate(b",\n\t\t", spelling.rows(batch, b"\t\t")))
            yield data if count else data[2:]
            count += batch.rows
        yield b"\n\t],\n\n"
    if output.totals is not None:
        totals = contents(spelling.rows(output.totals, b"\t", spread=False))
        yield b'\t"totals":' + (b" " if spelling.compact else b"\n\t") + totals + b",\n\n"
    yield b'\t"rows": %d,\n\n' % count
    if output.rows_before_limit:
        yield b'\t"rows_before_limit_at_least": %d,\n\n' % max(output.rows_before_limit(), count)
    yield b'\t"statistics":\n\t{\n'
    yield b'\t\t"elapsed": %.9f,\n' % output.stats.elapsed
    yield b'\t\t"rows_read": %d,\n' % output.stats.rows_read
    yield b'\t\t"bytes_read": %d\n\t}\n}\n' % output.stats.bytes_read


def _columns(spelling: _RowSpelling, margin: bytes) -> tuple[bytes, int]:
    """These formats can give nothing until the last row is known. Also the number of rows."""
    output, count = spelling.output, 0
    columns = [bytearray() for _ in output.names]
    for batch in output.batches:
        count += batch.rows
        for column, cells in zip(columns, spell(batch, output, spelling.style), strict=True):
            column += contents(concatenate(b", ", cells))
    keys = [
        b"" if spelling.compact else k + b": " for k in spell_names(output.names, spelling.style)
    ]
    lines = (b"%s\t%s[%s]" % (margin, k, c[2:]) for k, c in zip(keys, columns, strict=True))
    opening, closing = (b"[", b"]") if spelling.compact else (b"{", b"}")
    body = b",\n".join(lines) if count or not spelling.compact else b""
    return b"%s\n%s\n%s%s" % (opening, body, margin, closing), count
