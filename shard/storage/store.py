"""One node's parts. It knows files only: which of them belong to a table is the metastore's."""

from __future__ import annotations

import secrets
import shutil
import threading
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from shardjoin.plan.part import Part
from shardjoin.semantics.errors import Code, Error
from shardjoin.shard.storage.folder import (
    VERSION_FILE,
    NodeFolder,
    claim,
    disk_errors,
    reason_of,
    sync,
)
from shardjoin.shard.storage.reader import DamagedPart, PartFile
from shardjoin.shard.storage.writer import write_part

MAPPED_PARTS = 1024
REMEMBERED_TRANSACTIONS = 1024
LOCK_WAIT_SECONDS = 15  # for the nodes of a killed coordinator to notice and exit
OWNER_FILE = "owner"
PART, DRAFT = ".arrow", ".draft"


def transaction_of(part_name: str) -> str:
    return part_name.partition("_")[0]


class PartStore:
    def __init__(self, folder: NodeFolder) -> None:
        self.node = folder.node
        self.spill = folder.path / "spill"
        self._parts = folder.path / "parts"
        self._durable = folder.durable
        self._lock = threading.Lock()
        self._mapped: OrderedDict[str, PartFile] = OrderedDict()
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
        self._mapped.clear()
        self._claim.close()

    def destroy(self) -> None:
        """Close, and remove all that the store put in its folder."""
        for folder in (self._parts, self.spill):
            shutil.rmtree(folder, ignore_errors=True)
        with suppress(OSError):
            for name in (OWNER_FILE, VERSION_FILE):
                self._parts.with_name(name).unlink()
            self._parts.parent.rmdir()
        self.close()

    def names(self) -> list[str]:
        return [path.stem for path in self._parts.glob(f"*{PART}")]

    def open(self, part: Part) -> PartFile:
        file = self._mapped.get(part.name)
        if file is None or not file.is_unchanged():
            try:
                file = PartFile(self._path(part.name), part)
            except OSError as error:
                raise self._missing(part.name, error) from error
        with self._lock:
            self._mapped[part.name] = file
            self._mapped.move_to_end(part.name)
            if len(self._mapped) > MAPPED_PARTS:
                self._mapped.popitem(last=False)
        return file

    def write(self, transaction: str, schema: pa.Schema, rows: Iterable[pa.RecordBatch]) -> Part:
        name = f"{transaction}_{secrets.token_hex(4)}"
        with self._draft(name) as draft:
            part = write_part(draft, name, schema, rows)
        return replace(part, holders=(self.node,))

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
            raise self._missing(name, error) from error

    def remove(self, names: Iterable[str]) -> None:
        for name in names:
            with disk_errors(f"remove part {name} on {self.node}"), self._lock:
                self._mapped.pop(name, None)
                self._path(name).unlink(missing_ok=True)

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
        if not owner_file.exists() or owner_file.read_bytes() != owner:
            # Its parts would look uncommitted to us, and be removed.
            if self.names():
                raise Error(
                    Code.INVALID_CONFIG_PARAMETER,
                    f"{folder.path} holds parts that another metastore lists, so {self.node} "
                    "cannot use it: open the path that it belongs to, or move it away",
                )
            owner_file.write_bytes(owner)
            self._flush(owner_file, folder.path)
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

    def _missing(self, name: str, error: OSError) -> DamagedPart:
        message = f"Part {name} cannot be read from {self._path(name)}: {reason_of(error)}"
        return DamagedPart(Code.NO_FILE_IN_DATA_PART, message)
