"""Prepares a client's SELECT for the shuffled route, and keeps the actors that run it."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from concurrent.futures import wait
from dataclasses import replace

from shardjoin.coordinator.config.cluster_file import Config
from shardjoin.coordinator.coordinator import Coordinator
from shardjoin.coordinator.explain.trees import plan_tree
from shardjoin.coordinator.processes import Process
from shardjoin.coordinator.runner import Runner
from shardjoin.coordinator.scheduler.execution import Scheduler
from shardjoin.coordinator.shuffle.caller import ShuffleRequest
from shardjoin.coordinator.shuffle.compiling import CompiledQuery, compiled
from shardjoin.coordinator.shuffle.declined import Declined
from shardjoin.coordinator.shuffle.reading import process_client
from shardjoin.coordinator.statements.select import result_of
from shardjoin.formats.result import Output
from shardjoin.plan.topology import Topology
from shardjoin.semantics.errors import Error
from shardjoin.semantics.recursion import deep_recursion
from shardjoin.semantics.settings import Settings
from shardjoin.shard.failure import closed
from shardjoin.upstream.client import Client
from shardjoin.upstream.errors import Refusal, Unreachable


class Shuffler:
    """Any number of threads may share one. `settings` are our engine's, such as its memory."""

    def __init__(
        self,
        client: Client,
        runtime: str = "ray",
        ray_address: str | None = None,
        settings: Mapping[str, object] | None = None,
    ) -> None:
        self._client, self._runtime = client, runtime
        self._config = Config(ray_address=ray_address)
        self._settings = Settings().updated(settings or {})
        self._lock = threading.Lock()
        # The last has the most nodes. When shards are added, queries go on in the ones before.
        self._engines: list[Coordinator] | None = []

    def prepare(self, request: ShuffleRequest) -> PreparedShuffle | Declined:
        """Reads no rows and starts no actor. Raises only if some shard does not answer."""
        try:
            with deep_recursion():
                return PreparedShuffle(self, compiled(request, self._client, self._settings))
        except Unreachable:
            raise
        except Refusal as refusal:
            return Declined(f"the server refuses it: {refusal.message}")
        except Error as error:
            return Declined(error.message)

    def start(self, shards: int) -> Scheduler:
        """Has an actor ready for each of so many shards. A query does this for itself."""
        with self._lock:
            if (engines := self._engines) is None:
                raise closed()
            if not engines or len(engines[-1].topology.sites) < shards:
                config = replace(self._config, topology=Topology.uniform(shards))
                engines.append(Coordinator(config, self._runtime))
                nodes = engines[-1].runtime
                wait([nodes.submit(node, _load_reader) for node in nodes.nodes])
            return engines[-1].scheduler

    def close(self) -> None:
        with self._lock:
            engines, self._engines = self._engines or [], None
        for engine in reversed(engines):
            engine.close()
        process_client().close()


class PreparedShuffle:
    def __init__(self, shuffler: Shuffler, query: CompiledQuery) -> None:
        self._shuffler, self._query = shuffler, query

    def run(self, process: Process, *, streaming: bool = True) -> Output:
        """For a caller that is `working` on the process. The reads stop when that ends."""
        query, settings = self._query, self._query.caller.settings
        scheduler = self._shuffler.start(query.nodes)
        if settings.max_execution_time:
            process.limit_time(settings.max_execution_time)
        runner = Runner(scheduler, process, settings)
        output = result_of(query.resolved, query.plan, runner, streams=streaming)
        return replace(
            query.header.applied(output),
            zone=settings.session_timezone,
            format=query.format,
            settings=settings,
            stats=process.stats,
        )

    def explain(self) -> list[str]:
        """The plan, with the SQL of each read."""
        return list(plan_tree(self._query.plan.root, {}).lines())


def _load_reader(_: object) -> None:
    """To be called, this module must be imported, which a node's first query would wait for."""
