"""The parts of every shard, each once however many replicas have it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any

from shardjoin.coordinator.storage.partitions import PartitionKey
from shardjoin.coordinator.storage.table import StoredPart, StoredTable
from shardjoin.coordinator.system_tables.registry import Rows, system_table
from shardjoin.coordinator.system_tables.view import ServerView
from shardjoin.rewriter.resolve import Scope
from shardjoin.semantics.settings import Settings
from shardjoin.semantics.types import DATETIME, INT64, STRING, UINT8, UINT32, UINT64, array_of

_HEADER = {
    "database": STRING,
    "table": STRING,
    "name": STRING,
    "engine": STRING,
    "active": UINT8,
    "rows": UINT64,
    "bytes_on_disk": UINT64,
    "data_compressed_bytes": UINT64,
    "data_uncompressed_bytes": UINT64,
    "shard_num": UINT32,
    "replicas": array_of(STRING),
    "placement": STRING,
    "partition": STRING,
    "partition_id": STRING,
    "min_block_number": INT64,
    "max_block_number": INT64,
    "level": UINT32,
    "modification_time": DATETIME,
    "bytes": UINT64,
    "disk_name": STRING,
}
_NULLABLE = ("partition_id", "min_block_number", "max_block_number", "level")  # in ClickHouse


@system_table("parts", **_HEADER)
def _parts(server: ServerView) -> Rows:
    return _rows(server, lambda table: table.parts)


@system_table("detached_parts", **_HEADER | {name: _HEADER[name].or_null() for name in _NULLABLE})
def _detached_parts(server: ServerView) -> Rows:
    return _rows(server, lambda table: table.detached)


def _rows(
    server: ServerView, parts_of: Callable[[StoredTable], Mapping[str, StoredPart]]
) -> Iterator[tuple[Any, ...]]:
    numbers = {site: number for number, site in enumerate(server.topology.sites, 1)}
    scope = Scope(server.snapshot.catalog, server.topology, "default", Settings())
    tables = filter(parts_of, server.snapshot.state.tables.values())
    for table in sorted(tables, key=lambda table: table.definition.name):
        key = PartitionKey.of(table.definition, scope)
        text_of, id_of = cache(key.text_of), cache(key.id_of)
        for stored in parts_of(table).values():
            part = stored.part
            yield (
                *(*table.definition.name, part.name, table.definition.engine.name),
                *(not stored.detached, part.rows, part.size, part.index_offset, part.decoded_bytes),
                *(numbers[stored.home], sorted(part.holders), stored.placement or ""),
                *(
                    text_of(part.partition),
                    id_of(part.partition),
                    part.first_block,
                    part.last_block,
                ),
                *(part.level, part.written_at, part.size, "default"),
            )
