"""Opening a folder with other clusters than it last had."""

from __future__ import annotations

import json
from collections.abc import Collection
from dataclasses import replace

from shardjoin.coordinator.storage.state import State
from shardjoin.coordinator.storage.table import StoredPart, StoredTable
from shardjoin.plan.topology import ShardMap, Site, Topology
from shardjoin.semantics.errors import Code, Error


def dump_topology(topology: Topology) -> str:
    shards = {n: list(zip(c.sites, c.weights, strict=True)) for n, c in topology.clusters.items()}
    return json.dumps({"clusters": shards, "anonymous": topology.anonymous})


def load_topology(text: str) -> Topology:
    fields = json.loads(text)
    clusters = {
        name: ShardMap(name, tuple(tuple(s) for s, _ in shards), tuple(w for _, w in shards))
        for name, shards in fields["clusters"].items()
    }
    return Topology(clusters, tuple(map(tuple, fields["anonymous"])))


def completed(asked: Topology, last: Topology, left_out: Collection[str]) -> Topology:
    """With the number of "shards", of "replicas", or of both, as the folder last had it."""
    had = _counts(last)
    counts = _counts(asked) | {name: had[name] for name in left_out}
    layout = last if counts == had else Topology.uniform(**counts)
    return replace(asked, clusters=layout.clusters, anonymous=layout.anonymous)


def _counts(topology: Topology) -> dict[str, int]:
    return {"shards": len(topology.sites), "replicas": max(map(len, topology.sites))}


def fitted(state: State, old: Topology, new: Topology) -> State:
    """With each part at home on the shard that its node now belongs to. No row moves."""
    fit = state
    for table in state.tables.values():
        if parts := [_rehomed(table, stored, new) for stored in table.all_parts.values()]:
            fit = fit.with_table(table.with_parts(parts))
    for table in state.tables.values():
        _require_same_reach(table, state, fit, old, new)
    return fit


def _rehomed(table: StoredTable, stored: StoredPart, topology: Topology) -> StoredPart:
    nodes = set(topology.nodes)
    holders = tuple(node for node in stored.part.holders if node in nodes)
    if not holders:
        raise _refusal(f"rows of {table.definition.name} lie only on", stored.part.holders, "it")
    if stored.home in topology.sites and holders == stored.part.holders:
        return stored
    anchor = next(node for node in (*stored.home, *holders) if node in nodes)
    home = next(site for site in topology.sites if anchor in site)
    return replace(stored, home=home, part=replace(stored.part, holders=holders))


def _require_same_reach(
    table: StoredTable, before: State, after: State, old: Topology, new: Topology
) -> None:
    """A node may stay in the layout and yet leave the cluster through which its rows are read."""
    distributed = table.definition.distributed
    if distributed is None or distributed.local not in before.tables:
        return
    old_sites, new_sites = _sites(old, distributed.cluster), _sites(new, distributed.cluster)
    moved = after.tables[distributed.local].parts
    for name, stored in before.tables[distributed.local].parts.items():
        # With no such cluster at all, reading the table fails, and so hides nothing.
        if new_sites and stored.home in old_sites and moved[name].home not in new_sites:
            subject = f"rows of {table.definition.name} lie on"
            raise _refusal(subject, moved[name].home, f"its cluster {distributed.cluster}")


def _sites(topology: Topology, cluster: str) -> tuple[Site, ...]:
    known = cluster in topology.clusters or not topology.clusters
    return topology.cluster(cluster).sites if known else ()


def _refusal(subject: str, nodes: tuple[str, ...], group: str) -> Error:
    return Error(
        Code.INVALID_CONFIG_PARAMETER,
        f"This layout would lose rows: {subject} {', '.join(nodes)}, which {group} leaves out. "
        "To retire a shard, give it weight 0 and run OPTIMIZE TABLE … REBALANCE first",
    )
