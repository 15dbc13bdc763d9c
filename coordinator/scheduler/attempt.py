"""One run of a plan on one choice of replicas."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from functools import partial
from typing import TypeVar

from shardjoin.coordinator.processes import Process
from shardjoin.coordinator.runtime.base import Runtime
from shardjoin.coordinator.scheduler.tasks import Stages
from shardjoin.plan.physical import Exchange
from shardjoin.plan.topology import COORDINATOR, Site
from shardjoin.semantics.errors import Error
from shardjoin.shard.batch import Batch
from shardjoin.shard.context import Context
from shardjoin.shard.dispatch import too_many_rows
from shardjoin.shard.exchange.inbox import POLL_SECONDS
from shardjoin.shard.exchange.messages import Channel, Packet, Report, Task
from shardjoin.shard.exchange.work import Work
from shardjoin.shard.failure import NodeError, as_error
from shardjoin.shard.join.key_filter import KeyFilter
from shardjoin.shard.node import Shard
from shardjoin.shard.peers import in_thread

T = TypeVar("T")

STOP_SECONDS = 0.5  # how long the end of a query waits for a node to stop its part


class Attempt:
    """The root runs on the caller's thread. This is also the root's `Link` to the nodes."""

    def __init__(
        self,
        stages: Stages,
        nodes: Mapping[Site, str],
        context: Context,
        runtime: Runtime,
        process: Process,
    ) -> None:
        self.reports: dict[Site, Report] = {}
        self._id = context.spill_folder.name
        self._stages = stages
        self._nodes = nodes
        self._context = context
        self._runtime = runtime
        self._process = process
        self._unsent = {site: self._task(site) for site in stages.sites}
        self._pids = {node: runtime.health.pid(node) for node in nodes.values()}
        self._started: list[Site] = []
        self._failure: Error | None = None
        self._rows_before = process.stats.rows_read
        self._progress, self._starting = threading.Lock(), threading.Lock()

    def batches(self) -> Generator[Batch, None, None]:
        work = Work(self._task(COORDINATOR), self._context, self)
        try:
            self._runtime.health.on_beat.add(self._show_progress)
            self._start_deliveries(work)
            yield from work.batches(self._stages.root, self._process.cancelled)
        except NodeError as error:
            self._runtime.health.suspect(error.node)
            raise
        finally:
            self._stop(work)
        self._check_rows_read(sum(report.rows_read for report in list(self.reports.values())))

    def fetch(self, channel: Channel, filters: Sequence[KeyFilter] = ()) -> Future[Packet]:
        """A site's task goes with the first call to it, which saves a round of calls."""
        site, ask = channel.source, self._runtime.ask
        task = self._take_task(site)
        request = ask(self._nodes[site], Shard.fetch, channel, task, filters)
        if task:
            request.add_done_callback(partial(self._require_start, site))
        request.add_done_callback(partial(self._keep_report, site))
        exchange = self._stages.steps[channel.exchange]
        assert isinstance(exchange, Exchange)
        for other in list(self._unsent):  # those that are not about to be called
            if other not in exchange.sources and (task := self._take_task(other)):
                ask(self._nodes[other], Shard.start, task).add_done_callback(self._keep_failure)
        return request

    def close(self, channel: Channel) -> None:
        if len(self._stages.stages) > 1:  # else the plan is about to be stopped as a whole
            self._runtime.ask(self._nodes[channel.source], Shard.close_channel, channel)

    def check(self) -> None:
        if self._failure:
            raise self._failure
        self._check_rows_read(self._process.stats.rows_read - self._rows_before)
        health = self._runtime.health
        for site in self._started:
            if site not in self.reports:
                node = self._nodes[site]
                health.check(node, self._context.settings.receive_timeout)
                if health.pid(node) != self._pids[node]:  # others would wait for its task for ever
                    raise NodeError.lost(node, "was restarted during the query")

    def _check_rows_read(self, rows: int) -> None:
        settings = self._context.settings
        if 0 < settings.max_rows_to_read < rows and settings.read_overflow_mode == "throw":
            raise too_many_rows(settings.max_rows_to_read, rows)

    def _task(self, site: Site) -> Task:
        return self._stages.task(site, self._id, self._nodes, self._context.settings)

    def _take_task(self, site: Site) -> Task | None:
        with self._starting:
            if task := self._unsent.pop(site, None):
                self._started.append(site)
            return task

    def _start_deliveries(self, work: Work) -> None:
        for stage in work.task.plan.stages:
            for site in stage.consumers:
                if site != COORDINATOR:
                    channel = Channel(self._id, stage.number, COORDINATOR, site)
                    in_thread(partial(self._deliver, work, channel))

    def _deliver(self, work: Work, channel: Channel) -> None:
        """Carry the coordinator's rows to a site, one packet at a time."""
        node = self._nodes[channel.target]
        try:
            while True:
                [packet] = self._await([work.fetch(channel)], meanwhile=work.flush)
                if channel.target in self.reports:  # it has finished without them
                    break
                [wanted] = self._await([self._runtime.ask(node, Shard.deliver, channel, packet)])
                if packet.last or not wanted:
                    break
            work.close(channel)
        except Exception as error:
            self._failure = self._failure or as_error(error)

    def _await(
        self, futures: Sequence[Future[T]], meanwhile: Callable[[], None] = lambda: None
    ) -> list[T]:
        while True:
            done, pending = wait(futures, POLL_SECONDS, FIRST_EXCEPTION)
            for future in done:
                future.result()
            if not pending:
                return [future.result() for future in futures]
            self._process.check()
            self._context.check()
            self.check()
            meanwhile()

    def _keep_report(self, site: Site, request: Future[Packet]) -> None:
        if not request.exception() and (report := request.result().report):
            self.reports[site] = report

    def _require_start(self, site: Site, request: Future[Packet]) -> None:
        """If the task itself was what failed, the other calls to the site would wait for ever."""
        if error := request.exception():

            def confirm() -> None:
                if not self._runtime.ask(self._nodes[site], Shard.had, self._id, site).result():
                    self._failure = self._failure or as_error(error)

            in_thread(confirm)

    def _keep_failure(self, call: Future[None]) -> None:
        if error := call.exception():
            self._failure = self._failure or as_error(error)

    def _show_progress(self) -> None:
        running = {self._nodes[site] for site in self._started if site not in self.reports}
        rows = self._rows_before + self._context.rows_read
        rows += sum(report.rows_read for report in list(self.reports.values()))
        rows += self._runtime.health.rows_read(self._id, running)
        stats = self._process.stats
        with self._progress:
            if not self._context.cancelled.is_set():  # else the final count may be there
                stats.rows_read = max(stats.rows_read, rows)

    def _stop(self, work: Work) -> None:
        self._runtime.health.on_beat.discard(self._show_progress)
        work.stop()
        with self._starting:
            self._unsent.clear()
        stops = {
            site: self._runtime.ask(self._nodes[site], Shard.stop, self._id, site)
            for site in (self._stages.sites if self._started or work.task.plan.stages else ())
            if site not in self.reports  # one that got no task may have been asked about it
        }
        stops[COORDINATOR] = work.stopped
        deadline = time.monotonic() + STOP_SECONDS
        for site, stop in stops.items():
            if site == COORDINATOR or self._runtime.health.alive(self._nodes[site]):
                wait([stop], max(0, deadline - time.monotonic()))
            if stop.done() and not stop.exception():
                self.reports[site] = stop.result()
        with self._progress:
            self._process.stats.rows_read = self._rows_before
