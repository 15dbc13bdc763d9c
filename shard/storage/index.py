"""A part's index: where each column of each batch lies, its checksum, and its ranges."""

from __future__ import annotations

import json
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.plan.part import dump_json, load_bound

INDEX_KEY = b"shardjoin.index"
MAX_BOUND_BYTES = 128
GRANULE_ROWS = 65536

Bound: TypeAlias = int | bytes
Range: TypeAlias = tuple[Bound, Bound] | None  # None: not known


class Extent(NamedTuple):
    start: int
    stop: int
    checksum: int

    @classmethod
    def of(cls, file: pa.Buffer, start: int, stop: int) -> Extent:
        return cls(start, stop, zlib.crc32(file[start:stop]))

    def is_intact(self, file: pa.Buffer) -> bool:
        return self == Extent.of(file, self.start, self.stop)


class Granule(NamedTuple):
    """The fewest rows that a read can skip."""

    rows: int
    ranges: tuple[Range, ...]  # of each column, NULLs aside


@dataclass(frozen=True)
class BatchEntry:
    rows: int
    extents: tuple[Extent, ...]  # Arrow's header for the batch, then each column
    granules: tuple[Granule, ...]

    def nbytes(self, positions: Iterable[int]) -> int:
        extents = (self.extents[position + 1] for position in positions)
        return sum(extent.stop - extent.start for extent in extents)

    @classmethod
    def of(cls, batch: pa.RecordBatch, file: pa.Buffer, start: int, stop: int) -> BatchEntry:
        """Describe a batch that was read, without a copy, from `file[start:stop]`."""
        edges = [stop]
        for array in reversed(batch.columns):
            offsets = (b.address - file.address for b in array.buffers() if b and b.size)
            edges.append(min(offsets, default=edges[-1]))
        extents = (Extent.of(file, *span) for span in pairwise([start, *reversed(edges)]))
        granules = (Granule(len(p), tuple(map(_range, p.columns))) for p in cut_granules(batch))
        return cls(batch.num_rows, tuple(extents), tuple(granules))


def cut_granules(batch: pa.RecordBatch) -> list[pa.RecordBatch]:
    return [batch.slice(start, GRANULE_ROWS) for start in range(0, len(batch), GRANULE_ROWS)]


def dump_index(entries: list[BatchEntry]) -> str:
    return dump_json([vars(entry) for entry in entries])


def load_index(text: bytes) -> list[BatchEntry]:
    return [
        BatchEntry(
            entry["rows"],
            tuple(map(Extent._make, entry["extents"])),
            tuple(Granule(rows, _load_ranges(ranges)) for rows, ranges in entry["granules"]),
        )
        for entry in json.loads(text)
    ]


def _load_ranges(ranges: list[Any]) -> tuple[Range, ...]:
    return tuple(ends and tuple(map(load_bound, ends)) for ends in ranges)


def _range(array: pa.Array) -> Range:
    is_text = pa.types.is_large_binary(array.type)
    if not (is_text or pa.types.is_integer(array.type)) or array.null_count == len(array):
        return None
    if not is_text and not array.null_count:
        values = array.to_numpy()  # whose min and max are several times faster than Arrow's
        return int(values.min()), int(values.max())
    low, high = (end.as_py() for end in pc.min_max(array).values())
    return None if is_text and max(len(low), len(high)) > MAX_BOUND_BYTES else (low, high)
