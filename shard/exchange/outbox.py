"""The sending end of an exchange on one site."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

from shardjoin.plan.topology import Site
from shardjoin.semantics.errors import Error
from shardjoin.shard.batch import Batch
from shardjoin.shard.context import Context, StepStats
from shardjoin.shard.exchange.messages import Packet
from shardjoin.shard.failure import cancelled
from shardjoin.shard.keys.bundles import bundled
from shardjoin.shard.peers import settle
from shardjoin.shard.spill import SpillFile

OUTBOX_BYTES = 16 << 20  # for all the queues from one source, and for all those to one target
MAX_QUEUE_BYTES = 8 << 20  # a packet of half this size makes a call's own cost negligible
MIN_QUEUE_BYTES = 256 << 10
BATCH_OVERHEAD = 512  # so that batches with no columns fill a queue too
LINGER_SECONDS = 0.1  # how long rows wait for a packet to fill
PATIENCE_SECONDS = 1  # how long a full queue may hold up the others before it overflows


@dataclass
class _Queue:
    """The rows for one target: the older ones in `overflow`, the newer in `batches`."""

    file: SpillFile
    overflow: deque[range] = field(default_factory=deque)
    batches: list[Batch] = field(default_factory=list)
    nbytes: int = 0
    since: float = 0  # when the first of `batches` came
    request: Future[Packet] | None = None
    open: bool = True  # until the last packet is fetched, or the target wants no more


class Outbox:
    """One thread puts, and blocks when a target's queue is full. Fetching never blocks.

    Blocking alone could deadlock: the full queue's consumer may be waiting, through other
    exchanges, for a consumer that this outbox is starving. So while any target is waiting,
    a queue that stays full overflows to disk.
    """

    def __init__(
        self, targets: Sequence[Site], sources: int, context: Context, stats: StepStats
    ) -> None:
        self._queues = {target: _Queue(SpillFile(context, stats)) for target in targets}
        self._capacity = _capacity(context, max(len(targets), sources))
        self._block_rows = context.settings.max_block_size
        self._changed = threading.Condition()
        self._answers: list[partial[None]] = []
        self._ended = False
        self._error: Error | None = None

    @property
    def is_open(self) -> bool:
        return any(queue.open for queue in self._queues.values())

    def put(self, target: Site, batch: Batch) -> None:
        """Rows for a target that wants none are dropped."""
        if (queue := self._queues.get(target)) is None:
            return
        size = batch.nbytes + BATCH_OVERHEAD  # before the lock: this gathers what was deferred
        if queue.nbytes >= self._capacity:
            self.flush(linger=0)
            self._make_room(queue)
        with self._changing():
            if queue.open:
                now = time.monotonic()
                queue.since = queue.since if queue.batches else now
                queue.batches.append(batch)
                queue.nbytes += size
                self._answer(queue, LINGER_SECONDS)

    def end(self, error: Error | None = None) -> None:
        """No more rows will come. An error takes the place of those not yet fetched."""
        with self._changing():
            self._ended, self._error = True, self._error or error
            for queue in self._queues.values():
                if self._error:
                    self._close(queue)
                self._answer(queue, 0)

    def flush(self, linger: float = LINGER_SECONDS) -> None:
        """Send the rows that have waited so long. For when the producer is too slow to."""
        with self._changing():
            for queue in self._queues.values():
                self._answer(queue, linger)

    def fetch(self, target: Site) -> Future[Packet]:
        request: Future[Packet] = Future()
        with self._changing():
            queue = self._queues[target]
            queue.request = request
            self._answer(queue, LINGER_SECONDS)
        return request

    def close(self, target: Site) -> None:
        with self._changing():
            self._close(self._queues[target])
            self._answer(self._queues[target], 0)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """Hold the lock, and answer fetches after it: their callbacks may take other locks."""
        with self._changed:
            yield
            answers, self._answers = self._answers, []
            self._changed.notify()
        for answer in answers:
            answer()

    def _make_room(self, queue: _Queue) -> None:
        deadline = time.monotonic() + (0 if queue.overflow else PATIENCE_SECONDS)
        with self._changed:
            while queue.nbytes >= self._capacity:
                patience = deadline - time.monotonic()
                if patience <= 0 and any(other.request for other in self._queues.values()):
                    batches = bundled(queue.batches, self._block_rows)
                    queue.overflow.append(queue.file.extend(batches))
                    queue.batches, queue.nbytes = [], 0
                else:
                    self._changed.wait(patience if patience > 0 else None)

    def _answer(self, queue: _Queue, linger: float) -> None:
        if queue.request is None:
            return
        if not queue.open:
            answer = partial(queue.request.set_exception, self._error or cancelled())
        elif queue.overflow:
            read = partial(_read_back, queue.file, queue.overflow.popleft())
            answer = partial(settle, queue.request, read)
        elif self._ended or 2 * queue.nbytes >= self._capacity or _has_lingered(queue, linger):
            pack = partial(_pack, queue.batches, self._block_rows, self._ended)
            answer = partial(settle, queue.request, pack)
            queue.batches, queue.nbytes = [], 0
            if self._ended:
                self._close(queue)
        else:
            return
        queue.request = None
        self._answers.append(answer)

    def _close(self, queue: _Queue) -> None:
        queue.open, queue.batches, queue.nbytes = False, [], 0
        queue.file.close()


def _has_lingered(queue: _Queue, linger: float) -> bool:
    return bool(queue.batches) and time.monotonic() - queue.since >= linger


def _pack(batches: list[Batch], block_rows: int, last: bool) -> Packet:
    return Packet(tuple(bundled(batches, block_rows)), last)


def _read_back(file: SpillFile, numbers: range) -> Packet:
    return Packet(tuple(file.read(numbers)), last=False)


def _capacity(context: Context, queues: int) -> int:
    """Rows in flight are not counted against a query's limits, so they stay well below them."""
    join_limit = context.settings.max_bytes_in_join // 4 or OUTBOX_BYTES
    total = min(OUTBOX_BYTES, context.memory.limit // 16, join_limit)
    return max(MIN_QUEUE_BYTES, min(MAX_QUEUE_BYTES, total // max(queues, 1)))
