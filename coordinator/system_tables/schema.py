"""What is stored and where. Rows and parts are counted over all shards, each once."""

from __future__ import annotations

from sqlglot import exp

from shardjoin.coordinator.storage.table import StoredTable
from shardjoin.coordinator.system_tables.registry import Rows, system_table
from shardjoin.coordinator.system_tables.view import ServerView
from shardjoin.rewriter.catalog import ColumnDefinition
from shardjoin.rewriter.sql import to_sql
from shardjoin.semantics.types import STRING, UINT8, UINT32, UINT64


def default_text(column: ColumnDefinition) -> str:
    return "" if column.default is None else to_sql(column.default)


@system_table("databases", name=STRING, engine=STRING)
def _databases(server: ServerView) -> Rows:
    return [(name, "Atomic") for name in sorted(server.snapshot.catalog.databases)]


@system_table(
    "tables",
    database=STRING,
    name=STRING,
    table=STRING,
    engine=STRING,
    is_temporary=UINT8,
    create_table_query=STRING,
    sorting_key=STRING,
    sharding_key=STRING,
    total_rows=UINT64.or_null(),
    total_bytes=UINT64.or_null(),
    parts=UINT64.or_null(),
)
def _tables(server: ServerView) -> Rows:
    for table in _in_order(server):
        definition, parts = table.definition, [stored.part for stored in table.parts.values()]
        sharding = definition.distributed and definition.distributed.sharding_key
        keys = ", ".join(map(to_sql, definition.order_by)), to_sql(sharding) if sharding else ""
        totals = sum(part.rows for part in parts), sum(part.size for part in parts), len(parts)
        yield (
            *(*definition.name, definition.name.table, definition.engine.name, 0, definition.ddl),
            *keys,
            *(totals if table.holds_rows else (None, None, None)),
        )


@system_table(
    "columns",
    database=STRING,
    table=STRING,
    name=STRING,
    type=STRING,
    position=UINT64,
    default_kind=STRING,
    default_expression=STRING,
    data_compressed_bytes=UINT64,
    data_uncompressed_bytes=UINT64,
    comment=STRING,
    is_in_sorting_key=UINT8,
    compression_codec=STRING,
)
def _columns(server: ServerView) -> Rows:
    for table in _in_order(server):
        definition = table.definition
        sorted_by = {c.name for key in definition.order_by for c in key.find_all(exp.Column)}
        for position, column in enumerate(definition.columns, 1):
            found = [c for s in table.parts.values() if (c := s.part.columns.get(column.name))]
            sizes = sum(c.stored_bytes for c in found), sum(c.bytes for c in found)
            yield (
                *(*definition.name, column.name, str(column.type), position),
                *(column.default_kind, default_text(column), *sizes, column.comment),
                *(column.name in sorted_by, column.codec),
            )


@system_table(
    "clusters",
    cluster=STRING,
    shard_num=UINT32,
    shard_weight=UINT32,
    replica_num=UINT32,
    host_name=STRING,
    is_local=UINT8,
    is_active=UINT8,
)
def _clusters(server: ServerView) -> Rows:
    """Where every name means the same shards, those in use are listed, and `default`."""
    topology, health = server.topology, server.health
    used = {t.distributed.cluster for t in server.snapshot.catalog.tables.values() if t.distributed}
    for cluster in map(topology.cluster, sorted(topology.clusters or {"default", *used})):
        for shard, (site, weight) in enumerate(zip(cluster.sites, cluster.weights, strict=True), 1):
            is_local = site == server.session.initiator
            for replica, node in enumerate(site, 1):
                yield cluster.name, shard, weight, replica, node, is_local, health.alive(node)


def _in_order(server: ServerView) -> list[StoredTable]:
    return sorted(server.snapshot.state.tables.values(), key=lambda table: table.definition.name)
