"""Where each row's partition, peers and frame begin and end."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import pyarrow as pa

from shardjoin.plan.relation import Window
from shardjoin.semantics.errors import Code, Error, not_implemented
from shardjoin.semantics.expr import Column
from shardjoin.semantics.types import Kind
from shardjoin.shard.aggregate.state import Frames
from shardjoin.shard.batch import Batch
from shardjoin.shard.keys.jit import kernel
from shardjoin.shard.keys.views import nulls, values
from shardjoin.shard.keys.words import HIGHEST, LOWEST, Direction, to_ordered_words
from shardjoin.shard.operators.ties import changes

_RANGE_KINDS = (Kind.FLOAT, Kind.DATE, Kind.DATE32, Kind.DATETIME, Kind.ENUM)


def has_distances(window: Window) -> bool:
    """Whether its frame is a RANGE with an offset."""
    return not window.frame.rows and bool(window.frame.start or window.frame.end)


def check_frame(window: Window) -> None:
    if not has_distances(window):
        return
    if len(window.order) != 1:
        raise Error(
            Code.BAD_ARGUMENTS,
            "The RANGE OFFSET window frame requires exactly one ORDER BY column, "
            f"{len(window.order)} given",
        )
    type_ = window.order[0].column.type
    if not (type_.is_integer or type_.kind in _RANGE_KINDS):
        raise not_implemented(f"The RANGE OFFSET frame for an ORDER BY column of type {type_}")


class Partitions:
    """Whole partitions, one after another in a batch."""

    def __init__(self, window: Window, batch: Batch) -> None:
        self._window = window
        self.batch = batch
        self.rows = np.arange(batch.rows)
        self.size = batch.rows  # the bounds lie within it
        self._opens_partition = changes(batch, window.partition)

    @cached_property
    def opens_peers(self) -> np.ndarray:
        order = [key.column for key in self._window.order]
        return np.asarray(self._opens_partition | changes(self.batch, order))

    @cached_property
    def whole(self) -> Frames:
        """Each row's partition."""
        return _stretches(self._opens_partition)

    @cached_property
    def peers(self) -> Frames:
        """The rows that tie with each row."""
        return _stretches(self.opens_peers)

    @cached_property
    def dense_ranks(self) -> np.ndarray:
        opened = np.cumsum(self.opens_peers)
        return np.asarray(opened - opened[self.whole.starts] + 1)

    def values_at(self, column: Column, rows: np.ndarray) -> pa.Array:
        return self.batch[column].take(rows)

    @cached_property
    def frames(self) -> Frames:
        frame = self._window.frame
        starts = self.whole.starts if frame.start is None else self._bound(frame.start, False)
        ends = self.whole.ends if frame.end is None else self._bound(frame.end, True)
        return Frames(starts, np.maximum(starts, ends))

    def _bound(self, offset: int, is_end: bool) -> np.ndarray:
        if self._window.frame.rows:
            offset = max(-self.size, min(offset, self.size))
            return np.clip(self.rows + (offset + is_end), self.whole.starts, self.whole.ends)
        of_peers = self.peers.ends if is_end else self.peers.starts
        return self._range_bound(offset, is_end, of_peers) if offset else of_peers

    def _range_bound(self, offset: int, is_end: bool, of_peers: np.ndarray) -> np.ndarray:
        """NULL and NaN are at no distance from anything: their bounds are their peers'."""
        words, apart = range_words(self._window, self.batch)
        targets, beyond = range_targets(self._window, self.batch, words, offset)
        comparable = _stretches(self._opens_partition | np.diff(apart, prepend=False))
        bounds = _advance(words, targets, is_end, comparable.starts, comparable.ends)
        bounds = np.where(beyond, comparable.ends if offset > 0 else comparable.starts, bounds)
        return np.where(apart, of_peers, bounds)


def range_words(window: Window, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    """The ORDER BY column as ascending words, and which rows are NULL or NaN."""
    (key,) = window.order
    array = batch[key.column]
    apart = np.isnan(values(array))
    if (missing := nulls(array)) is not None:
        apart |= missing
    return to_ordered_words(array, Direction(key.descending, key.nulls_first)), apart


def range_targets(
    window: Window, batch: Batch, words: np.ndarray, offset: int
) -> tuple[np.ndarray, np.ndarray]:
    """The words at an offset from each row's, and where that lies beyond every word."""
    (key,) = window.order
    if pa.types.is_floating(batch[key.column].type):
        moved = values(batch[key.column]).astype(np.float64) + (
            -offset if key.descending else offset
        )
        targets = to_ordered_words(pa.array(moved), Direction(key.descending, key.nulls_first))
        return np.array(targets), np.zeros(len(words), bool)
    targets = words + max(int(LOWEST), min(offset, int(HIGHEST)))
    beyond = (targets < words) if offset > 0 else (targets > words)  # it wrapped
    targets[beyond] = HIGHEST if offset > 0 else LOWEST
    return targets, beyond


def _stretches(opens: np.ndarray) -> Frames:
    """For each row, the stretch from the last flagged row to the next."""
    edges = np.append(np.flatnonzero(opens), len(opens))
    sizes = np.diff(edges)
    return Frames(np.repeat(edges[:-1], sizes), np.repeat(edges[1:], sizes))


@kernel
def _advance(
    words: np.ndarray, targets: np.ndarray, past_equal: bool, starts: np.ndarray, ends: np.ndarray
) -> np.ndarray:
    """For each row, the first in its stretch whose word reaches, or passes, the row's target."""
    bounds = np.empty(len(words), np.int64)
    at = 0
    for row in range(len(words)):
        at, target = max(at, starts[row]), targets[row]
        while at < ends[row] and (words[at] < target or (past_equal and words[at] == target)):
            at += 1
        bounds[row] = at
    return bounds
