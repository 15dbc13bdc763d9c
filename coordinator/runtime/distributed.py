"""The Ray runtime: a process for each node, on this machine or on those of a Ray cluster."""

from __future__ import annotations

import os
import signal
import time
import uuid
from collections import Counter
from collections.abc import Iterable, Mapping
from concurrent.futures import wait
from pathlib import Path

import ray

from shardjoin.coordinator.config.cluster_file import Config
from shardjoin.coordinator.runtime.actor import ActorPeers, ShardActor
from shardjoin.coordinator.runtime.base import Runtime
from shardjoin.coordinator.runtime.hosts import place_nodes
from shardjoin.coordinator.runtime.launch import python_path
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.settings import Settings
from shardjoin.shard.failure import NodeError
from shardjoin.shard.node import Shard
from shardjoin.shard.storage.folder import NodeFolder
from shardjoin.shard.warmup import warm_up

START_SECONDS = 120
CLOSE_SECONDS = 2
MAX_CALLS = 100_000  # waiting at once on one node; a cap that binds would deadlock exchanges

_ACTOR = ray.remote(ShardActor)


class RayRuntime(ActorPeers, Runtime):
    def __init__(
        self,
        folders: Mapping[str, NodeFolder],
        settings: Settings,
        config: Config,
        folder: Path,
        *,
        private: bool,
    ) -> None:
        ActorPeers.__init__(self, f"shardjoin-{uuid.uuid4().hex}")
        Runtime.__init__(self, folders, settings)
        machines = _machines()
        if private:
            _require_no_hosts(config, machines)
        own = ray.util.get_node_ip_address()  # type: ignore[no-untyped-call]
        pinned = not private and (config.ray_address or len(set(machines.values())) > 1)
        hosts = place_nodes(config, machines, folder) if pinned else dict.fromkeys(folders, own)
        self._private = private  # only then do the nodes' pids mean anything to this process
        neighbours = Counter(hosts.values())
        try:
            for node, host in hosts.items():
                self._start(folders[node], host, neighbours[host], private)
            warm_up()
            self._wait_until_up(node for node in folders if hosts[node] in machines)
            self.health.start()
        except BaseException:
            self.close()
            raise

    def restart(self, node: str) -> None:
        if self.has_ray:
            ray.kill(self.actors[node], no_restart=False)

    def has_exited(self, node: str, pid: int) -> bool:
        return self._private and not _signal(pid, 0)

    def close(self) -> None:
        alive = [node for node in self.actors if self.health.alive(node)]
        self.health.close()
        if not self.has_ray:
            return
        wait([self.ask(node, Shard.close) for node in alive], CLOSE_SECONDS)
        for actor in self.actors.values():
            ray.kill(actor, no_restart=True)
        pids = {pid for node in self.nodes if self._private and (pid := self.health.pid(node))}
        started = time.monotonic()
        while pids and (waited := time.monotonic() - started) < 2 * CLOSE_SECONDS:
            # Ray asks a process to exit, which one that hangs cannot do.
            pids = {pid for pid in pids if _signal(pid, signal.SIGKILL if waited > 0.5 else 0)}
            time.sleep(0.005)

    def _start(self, folder: NodeFolder, host: str, neighbours: int, private: bool) -> None:
        # A private Ray has this variable already, and can use the workers that it started with.
        path = "" if private else python_path()
        self.actors[folder.node] = _ACTOR.options(
            name=folder.node,
            namespace=self.cluster,
            num_cpus=0,
            resources={f"node:{host}": 0.0001},  # unlike a node id, an address outlives a reboot
            max_restarts=-1,
            max_concurrency=MAX_CALLS,
            enable_task_events=False,
            runtime_env={"env_vars": {"PYTHONPATH": path}} if path else None,
        ).remote(self.cluster, folder, neighbours)

    def _wait_until_up(self, nodes: Iterable[str]) -> None:
        beats = {node: self.ask(node, Shard.beat) for node in nodes}
        wait(beats.values(), START_SECONDS)
        for node, beat in beats.items():
            if not beat.done():
                raise NodeError.lost(node, f"did not start within {START_SECONDS} s")
            beat.result()


def _machines() -> dict[str, str]:
    known = ray.nodes()  # type: ignore[no-untyped-call]
    live = [machine for machine in known if machine["Alive"]]
    keys = ("NodeManagerHostname", "NodeManagerAddress")
    return {machine[key]: machine["NodeManagerAddress"] for key in keys for machine in live}


def _require_no_hosts(config: Config, machines: Mapping[str, str]) -> None:
    for name, node in config.nodes.items():
        if node.host not in (None, "localhost", *machines):
            message = f"Node {name} is pinned to {node.host}, which needs `ray: {{address: …}}`"
            raise Error(Code.INVALID_CONFIG_PARAMETER, message)


def _signal(pid: int, number: int) -> bool:
    """Whether there was such a process."""
    try:
        os.kill(pid, number)
    except OSError:
        return False
    return True
