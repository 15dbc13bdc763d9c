"""A part's index: where each column of each batch lies, how it is encoded, and its ranges."""

from __future__ import annotations

import base64
import json
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.plan.part import dump_json, load_value
from shardjoin.shard.keys.compare import compare_rows, leading_bytes
from shardjoin.shard.keys.jit import kernel
from shardjoin.shard.keys.views import Bytes, Words, strings
from shardjoin.shard.storage.numbers import Recipe

MAX_BOUND_BYTES = 128
GRANULE_ROWS = 65536
_FEWEST_FOR_KERNEL = 16384  # strings; Arrow is through fewer before a kernel would be loaded

Bound: TypeAlias = int | bytes
Range: TypeAlias = tuple[Bound, Bound] | None  # None: not known


class Extent(NamedTuple):
    start: int
    stop: int
    checksum: int


class Chunk(NamedTuple):
    """One column of one batch: the least that is read from the disk."""

    extent: Extent
    decoded_bytes: int
    recipe: Recipe


class Granule(NamedTuple):
    """The fewest rows that a read can skip."""

    rows: int
    ranges: tuple[Range, ...]  # of each column, NULLs aside


@dataclass(frozen=True)
class BatchEntry:
    rows: int
    chunks: tuple[Chunk, ...]
    granules: tuple[Granule, ...]

    def nbytes(self, positions: Iterable[int]) -> int:
        return sum(self.chunks[position].decoded_bytes for position in positions)


@dataclass(frozen=True)
class PartIndex:
    layouts: Sequence[pa.DataType]
    entries: Sequence[BatchEntry]

    def dump(self) -> bytes:
        schema = pa.schema([("", layout) for layout in self.layouts]).serialize()
        batches = [vars(entry) for entry in self.entries]
        text = dump_json({"schema": base64.b64encode(schema), "batches": batches})
        return zlib.compress(text.encode(), 1)

    @classmethod
    def load(cls, data: pa.Buffer) -> PartIndex:
        fields = json.loads(zlib.decompress(data))
        schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(fields["schema"])))
        entries = [
            BatchEntry(
                entry["rows"],
                tuple(Chunk(Extent(*extent), *rest) for extent, *rest in entry["chunks"]),
                load_granules(entry["granules"]),
            )
            for entry in fields["batches"]
        ]
        return cls(schema.types, entries)


def granules_of(batch: pa.RecordBatch) -> tuple[Granule, ...]:
    pieces = cut_granules(batch)
    return tuple(Granule(len(piece), tuple(map(_range, piece.columns))) for piece in pieces)


def cut_granules(batch: pa.RecordBatch) -> list[pa.RecordBatch]:
    return [batch.slice(start, GRANULE_ROWS) for start in range(0, len(batch), GRANULE_ROWS)]


def load_granules(granules: list[Any]) -> tuple[Granule, ...]:
    return tuple(Granule(rows, load_value(ranges)) for rows, ranges in granules)


def _range(array: pa.Array) -> Range:
    is_text = pa.types.is_large_binary(array.type)
    if not (is_text or pa.types.is_integer(array.type)) or array.null_count == len(array):
        return None
    if not is_text and not array.null_count:
        values = array.to_numpy()  # whose min and max are several times faster than Arrow's
        return int(values.min()), int(values.max())
    if is_text and not array.null_count and len(array) >= _FEWEST_FOR_KERNEL:
        low, high = (array[row].as_py() for row in _extreme_rows(*strings(array)))
    else:
        low, high = (end.as_py() for end in pc.min_max(array).values())
    return None if is_text and max(len(low), len(high)) > MAX_BOUND_BYTES else (low, high)


@kernel
def _extreme_rows(offsets: Words, data: Bytes) -> tuple[int, int]:
    """The rows of the least and the greatest string. Most rows are passed by their first word."""
    low = high = 0
    least = greatest = leading_bytes(data, offsets[0], offsets[1] - offsets[0])
    for row in range(1, len(offsets) - 1):
        word = leading_bytes(data, offsets[row], offsets[row + 1] - offsets[row])
        if word <= least and compare_rows(offsets, data, row, offsets, data, low) < 0:
            low, least = row, word
        elif word >= greatest and compare_rows(offsets, data, row, offsets, data, high) > 0:
            high, greatest = row, word
    return low, high
