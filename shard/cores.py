"""Shares the work of a query's steps between a node's cores.

Kernels run without the GIL, so threads help wherever a job is mostly kernels. A step's own thread
always works. Helpers join it while the node has cores to spare, so no query ever waits for one,
and however many queries run, they have only so many helpers between them.

    filter: reads ahead ──┐                       ┌── gives its results in order
    join:   reads ahead ──┴─> [ job, job, job ] ──┴── gives its results in order
                                 ▲     ▲
                             helper   a step's own thread, rather than wait
"""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import Any, Generic, TypeVar

from shardjoin.shard.threads import spawn

T = TypeVar("T")
U = TypeVar("U")

SHORTEST_SECONDS = 0.00015  # a quicker job is mostly Python, in which threads only take turns
_MOST_QUEUED = 1024


class _Job(Generic[U]):
    def __init__(self, compute: Callable[[], U]) -> None:
        self.seconds, self._thread = 0.0, 0
        self._unclaimed = [compute]  # to pop it is atomic
        self._result: list[U] = []
        self._error: BaseException | None = None
        self._unfinished = threading.Lock()
        self._unfinished.acquire()

    @property
    def is_done(self) -> bool:
        return not self._unfinished.locked()

    def run(self) -> None:
        """Unless another thread does."""
        try:
            compute = self._unclaimed.pop()
        except IndexError:
            return
        started, self._thread = time.thread_time(), threading.get_ident()
        try:
            self._result.append(compute())
        except BaseException as error:
            self._error = error
        del compute
        self.seconds = time.thread_time() - started
        self._unfinished.release()

    def result(self) -> U:
        """Once. The job may still be in the queue, so it keeps nothing."""
        with self._unfinished:
            if self._error:
                raise self._error
            return self._result.pop()

    def abandon(self) -> None:
        """It must not outlive its step, whose memory is about to be counted as free."""
        try:
            self._unclaimed.pop()
        except IndexError:
            if self._thread != threading.get_ident():  # the collector may close a step amid its job
                with self._unfinished:
                    self._result.clear()


class Cores:
    """What one query may use. `spare` is the node's, and counts the helpers that it can afford."""

    def __init__(
        self, count: int, spare: threading.Semaphore, shortest_seconds: float = SHORTEST_SECONDS
    ) -> None:
        self.count = count
        self._spare = spare
        self._shortest_seconds = shortest_seconds
        self._helpers = threading.Semaphore(count - 1)
        self._queue: deque[_Job[Any]] = deque()

    def map(self, function: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
        """`map`, for a stream. The first item is done alone, since it may be all that is wanted."""
        if self.count == 1:
            return map(function, items)
        return self._results(function, items, ahead=0)

    def shares(self, count: int, fewest: int) -> list[range]:
        """So many things, cut into a share for each core, or into shares of at least `fewest`."""
        shares = max(1, min(self.count, count // fewest))
        return [range(count * n // shares, count * (n + 1) // shares) for n in range(shares)]

    def each(self, function: Callable[[T], U], shares: Iterable[T]) -> list[U]:
        """For a long job that was cut into shares."""
        if len(shares := list(shares)) == 1 or self.count == 1:
            return list(map(function, shares))
        return list(self._results(function, shares, ahead=len(shares)))

    def _results(self, function: Callable[[T], U], items: Iterable[T], ahead: int) -> Iterator[U]:
        pending: deque[_Job[U]] = deque()
        try:
            for job in map(_Job, map(partial(partial, function), items)):
                pending.append(job)
                if ahead:
                    self._offer(job)
                while len(pending) > ahead:
                    yield self._finished(pending[0])
                    is_long = pending.popleft().seconds >= self._shortest_seconds
                    ahead = self.count if is_long else max(0, ahead - 1)
            while pending:
                yield self._finished(pending[0])
                pending.popleft()
        finally:
            for job in pending:
                job.abandon()

    def _finished(self, job: _Job[U]) -> U:
        job.run()
        while not job.is_done and self._run_any():
            pass
        return job.result()

    def _offer(self, job: _Job[Any]) -> None:
        if len(self._queue) > _MOST_QUEUED:  # no helper is free, and the steps do their own jobs
            self._queue.clear()
        self._queue.append(job)
        if self._helpers.acquire(blocking=False):
            if self._spare.acquire(blocking=False):
                spawn(self._help)
            else:
                self._helpers.release()

    def _help(self) -> None:
        while self._run_any():
            pass
        self._spare.release()
        self._helpers.release()

    def _run_any(self) -> bool:
        try:
            job = self._queue.popleft()
        except IndexError:
            return False
        job.run()
        return True


ONE_CORE = Cores(1, threading.Semaphore(0))


def begun(results: Iterator[U]) -> Iterator[U]:
    """The same, with the first computed now: that is most often all, and the rest may be many."""
    return chain(list(islice(results, 1)), results)
