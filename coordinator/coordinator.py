"""A running cluster: its metastore, its nodes and the statements under way."""

from __future__ import annotations

import threading
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from shardjoin.coordinator.config.cluster_file import Config, NodeConfig
from shardjoin.coordinator.processes import Processes
from shardjoin.coordinator.runtime.base import Runtime
from shardjoin.coordinator.runtime.inline import InlineRuntime
from shardjoin.coordinator.runtime.launch import running_ray
from shardjoin.coordinator.runtime.sweeper import Sweeper
from shardjoin.coordinator.scheduler.execution import Scheduler
from shardjoin.coordinator.storage.metastore import Metastore
from shardjoin.plan.topology import Site, Topology
from shardjoin.semantics.errors import Code, Error, near
from shardjoin.semantics.settings import Settings

RUNTIMES = ("ray", "inline")


class Coordinator:
    def __init__(self, config: Config, runtime: str, *, keep_layout: bool = False) -> None:
        """With `keep_layout`, the config's topology is only for a folder that has had none."""
        if runtime not in RUNTIMES:
            message = f"Unknown runtime {runtime!r}: use ray or inline{near(runtime, RUNTIMES)}"
            raise Error(Code.BAD_ARGUMENTS, message)
        _require_runnable(config.topology)
        self.settings = Settings().updated(config.settings)
        self.processes = Processes()
        self._closing = threading.Lock()
        with ExitStack() as held:
            self.metastore = Metastore.open(config.path, config.topology, keep_layout)
            held.callback(self.metastore.close)
            self.topology = self.metastore.topology
            self.config = replace(config, topology=self.topology)
            self.runtime = self._start_nodes(runtime, held)
            held.callback(self.runtime.close)
            spill = self.metastore.folder / "spill"
            _remove_empty_folders(spill)
            self.scheduler = Scheduler(self.runtime, self.topology, spill)
            self.metastore.start(self.runtime)
            held.callback(self.processes.close)
            self._held = held.pop_all()

    def close(self) -> None:
        with self._closing:
            self._held.close()

    def _start_nodes(self, runtime: str, held: ExitStack) -> Runtime:
        config, metastore = self.config, self.metastore
        folders = {
            node: metastore.node_folder(node, config.nodes.get(node, NodeConfig()).path)
            for node in self.topology.nodes
        }
        if runtime == "inline":
            return InlineRuntime(folders, self.settings)
        if config.path is None:
            held.enter_context(Sweeper(metastore.folder))
        private = held.enter_context(running_ray(config.ray_address))
        from shardjoin.coordinator.runtime.distributed import (
            RayRuntime,  # only now may Ray be imported
        )

        return RayRuntime(folders, self.settings, config, metastore.folder, private=private)


def _remove_empty_folders(spill: Path) -> None:
    """Spill files have no names, so a coordinator that was killed leaves only their folders."""
    for folder in spill.glob("*"):
        with suppress(OSError):
            folder.rmdir()


def _require_runnable(topology: Topology) -> None:
    """A node has one copy of each table, so it cannot be a replica of two different shards."""
    site_of: dict[str, Site] = {}
    for site in topology.sites:
        for node in site:
            if (other := site_of.setdefault(node, site)) != site:
                raise Error(
                    Code.INVALID_CONFIG_PARAMETER,
                    f"Node {node} is in two different shards, [{', '.join(other)}] and "
                    f"[{', '.join(site)}]: the shards of two clusters must list the same "
                    "replicas in the same order, or share none",
                )
