"""The SQLite file that lists tables and their parts. A commit here is the commit."""

from __future__ import annotations

import json
import sqlite3
import uuid
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from shardjoin.coordinator.storage.state import State, StoredPart, StoredTable, TableChange
from shardjoin.plan.part import Part
from shardjoin.rewriter.catalog import Catalog
from shardjoin.rewriter.ddl import restore
from shardjoin.semantics.errors import Code, Error
from shardjoin.shard.failure import closed

TOKENS_KEPT = 100_000

_SCHEMA = """
BEGIN;
CREATE TABLE properties (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE databases (name TEXT PRIMARY KEY);
CREATE TABLE tables (id TEXT PRIMARY KEY, ddl TEXT NOT NULL);
CREATE TABLE parts (
    name TEXT PRIMARY KEY,
    table_id TEXT NOT NULL,
    position INTEGER NOT NULL,
    home TEXT NOT NULL,
    placement TEXT,
    description TEXT NOT NULL,
    checksum INTEGER NOT NULL
);
CREATE TABLE tokens (table_id TEXT, scope TEXT, token BLOB, UNIQUE (table_id, scope, token));
INSERT INTO databases VALUES ('default');
"""


class UncertainCommit(Error):
    """A failed flush: the commit is undone here, yet may be found on the disk after a crash."""


class Token(NamedTuple):
    """An insert_deduplication_token."""

    table_id: str
    scope: str  # the node whose own table it was used on; empty for a Distributed table
    token: bytes


class Database:
    """Not for several threads at once: the metastore's lock guards it."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        with self._errors("open"):
            self._sqlite = sqlite3.connect(path or ":memory:", check_same_thread=False)
            try:
                self._prepare()
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        self._sqlite.close()

    def get(self, name: str) -> str:
        rows = self._select("SELECT value FROM properties WHERE name = ?", name)
        return str(rows[0][0]) if rows else ""

    def put(self, name: str, value: str) -> None:
        if self.get(name) != value:
            with self._errors("write"), self._sqlite:
                self._sqlite.execute("REPLACE INTO properties VALUES (?, ?)", (name, value))

    def has(self, token: Token) -> bool:
        query = "SELECT 1 FROM tokens WHERE table_id = ? AND scope = ? AND token = ?"
        return bool(self._select(query, *token))

    def load(self, built_in: Catalog) -> State:
        parts = self._load_parts()
        stored = [StoredTable(table) for table in built_in.tables.values()] + [
            StoredTable(restore(ddl), id_, parts[id_])
            for id_, ddl in self._select("SELECT id, ddl FROM tables")
        ]
        tables = {table.definition.name: table for table in stored}
        databases = built_in.databases | {
            name for (name,) in self._select("SELECT * FROM databases")
        }
        return State(Catalog(databases, {n: t.definition for n, t in tables.items()}), tables)

    def save(self, old: State, new: State, token: Token | None = None) -> None:
        with self._errors("write"), self._sqlite as sqlite:
            for name in old.catalog.databases - new.catalog.databases:
                sqlite.execute("DELETE FROM databases WHERE name = ?", (name,))
            for name in new.catalog.databases - old.catalog.databases:
                sqlite.execute("INSERT INTO databases VALUES (?)", (name,))
            for change in new.changes_since(old):
                self._save_table(change)
            if token:
                added = sqlite.execute("INSERT INTO tokens VALUES (?, ?, ?)", token).lastrowid
                sqlite.execute("DELETE FROM tokens WHERE rowid <= ? - ?", (added, TOKENS_KEPT))

    def _save_table(self, change: TableChange) -> None:
        sqlite, before, after = self._sqlite, change.before, change.after
        if after is None:
            sqlite.execute("DELETE FROM tables WHERE id = ?", (change.id,))
        elif before is None or before.definition is not after.definition:
            sqlite.execute("REPLACE INTO tables VALUES (?, ?)", (change.id, after.definition.ddl))
        if after is None or not after.parts:
            sqlite.execute("DELETE FROM tokens WHERE table_id = ?", (change.id,))
        for stored in change.removed:
            sqlite.execute("DELETE FROM parts WHERE name = ?", (stored.part.name,))
        for stored in change.written:
            home, description = json.dumps(stored.home), stored.part.to_json()
            record = (change.id, stored.position, home, stored.placement, description)
            row = (stored.part.name, *record, _checksum(*record))
            sqlite.execute("REPLACE INTO parts VALUES (?, ?, ?, ?, ?, ?, ?)", row)

    def _load_parts(self) -> defaultdict[str, dict[str, StoredPart]]:
        parts: defaultdict[str, dict[str, StoredPart]] = defaultdict(dict)
        for name, *record, checksum in self._select("SELECT * FROM parts ORDER BY position"):
            if _checksum(*record) != checksum:
                raise self._damaged(f"the record of part {name} fails its checksum")
            table_id, position, home, placement, description = record
            part = Part.from_json(description)
            parts[table_id][part.name] = StoredPart(
                part, tuple(json.loads(home)), placement, position
            )
        return parts

    def _prepare(self) -> None:
        # With the folder locked there is no other reader, so the log needs no shared memory.
        for pragma in ("locking_mode = EXCLUSIVE", "journal_mode = WAL", "synchronous = FULL"):
            self._sqlite.execute(f"PRAGMA {pragma}")
        if (verdict := self._select("PRAGMA quick_check(1)")[0][0]) != "ok":
            raise self._damaged(verdict)
        if not self._select("SELECT 1 FROM sqlite_master"):
            self._sqlite.executescript(_SCHEMA)
            self.put("id", uuid.uuid4().hex)

    def _select(self, query: str, *parameters: object) -> list[sqlite3.Row]:
        with self._errors("read"):
            return self._sqlite.execute(query, parameters).fetchall()

    @contextmanager
    def _errors(self, action: str) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            cause = getattr(error, "sqlite_errorcode", None)
            code = Code.NOT_ENOUGH_SPACE if cause == sqlite3.SQLITE_FULL else Code.CANNOT_OPEN_FILE
            kind = UncertainCommit if cause == sqlite3.SQLITE_IOERR_FSYNC else Error
            raise kind(code, f"Cannot {action} {self._path}: {error}") from error
        except sqlite3.ProgrammingError as error:
            raise closed() from error
        except sqlite3.DatabaseError as error:
            raise self._damaged(str(error)) from error

    def _damaged(self, reason: str) -> Error:
        return Error(Code.CORRUPTED_DATA, f"The metastore {self._path} is damaged: {reason}")


def _checksum(*record: object) -> int:
    return zlib.crc32(json.dumps(record, default=repr).encode())
