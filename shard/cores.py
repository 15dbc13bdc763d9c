"""Shares the work of one step between a node's cores.

Kernels run without the GIL, so threads help wherever a job is mostly kernels. The step's own thread
always works. Helpers join it while the node has cores to spare, so no query ever waits for one,
and however many queries run, they have only so many helpers between them.

    the step's thread:  reads ahead ──> [ job, job, job ] ──> gives the results in order
                                           ▲     ▲
                                       helper   itself, rather than wait
"""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Generic, TypeVar

from shardjoin.shard.threads import spawn

T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True)
class Cores:
    """What one query may use. `spare` is the node's, and counts the helpers that it can afford."""

    count: int = 1
    spare: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(0))
    shortest_seconds: float = 0.001  # a quicker job is mostly Python: threads would only take turns

    def map(self, function: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
        """`map`, for a stream. The first item is done alone, since it may be all that is wanted."""
        if self.count == 1:
            return map(function, items)
        return _Jobs(function, self).results(items, is_worth_sharing=False)

    def shares(self, count: int, fewest: int) -> list[range]:
        """So many things, cut into a share for each core, or into shares of at least `fewest`."""
        shares = max(1, min(self.count, count // fewest))
        return [range(count * n // shares, count * (n + 1) // shares) for n in range(shares)]

    def each(self, function: Callable[[T], U], shares: Iterable[T]) -> list[U]:
        """For a long job that was cut into a share for each core."""
        if len(shares := list(shares)) == 1:
            return [function(shares[0])]
        return list(_Jobs(function, self).results(shares, is_worth_sharing=True))


ONE_CORE = Cores()


def begun(results: Iterator[U]) -> Iterator[U]:
    """The same, with the first computed now: that is most often all, and the rest may be many."""
    return chain(list(islice(results, 1)), results)


class _Job(Generic[T, U]):
    result: U

    def __init__(self, item: T) -> None:
        self.item = item
        self.error: BaseException | None = None
        self.running = threading.Lock()  # held until it is done
        self.running.acquire()


class _Jobs(Generic[T, U]):
    def __init__(self, function: Callable[[T], U], cores: Cores) -> None:
        self._function, self._spare = function, cores.spare
        self._shortest_seconds = cores.shortest_seconds
        self._ahead = cores.count + 1
        self._helpers = threading.Semaphore(cores.count - 1)
        self._unstarted: deque[_Job[T, U]] = deque()
        self._is_worth_sharing = False

    def results(self, items: Iterable[T], *, is_worth_sharing: bool) -> Iterator[U]:
        self._is_worth_sharing = is_worth_sharing
        pending: deque[_Job[T, U]] = deque()
        try:
            for item in items:
                job: _Job[T, U] = _Job(item)
                pending.append(job)
                self._unstarted.append(job)
                del job, item
                if self._is_worth_sharing:
                    self._call_helper()
                while len(pending) > self._ahead * self._is_worth_sharing:
                    yield self._result(pending.popleft())
            while pending:
                yield self._result(pending.popleft())
        finally:
            self._abandon(pending)

    def _result(self, job: _Job[T, U]) -> U:
        while job.running.locked() and self._run_next():
            pass
        with job.running:
            if job.error:
                raise job.error
            return job.result

    def _call_helper(self) -> None:
        if self._helpers.acquire(blocking=False):
            if self._spare.acquire(blocking=False):
                spawn(self._help)
            else:
                self._helpers.release()

    def _help(self) -> None:
        while self._run_next():
            pass
        self._spare.release()
        self._helpers.release()

    def _run_next(self) -> bool:
        try:
            job = self._unstarted.popleft()
        except IndexError:
            return False
        started = time.thread_time()
        try:
            job.result = self._function(job.item)
        except BaseException as error:
            job.error = error
        del job.item
        self._is_worth_sharing = time.thread_time() - started >= self._shortest_seconds
        job.running.release()
        return True

    def _abandon(self, pending: Iterable[_Job[T, U]]) -> None:
        """No job outlives its step, whose memory is about to be counted as free."""
        with suppress(IndexError):
            while True:
                self._unstarted.popleft().running.release()
        for job in pending:
            job.running.acquire()
