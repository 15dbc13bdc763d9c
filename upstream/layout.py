"""Which shard each URL is. Every server marks its own rows of system.clusters as local."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from shardjoin.plan.topology import ShardMap, Site
from shardjoin.upstream.address import Address
from shardjoin.upstream.servers import ClusterMember


@dataclass(frozen=True)
class ClusterLayout:
    clusters: Mapping[str, ShardMap]
    urls: Mapping[Site, tuple[Address, ...]]  # of the shards that have any

    def why_unreadable(self, cluster: ShardMap, *, every_replica: bool = False) -> str | None:
        """Why its local tables cannot be read on each shard, or on each replica of each."""
        for number, site in enumerate(cluster.sites, 1):
            known = len(self.urls.get(site, ()))
            if known < (len(site) if every_replica else 1):
                which = "every replica of " * bool(known)
                return f"no URL is known for {which}shard {number} of {cluster.name}"
        return None

    def replicas_of(self, address: Address) -> tuple[Address, ...]:
        """It and the servers that stand in for it: those of its shard, where there are shards."""
        clusters = [c for c in self.clusters.values() if address in self._urls_of(c)]
        sharded = [cluster for cluster in clusters if len(cluster.sites) > 1]
        shards = (self.urls.get(site, ()) for each in sharded or clusters for site in each.sites)
        others = (other for urls in shards if address in urls for other in urls)
        return tuple(dict.fromkeys((address, *others)))

    def _urls_of(self, cluster: ShardMap) -> list[Address]:
        return [address for site in cluster.sites for address in self.urls.get(site, ())]


def layout_of(
    own: Sequence[ClusterMember], views: Mapping[Address, Sequence[ClusterMember]]
) -> ClusterLayout:
    """`own` are the initiator's rows. A server that describes a cluster otherwise is not of it."""
    clusters: dict[str, ShardMap] = {}
    urls: dict[Site, dict[str, Address]] = defaultdict(dict)
    by_cluster = {address: _by_cluster(members) for address, members in views.items()}
    for name, members in _by_cluster(own).items():
        shards = [list(rows) for _, rows in groupby(members, lambda member: member.shard)]
        sites = _sites(name, shards)
        clusters[name] = ShardMap(name, sites, tuple(rows[0].weight for rows in shards))
        for address, view in by_cluster.items():
            if local := _place_in(members, view.get(name, [])):
                site = sites[[rows[0].shard for rows in shards].index(local[0].shard)]
                urls[site].setdefault(local[0].name if len(local) == 1 else str(address), address)
    return ClusterLayout(clusters, {site: tuple(found.values()) for site, found in urls.items()})


def _by_cluster(members: Sequence[ClusterMember]) -> dict[str, list[ClusterMember]]:
    return {name: list(rows) for name, rows in groupby(members, lambda member: member.cluster)}


def _sites(cluster: str, shards: Sequence[Sequence[ClusterMember]]) -> tuple[Site, ...]:
    """A host that serves several shards of one cluster tells none of them apart."""
    sites = tuple(tuple(sorted(member.name for member in rows)) for rows in shards)
    hosts = [name for site in sites for name in site]
    if len(set(hosts)) == len(hosts) and not any(m.database for rows in shards for m in rows):
        return sites
    return tuple(tuple(f"{cluster}/{m.shard}/{m.replica}" for m in rows) for rows in shards)


def _place_in(
    ours: Sequence[ClusterMember], theirs: Sequence[ClusterMember]
) -> list[ClusterMember]:
    """The server's own row, or on an old release those of its whole shard.

    There is none where replicas keep a table in databases of their own, under other names.
    """

    def described(members: Sequence[ClusterMember]) -> list[tuple[object, ...]]:
        return [(member.shard, member.weight, member.name) for member in members]

    local = [member for member in theirs if member.is_local]
    is_plain = len({m.shard for m in local}) == 1 and not any(member.database for member in theirs)
    return local if is_plain and described(ours) == described(theirs) else []
