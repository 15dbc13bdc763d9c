"""Prepares a client's SELECT for the shuffled route, and keeps the actors that run it."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import wait
from dataclasses import replace

from shardjoin.coordinator.config.cluster_file import Config
from shardjoin.coordinator.coordinator import Coordinator
from shardjoin.coordinator.explain.trees import plan_tree
from shardjoin.coordinator.processes import Process, Processes, Record
from shardjoin.coordinator.runner import Runner
from shardjoin.coordinator.scheduler.execution import Scheduler
from shardjoin.coordinator.session import ResultBatches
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
        self.processes = Processes()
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

    def running(self) -> list[Record]:
        return self.processes.running()

    def kill(self, query_id: str) -> bool:
        if process := self.processes.find(query_id):
            process.cancel()
        return process is not None

    def close(self) -> None:
        self.processes.close()
        with self._lock:
            engines, self._engines = self._engines or [], None
        for engine in reversed(engines):
            engine.close()
        process_client().close()


class PreparedShuffle:
    def __init__(self, shuffler: Shuffler, query: CompiledQuery) -> None:
        self._shuffler, self._query = shuffler, query

    def run(
        self, *, streaming: bool = True, on_start: Callable[[Process], None] | None = None
    ) -> Output:
        """As `Session.execute`. Closing the output, or cancelling the process, stops the reads."""
        query, process = self._query, self._process()
        with process.working():
            if on_start:
                on_start(process)
            runner = self._runner(process)
            output = query.header.applied(
                result_of(query.resolved, query.plan, runner, streams=streaming)
            )
            return replace(
                output,
                batches=ResultBatches(output.batches, process),
                zone=runner.settings.session_timezone,
                format=query.format,
                settings=runner.settings,
                stats=process.stats,
                query_id=process.query_id,
            )

    def explain(self, *, analyze: bool = False) -> list[str]:
        """The plan, with the SQL of each read. To `analyze` it, it is run."""
        plan = self._query.plan
        if not analyze:
            return list(plan_tree(plan.root, {}).lines())
        process = self._process()
        with process.working():
            runner = self._runner(process)
            deque(runner.execute(plan), maxlen=0)
            process.end()
        return list(plan_tree(plan.root, runner.steps).lines())

    def _process(self) -> Process:
        request, caller = self._query.request, self._query.caller
        processes = self._shuffler.processes
        return processes.start(request.query_id, request.sql, caller.login.user, caller.database)

    def _runner(self, process: Process) -> Runner:
        scheduler, settings = self._shuffler.start(self._query.nodes), self._query.caller.settings
        if settings.max_execution_time:
            process.limit_time(settings.max_execution_time)
        return Runner(scheduler, process, settings)


def _load_reader(_: object) -> None:
    """To be called, this module must be imported, which a node's first query would wait for."""
