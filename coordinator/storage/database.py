"""A `State` as records, and back."""

from __future__ import annotations

import json
import secrets
import uuid
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from shardjoin.coordinator.storage.record_keys import RecordKind
from shardjoin.coordinator.storage.records import Contents, RecordFile, damaged, read_records
from shardjoin.coordinator.storage.state import State, TableChange
from shardjoin.coordinator.storage.table import StoredPart, StoredTable
from shardjoin.coordinator.storage.tokens import DeduplicationToken, Tokens
from shardjoin.plan.part import Part, dump_json
from shardjoin.rewriter.catalog import Catalog
from shardjoin.rewriter.ddl import restore
from shardjoin.rewriter.sql import parse_expression, to_sql
from shardjoin.shard.failure import closed
from shardjoin.shard.storage.witness import Commit

DATABASE_FILE = "metastore.sqlite"
_OPENINGS = "openings"  # the first commit of each opening that made one
_OPENINGS_KEPT = 1000


class Database:
    """Only reads its file until `open_for_writing`. The metastore's lock guards it."""

    def __init__(self, path: Path | None, built_in: Catalog) -> None:
        self.path = path
        self._built_in = built_in
        self._opening = secrets.randbits(64)
        self._file: RecordFile | None = None
        self._found = read_records(path) if path else Contents({}, version=None)
        self.version = self._found.version  # as it was found
        if self.version is None:
            new = {RecordKind.PROPERTY.key("id"): json.dumps(uuid.uuid4().hex)}
            self._found = replace(self._found, records={**new, **_databases({"default"})})
        self.first_state = self._load(self._found)

    @property
    def commit_number(self) -> int:
        """It counts the commits that changed a table, and none that opening a folder makes."""
        return (self._file or self._found).commit_number

    def commit(self, number: int) -> Commit:
        """The commit of that number, with its opening if that is still known."""
        earlier = (first for first in reversed(self._first_commits) if first.number <= number)
        return Commit(number, next(earlier, Commit()).opening)

    def forget_openings(self) -> None:
        self.save_layout((), {_OPENINGS: ""})
        self._first_commits = list[Commit]()

    def open_for_writing(self, commit_number: int) -> None:
        """A file of an older format is migrated now."""
        self._file = RecordFile(self.path, self._found)
        self._found = Contents({})
        if commit_number != self._file.commit_number:
            self._file.write({}, commit_number)

    def close(self) -> None:
        if self._file:
            self._file.close()
            self._found, self._file = Contents({}, self._file.commit_number), None

    def reserve(self) -> None:
        if self._file:
            self._file.reserve()

    def get(self, name: str) -> str:
        return self._properties.get(name, "")

    def has(self, token: DeduplicationToken) -> bool:
        return token in self._tokens

    def partitions_of(self, token: DeduplicationToken) -> Collection[str]:
        return self._tokens.partitions_of(token)

    def reload(self) -> State:
        return self._load(self._writable.read_again())

    def save_layout(self, changes: Sequence[TableChange], properties: Mapping[str, str]) -> None:
        """Where parts are, which can always be found out again from the nodes."""
        changed = {name: value for name, value in properties.items() if self.get(name) != value}
        records = {RecordKind.PROPERTY.key(name): json.dumps(v) for name, v in changed.items()}
        if all_records := {**records, **dict(_table_records(changes))}:
            self._writable.write(all_records, self.commit_number)
        self._properties |= changed

    def save(
        self,
        old: Catalog,
        new: Catalog,
        changes: Sequence[TableChange],
        tokens: Sequence[DeduplicationToken],
    ) -> None:
        records = {**_catalog_records(old, new), **dict(_table_records(changes))}
        token_records: dict[str, str | None] = {}
        for change in changes:
            if change.is_emptied or change.dropped_partitions:
                gone = None if change.is_emptied else change.dropped_partitions
                token_records |= self._tokens.to_forget(change.id, gone)
        for token in tokens:
            token_records |= self._tokens.to_remember(token)
        if records or token_records:
            frees = all(value is None for value in records.values())
            number, firsts = self.commit_number + 1, self._first_commits
            if self.commit(number).opening != self._opening:
                firsts = [*firsts, Commit(number, self._opening)][-_OPENINGS_KEPT:]
                records[RecordKind.PROPERTY.key(_OPENINGS)] = json.dumps(json.dumps(firsts))
            self._writable.write(records | token_records, number, frees=frees)
            self._first_commits = firsts
            self._tokens.update(token_records)

    @property
    def _writable(self) -> RecordFile:
        if self._file is None:
            raise closed()
        return self._file

    def _load(self, contents: Contents) -> State:
        found: defaultdict[str, list[Any]] = defaultdict(list)
        tokens = {}
        for key, value in contents.records.items():
            kind, *names = json.loads(key)
            if kind == RecordKind.TOKEN:
                tokens[key] = value
            else:
                found[RecordKind(kind)].append((*names, json.loads(value)))
        self._properties: dict[str, str] = dict(found[RecordKind.PROPERTY])
        self._first_commits = [Commit(*pair) for pair in json.loads(self.get(_OPENINGS) or "[]")]
        self._tokens = Tokens()
        self._tokens.update(tokens)
        tables = [StoredTable(table) for table in self._built_in.tables.values()]
        tables += self._tables(found[RecordKind.TABLE], found[RecordKind.PART])
        catalog = Catalog(
            self._built_in.databases | {name for name, _ in found[RecordKind.DATABASE]},
            {table.definition.name: table.definition for table in tables},
            {name: parse_expression(sql) for name, sql in found[RecordKind.FUNCTION]},
        )
        return State.of(catalog, tables)

    def _tables(self, definitions: list[Any], parts: list[Any]) -> list[StoredTable]:
        tables = {id_: StoredTable(restore(ddl), id_) for id_, ddl in definitions}
        by_table = defaultdict(list)
        for table_id, name, (home, placement, detached, fields) in parts:
            if table_id not in tables:
                raise damaged(self.path, f"part {name} belongs to no table")
            part = Part.from_fields(fields)
            if not tables[table_id].definition.partition_by:
                part = replace(part, partition=())
            by_table[table_id].append(StoredPart(part, tuple(home), placement, detached))
        return [table.with_parts(by_table[id_]) for id_, table in tables.items()]


def _databases(names: set[str] | frozenset[str]) -> dict[str, str]:
    return {RecordKind.DATABASE.key(name): "null" for name in names}


def _catalog_records(old: Catalog, new: Catalog) -> dict[str, str | None]:
    records: dict[str, str | None] = dict.fromkeys(_databases(old.databases - new.databases))
    records |= _databases(new.databases - old.databases)
    for name in () if old.functions is new.functions else {*old.functions, *new.functions}:
        if (function := new.functions.get(name)) is not old.functions.get(name):
            records[RecordKind.FUNCTION.key(name)] = (
                json.dumps(to_sql(function)) if function else None
            )
    return records


def _table_records(changes: Sequence[TableChange]) -> Iterator[tuple[str, str | None]]:
    for change in changes:
        before, after = change.before, change.after
        if after is None:
            yield RecordKind.TABLE.key(change.id), None
        elif before is None or before.definition is not after.definition:
            yield RecordKind.TABLE.key(change.id), json.dumps(after.definition.ddl)
        for stored in change.removed:
            yield RecordKind.PART.key(change.id, stored.part.name), None
        for stored in change.written:
            record = stored.home, stored.placement, stored.detached, stored.part.fields()
            yield RecordKind.PART.key(change.id, stored.part.name), dump_json(record)
