"""Reads a part in place, checking each piece of it before its first use."""

from __future__ import annotations

import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from shardjoin.plan.part import Part
from shardjoin.semantics.errors import Code, Error
from shardjoin.shard.storage.index import INDEX_KEY, Extent, load_index

# A file's times are only as fine as the kernel's tick, so a second change may not move them.
CLOCK_TICK_NS = 20_000_000


class DamagedPart(Error):
    """This copy of a part cannot be used. Another replica's may."""


class Identity(NamedTuple):
    """While this stays the same, what was checked of a file stays true."""

    inode: int
    size: int
    changed_ns: int

    @classmethod
    def of(cls, path: Path) -> Identity:
        status = path.stat()
        return cls(status.st_ino, status.st_size, status.st_ctime_ns)


def map_file(path: Path) -> pa.Buffer:
    """The mapping outlives the descriptor, so no part holds a file open."""
    with pa.memory_map(str(path)) as file:
        return file.read_buffer()


class PartFile:
    """A mapped part. Ask `is_unchanged` before each read: touching a mapping past the end of a
    file that was cut short would kill the process."""

    def __init__(self, path: Path, part: Part) -> None:
        self._identity = Identity.of(path)
        self._path, self._name = path, part.name
        self._checked: set[Extent] = set()
        self._file = map_file(path)
        if self._file.size != part.size:
            raise self._damaged(f"it has {self._file.size} bytes, not {part.size}")
        self._check(Extent(part.index_offset, part.size, part.checksum))
        reader = pa.ipc.open_file(self._file)
        last = reader.get_batch_with_custom_metadata(reader.num_record_batches - 1)
        self.entries = load_index(last.custom_metadata[INDEX_KEY])
        self.schema = reader.schema
        self.positions = {name: position for position, name in enumerate(self.schema.names)}

    def is_unchanged(self) -> bool:
        try:
            return Identity.of(self._path) == self._identity
        except OSError:
            return False

    def read(self, number: int, positions: Sequence[int]) -> list[pa.Array]:
        """Some columns of one batch."""
        extents = self.entries[number].extents
        self._check(extents[0], *[extents[position + 1] for position in positions])
        message = self._file.slice(extents[0].start, extents[-1].stop - extents[0].start)
        batch = pa.ipc.read_record_batch(message, self.schema)
        return [batch.column(position) for position in positions]

    def check_all(self) -> None:
        for entry in self.entries:
            self._check(*entry.extents)

    def _check(self, *extents: Extent) -> None:
        for extent in extents:
            if extent not in self._checked:
                settled = abs(time.time_ns() - self._identity.changed_ns) > CLOCK_TICK_NS
                if not extent.is_intact(self._file):
                    raise self._damaged(
                        f"bytes {extent.start} to {extent.stop} fail their checksum"
                    )
                if settled:
                    self._checked.add(extent)

    def _damaged(self, reason: str) -> DamagedPart:
        message = f"Part {self._name} is damaged in {self._path}: {reason}"
        return DamagedPart(Code.CHECKSUM_DOESNT_MATCH, message)
