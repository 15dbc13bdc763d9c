"""What every aggregate is made of: states, each with one running value for each group."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from shardjoin.semantics.expr import Column
from shardjoin.semantics.types import DataType
from shardjoin.shard.aggregate.shelf import Shelves
from shardjoin.shard.keys.take import true_rows
from shardjoin.shard.keys.views import allocate

GROUP_ID = np.int32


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

    def among(self, kept: np.ndarray) -> Frames:
        """The same frames once only the rows flagged in `kept` are left."""
        before = np.concatenate(([0], np.cumsum(kept)))
        return Frames(before[self.starts], before[self.ends])

    def of_elements(self, offsets: np.ndarray) -> Frames:
        """The same frames once each row's list is laid out as rows."""
        return Frames(offsets[self.starts], offsets[self.ends])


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

    def shelve(self, shelves: Shelves) -> None:  # noqa: B027
        """Move rows to disk. From then on, this is also called before `export` or `result`."""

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
