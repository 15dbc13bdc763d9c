"""The rows of a shared node on one site: computed once, as far as any reader has asked."""

from __future__ import annotations

import threading
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future
from itertools import count

from shardjoin.shard.batch import Batch
from shardjoin.shard.context import Context, StepStats
from shardjoin.shard.peers import ready
from shardjoin.shard.spill import Budget, SpillFile

_SHARE_OF_BUDGET = 4  # the readers' own joins and groupings need the rest


class Spool:
    """Readers never wait for one another, so rows are kept: the first in memory, the rest on disk.

    `run` calls a function on another thread. A reader only ever waits for a future, so it can
    still be cancelled.
    """

    def __init__(
        self,
        batches: Generator[Batch, None, None],
        run: Callable[[Callable[[], None]], Future[None]],
        context: Context,
        stats: StepStats,
    ) -> None:
        self._batches = batches
        self._run = run
        self._budget = Budget(context, "rows that are read more than once")
        self._held: list[Batch] = []
        self._file = SpillFile(context, stats)
        self._lock = threading.Lock()
        self._step: Future[None] = ready(None)
        self._ended = False

    def read(self, wait: Callable[[Future[None]], None]) -> Iterator[Batch]:
        """All the rows from the first. A failure in computing them is every reader's."""
        for number in count():
            while step := self._step_towards(number):
                wait(step)
            if (batch := self._take(number)) is None:
                return
            yield batch

    def close(self) -> None:
        """Once no reader is left."""
        self._step.add_done_callback(self._release)

    def _step_towards(self, number: int) -> Future[None] | None:
        with self._lock:
            if number < len(self._held) + len(self._file) or self._ended:
                return None
            if self._step.done() and not self._step.exception():
                self._step = self._run(self._advance)
            return self._step

    def _take(self, number: int) -> Batch | None:
        with self._lock:
            if number < len(self._held):
                return self._held[number]
            number -= len(self._held)
            return next(self._file.read([number])) if number < len(self._file) else None

    def _advance(self) -> None:
        batch = next(self._batches, None)
        with self._lock:
            if batch is None:
                self._ended = True
            elif len(self._file) or not self._fits(batch):
                self._file.append(batch)
            else:
                self._budget.reserve(batch.nbytes)
                self._held.append(batch)

    def _fits(self, batch: Batch) -> bool:
        return self._budget.bytes + batch.nbytes <= self._budget.max_bytes // _SHARE_OF_BUDGET

    def _release(self, _: Future[None]) -> None:
        self._batches.close()
        self._held = []
        self._budget.release()
        self._file.close()
