"""The macros of a node: what getMacro() and system.macros give."""

from __future__ import annotations

from shardjoin.plan.topology import Topology


def macros_of(topology: Topology, node: str) -> dict[str, str]:
    """`shard` and `replica` are each node's own. The others come from the config."""
    shard = next((n for n, site in enumerate(topology.sites, 1) if node in site), 1)
    names = list(topology.clusters) or ["default"]
    implied = {"cluster": names[0]} if len(names) == 1 else {}
    return {**implied, **topology.macros, "shard": str(shard), "replica": node}
