"""Runs the stages of one task."""

from __future__ import annotations

import shutil
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

from shardjoin.plan.node import Node
from shardjoin.plan.physical import Exchange
from shardjoin.plan.relation import Shared
from shardjoin.plan.topology import COORDINATOR
from shardjoin.semantics.errors import Error
from shardjoin.shard.batch import Batch
from shardjoin.shard.context import Context, StepStats
from shardjoin.shard.dispatch import operate, run
from shardjoin.shard.exchange.inbox import POLL_SECONDS, Inbox
from shardjoin.shard.exchange.messages import Channel, Packet, Report, SharedStage, Stage, Task
from shardjoin.shard.exchange.outbox import Outbox
from shardjoin.shard.exchange.routing import route
from shardjoin.shard.exchange.sent_filters import SentFilters
from shardjoin.shard.exchange.spool import Spool
from shardjoin.shard.failure import as_error, cancelled
from shardjoin.shard.join.key_filter import KeyFilter, with_filters
from shardjoin.shard.peers import settle
from shardjoin.shard.threads import spawn


@operate.register
def _receive(node: Exchange | Shared, context: Context) -> Iterator[Batch]:
    assert context.receive is not None
    return context.receive(node, context)


class SiteLink(Protocol):
    """The way to the other sites."""

    def fetch(self, channel: Channel, filters: Sequence[KeyFilter] = ()) -> Future[Packet]: ...

    def close(self, channel: Channel) -> None: ...

    def check(self) -> None:
        """Raise if a fetch may never be answered."""


class Work:
    """A stage starts when its rows are first fetched, and stops when none are wanted."""

    def __init__(self, task: Task, context: Context, link: SiteLink) -> None:
        self.task = task
        self.context = context = replace(context, nodes=task.nodes, drained=task.plan.drained)
        self.stopped: Future[Report] = Future()  # once every thread has ended and let go
        self._link = link
        self._lock = threading.Lock()
        self._unstarted = {stage.number: stage for stage in task.plan.stages}
        self._running = 0
        self._stopping: Future[None] = Future()
        self._inboxes = {number: self._inbox(number) for number in task.senders}
        self._outboxes = {stage.number: self._outbox(stage) for stage in task.plan.stages}
        self._filters = {stage.number: SentFilters(stage.consumers) for stage in task.plan.stages}
        self._shared = {stage.number: stage for stage in task.plan.shared}
        self._spools = {stage.number: self._spool(stage) for stage in task.plan.shared}
        self._readers = Counter(task.root.receives if task.root else ())
        self._readers.update(n for stage in task.plan.stages for n in stage.receives)
        self._readers.update(n for stage in task.plan.shared for n in stage.receives)
        # The coordinator cannot be called, so it delivers its rows here to be fetched.
        self._deliveries = {
            number: Outbox([task.site], 1, context, StepStats())
            for number, sources in task.senders.items()
            if COORDINATOR in sources and task.site != COORDINATOR
        }

    @property
    def is_idle(self) -> bool:
        return not (self._running or any(outbox.is_open for outbox in self._outboxes.values()))

    def batches(self, root: Node, cancelled: threading.Event) -> Generator[Batch, None, None]:
        """Run steps on the caller's thread."""
        self._start_early(self.task.root.early if self.task.root else ())
        return run(root, replace(self.context, receive=self._receive, cancelled=cancelled))

    def fetch(self, channel: Channel, filters: Sequence[KeyFilter] = ()) -> Future[Packet]:
        if channel.source != self.task.site:
            if channel.source != COORDINATOR:
                return self._link.fetch(channel, filters)
            return self._deliveries[channel.exchange].fetch(channel.target)
        self._filters[channel.exchange].note(channel.target, filters)
        request = self._outboxes[channel.exchange].fetch(channel.target)
        with self._lock:
            if stage := self._unstarted.pop(channel.exchange, None):
                spawn(partial(self._run, stage))
                self._running += 1
        return request

    def close(self, channel: Channel) -> None:
        if channel.source != self.task.site:
            if channel.source != COORDINATOR:
                return self._link.close(channel)
            return self._deliveries[channel.exchange].close(channel.target)
        outbox = self._outboxes[channel.exchange]
        outbox.close(channel.target)
        self._filters[channel.exchange].note(channel.target, None)
        with self._lock:
            stage = None if outbox.is_open else self._unstarted.pop(channel.exchange, None)
        return self._close_inputs(stage) if stage else None

    def wait(self, fetches: Sequence[Future[Any]], context: Context) -> None:
        """Only the root polls: a plan may have a thousand stages, and `stop` wakes them all."""
        is_root = context.cancelled is not self.context.cancelled
        if is_root:
            self._link.check()
        awaited: list[Future[Any]] = [*fetches, self._stopping]
        wait(awaited, POLL_SECONDS if is_root else None, FIRST_COMPLETED)

    def deliver(self, channel: Channel, packet: Packet) -> bool:
        """Take rows from the coordinator, blocking until there is room. Are more wanted?"""
        outbox = self._deliveries[channel.exchange]
        for batch in packet.batches:
            outbox.put(channel.target, batch)
        if packet.last:
            outbox.end()
        outbox.flush(linger=0)
        return outbox.is_open

    def flush(self) -> None:
        for outbox in self._outboxes.values():
            outbox.flush()

    def stop(self) -> None:
        with self._lock:
            self._running += 1  # so that the last to leave cleans up, whoever that is
            self._unstarted.clear()
            self.context.cancelled.set()
            self._stopping.set_result(None)
        for outbox in (*self._outboxes.values(), *self._deliveries.values()):
            outbox.end(cancelled())
        self._leave()

    def report(self) -> Report:
        steps: Mapping[int, StepStats] = defaultdict(StepStats)
        for node, stats in list(self.context.stats.items()):
            if node in self.task.plan.numbers:  # an operator may run steps of its own making
                steps[self.task.plan.numbers[node]].add(stats)
        return Report(dict(steps), self.context.rows_read, self.context.memory.peak)

    def _outbox(self, stage: Stage) -> Outbox:
        stats = self.context.stats[stage.exchange]
        return Outbox(stage.consumers, len(stage.exchange.sources), self.context, stats)

    def _inbox(self, number: int) -> Inbox:
        task = self.task
        channels = [Channel(task.attempt, number, s, task.site) for s in task.senders[number]]
        return Inbox(channels, relayed=number in task.relayed)

    def _spool(self, stage: SharedStage) -> Spool:
        batches = run(stage.node.input, replace(self.context, receive=self._receive))
        return Spool(batches, self._on_thread, self.context, self.context.stats[stage.node])

    def _receive(self, node: Exchange | Shared, context: Context) -> Iterator[Batch]:
        number = self.task.plan.numbers[node]
        if isinstance(node, Shared):
            spool = self._spools.get(number)
            return spool.read(partial(self._await, context)) if spool else iter(())
        inbox = self._inboxes.get(number)
        return inbox.receive(self, node, context) if inbox else iter(())

    def _await(self, context: Context, future: Future[None]) -> None:
        while not future.done():
            context.check()
            self.wait([future], context)
        future.result()

    def _on_thread(self, function: Callable[[], None]) -> Future[None]:
        future: Future[None] = Future()

        def job() -> None:
            settle(future, function)
            self._leave()

        with self._lock:
            self.context.check()
            spawn(job)
            self._running += 1
        return future

    def _run(self, stage: Stage) -> None:
        outbox = self._outboxes[stage.number]
        failure: Error | None = None
        try:
            context = replace(self.context, receive=self._receive)
            self._start_early(stage.early)
            sent = self._filters[stage.number].awaited(self._stopping)
            with closing(
                run(with_filters(stage.exchange.input, sent, context), context)
            ) as batches:
                for target, batch in route(stage.exchange, batches, self.task.site):
                    outbox.put(target, batch)
                    if not outbox.is_open:
                        break
        except BaseException as error:
            failure = _without_frames(as_error(error))
        self._close_inputs(stage)
        self._leave()
        outbox.end(failure)

    def _start_early(self, exchanges: Sequence[int]) -> None:
        """Under a limit on memory, stages take turns, so that their tables do not add up."""
        if not self.context.settings.max_memory_usage:
            for number in exchanges:
                if number in self._inboxes:
                    self._inboxes[number].start(self)

    def _close_inputs(self, stage: Stage | SharedStage) -> None:
        """Also those that it never read, or their producers would keep rows for it."""
        for number in stage.receives:
            if number in self._inboxes and not self._stopping.done():
                self._inboxes[number].close(self)
            elif number in self._spools and self._was_last_reader(number):
                self._spools[number].close()
                self._close_inputs(self._shared[number])

    def _was_last_reader(self, number: int) -> bool:
        with self._lock:
            self._readers[number] -= 1
            return not self._readers[number] and not self._stopping.done()

    def _leave(self) -> None:
        with self._lock:
            self._running -= 1
            last = self._stopping.done() and not self._running
        if last:
            for spool in self._spools.values():
                spool.close()
            shutil.rmtree(self.context.spill_folder, ignore_errors=True)
            self.context.memory.close()
            self.stopped.set_result(self.report())


def _without_frames(error: Error) -> Error:
    """A traceback would keep the operators' hash tables alive for as long as the error."""
    error.__cause__ = error.__context__ = None
    return error.with_traceback(None)
