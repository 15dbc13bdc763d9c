"""What one statement sees."""

from __future__ import annotations

from collections.abc import Callable
from typing import Self

from shardjoin.coordinator.planner.environment import Stored
from shardjoin.coordinator.storage.state import State
from shardjoin.plan.part import Part
from shardjoin.plan.resolved import Scan
from shardjoin.plan.topology import Site, Topology


class Snapshot:
    """One state, whose parts stay on disk until it is closed."""

    def __init__(
        self, state: State, topology: Topology, release: Callable[[Snapshot], None]
    ) -> None:
        self.state = state
        self.catalog = state.catalog
        self._topology = topology
        self._release = release

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._release(self)

    def stored(self, scan: Scan) -> Stored:
        table = self.state.table(scan.table.name)
        local, cluster = self.state.storage_of(table), scan.cluster
        sites = cluster.sites if cluster else self._topology.sites
        parts: dict[Site, tuple[Part, ...]] = {}
        placed = cluster is not None
        for site in sites:
            here = local.parts_on(site)
            parts[site] = tuple(stored.part for stored in here)
            if placed and cluster and len(sites) > 1:
                placed = {stored.placement for stored in here} <= {table.placement(cluster, site)}
        return Stored(parts, placed)
