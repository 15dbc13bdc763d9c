"""One node of the cluster: its parts, and the tasks that it is running."""

from __future__ import annotations

import os
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, replace
from functools import partial

import shardjoin.shard.execute  # noqa: F401 (registers the operators)
from shardjoin.plan.topology import COORDINATOR, Site
from shardjoin.shard.context import Context
from shardjoin.shard.exchange.messages import Channel, Packet, Report, Task
from shardjoin.shard.exchange.work import Work
from shardjoin.shard.failure import cancelled
from shardjoin.shard.join.key_filter import KeyFilter
from shardjoin.shard.peers import Peers, after, in_thread, ready, then
from shardjoin.shard.resources import Resources
from shardjoin.shard.storage.folder import NodeFolder
from shardjoin.shard.storage.store import PartStore

# Calls may arrive out of order, so a node remembers for a while which tasks it has ended.
REMEMBERED_TASKS = 256
CACHED_SHARE = 0.25  # decoded columns may take so much beside the share that queries have


@dataclass(frozen=True)
class Heartbeat:
    pid: int
    rows_read: Mapping[str, int]  # so far, by attempt


class Shard:
    """Other processes call these methods through `Peers.ask`, so none of them blocks."""

    def __init__(self, folder: NodeFolder, neighbours: int, peers: Peers[Shard]) -> None:
        self.name = folder.node
        self._resources = Resources(neighbours)
        self.store = PartStore(folder, int(self._resources.share * CACHED_SHARE))
        self.peers = peers
        self._durable = folder.durable
        self._lock = threading.Lock()
        self._works: dict[tuple[str, Site], Work] = {}
        self._awaited: dict[tuple[str, Site], Future[None]] = {}  # by nodes that had theirs sooner
        self._ended: dict[tuple[str, Site], Future[Report]] = {}

    def beat(self) -> Future[Heartbeat]:
        """A sign of life, and the clock for what cannot wait until the next call."""
        self._resources.give_back_when_due()
        rows: dict[str, int] = {}
        for (attempt, _), work in list(self._works.items()):
            work.flush()
            rows[attempt] = rows.get(attempt, 0) + work.context.rows_read
        return ready(Heartbeat(os.getpid(), rows))

    def start(self, task: Task) -> Future[None]:
        key = task.attempt, task.site
        context = Context(
            task.settings,
            self._resources.memory(task.settings),
            self.store.spill / task.attempt,
            site=task.site,
            cores=self._resources.cores(task.settings),
            node=self.name,
            store=self.store,
            peers=self.peers,
        )
        with self._lock:
            if key not in self._ended:
                self._works[key] = Work(task, context, _PeerLink(self.peers, task))
        self._announce(key)
        return ready(None)

    def fetch(
        self, channel: Channel, task: Task | None = None, filters: Sequence[KeyFilter] = ()
    ) -> Future[Packet]:
        """The channel's next rows. Bringing the task along, a small query needs no other call."""
        if task:
            self.start(task)
        elif arrival := self._arrival(channel.attempt, channel.source):
            return after(arrival, partial(self.fetch, channel, None, filters))
        if (work := self._works.get((channel.attempt, channel.source))) is None:
            raise cancelled()
        request = work.fetch(channel, filters)
        if channel.target != COORDINATOR:
            return request
        return then(request, lambda packet: self._with_report(packet, work))

    def had(self, attempt: str, site: Site) -> Future[bool]:
        """Whether the task has come."""
        return ready((attempt, site) in self._works or (attempt, site) in self._ended)

    def close_channel(self, channel: Channel) -> Future[None]:
        if arrival := self._arrival(channel.attempt, channel.source):
            return after(arrival, partial(self.close_channel, channel))
        if work := self._works.get((channel.attempt, channel.source)):
            work.close(channel)
        return ready(None)

    def deliver(self, channel: Channel, packet: Packet) -> Future[bool]:
        """Rows from the coordinator. The answer comes when there is room: are more wanted?"""
        if arrival := self._arrival(channel.attempt, channel.target):
            return after(arrival, partial(self.deliver, channel, packet))
        work = self._works.get((channel.attempt, channel.target))
        return in_thread(lambda: work.deliver(channel, packet)) if work else ready(False)

    def stop(self, attempt: str, site: Site) -> Future[Report]:
        key = attempt, site
        with self._lock:
            work = self._works.pop(key, None)
            report = work.stopped if work else ready(Report({}, 0, 0))
            report = self._ended.setdefault(key, report)
            if len(self._ended) > REMEMBERED_TASKS:
                del self._ended[next(iter(self._ended))]
        self._announce(key)
        if work:
            memory, was_cancelled = work.context.memory, not work.is_idle
            work.stop()
            then(report, lambda _: self._resources.note_end(memory, cancelled=was_cancelled))
        return report

    def close(self) -> Future[None]:
        reports = [self.stop(*key) for key in [*self._works, *self._awaited]]

        def release() -> None:
            wait(reports, timeout=1)
            if self._durable:
                self.store.close()
            else:
                self.store.destroy()

        return in_thread(release)

    def _arrival(self, attempt: str, site: Site) -> Future[None] | None:
        """For a call about a task which is yet to come, or to be called off.

        A node that was restarted has lost its tasks. The coordinator notices, and calls them off.
        """
        key = attempt, site
        with self._lock:
            if key in self._works or key in self._ended:
                return None
            arrival = self._awaited.setdefault(key, Future())
            stale = list(self._awaited)[:-REMEMBERED_TASKS]  # ended too long ago to be known
        for each in stale:
            self.stop(*each)
        return arrival

    def _announce(self, key: tuple[str, Site]) -> None:
        with self._lock:
            arrival = self._awaited.pop(key, None)
        if arrival:
            arrival.set_result(None)

    def _with_report(self, packet: Packet, work: Work) -> Packet:
        if not (packet.last and work.is_idle):
            return packet
        self.stop(work.task.attempt, work.task.site)
        return replace(packet, report=work.report())


@dataclass(frozen=True)
class _PeerLink:
    peers: Peers[Shard]
    task: Task

    def fetch(self, channel: Channel, filters: Sequence[KeyFilter] = ()) -> Future[Packet]:
        return self.peers.ask(self.task.nodes[channel.source], Shard.fetch, channel, None, filters)

    def close(self, channel: Channel) -> None:
        self.peers.ask(self.task.nodes[channel.source], Shard.close_channel, channel)

    def check(self) -> None:
        """The coordinator watches the nodes, and stops the query when one hangs."""
