"""Columns as text, in each of the ways that ClickHouse spells a value."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

import pyarrow as pa

from coordinator.output import Output
from semantics.types import STRING, DataType, Kind
from shard.batch import Batch
from shard.functions.text import to_text
from shardjoin.formats.arrow import columns_of
from shardjoin.formats.binary import concatenate, replace_all, scalar

Spelling: TypeAlias = Callable[[pa.Array, DataType, str], pa.Array]

_ESCAPES = {b"\\": b"\\\\", b"'": b"\\'", b"\n": b"\\n", b"\t": b"\\t", b"\r": b"\\r"}
_ESCAPES |= {b"\0": b"\\0", b"\b": b"\\b", b"\f": b"\\f"}


def is_textual(type_: DataType) -> bool:
    """Whether its values go in quotes, in SQL and in JSON."""
    return type_.is_string or type_.is_temporal or type_.kind in (Kind.ENUM, Kind.UUID)


def aligns_right(type_: DataType) -> bool:
    numeric = type_.is_number and type_.kind is not Kind.BOOL
    return numeric or type_.is_temporal or type_.kind is Kind.INTERVAL


def text(array: pa.Array, type_: DataType, zone: str) -> pa.Array:
    """As toString gives it, NULL staying NULL."""
    if type_.kind is Kind.NOTHING:
        return pa.nulls(len(array), pa.large_binary())
    return to_text(array, type_, zone)


def raw(array: pa.Array, type_: DataType, zone: str) -> pa.Array:
    return text(array, type_, zone).fill_null(scalar(b"\\N"))


def escaped(array: pa.Array, type_: DataType, zone: str) -> pa.Array:
    cells = text(array, type_, zone)
    if type_.is_string or type_.kind is Kind.ENUM:
        cells = replace_all(cells, _ESCAPES)
    return cells.fill_null(scalar(b"\\N"))


def csv(array: pa.Array, type_: DataType, zone: str) -> pa.Array:
    cells = text(array, type_, zone)
    if is_textual(type_) or type_.kind in (Kind.ARRAY, Kind.TUPLE):
        cells = concatenate(b'"', replace_all(cells, {b'"': b'""'}), b'"')
    return cells.fill_null(scalar(b"\\N"))


def spell(batch: Batch, output: Output, spelling: Spelling) -> list[pa.Array]:
    arrays = columns_of(batch, len(output.types))
    return [spelling(a, type_, output.zone) for a, type_ in zip(arrays, output.types, strict=True)]


def spell_names(names: Iterable[object], spelling: Spelling) -> list[bytes]:
    encoded = [str(name).encode(errors="surrogateescape") for name in names]
    return list(spelling(pa.array(encoded, pa.large_binary()), STRING, "UTC").to_pylist())


def join_cells(cells: Sequence[pa.Array], start: bytes, separator: bytes, end: bytes) -> pa.Array:
    """Each row's cells as one string."""
    parts = [part for column in cells for part in (separator, column)]
    return concatenate(start, *parts[1:], end)
