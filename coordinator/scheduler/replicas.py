"""Chooses the node that does each site's work."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from shardjoin.coordinator.processes import Process
from shardjoin.coordinator.runtime.health import Health
from shardjoin.plan.topology import Site, Topology
from shardjoin.semantics.errors import Code, Error
from shardjoin.shard.exchange.inbox import POLL_SECONDS


@dataclass(frozen=True)
class ReplicaChoice:
    nodes: dict[Site, str]
    skipped: tuple[Site, ...]  # a live node stands in for each, with none of its rows


@dataclass(frozen=True)
class ReplicaChooser:
    health: Health
    topology: Topology

    def choose(
        self, sites: Sequence[Site], process: Process, timeout: float, *, may_skip: bool
    ) -> ReplicaChoice:
        """Unless it may be skipped, a shard with no live replica is given time to restart one."""
        while True:
            live = {site: next(filter(self.health.alive, site), "") for site in sites}
            missing = tuple(site for site in sites if not live[site])
            if not missing:
                return ReplicaChoice(live, ())
            if may_skip and (stand_in := next(filter(None, live.values()), "")):
                # Its share of each repartition still has to be joined and grouped somewhere.
                return ReplicaChoice(
                    {site: node or stand_in for site, node in live.items()}, missing
                )
            for site in missing:
                if timeout and min(map(self.health.silence, site)) > timeout:
                    raise self.unavailable(site, f"no answer for {timeout:g} s (receive_timeout)")
            process.cancelled.wait(POLL_SECONDS)
            process.check()

    def name(self, site: Site) -> str:
        clusters = (cluster.sites for cluster in self.topology.clusters.values())
        sites = next((sites for sites in clusters if site in sites), self.topology.sites)
        return f"shard {sites.index(site) + 1} ({', '.join(site)})"

    def unavailable(self, site: Site, why: str) -> Error:
        message = f"All connection tries failed for {self.name(site)}: {why}"
        return Error(Code.ALL_CONNECTION_TRIES_FAILED, message)
