"""Reads a part one column of one batch at a time, checking each before it is decoded."""

from __future__ import annotations

import zlib
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from shardjoin.plan.part import Part
from shardjoin.semantics.errors import Code, Error
from shardjoin.shard.storage.encoding import decode_coded
from shardjoin.shard.storage.folder import reason_of
from shardjoin.shard.storage.index import Extent, PartIndex
from shardjoin.shard.storage.version1 import load_arrow_index, read_arrow_column


class DamagedPart(Error):
    """This copy of a part cannot be used. Another replica's may."""

    @classmethod
    def unreadable(cls, name: str, path: Path, error: OSError) -> DamagedPart:
        message = f"Part {name} cannot be read from {path}: {reason_of(error)}"
        return cls(Code.NO_FILE_IN_DATA_PART, message)


class FileIdentity(NamedTuple):
    """While this stays the same, what was read of a file is what it has."""

    inode: int
    size: int
    changed_ns: int

    @classmethod
    def of(cls, path: Path) -> FileIdentity:
        status = path.stat()
        return cls(status.st_ino, status.st_size, status.st_ctime_ns)


class PartFile:
    """Holds no file open."""

    def __init__(self, path: Path, part: Part) -> None:
        self._path, self._name, self._is_arrow = path, part.name, part.version == 1
        try:
            self._identity = FileIdentity.of(path)
        except OSError as error:
            raise DamagedPart.unreadable(part.name, path, error) from error
        if self._identity.size != part.size:
            raise self._damaged(f"it has {self._identity.size} bytes, not {part.size}")
        tail = self._checked(Extent(part.index_offset, part.size, part.checksum))
        self.index = load_arrow_index(path) if self._is_arrow else PartIndex.load(tail)

    def is_unchanged(self) -> bool:
        try:
            return FileIdentity.of(self._path) == self._identity
        except OSError:
            return False

    def decode(self, number: int, position: int) -> pa.Array:
        """One column of one batch. Text may come as a DictionaryArray."""
        if self._is_arrow:
            return read_arrow_column(self._path, self.index, number, position, self._checked)
        entry = self.index.entries[number]
        extent, _, recipe = entry.chunks[position]
        layout = self.index.layouts[position]
        return decode_coded(recipe, self._checked(extent), layout, entry.rows)

    def check_all(self) -> None:
        for entry in self.index.entries:
            if self._is_arrow:
                self._checked(entry.chunks[0].recipe["header"])
            for chunk in entry.chunks:
                self._checked(chunk.extent)

    def _checked(self, extent: Extent) -> pa.Buffer:
        try:
            with pa.OSFile(str(self._path)) as file:
                file.seek(extent.start)
                data = file.read_buffer(extent.stop - extent.start)
        except OSError as error:
            raise DamagedPart.unreadable(self._name, self._path, error) from error
        if (data.size, zlib.crc32(data)) != (extent.stop - extent.start, extent.checksum):
            raise self._damaged(f"bytes {extent.start} to {extent.stop} fail their checksum")
        return data

    def _damaged(self, reason: str) -> DamagedPart:
        message = f"Part {self._name} is damaged in {self._path}: {reason}"
        return DamagedPart(Code.CHECKSUM_DOESNT_MATCH, message)
