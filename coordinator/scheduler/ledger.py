"""Lets a stream that loses a node go on without repeating a row or leaving one out.

Another attempt may give the rows in another order, so counting them is not enough. The ledger
keeps a 64-bit fingerprint of each row handed out. It takes those rows out of the new attempt,
and releases the others only once it has met them all: if it does not, as with rand() or with
LIMIT and no ORDER BY, the two attempts are not one result and the stream fails.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shardjoin.semantics.expr import Column
from shardjoin.semantics.functions import call
from shardjoin.semantics.types import Kind
from shardjoin.shard.batch import Batch
from shardjoin.shard.context import Context, StepStats
from shardjoin.shard.functions import evaluate
from shardjoin.shard.spill import SpillFile

MAX_ROWS = 1 << 23  # resuming sorts their fingerprints in memory
RECENT_BYTES = 1 << 20  # rows are kept as they are up to this, so a small result costs nothing
RECENT_BATCHES = 64

_AS_TEXT = (Kind.ARRAY, Kind.MAP, Kind.TUPLE, Kind.DECIMAL)


class DifferentRows(Exception):
    """The new attempt ended without some of the rows that were handed out."""


class Ledger:
    def __init__(self, columns: Sequence[Column], context: Context) -> None:
        self._columns = columns
        self._context = context
        self._rows = 0
        self._recent: list[Batch] = []
        self._fingerprints = SpillFile(context, StepStats())

    @property
    def can_resume(self) -> bool:
        return self._rows <= MAX_ROWS

    def close(self) -> None:
        self._recent.clear()
        self._fingerprints.close()

    def hand_out(self, attempt: Iterator[Batch]) -> Iterator[Batch]:
        """The attempt's rows, less those that earlier attempts gave."""
        for batch in self._new_rows(attempt) if self._rows else attempt:
            self._rows += batch.rows
            if self.can_resume:
                self._recent.append(batch)
                nbytes = sum(recent.nbytes for recent in self._recent)
                if nbytes > RECENT_BYTES or len(self._recent) > RECENT_BATCHES:
                    self._write_recent()
            yield batch

    def _write_recent(self) -> None:
        for batch in self._recent:
            self._fingerprints.append(Batch({"hash": self._hash(batch)}, batch.rows))
        self._recent.clear()

    def _hash(self, batch: Batch) -> pa.Array:
        """The hash alone would confuse NULL with 0, and an array with its reverse."""
        nulls = [call("isNull", column) for column in self._columns if column.type.nullable]
        values = [call("toString", c) if c.type.kind in _AS_TEXT else c for c in self._columns]
        return evaluate(call("_shuffleHash", *values, *nulls), batch)

    def _new_rows(self, attempt: Iterator[Batch]) -> Iterator[Batch]:
        self._write_recent()
        handed = np.concatenate([batch.arrays["hash"].to_numpy() for batch in self._fingerprints])
        hashes, counts = np.unique(handed, return_counts=True)
        unmet = self._rows
        with SpillFile(self._context, StepStats()) as held_back:
            while unmet:
                if (batch := next(attempt, None)) is None:
                    raise DifferentRows
                new = batch.filter(pa.array(~_strike(self._hash(batch).to_numpy(), hashes, counts)))
                unmet -= batch.rows - new.rows
                if new.rows:
                    held_back.append(new)
            yield from held_back
        yield from attempt


def _strike(
    rows: NDArray[np.uint64], hashes: NDArray[np.uint64], counts: NDArray[np.intp]
) -> NDArray[np.bool_]:
    """Which rows are among the sorted `hashes`. Each match uses up one of that hash's `counts`."""
    order = np.argsort(rows, kind="stable")
    ordered = rows[order]
    earlier_copies = np.arange(len(rows)) - np.searchsorted(ordered, ordered)
    places = np.minimum(np.searchsorted(hashes, ordered), len(hashes) - 1)
    matches = (hashes[places] == ordered) & (earlier_copies < counts[places])
    np.subtract.at(counts, places[matches], 1)
    struck = np.empty(len(rows), np.bool_)
    struck[order] = matches
    return struck
