"""What every aggregate is made of: states, each with one running value for each group."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol, TypeAlias

import numpy as np
import pyarrow as pa

from shardjoin.semantics.expr import Column
from shardjoin.semantics.types import DataType
from shardjoin.shard.keys.take import true_rows
from shardjoin.shard.keys.views import allocate

GROUP_ID = np.int32
_ROWS_IN_PIECE = 1 << 20


@dataclass(frozen=True, slots=True)
class Groups:
    """The group of each row of a batch, and how many groups there are so far."""

    ids: np.ndarray
    count: int

    @classmethod
    def single(cls, rows: int) -> Groups:
        return cls(np.zeros(rows, GROUP_ID), 1)

    @classmethod
    def separate(cls, rows: int) -> Groups:
        return cls(np.arange(rows, dtype=GROUP_ID), rows)

    def filter(self, mask: pa.BooleanArray) -> Groups:
        return Groups(self.ids.take(true_rows(mask)), self.count)


@dataclass(frozen=True, slots=True)
class Frames:
    """Groups that may overlap: the rows from each start up to its end. Neither ever decreases."""

    starts: np.ndarray
    ends: np.ndarray

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: slice | np.ndarray) -> Frames:
        return Frames(self.starts[index], self.ends[index])

    @property
    def widths(self) -> np.ndarray:
        return np.asarray(self.ends - self.starts)

    @property
    def only_grow(self) -> bool:
        """Whether each frame either extends the one before or shares no row with it."""
        later = self.starts[1:]
        return bool(np.all((later == self.starts[:-1]) | (later >= self.ends[:-1])))

    def pieces(self) -> Iterator[Frames]:
        """Runs of frames that together hold a bounded number of rows, or are a single frame."""
        piece = np.cumsum(self.widths) // _ROWS_IN_PIECE
        cuts = [0, *(np.flatnonzero(np.diff(piece)) + 1), len(self)]
        return (self[start:end] for start, end in pairwise(cuts))

    def among(self, kept: np.ndarray) -> Frames:
        """The same frames once only the rows flagged in `kept` are left."""
        before = np.concatenate(([0], np.cumsum(kept)))
        return Frames(before[self.starts], before[self.ends])


class Shelf(Protocol):
    """Rows that a state has put on disk."""

    def add(self, arrays: Sequence[pa.Array]) -> None: ...

    def different(self) -> Iterator[list[pa.Array]]:
        """Each different row once, in batches."""

    def sorted_at(self, places: np.ndarray) -> pa.Array:
        """The last column at these places, when the rows are sorted by all columns."""


NewShelf: TypeAlias = Callable[[Sequence[DataType]], Shelf]


class AggregateState(ABC):
    """A running value for each group. A group that got no row has the value of no rows."""

    def __init__(self, part: StatePart) -> None:
        self.args = part.args
        self.types = [arg.type for arg in part.args]

    @property
    @abstractmethod
    def nbytes(self) -> int: ...

    @property
    @abstractmethod
    def exported_type(self) -> DataType:
        """What `export` gives. Stored states are written by it, so it is part of their format."""

    @abstractmethod
    def add(self, groups: Groups, args: Sequence[pa.Array]) -> None:
        """Take in rows."""

    @abstractmethod
    def merge(self, groups: Groups, exported: pa.Array) -> None:
        """Take in what `export` gave for later rows."""

    @abstractmethod
    def export(self, count: int) -> pa.Array:
        """The first `count` groups' values, in a form that can be moved and merged."""

    def result(self, count: int) -> pa.Array:
        """The first `count` groups' values, in the form that an aggregate is finished from."""
        return self.export(count)

    def shelve(self, new_shelf: NewShelf) -> None:  # noqa: B027
        """Move rows to disk, if `result` can do with them there. `export` is then never called."""

    def slide(self, frames: Frames, args: Sequence[pa.Array]) -> pa.Array | None:
        """`result` for frames, where there is a way that does not visit each row of each."""
        return None


@dataclass(frozen=True)
class StatePart:
    """Describes a state. Aggregates that need equal parts, as sum and avg do, share one."""

    state: Callable[..., AggregateState]
    args: tuple[Column, ...] = ()
    options: tuple[object, ...] = ()

    def start(self) -> AggregateState:
        return self.state(self, *self.options)

    def over(self, frames: Frames, args: Sequence[pa.Array]) -> Iterator[pa.Array]:
        """The state's result for each frame, a piece at a time."""
        overlap = not args or frames.widths.sum() > len(args[0])
        slid = self.start().slide(frames, args) if overlap else None
        if slid is not None:
            return iter([slid])
        return (self._row_by_row(piece, args) for piece in frames.pieces())

    def _row_by_row(self, frames: Frames, args: Sequence[pa.Array]) -> pa.Array:
        widths = frames.widths
        ids = np.repeat(np.arange(len(frames), dtype=GROUP_ID), widths)
        rows = np.arange(len(ids)) + (frames.ends - np.cumsum(widths))[ids]
        state = self.start()
        state.add(Groups(ids, len(frames)), [arg.take(rows) for arg in args])
        return state.result(len(frames))


def as_struct(columns: Sequence[pa.Array]) -> pa.Array:
    """In the layout of a Tuple."""
    return pa.StructArray.from_arrays(columns, [str(n + 1) for n in range(len(columns))])


def grown(array: np.ndarray, length: int, fill: int = 0) -> np.ndarray:
    """The array with at least `length` rows, doubled if it must grow."""
    if length <= len(array):
        return array
    shape = (max(length, 2 * len(array)), *array.shape[1:])
    larger = allocate(math.prod(shape), array.dtype).reshape(shape)
    larger[: len(array)], larger[len(array) :] = array, fill
    return larger
