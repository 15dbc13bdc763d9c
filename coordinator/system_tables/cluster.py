"""The databases, and the shards that hold them."""

from __future__ import annotations

from shardjoin.coordinator.system_tables.registry import Rows, system_catalog, system_table
from shardjoin.coordinator.system_tables.view import ServerView
from shardjoin.rewriter.resolve.macros import macros_of
from shardjoin.semantics.types import STRING, UINT8, UINT32


@system_table("databases", **dict.fromkeys(("name", "engine", "engine_full", "comment"), STRING))
def _databases(server: ServerView) -> Rows:
    for name in sorted(server.snapshot.catalog.databases):
        engine = "Memory" if name in system_catalog().databases else "Atomic"
        yield name, engine, engine, ""


@system_table("macros", macro=STRING, substitution=STRING)
def _macros(server: ServerView) -> Rows:
    return sorted(macros_of(server.topology, server.session.initiator[0]).items())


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
