"""Values as JSON."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.formats.arrow import list_offsets
from shardjoin.formats.binary import concatenate, replace_all, scalar
from shardjoin.formats.output.cells import join_cells, spell_names
from shardjoin.formats.output.display import NULL
from shardjoin.semantics.settings import Settings
from shardjoin.semantics.types import DataType, Kind, key_and_value
from shardjoin.shard.functions.dynamic import spelled_by_type
from shardjoin.shard.functions.text import is_textual, to_text

_ESCAPES = {b"\\": b"\\\\", b'"': b'\\"', b"/": b"\\/"}
_ESCAPES |= {bytes([code]): b"\\u%04X" % code for code in range(32)}
_ESCAPES |= {b"\b": b"\\b", b"\f": b"\\f", b"\n": b"\\n", b"\r": b"\\r", b"\t": b"\\t"}
_ESCAPES |= {"\u2028".encode(): b"\\u2028", "\u2029".encode(): b"\\u2029"}
_ESCAPES_BUT_SLASH = {old: new for old, new in _ESCAPES.items() if old != b"/"}


@dataclass(frozen=True)
class JsonSpeller:
    """Spells values as JSON: on one line, or with nested ones spread out from `margin`."""

    margin: bytes | None = None
    step: bytes = b"\t"
    settings: Settings = field(default_factory=Settings)
    strings: bool = False  # every value is its text, in quotes

    def __call__(self, array: pa.Array, type_: DataType, zone: str) -> pa.Array:
        if self.strings:
            return self._quoted(to_text(array, type_, zone).fill_null(scalar(NULL.encode())))
        if type_.kind is Kind.ARRAY:
            return self._array(array, type_.elements[0], zone)
        if type_.kind is Kind.DYNAMIC:
            return spelled_by_type(array, self, zone)
        if type_.kind is Kind.MAP:
            return self._map(array, type_, zone)
        if type_.kind is Kind.TUPLE:
            return self._tuple(array, type_, zone)
        cells = to_text(array, type_, zone)
        if type_.kind is Kind.FLOAT:
            cells = self._floats(array, cells, type_)
        elif (is_textual(type_) and type_.kind is not Kind.JSON) or self._quotes_number(type_):
            cells = self._quoted(cells)
        return cells.fill_null(scalar(b"null"))

    def _quoted(self, cells: pa.Array) -> pa.Array:
        slashes = self.settings.output_format_json_escape_forward_slashes
        return concatenate(
            b'"', replace_all(cells, _ESCAPES if slashes else _ESCAPES_BUT_SLASH), b'"'
        )

    def _quotes_number(self, type_: DataType) -> bool:
        if type_.kind is Kind.DECIMAL:
            return self.settings.output_format_json_quote_decimals
        is_long = type_.is_wide_integer or (type_.is_integer and type_.bits == 64)
        return is_long and self.settings.output_format_json_quote_64bit_integers

    def _floats(self, array: pa.Array, cells: pa.Array, type_: DataType) -> pa.Array:
        settings = self.settings
        quotes = type_.bits == 64 and settings.output_format_json_quote_64bit_floats
        finite = pc.is_finite(array)
        if settings.output_format_json_quote_denormals:
            return self._quoted(cells) if quotes else pc.if_else(finite, cells, self._quoted(cells))
        cells = pc.if_else(finite, cells, scalar(b"null"))
        return self._quoted(cells) if quotes else cells

    @property
    def _flat(self) -> JsonSpeller:
        return replace(self, margin=None)

    @property
    def deeper(self) -> JsonSpeller:
        return self if self.margin is None else replace(self, margin=self.margin + self.step)

    @property
    def newline(self) -> bytes:
        return b"" if self.margin is None else b"\n" + self.margin

    @property
    def _colon(self) -> bytes:
        return b":" if self.margin is None else b": "

    def object(self, names: Sequence[str], cells: Sequence[pa.Array]) -> pa.Array:
        parts: list[pa.Array | bytes] = []
        for key, column in zip(spell_names(names, self._flat), cells, strict=True):
            parts += [(b"," if parts else b"{") + self.deeper.newline + key + self._colon, column]
        return concatenate(*parts, self.newline + b"}")

    def _array(self, array: pa.Array, element: DataType, zone: str) -> pa.Array:
        style = self if element.elements else self._flat
        inner = style.deeper
        items = inner(array.flatten(), element, zone)
        lists = pa.LargeListArray.from_arrays(list_offsets(array), items)
        joined = pc.binary_join(lists, scalar(b"," + inner.newline))
        cells = concatenate(b"[" + inner.newline, joined, style.newline + b"]")
        return pc.if_else(pc.equal(pc.list_value_length(array), 0), scalar(b"[]"), cells)

    def _map(self, array: pa.Array, type_: DataType, zone: str) -> pa.Array:
        (keys, values), (key, value) = array.flatten().flatten(), key_and_value(type_)
        names, inner = self._quoted(to_text(keys, key, zone)), self.deeper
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
        if type_.names and self.settings.output_format_json_named_tuples_as_objects:
            return self.object(type_.names, cells)
        return join_cells(cells, b"[" + inner.newline, b"," + inner.newline, self.newline + b"]")
