"""Queries for the user's cluster that count the rows which are not where their key puts them."""

from __future__ import annotations

from typing import NamedTuple

from shardjoin.plan.placement import stored_placement
from shardjoin.plan.resolved import Scan
from shardjoin.plan.topology import ShardMap
from shardjoin.rewriter.catalog import TableName
from shardjoin.rewriter.modes.expansion import parse_query
from shardjoin.rewriter.resolve import Scope, resolve
from shardjoin.rewriter.sql import qualified_name, to_sql
from shardjoin.semantics.quoting import quote
from shardjoin.semantics.types import Kind
from shardjoin.semantics.wording import printable


class Routing(NamedTuple):
    """How a Distributed table sends a row to `cluster.slots[number % len(cluster.slots)]`."""

    cluster: ShardMap
    key: str  # as SQL
    number: str  # the key as ClickHouse reads it, as SQL


def routing_of(table_name: TableName, scope: Scope) -> Routing | None:
    """None unless the table is Distributed by a key that says where a row belongs."""
    table, name = scope.catalog.table(table_name), qualified_name(table_name)
    if table.distributed is None:
        return None
    nodes = resolve(parse_query(f"SELECT * FROM {name}"), scope).root.walk()
    scan = next(node for node in nodes if isinstance(node, Scan))
    if not (scan.cluster and scan.sharding_key):
        return None
    key, written = scan.sharding_key.type, table.distributed.sharding_key
    if written is None or len(scan.cluster.sites) < 2 or stored_placement(scan).key is None:
        return None
    # A negative key is read as unsigned, at 32 bits if it has no more.
    unsigned = "toUInt32" if key.kind is Kind.INT and key.bits <= 32 else "toUInt64"
    return Routing(scan.cluster, to_sql(written), f"{unsigned}({to_sql(written)})")


def placement_sql(table_name: TableName, scope: Scope) -> str | None:
    if (routing := routing_of(table_name, scope)) is None:
        return None
    # Each shard learns its own number from its own system.clusters, in any release.
    cluster = f"cluster = {_cluster_name(routing.cluster.name)}"
    return f"""\
-- {printable(f"Rows of {table_name} that are not on the shard that {routing.key} names")}
WITH (
    SELECT groupArray(shard_num) FROM (
        SELECT shard_num FROM system.clusters ARRAY JOIN range(shard_weight) AS slot
        WHERE {cluster} AND replica_num = 1 ORDER BY shard_num)
) AS _slots
SELECT count() AS misplaced FROM {qualified_name(table_name)}
WHERE _slots[{routing.number} % length(_slots) + 1]
    NOT IN (SELECT shard_num FROM system.clusters WHERE {cluster} AND is_local);
"""


def _cluster_name(name: str) -> str:
    before, opened, rest = name.partition("{")
    macro, closed, after = rest.partition("}")
    if not (opened and closed):
        return quote(name)
    value = f"getMacro({quote(macro)})"
    return f"concat({quote(before)}, {value}, {_cluster_name(after)})" if before or after else value
