"""The JSON formats."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.formats.arrow import list_offsets
from shardjoin.formats.binary import concatenate, contents, replace_all, scalar
from shardjoin.formats.output.cells import join_cells, spell, spell_names
from shardjoin.formats.registry import Format
from shardjoin.formats.result import Output
from shardjoin.semantics.quoting import from_bytes
from shardjoin.semantics.types import STRING, DataType, Kind, key_and_value
from shardjoin.shard.batch import Batch
from shardjoin.shard.functions.text import is_textual, to_text

_ESCAPES = {b"\\": b"\\\\", b'"': b'\\"', b"/": b"\\/"}
_ESCAPES |= {bytes([code]): b"\\u%04X" % code for code in range(32)}
_ESCAPES |= {b"\b": b"\\b", b"\f": b"\\f", b"\n": b"\\n", b"\r": b"\\r", b"\t": b"\\t"}
_ESCAPES |= {"\u2028".encode(): b"\\u2028", "\u2029".encode(): b"\\u2029"}
_NOT_UTF8 = re.compile("[\udc80-\udcff]+")


@dataclass(frozen=True)
class Json:
    """Spells values as JSON: on one line, or with nested ones spread out from `margin`."""

    margin: bytes | None = None
    step: bytes = b"\t"

    def __call__(self, array: pa.Array, type_: DataType, zone: str) -> pa.Array:
        if type_.kind is Kind.ARRAY:
            return self._array(array, type_.elements[0], zone)
        if type_.kind is Kind.MAP:
            return self._map(array, type_, zone)
        if type_.kind is Kind.TUPLE:
            return self._tuple(array, type_, zone)
        cells = to_text(array, type_, zone)
        if is_textual(type_):
            cells = concatenate(b'"', replace_all(cells, _ESCAPES), b'"')
        elif type_.kind is Kind.FLOAT:
            cells = pc.if_else(pc.is_finite(array), cells, scalar(b"null"))
        return cells.fill_null(scalar(b"null"))

    @property
    def deeper(self) -> Json:
        return self if self.margin is None else replace(self, margin=self.margin + self.step)

    @property
    def newline(self) -> bytes:
        return b"" if self.margin is None else b"\n" + self.margin

    @property
    def _colon(self) -> bytes:
        return b":" if self.margin is None else b": "

    def object(self, names: Sequence[str], cells: Sequence[pa.Array]) -> pa.Array:
        parts: list[pa.Array | bytes] = []
        for key, column in zip(spell_names(names, Json()), cells, strict=True):
            parts += [(b"," if parts else b"{") + self.deeper.newline + key + self._colon, column]
        return concatenate(*parts, self.newline + b"}")

    def _array(self, array: pa.Array, element: DataType, zone: str) -> pa.Array:
        style = self if element.elements else Json()
        inner = style.deeper
        items = inner(array.flatten(), element, zone)
        lists = pa.LargeListArray.from_arrays(list_offsets(array), items)
        joined = pc.binary_join(lists, scalar(b"," + inner.newline))
        cells = concatenate(b"[" + inner.newline, joined, style.newline + b"]")
        return pc.if_else(pc.equal(pc.list_value_length(array), 0), scalar(b"[]"), cells)

    def _map(self, array: pa.Array, type_: DataType, zone: str) -> pa.Array:
        (keys, values), (key, value) = array.flatten().flatten(), key_and_value(type_)
        names, inner = Json()(to_text(keys, key, zone), STRING, zone), self.deeper
        items = concatenate(names, self._colon, inner(values, value, zone))
        lists = pa.LargeListArray.from_arrays(list_offsets(array), items)
        joined = pc.binary_join(lists, scalar(b"," + inner.newline))
        cells = concatenate(b"{" + inner.newline, joined, self.newline + b"}")
        return pc.if_else(pc.equal(pc.list_value_length(array), 0), scalar(b"{}"), cells)

    def _tuple(self, array: pa.Array, type_: DataType, zone: str) -> pa.Array:
        if not type_.elements:
            return pa.repeat(scalar(b"[]"), len(array))
        inner = self.deeper
        cells = [inner(a, t, zone) for a, t in zip(array.flatten(), type_.elements, strict=True)]
        if type_.names:
            return self.object(type_.names, cells)
        return join_cells(cells, b"[" + inner.newline, b"," + inner.newline, self.newline + b"]")


def write_objects(output: Output, _: Format) -> Iterator[bytes]:
    for batch in output.batches:
        objects = Json().object(output.names, spell(batch, output, Json()))
        yield contents(concatenate(objects, b"\n"))


def write_arrays(output: Output, format: Format) -> Iterator[bytes]:
    for header in (output.names, output.types)[: format.header_rows]:
        yield b"[" + b", ".join(spell_names(header, Json())) + b"]\n"
    for batch in output.batches:
        yield contents(concatenate(_arrays(batch, output), b"\n"))


def _arrays(batch: Batch, output: Output) -> pa.Array:
    return join_cells(spell(batch, output, Json()), b"[", b", ", b"]")


def write_document(output: Output, format: Format) -> Iterator[bytes]:
    """Unlike the formats with a row on each line, these promise valid UTF-8."""
    for part in _document(output, compact=format.family == "JSONCompact"):
        if part.isascii():
            yield part
        else:
            yield _NOT_UTF8.sub("\ufffd", from_bytes(part)).encode()


def _document(output: Output, compact: bool) -> Iterator[bytes]:
    row = Json(b"\t\t")
    header = [
        pa.array(spell_names(words, Json()), pa.large_binary())
        for words in (output.names, output.types)
    ]
    meta = contents(concatenate(b",\n\t\t", row.object(["name", "type"], header)))
    yield b'{\n\t"meta":\n\t[' + meta[1:] + b'\n\t],\n\n\t"data":\n\t[\n'

    count = 0
    for batch in output.batches:
        if compact:
            rows = _arrays(batch, output)
        else:
            rows = row.object(output.names, spell(batch, output, row.deeper))
        data = contents(concatenate(b",\n\t\t", rows))
        yield data if count else data[2:]
        count += batch.rows
    yield b"\n\t],\n\n"

    if output.totals is not None and compact:
        yield b'\t"totals": ' + contents(_arrays(output.totals, output)) + b",\n\n"
    elif output.totals is not None:
        totals = Json(b"\t").object(output.names, spell(output.totals, output, Json()))
        yield b'\t"totals":\n\t' + contents(totals) + b",\n\n"
    yield b'\t"rows": %d,\n\n\t"statistics":\n\t{\n' % count
    yield b'\t\t"elapsed": %.9f,\n' % output.stats.elapsed
    yield b'\t\t"rows_read": %d,\n' % output.stats.rows_read
    yield b'\t\t"bytes_read": %d\n\t}\n}\n' % output.stats.bytes_read
