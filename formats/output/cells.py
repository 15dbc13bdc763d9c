"""Columns as text, in each of the ways that ClickHouse spells a value."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

import pyarrow as pa

from shardjoin.formats.arrow import columns_of
from shardjoin.formats.binary import concatenate, replace_all, scalar
from shardjoin.formats.result import Output
from shardjoin.semantics.quoting import ESCAPES, to_bytes
from shardjoin.semantics.types import STRING, DataType, Kind
from shardjoin.shard.batch import Batch
from shardjoin.shard.functions.dynamic import spelled_by_type
from shardjoin.shard.functions.text import is_textual, to_text

Spelling: TypeAlias = Callable[[pa.Array, DataType, str], pa.Array]


def aligns_right(type_: DataType) -> bool:
    numeric = type_.is_number and type_.kind is not Kind.BOOL
    return numeric or type_.is_temporal or type_.kind is Kind.INTERVAL


def raw(array: pa.Array, type_: DataType, zone: str) -> pa.Array:
    return to_text(array, type_, zone).fill_null(scalar(b"\\N"))


def escaped(array: pa.Array, type_: DataType, zone: str) -> pa.Array:
    if type_.kind is Kind.DYNAMIC:
        return spelled_by_type(array, escaped, zone)
    cells = to_text(array, type_, zone)
    if type_.descriptor.is_escaped:
        cells = replace_all(cells, ESCAPES)
    return cells.fill_null(scalar(b"\\N"))


def csv(array: pa.Array, type_: DataType, zone: str) -> pa.Array:
    if type_.kind is Kind.DYNAMIC:
        return spelled_by_type(array, csv, zone)
    cells = to_text(array, type_, zone)
    if is_textual(type_) or type_.is_list or type_.kind is Kind.TUPLE:
        cells = concatenate(b'"', replace_all(cells, {b'"': b'""'}), b'"')
    return cells.fill_null(scalar(b"\\N"))


def spell(batch: Batch, output: Output, spelling: Spelling) -> list[pa.Array]:
    arrays = columns_of(batch, len(output.types))
    return [spelling(a, type_, output.zone) for a, type_ in zip(arrays, output.types, strict=True)]


def spell_names(names: Iterable[object], spelling: Spelling) -> list[bytes]:
    encoded = [to_bytes(str(name)) for name in names]
    return list(spelling(pa.array(encoded, pa.large_binary()), STRING, "UTC").to_pylist())


def join_cells(cells: Sequence[pa.Array], start: bytes, separator: bytes, end: bytes) -> pa.Array:
    """Each row's cells as one string."""
    parts = [part for column in cells for part in (separator, column)]
    return concatenate(start, *parts[1:], end)
