"""A plain table that is read on every shard, as the SELECT of a write reads it under `auto`."""

from __future__ import annotations

from sqlglot import exp

from shardjoin.plan.topology import ShardMap
from shardjoin.rewriter.catalog import Table
from shardjoin.rewriter.resolve.scope import Scope


def whole_table(table: Table, scope: Scope) -> tuple[ShardMap, exp.Expr | None]:
    """All the shards, and the key that may have placed the table's rows on them."""
    sites, owner = scope.topology.sites, scope.catalog.sharded_by(table)
    if owner and (target := owner.distributed) and shares_key(owner, table):
        cluster = scope.topology.cluster(target.cluster)
        if set(cluster.sites) == set(sites):
            return cluster, target.sharding_key
    return ShardMap("all shards", sites, (1,) * len(sites)), None


def shares_key(distributed: Table, local: Table) -> bool:
    """Whether its sharding key means the same over the local table's columns."""
    if (key := distributed.sharding_key) is None:
        return False
    read = {identifier.name for identifier in key.find_all(exp.Identifier)}
    ours, theirs = (
        {(column.name, column.type) for column in table.columns if column.name in read}
        for table in (distributed, local)
    )
    return ours == theirs
