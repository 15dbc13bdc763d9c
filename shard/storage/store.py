"""One node's parts. It knows files only: which of them belong to a table is the metastore's."""

from __future__ import annotations

import math
import secrets
import shutil
import threading
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from shardjoin.plan.part import Part
from shardjoin.semantics.errors import Code, Error
from shardjoin.shard.storage.cache import ColumnCache
from shardjoin.shard.storage.folder import (
    VERSION_FILE,
    NodeFolder,
    claim,
    disk_errors,
    mark_current,
    sync,
)
from shardjoin.shard.storage.reader import DamagedPart, PartFile
from shardjoin.shard.storage.witness import WITNESS_FILE, Commit, Witness
from shardjoin.shard.storage.writer import ColumnFormat, write_part

OPEN_PARTS = 4096  # whose indexes are kept
MOST_CACHED_BYTES = 1 << 30
REMEMBERED_TRANSACTIONS = 1024
LOCK_WAIT_SECONDS = 15  # for the nodes of a killed coordinator to notice and exit
OWNER_FILE = "owner"
PARTS_FOLDER, SET_ASIDE_FOLDER = "parts", "set_aside"
PART, DRAFT, PART_OF_VERSION_1 = ".part", ".draft", ".arrow"


def transaction_of(part_name: str) -> str:
    return part_name.partition("_")[0]


def new_part_name(transaction: str) -> str:
    return f"{transaction}_{secrets.token_hex(6)}"


class PartStore:
    def __init__(self, folder: NodeFolder, cached_bytes: int = MOST_CACHED_BYTES) -> None:
        self.node = folder.node
        self.spill = folder.path / "spill"
        self.cache = ColumnCache(min(cached_bytes, MOST_CACHED_BYTES))
        self._parts = folder.path / PARTS_FOLDER
        self._aside = folder.path / SET_ASIDE_FOLDER
        self._durable = folder.durable
        self._lock = threading.Lock()
        self._open: OrderedDict[str, PartFile] = OrderedDict()
        self._ended: OrderedDict[str, frozenset[str]] = OrderedDict()  # with the parts they kept
        entries = (OWNER_FILE, self._parts.name, self.spill.name)
        self._claim = claim(folder.path, entries, durable=folder.durable, wait=LOCK_WAIT_SECONDS)
        try:
            with disk_errors(f"open the folder {folder.path}"):
                self._prepare(folder)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._open.clear()
        self.cache.clear()
        self._claim.close()

    def destroy(self) -> None:
        """Close, and remove all that the store put in its folder."""
        for folder in (self._parts, self.spill):
            shutil.rmtree(folder, ignore_errors=True)
        with suppress(OSError):
            for name in (OWNER_FILE, WITNESS_FILE, VERSION_FILE):
                self._parts.with_name(name).unlink(missing_ok=True)
            self._parts.parent.rmdir()
        self.close()

    def names(self) -> list[str]:
        return [path.stem for path in self._parts.glob(f"*{PART}")]

    def open(self, part: Part) -> PartFile:
        file = self._open.get(part.name)
        if file is None or not file.is_unchanged():
            file = PartFile(self._path(part.name), part)
        with self._lock:
            if self._open.get(part.name) is not file:
                self._forget(part.name)
            self._open[part.name] = file
            self._open.move_to_end(part.name)
            if len(self._open) > OPEN_PARTS:
                self._forget(next(iter(self._open)))
        return file

    def read(
        self, file: PartFile, number: int, position: int, most_cached: float = math.inf
    ) -> pa.Array:
        """One column of one batch. It is cached unless that would make more than `most_cached`."""
        if (array := self.cache.get(file, (number, position))) is None:
            array = file.decode(number, position)
            if self.cache.used + array.nbytes <= most_cached:
                self.cache.put(file, (number, position), array)
        return array

    def write(
        self, transaction: str, columns: Sequence[ColumnFormat], rows: Iterable[pa.RecordBatch]
    ) -> Part:
        name = new_part_name(transaction)
        with self._draft(name) as draft:
            part = write_part(draft, name, columns, rows)
        return replace(part, holders=(self.node,))

    def link(self, part: Part, name: str) -> None:
        """Give a part a second name, under which another table can have it."""
        self.open(part)
        with self._draft(name) as draft:
            draft.hardlink_to(self._path(part.name))

    def receive(self, part: Part, chunks: Iterable[bytes]) -> None:
        """Keep a copy of another node's part, if it is whole."""
        with self._draft(part.name) as draft:
            with draft.open("wb") as file:
                file.writelines(chunks)
            PartFile(draft, part).check_all()

    def read_chunk(self, name: str, offset: int, size: int) -> bytes:
        try:
            with self._path(name).open("rb") as file:
                file.seek(offset)
                return file.read(size)
        except OSError as error:
            raise DamagedPart.unreadable(name, self._path(name), error) from error

    def remove(self, names: Iterable[str]) -> None:
        for name in names:
            with disk_errors(f"remove part {name} on {self.node}"), self._lock:
                self._forget(name)
                self._path(name).unlink(missing_ok=True)

    def set_aside(self, names: Iterable[str]) -> None:
        """Keep parts that the metastore does not list, in case that another one does."""
        for name in names:
            with disk_errors(f"set part {name} aside on {self.node}"):
                self._aside.mkdir(exist_ok=True)
                self._path(name).replace(self._aside / f"{name}{PART}")

    def bring_back(self, name: str) -> bool:
        """Whether the part had been set aside."""
        if found := (aside := self._aside / f"{name}{PART}").exists():
            with disk_errors(f"bring part {name} back on {self.node}"):
                aside.replace(self._path(name))
        return found

    def end(self, transaction: str, keep: frozenset[str]) -> None:
        """Remove what a transaction wrote and did not commit, and refuse what is still to come."""
        with self._lock:
            self._ended[transaction] = keep
            if len(self._ended) > REMEMBERED_TRANSACTIONS:
                self._ended.popitem(last=False)
        self.remove({path.stem for path in self._parts.glob(f"{transaction}_*{PART}")} - keep)

    def _prepare(self, folder: NodeFolder) -> None:
        owner_file, owner = folder.path / OWNER_FILE, f"{folder.owner}\n".encode()
        self._parts.mkdir(exist_ok=True)
        self.witness = Witness(folder.path)
        old_parts = list(self._parts.glob(f"*{PART_OF_VERSION_1}"))
        if not owner_file.exists() or owner_file.read_bytes() != owner:
            if old_parts or self.names():
                raise Error(
                    Code.INVALID_CONFIG_PARAMETER,
                    f"{folder.path} holds parts that another metastore lists, so {self.node} "
                    "cannot use it: open the path that it belongs to, or move it away",
                )
            self.witness.write(Commit())
            owner_file.write_bytes(owner)
            self._flush(owner_file, folder.path)
        mark_current(folder.path)
        for path in old_parts:
            path.replace(path.with_suffix(PART))
        for draft in self._parts.glob(f"*{DRAFT}"):
            draft.unlink()
        shutil.rmtree(self.spill, ignore_errors=True)
        self.spill.mkdir(exist_ok=True)

    @contextmanager
    def _draft(self, name: str) -> Iterator[Path]:
        """A part gets its name only when it is whole."""
        draft = self._parts / f"{name}.{secrets.token_hex(4)}{DRAFT}"
        with disk_errors(f"write part {name} on {self.node}"):
            try:
                yield draft
                self._publish(draft, name)
            finally:
                draft.unlink(missing_ok=True)

    def _publish(self, draft: Path, name: str) -> None:
        self._flush(draft)
        with self._lock:
            if name not in self._ended.get(transaction_of(name), [name]):
                raise Error(Code.ABORTED, f"Part {name} came after its statement had ended")
            draft.replace(self._path(name))
        self._flush(self._parts)

    def _flush(self, *paths: Path) -> None:
        if self._durable:
            sync(*paths)

    def _path(self, name: str) -> Path:
        return self._parts / f"{name}{PART}"

    def _forget(self, name: str) -> None:
        self.cache.discard(self._open.pop(name, None))
