"""States that are one number for each group: counts, sums and bitwise folds."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

import numpy as np
import pyarrow as pa

from shardjoin.semantics.types import FLOAT64, INT64, DataType, decimal
from shardjoin.shard import wide_integers
from shardjoin.shard.aggregate.state import AggregateState, Frames, Groups, StatePart, grown
from shardjoin.shard.batch import WIDE_DECIMAL
from shardjoin.shard.keys.jit import kernel
from shardjoin.shard.keys.views import from_values, read_only, values, view

# Up to this width a moving sum of floats is added row by row, and so rounds as ClickHouse's does.
_NARROW_FRAME = 32
_MANY_TERMS = 1024  # more, all of one group, are added pairwise, which is vectorised


class Fold(AggregateState):
    """Folds each group's terms into one number, by an operation that also merges."""

    dtype: type[np.number] = np.int64
    identity = 0

    def __init__(self, part: StatePart) -> None:
        super().__init__(part)
        self._totals = np.zeros(0, self.dtype)

    @property
    def nbytes(self) -> int:
        return self._totals.nbytes

    @property
    def exported_type(self) -> DataType:
        return FLOAT64 if self.dtype is np.float64 else INT64

    def add(self, groups: Groups, args: Sequence[pa.Array]) -> None:
        self._fold(groups, self._terms(args))

    def merge(self, groups: Groups, exported: pa.Array) -> None:
        self._fold(groups, values(exported))

    def export(self, count: int) -> pa.Array:
        return from_values(self._totals_for(count)[:count])

    def _totals_for(self, count: int) -> np.ndarray:
        self._totals = grown(self._totals, count, self.identity)
        return self._totals

    def _terms(self, args: Sequence[pa.Array]) -> np.ndarray:
        terms = values(args[0])
        return terms.view(np.int64) if terms.dtype == np.uint64 else terms

    def _fold(self, groups: Groups, terms: np.ndarray) -> None:
        if groups.count == 1 and len(terms) > _MANY_TERMS:
            with np.errstate(all="ignore"):
                self._totals_for(1)[:1] += terms.sum(dtype=self.dtype)
        else:
            _add(groups.ids, read_only(terms), self._totals_for(groups.count))


class IntegerSum(Fold):
    """Wraps at 64 bits, where signed and unsigned sums have the same bits."""

    def slide(self, frames: Frames, args: Sequence[pa.Array]) -> pa.Array:
        before = np.concatenate(([0], np.cumsum(self._terms(args), dtype=np.int64)))
        return pa.array(before[frames.ends] - before[frames.starts])


class Count(Fold):
    def add(self, groups: Groups, args: Sequence[pa.Array]) -> None:
        if groups.count == 1:
            self._totals_for(1)[0] += len(groups.ids)
        else:
            _count(groups.ids, self._totals_for(groups.count))

    def slide(self, frames: Frames, args: Sequence[pa.Array]) -> pa.Array:
        return pa.array(frames.widths)


ROWS = StatePart(Count)


class FloatSum(Fold):
    """The sum of the product of the arguments."""

    dtype = np.float64

    def _terms(self, args: Sequence[pa.Array]) -> np.ndarray:
        factors = (as_floats(a, t.scale) for a, t in zip(args, self.types, strict=True))
        with np.errstate(all="ignore"):
            return reduce(np.multiply, factors)

    def slide(self, frames: Frames, args: Sequence[pa.Array]) -> pa.Array | None:
        # Not a difference of running sums: one huge or infinite term would spoil all after it.
        if frames.only_grow:
            return pa.array(_running_sums(self._terms(args), frames.starts, frames.ends))
        if frames.widths.max() <= _NARROW_FRAME:
            return None
        return pa.array(_fold_by_doubling(np.add, self._terms(args), frames))


class Bits(Fold):
    def __init__(self, part: StatePart, operation: np.ufunc) -> None:
        super().__init__(part)
        self._operation = operation
        self.identity = operation.identity

    def _terms(self, args: Sequence[pa.Array]) -> np.ndarray:
        return values(args[0]).astype(np.int64, copy=False)

    def _fold(self, groups: Groups, terms: np.ndarray) -> None:
        self._operation.at(self._totals_for(groups.count), groups.ids, terms)

    def slide(self, frames: Frames, args: Sequence[pa.Array]) -> pa.Array:
        return pa.array(_fold_by_doubling(self._operation, self._terms(args), frames))


class WideSum(AggregateState):
    """Wraps at 128 bits, kept as a low and a high word."""

    def __init__(self, part: StatePart) -> None:
        super().__init__(part)
        self._totals = np.zeros((0, 2), np.uint64)

    @property
    def nbytes(self) -> int:
        return self._totals.nbytes

    @property
    def exported_type(self) -> DataType:
        return decimal(38, 0)

    def add(self, groups: Groups, args: Sequence[pa.Array]) -> None:
        self.merge(groups, args[0])

    def merge(self, groups: Groups, exported: pa.Array) -> None:
        self._totals = grown(self._totals, groups.count)
        if exported.type == WIDE_DECIMAL:
            _add_wide(groups.ids, _words(exported), self._totals)
        else:
            _add_widening(groups.ids, values(exported), self._totals)

    def export(self, count: int) -> pa.Array:
        return _from_words(grown(self._totals, count)[:count])

    def slide(self, frames: Frames, args: Sequence[pa.Array]) -> pa.Array:
        terms = _words(args[0].cast(WIDE_DECIMAL))
        before = np.zeros((len(terms) + 1, 2), np.uint64)
        np.cumsum(terms, axis=0, out=before[1:])
        before[1:, 1] += np.cumsum(before[1:, 0] < before[:-1, 0], dtype=np.uint64)  # the carries
        at_ends, at_starts = before[frames.ends], before[frames.starts]
        sums = at_ends - at_starts
        sums[:, 1] -= at_ends[:, 0] < at_starts[:, 0]
        return _from_words(sums)


def _words(array: pa.Array) -> np.ndarray:
    """Each wide decimal's low and high word."""
    return view(array.buffers()[1], np.uint64, 2 * array.offset, 2 * len(array)).reshape(-1, 2)


def _from_words(words: np.ndarray) -> pa.Array:
    return pa.Array.from_buffers(WIDE_DECIMAL, len(words), [None, pa.py_buffer(words)])


def as_floats(array: pa.Array, scale: int = 0) -> np.ndarray:
    """Numbers of any layout as Float64, divided by ten to the power `scale`."""
    if array.type == WIDE_DECIMAL:
        low, high = _words(array).view(np.int64).T
        # With the low word read as signed, what fits in it leaves nothing in the high one.
        floats = (high.astype(np.float64) + (low < 0)) * 2.0**64 + low
    elif wide_integers.is_wide(array.type):
        floats = wide_integers.to_numbers(array).astype(np.float64)
    else:
        floats = values(array).astype(np.float64, copy=False)
    return np.asarray(floats / float(10**scale) if scale else floats)


def _fold_by_doubling(operation: np.ufunc, terms: np.ndarray, frames: Frames) -> np.ndarray:
    """Fold each frame from one stretch for each bit of its width."""
    totals = np.full(len(frames), operation.identity, terms.dtype)
    positions, widths = frames.starts.copy(), frames.widths
    stretches = terms  # the fold of `length` terms from each row on
    with np.errstate(all="ignore"):
        for bit in range(int(widths.max()).bit_length()):
            length = 1 << bit
            chosen = np.flatnonzero(widths & length)
            totals[chosen] = operation(totals[chosen], stretches[positions[chosen]])
            positions[chosen] += length
            stretches = operation(stretches[:-length], stretches[length:])
    return totals


# Group numbers index as unsigned, which spares numba the test for a negative index.


@kernel
def _count(ids: np.ndarray, totals: np.ndarray) -> None:
    for row in range(len(ids)):
        totals[np.uint32(ids[row])] += 1


@kernel
def _add(ids: np.ndarray, terms: np.ndarray, totals: np.ndarray) -> None:
    for row in range(len(ids)):
        totals[np.uint32(ids[row])] += terms[row]


@kernel
def _add_widening(ids: np.ndarray, terms: np.ndarray, totals: np.ndarray) -> None:
    for row in range(len(ids)):
        group, term = np.uint32(ids[row]), terms[row]
        low = totals[group, 0] + np.uint64(term)
        totals[group, 0] = low
        # The carry and the term's sign nearly always cancel, so the high word is seldom touched.
        step = np.int64(low < np.uint64(term)) + (term >> 63)
        if step:
            totals[group, 1] += np.uint64(step)


@kernel
def _add_wide(ids: np.ndarray, terms: np.ndarray, totals: np.ndarray) -> None:
    for row in range(len(ids)):
        group = np.uint32(ids[row])
        low = totals[group, 0] + terms[row, 0]
        totals[group, 0] = low
        totals[group, 1] += terms[row, 1] + np.uint64(low < terms[row, 0])


@kernel
def _running_sums(terms: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    sums = np.empty(len(starts))
    total, row = 0.0, 0
    for frame in range(len(starts)):
        if frame == 0 or starts[frame] != starts[frame - 1]:
            total, row = 0.0, starts[frame]
        while row < ends[frame]:
            total += terms[row]
            row += 1
        sums[frame] = total
    return sums
