"""Lets an insert start again after losing a node, though its data can be read only once."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from itertools import count

from shardjoin.semantics.errors import Code, Error
from shardjoin.shard.batch import Batch

KEPT_BYTES = 64 << 20


class Replay:
    """Each call gives the batches from the first, until more than KEPT_BYTES have passed."""

    def __init__(self, batches: Iterator[Batch]) -> None:
        self._batches = batches
        self._kept: dict[int, Batch] = {}
        self._taken = self._bytes = 0
        self._failure: BaseException | None = None
        self._lock = threading.Lock()  # an attempt that was given up may still be reading

    def __call__(self) -> Iterator[Batch]:
        for number in count():
            with self._lock:
                batch = self._take() if number == self._taken else self._again(number)
            if batch is None:
                return
            yield batch

    def _take(self) -> Batch | None:
        if self._failure:  # a generator that has raised would now seem to have ended
            raise self._failure
        try:
            batch = next(self._batches, None)
        except BaseException as failure:
            self._failure = failure
            raise
        if batch is not None:
            self._kept[self._taken] = batch
            self._taken += 1
            self._bytes += batch.nbytes
            if self._bytes > KEPT_BYTES:
                self._kept.clear()
        return batch

    def _again(self, number: int) -> Batch:
        if number not in self._kept:
            raise Error(
                Code.ALL_CONNECTION_TRIES_FAILED,
                "A node was lost during the insert, and its data cannot be read a second time. "
                "Nothing was stored: send it again",
            )
        return self._kept[number]
