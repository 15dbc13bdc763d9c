"""The metastore's file: checksummed records in SQLite. A commit here is the commit.

SQLite notices only damage to its own structure. So each record has a CRC-32, and one more, the
head, has the sum of all those and the number of the last commit: no record can change, go missing
or come back unnoticed.
"""

from __future__ import annotations

import os
import sqlite3
import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from shardjoin.coordinator.storage.version1 import TABLES_OF_VERSION_1, records_of_version_1
from shardjoin.semantics.errors import Code, Error
from shardjoin.shard.failure import closed

RESERVE_FILE = "reserve"
_RESERVE_STEP = 256 << 10
_HEAD = "head"
_SCHEMA = "CREATE TABLE IF NOT EXISTS records (key TEXT PRIMARY KEY, value TEXT, checksum INTEGER)"


class UncertainCommit(Error):
    """A failed flush: the commit is undone here, yet may be found on the disk after a crash."""


@dataclass(frozen=True)
class Contents:
    records: Mapping[str, str]
    commit_number: int = 0
    version: int | None = 2  # of the format; None: nothing was ever written


def read_records(path: Path) -> Contents:
    """Changes no file, so that one which is then refused can still be mended."""
    if not path.exists() or not path.stat().st_size:
        return Contents({}, version=None)
    log = log_of(path)
    # With the folder locked, SQLite needs no lock, and its log no shared memory.
    uri = f"{path.as_uri()}?mode=ro&" + ("vfs=unix-none" if log.exists() else "immutable=1")
    with _errors("read", path), closing(sqlite3.connect(uri, uri=True)) as sqlite:
        sqlite.execute("PRAGMA locking_mode = EXCLUSIVE")
        try:
            return _contents(sqlite, path)
        except (ValueError, TypeError, KeyError, sqlite3.OperationalError) as error:
            raise damaged(path, str(error)) from error


def log_of(path: Path) -> Path:
    return path.with_name(f"{path.name}-wal")


def damaged(path: Path | None, reason: str) -> Error:
    message = (
        f"The metastore {path} is damaged: {reason}. No part was touched: put a good copy back"
    )
    return Error(Code.CORRUPTED_DATA, message)


class RecordFile:
    """Not for several threads at once. With no path, it is kept in memory."""

    def __init__(self, path: Path | None, contents: Contents) -> None:
        self._path = path
        self._reserved = 0
        self._adopt(contents)
        with _errors("open", path):
            self._sqlite = sqlite3.connect(path or ":memory:", check_same_thread=False)
        try:
            with _errors("open", path):
                for pragma in (
                    "locking_mode = EXCLUSIVE",
                    "journal_mode = WAL",
                    "synchronous = FULL",
                ):
                    self._sqlite.execute(f"PRAGMA {pragma}")
                if contents.version != 2:
                    self._create(contents)
        except BaseException:
            self.close()
            raise
        self.reserve()

    def close(self) -> None:
        self._sqlite.close()

    def write(self, changes: Mapping[str, str | None], number: int, *, frees: bool = False) -> None:
        """None removes a record. A commit that `frees` room may use up the reserve."""
        try:
            self._write(changes, number)
        except Error as error:
            if not (frees and self._path and error.code == Code.NOT_ENOUGH_SPACE):
                raise
            self._path.with_name(RESERVE_FILE).unlink(missing_ok=True)
            self._reserved = 0
            self._write(changes, number)
        else:
            self.reserve()

    def read_again(self) -> Contents:
        with _errors("read", self._path):
            contents = _contents(self._sqlite, self._path)
        self._adopt(contents)
        return contents

    def _adopt(self, contents: Contents) -> None:
        self.commit_number = contents.commit_number
        self._sizes = {key: _measure(key, value) for key, value in contents.records.items()}
        self._sum = sum(checksum for checksum, _ in self._sizes.values())
        self._bytes = sum(size for _, size in self._sizes.values())

    def _create(self, contents: Contents) -> None:
        """One transaction, so a kill leaves the file wholly in the old format or the new."""
        with self._sqlite as sqlite:
            sqlite.execute("BEGIN")
            for table in TABLES_OF_VERSION_1:
                sqlite.execute(f"DROP TABLE IF EXISTS {table}")
            sqlite.execute(_SCHEMA)
            self._put({**contents.records, _HEAD: f"{contents.commit_number} {self._sum}"})

    def _write(self, changes: Mapping[str, str | None], number: int) -> None:
        old = [self._sizes[key] for key in changes if key in self._sizes]
        new = {key: _measure(key, value) for key, value in changes.items() if value is not None}
        total = self._sum + sum(c for c, _ in new.values()) - sum(c for c, _ in old)
        with _errors("write", self._path), self._sqlite:
            self._put({**changes, _HEAD: f"{number} {total}"})
        for key in changes:
            self._sizes.pop(key, None)
        self._sizes |= new
        self._bytes += sum(size for _, size in new.values()) - sum(size for _, size in old)
        self._sum, self.commit_number = total, number

    def _put(self, changes: Mapping[str, str | None]) -> None:
        for key, value in changes.items():
            if value is None:
                self._sqlite.execute("DELETE FROM records WHERE key = ?", (key,))
            else:
                self._sqlite.execute(
                    "INSERT INTO records VALUES (?, ?, ?) ON CONFLICT (key) "
                    "DO UPDATE SET value = excluded.value, checksum = excluded.checksum",
                    (key, value, _measure(key, value)[0]),
                )

    def reserve(self) -> None:
        """Hold enough of the disk to log the removal of every record."""
        wanted = (2 * self._bytes // _RESERVE_STEP + 1) * _RESERVE_STEP
        if self._path and wanted > self._reserved:
            with suppress(OSError), self._path.with_name(RESERVE_FILE).open("ab") as file:
                file.write(os.urandom(max(0, wanted - file.tell())))  # which no disk compresses
                file.flush()
                self._reserved = wanted


def _contents(sqlite: sqlite3.Connection, path: Path | None) -> Contents:
    if (verdict := sqlite.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
        raise damaged(path, verdict)
    tables = {name for (name,) in sqlite.execute("SELECT tbl_name FROM sqlite_master")}
    if not tables:
        return Contents({}, version=None)
    if "records" not in tables:
        return Contents(records_of_version_1(sqlite), version=1)
    records, total = {}, 0
    for key, value, checksum in sqlite.execute("SELECT key, value, checksum FROM records"):
        if _measure(key, value)[0] != checksum:
            raise damaged(path, f"the record {key} fails its checksum")
        records[key], total = value, total + checksum * (key != _HEAD)
    if _HEAD not in records:
        raise damaged(path, "it has no record of its last commit")
    number, expected = map(int, records.pop(_HEAD).split())
    if total != expected:
        raise damaged(path, "its records are not those of its last commit")
    return Contents(records, number)


def _measure(key: str, value: str) -> tuple[int, int]:
    """A record's checksum and size."""
    data = (key + "\0" + value).encode()
    return zlib.crc32(data), len(data)


@contextmanager
def _errors(action: str, path: Path | None) -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        cause = getattr(error, "sqlite_errorcode", None)
        code = Code.NOT_ENOUGH_SPACE if cause == sqlite3.SQLITE_FULL else Code.CANNOT_OPEN_FILE
        kind = UncertainCommit if cause == sqlite3.SQLITE_IOERR_FSYNC else Error
        raise kind(code, f"Cannot {action} the metastore {path}: {error}") from error
    except sqlite3.ProgrammingError as error:
        raise closed() from error
    except sqlite3.DatabaseError as error:
        raise damaged(path, str(error)) from error
