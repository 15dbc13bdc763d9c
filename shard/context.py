"""What the operators of one query may use on one site."""

from __future__ import annotations

import threading
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from shardjoin.plan.node import Node
from shardjoin.plan.physical import Exchange, SourceRead
from shardjoin.plan.relation import Numbers, Shared
from shardjoin.plan.stages import streams_stored_rows
from shardjoin.plan.topology import COORDINATOR, Site
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.settings import Settings
from shardjoin.shard.batch import Batch
from shardjoin.shard.cores import ONE_CORE, Cores
from shardjoin.shard.failure import cancelled
from shardjoin.shard.keys.bundles import bundled
from shardjoin.shard.peers import Peers
from shardjoin.shard.storage.store import PartStore
from shardjoin.shard.storage.transfer import PartHolder

RULED_OUT = "skipping the shard"  # the method of a read whose rows must all lie elsewhere
WIDE_ROWS = 262144
LEAST_BATCH_BYTES, MOST_BATCH_BYTES = 256 << 10, 16 << 20
_BATCHES_IN_LIMIT = 64
_SPARE_BYTES_FOR_A_ROW = 1024  # so that a batch and what is made of it stay far below any limit


@dataclass
class StepStats:
    """What one step did on one site."""

    rows: int = 0
    seconds: float = 0  # its inputs' time included
    bytes_read: int = 0  # from an upstream server
    bytes_moved: int = 0
    bytes_spilled: int = 0
    method: str = ""  # the path that the data chose, such as "direct table"

    def add(self, other: StepStats) -> None:
        self.rows += other.rows
        self.seconds += other.seconds
        self.bytes_read += other.bytes_read
        self.bytes_moved += other.bytes_moved
        self.bytes_spilled += other.bytes_spilled
        self.method = self.method or other.method


class StatsByStep(dict[Node, StepStats]):
    """An operator may run changed copies of the steps below it, which count as the originals."""

    def __init__(self) -> None:
        self._originals: dict[Node, Node] = {}

    def __missing__(self, node: Node) -> StepStats:
        if node in self._originals:
            return self[self._originals[node]]
        return self.setdefault(node, StepStats())

    def original(self, node: Node) -> Node:
        while node in self._originals:
            node = self._originals[node]
        return node

    def count_as(self, copy: Node, original: Node) -> Node:
        if copy is not original:
            self._originals[copy] = original
        return copy


class Memory:
    """The bytes that a query's operators hold on one site, `within` those of all its queries."""

    def __init__(
        self,
        limit: int,
        spill_at: int,
        name: str = "max_memory_usage",
        within: Memory | None = None,
    ) -> None:
        self.limit = limit  # past it the query fails
        self.spill_at = spill_at  # an operator with no limit of its own spills past it
        self.name = name  # of the limit
        self.used = self.peak = 0
        self._within = within
        self._lock = threading.RLock()  # collecting a dead generator may release at any time

    @property
    def batch_bytes(self) -> int:
        """Batches in flight are not reserved, and a plan has a few at each step."""
        return max(LEAST_BATCH_BYTES, min(self.limit // _BATCHES_IN_LIMIT, MOST_BATCH_BYTES))

    @property
    def is_tight(self) -> bool:
        """Whether batches of the usual size would be too much of the limit."""
        return self.batch_bytes < MOST_BATCH_BYTES

    def reserve(self, nbytes: int, purpose: str) -> None:
        """Call before allocating, and `release` as much afterwards."""
        with self._lock:
            if self.used + nbytes > self.limit:
                raise Error(
                    Code.MEMORY_LIMIT_EXCEEDED,
                    f"Query memory limit exceeded: {purpose} would take it to "
                    f"{self.used + nbytes} bytes, and {self.name} is {self.limit}",
                )
            if self._within:
                self._within.reserve(nbytes, purpose)
            self.used += nbytes
            self.peak = max(self.peak, self.used)

    def release(self, nbytes: int) -> None:
        with self._lock:
            self.used -= nbytes
            if self._within:
                self._within.release(nbytes)

    def close(self) -> None:
        """Give back what operators that failed still hold."""
        with self._lock:
            within, self._within = self._within, None
            if within:
                within.release(self.used)


@dataclass(frozen=True)
class Context:
    settings: Settings
    memory: Memory
    spill_folder: Path  # made on first use, removed when the query ends
    site: Site = COORDINATOR
    cores: Cores = ONE_CORE
    node: str = ""  # the replica of `site` that this is
    store: PartStore | None = None
    peers: Peers[PartHolder] | None = None
    receive: Callable[[Exchange | Shared, Context], Iterator[Batch]] | None = None
    inputs: Mapping[str, Callable[[], Iterator[Batch]]] = field(default_factory=dict)
    cancelled: threading.Event = field(default_factory=threading.Event)
    nodes: Mapping[Site, str] = field(default_factory=dict)  # the replica that stands for each site
    # The runtime filters that go with the first fetch of an exchange's rows.
    key_filters: dict[Node, list[Any]] = field(default_factory=dict)
    drained: Container[Node] = ()  # see plan.stages.drained_steps
    stats: StatsByStep = field(default_factory=StatsByStep)

    @property
    def wide_rows(self) -> int:
        """How many stored rows may go through the steps at once.

        Each batch costs a millisecond of Python whatever its size, so with memory to spare, and
        unless smaller blocks were asked for, that is several blocks.
        """
        settings = self.settings
        if settings.max_block_size < Settings.max_block_size or settings.max_rows_in_join:
            return settings.max_block_size
        limits = (
            settings.max_bytes_in_join,
            settings.max_bytes_before_external_group_by,
            settings.max_bytes_before_external_sort,
        )
        affordable = min((self.memory.spill_at, *filter(None, limits))) // _SPARE_BYTES_FOR_A_ROW
        return max(settings.max_block_size, min(affordable, WIDE_ROWS))

    @property
    def rows_read(self) -> int:
        steps = list(self.stats.items())
        return sum(stats.rows for node, stats in steps if isinstance(node, SourceRead | Numbers))

    def is_drained(self, step: Node) -> bool:
        return self.stats.original(step) in self.drained

    def bundled(self, step: Node, batches: Iterator[Batch]) -> Iterator[Batch]:
        """Small batches of the step wait to be joined, unless its first rows may be enough."""
        if not self.is_drained(step):
            return batches
        return bundled(batches, self.settings.max_block_size, self.memory.spill_at)

    def cores_over(self, step: Node) -> Cores:
        """For work on the step's batches. To share it is to read ahead, which must not stall."""
        if self.cores.count == 1 or self.is_drained(step):
            return self.cores
        return self.cores if streams_stored_rows(step) else ONE_CORE

    def check(self) -> None:
        """Raise if the query was stopped. Any loop that can run long without a batch calls it."""
        if self.cancelled.is_set():
            raise cancelled()
