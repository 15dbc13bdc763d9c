"""Reads a metastore of format 1 as the records that format 2 would have."""

from __future__ import annotations

import json
import sqlite3
import zlib

from shardjoin.coordinator.storage.record_keys import RecordKind

TABLES_OF_VERSION_1 = ("properties", "databases", "tables", "parts", "tokens")


def records_of_version_1(sqlite: sqlite3.Connection) -> dict[str, str]:
    """Raises ValueError for a record that fails its checksum."""
    records: dict[str, object] = {}
    for name, value in sqlite.execute("SELECT * FROM properties"):
        records[RecordKind.PROPERTY.key(name)] = value
    for (name,) in sqlite.execute("SELECT * FROM databases"):
        records[RecordKind.DATABASE.key(name)] = None
    for table_id, ddl in sqlite.execute("SELECT * FROM tables"):
        records[RecordKind.TABLE.key(table_id)] = ddl
    for name, *record, checksum in sqlite.execute("SELECT * FROM parts"):
        if zlib.crc32(json.dumps(record, default=repr).encode()) != checksum:
            raise ValueError(f"the record of part {name} fails its checksum")
        table_id, position, home, placement, description = record
        part = _part(json.loads(description), position + 1)
        records[RecordKind.PART.key(table_id, name)] = [json.loads(home), placement, False, part]
    for number, table_id, scope, token in sqlite.execute("SELECT rowid, * FROM tokens"):
        text = token.decode(errors="surrogatepass")
        records[RecordKind.TOKEN.key(table_id, scope, text)] = [number, 0, []]
    return {key: json.dumps(value) for key, value in records.items()}


def _part(fields: dict[str, object], block: int) -> dict[str, object]:
    columns = fields["columns"]
    assert isinstance(columns, dict)
    for statistics in columns.values():
        statistics["stored_bytes"] = statistics["bytes"]
    fields["positions"] = {name: position for position, name in enumerate(columns)}
    return fields | {"version": 1, "partition": None, "first_block": block, "last_block": block}
