"""A running cluster: its metastore, its nodes and the statements under way."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Collection
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from shardjoin.coordinator.config.cluster_file import Config, NodeConfig
from shardjoin.coordinator.dictionaries import Dictionaries
from shardjoin.coordinator.planner.cache import PlanCache
from shardjoin.coordinator.processes import Processes
from shardjoin.coordinator.runtime.base import Runtime
from shardjoin.coordinator.runtime.inline import InlineRuntime
from shardjoin.coordinator.runtime.launch import running_ray
from shardjoin.coordinator.runtime.sweeper import Sweeper
from shardjoin.coordinator.scheduler.execution import Scheduler
from shardjoin.coordinator.shapes import Shapes
from shardjoin.coordinator.storage.metastore import Metastore
from shardjoin.plan.topology import Site, Topology
from shardjoin.semantics.errors import Code, Error, near
from shardjoin.semantics.recursion import deep_recursion
from shardjoin.semantics.settings import Settings

RUNTIMES = ("ray", "inline")


class Coordinator:
    def __init__(
        self,
        config: Config,
        runtime: str,
        *,
        left_out: Collection[str] = (),
        defer_folder: bool = False,
    ) -> None:
        """`left_out` may name "shards" and "replicas": their number stays as the folder had it.

        With `defer_folder`, a folder that does not exist is made by `open_folder`. Until then
        there are no tables, so nodes in this process stand in for the real ones.
        """
        if runtime not in RUNTIMES:
            message = f"Unknown runtime {runtime!r}: use ray or inline{near(runtime, RUNTIMES)}"
            raise Error(Code.BAD_ARGUMENTS, message)
        _require_runnable(config.topology)
        self.config = config
        self.settings = Settings().updated(config.settings)
        self.processes = Processes()
        self.dictionaries = Dictionaries()
        self.shapes = Shapes()
        self.plans = PlanCache()
        self._changing = threading.Lock()  # guards opening and closing
        self._open_deferred: Callable[[], None] | None = None
        self._held = ExitStack()
        with ExitStack() as undone_on_failure:
            undone_on_failure.enter_context(self._held)
            self._held.enter_context(deep_recursion())
            if defer_folder and config.path and not config.path.exists():
                self._open_deferred = partial(self._open, config, runtime, left_out)
                self._open(replace(config, path=None, nodes={}), "inline", left_out)
            else:
                self._open(config, runtime, left_out)
            undone_on_failure.pop_all()

    def open_folder(self, *, create: bool) -> None:
        """Move to the deferred folder, if it is to be made now or another process has made it."""
        if self._open_deferred is None or not (create or os.path.lexists(self.config.path or "")):
            return
        with self._changing:
            if self._open_deferred is not None:
                self._open_deferred()
                self._open_deferred = None

    def close(self) -> None:
        with self._changing:
            self._open_deferred = None
            self._held.close()

    def _open(self, config: Config, runtime: str, left_out: Collection[str]) -> None:
        with ExitStack() as held:
            metastore = Metastore.open(config.path, config.topology, left_out)
            held.callback(metastore.close)
            topology = replace(metastore.topology, macros=config.topology.macros)
            config = replace(config, topology=topology)
            nodes = self._start_nodes(config, metastore, runtime, held)
            held.callback(nodes.close)
            spill = metastore.folder / "spill"
            _remove_empty_folders(spill)
            metastore.start(nodes)
            held.callback(self.processes.close)
            self._held.enter_context(held.pop_all())
        self.topology, self.runtime = topology, nodes
        self.scheduler = Scheduler(nodes, metastore.topology, spill)
        self.metastore = metastore  # last: a statement that sees its tables must see its nodes

    def _start_nodes(
        self, config: Config, metastore: Metastore, runtime: str, held: ExitStack
    ) -> Runtime:
        folders = {
            node: metastore.node_folder(node, config.nodes.get(node, NodeConfig()).path)
            for node in config.topology.nodes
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
