"""uniqHLL12 and uniqCombined: hashes while there are few, and then a HyperLogLog sketch.

The hashes and the estimates are ClickHouse's, and none depends on the order of the rows.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from shardjoin.semantics.types import STRING, UINT32, UINT64, DataType, array_of, tuple_of
from shardjoin.shard.aggregate.distinct import different_in
from shardjoin.shard.aggregate.kept import as_lists, unlisted
from shardjoin.shard.aggregate.state import Frames, Groups, StatePart, as_struct, grown
from shardjoin.shard.aggregate.stored import foreign_state
from shardjoin.shard.aggregate.tally import Entries
from shardjoin.shard.functions import strings
from shardjoin.shard.keys.jit import kernel
from shardjoin.shard.keys.views import values

_CORRECTED_PRECISION = 17  # the one for which ClickHouse corrects the estimate's bias
_LINEAR_UP_TO = 177_700  # at that precision


@dataclass(frozen=True)
class SketchSize:
    precision: int  # the sketch has two to this power registers
    bits: int  # of a hash
    exact_up_to: int


class HyperLogLog(Entries):
    """A set of hashes for each group, until it is worth a row of registers (Flajolet et al.)."""

    def __init__(self, part: StatePart, size: SketchSize, hash_: Callable[..., np.ndarray]) -> None:
        super().__init__(part, UINT64 if size.bits == 64 else UINT32)
        self._size = size
        self._hash = hash_
        self._rows = np.zeros(0, np.int64)  # each group's row of registers, or -1
        self._registers = np.zeros((0, 1 << size.precision), np.uint8)
        self._used = 0
        self._highest_rank = size.bits - size.precision + 1

    @property
    def nbytes(self) -> int:
        return super().nbytes + self._rows.nbytes + self._registers.nbytes

    @property
    def exported_type(self) -> DataType:
        return tuple_of(array_of(self._key), STRING)

    def add(self, groups: Groups, args: Sequence[pa.Array]) -> None:
        self._put(groups, self._hash(args, self.types).astype(f"u{self._size.bits // 8}"))
        self._bound(groups.count)

    def merge(self, groups: Groups, exported: pa.Array) -> None:
        lists, sketches = exported.flatten()
        (offsets, data), width = strings.parts(sketches), self._registers.shape[1]
        sizes = np.diff(offsets)
        if np.any((sizes != 0) & (sizes != width)) or data.max(initial=0) > self._highest_rank:
            raise foreign_state()
        self._rows = grown(self._rows, groups.count, -1)
        ids = groups.ids[sizes > 0]
        self._give_registers(np.unique(ids))
        for row, sketch in zip(self._rows[ids], data.reshape(-1, width), strict=True):
            np.maximum(self._registers[row], sketch, out=self._registers[row])
        members, hashes = unlisted(groups, lists)
        self._put(members, values(hashes))
        self._bound(groups.count)

    def export(self, count: int) -> pa.Array:
        self._shrink(count)
        rows, (ids, hashes) = self._rows[:count], self._entries()
        offsets = strings.offsets_of((rows >= 0) * self._registers.shape[1])
        sketches = strings.from_parts(offsets, self._registers[rows[rows >= 0]].reshape(-1))
        return as_struct([as_lists(ids, count, hashes), sketches])

    def result(self, count: int) -> pa.Array:
        self._shrink(count)
        counts = np.bincount(self._entries()[0], minlength=count)
        if len(groups := np.flatnonzero(self._rows[:count] >= 0)):
            width = self._highest_rank + 1
            ranks = np.array(
                [np.bincount(self._registers[row], None, width) for row in self._rows[groups]]
            )
            inverses = (ranks[:, 1:] * 0.5 ** np.arange(1, width)).sum(axis=1)
            counts[groups] = _estimates(ranks[:, 0], inverses, self._size)
        return pa.array(counts)

    def slide(self, frames: Frames, args: Sequence[pa.Array]) -> pa.Array | None:
        hashes = self._hash(args, self.types).astype(f"u{self._size.bits // 8}")
        counts = different_in(frames, [pa.array(hashes)], [self._key])
        size = self._size
        if (many := counts > size.exact_up_to).any():
            if not frames.only_grow:
                return None
            wide, large = hashes.astype(np.uint64), frames[many]
            sums = _growing_sketches(wide, size.precision, size.bits, large.starts, large.ends)
            counts[many] = _estimates(*sums, size)
        return pa.array(counts)

    def _give_registers(self, groups: np.ndarray) -> None:
        new = groups[self._rows[groups] < 0]
        self._rows[new] = self._used + np.arange(len(new))
        self._used += len(new)
        self._registers = grown(self._registers, self._used)

    def _put(self, groups: Groups, hashes: np.ndarray) -> None:
        self._rows, ids = grown(self._rows, groups.count, -1), groups.ids
        if self._used:
            rows, size = self._rows[ids], self._size
            _raise(rows, hashes.astype(np.uint64), size.precision, size.bits, self._registers)
            ids, hashes = ids[rows < 0], hashes[rows < 0]
        self._slots(ids, pa.array(hashes))

    def _shrink(self, count: int) -> None:
        self._rows = grown(self._rows, count, -1)
        ids, hashes = self._entries()
        self._give_registers(np.flatnonzero(np.bincount(ids) > self._size.exact_up_to))
        if np.any(self._rows[ids] >= 0):
            self._clear()
            self._put(Groups(ids, count), values(hashes))


def _estimates(empty: np.ndarray, inverses: np.ndarray, size: SketchSize) -> np.ndarray:
    """The harmonic mean of the registers, or by how many are empty while many are.

    `inverses` is the sum of 2^-rank over the registers that are not empty.
    """
    m = 1 << size.precision
    raw = 0.7213 / (1 + 1.079 / m) * m * m / (inverses + empty)
    linear = np.where(empty > 0, m * (np.log(m) - np.log(np.maximum(empty, 1))), raw)
    if size.precision != _CORRECTED_PRECISION:
        estimates = np.where(raw <= 2.5 * m, linear, raw)
    else:
        # ClickHouse looks the bias up in a table here. Ertl's estimator has none to correct.
        share = empty / m
        sigma = share + sum(share ** (2**k) * 2 ** (k - 1) for k in range(1, 32))
        ertl = m * m / (2 * np.log(2)) / (m * sigma + inverses)
        estimates = np.where(linear < _LINEAR_UP_TO, linear, np.where(raw > 5 * m, raw, ertl))
    return np.asarray(estimates + 0.5, np.int64)


@kernel
def _growing_sketches(
    hashes: np.ndarray, precision: int, bits: int, starts: np.ndarray, ends: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """What `_estimates` needs, for frames that only grow."""
    m = 1 << precision
    registers, only_row = np.zeros((1, m), np.uint8), np.zeros(1, np.int64)
    empty, inverses = np.empty(len(starts), np.int64), np.empty(len(starts))
    start = end = used = 0
    total = 0.0
    for frame in range(len(starts)):
        if starts[frame] != start:
            for row in range(start, end):
                registers[0, np.int64(hashes[row]) & (m - 1)] = 0
            start = end = starts[frame]
            used, total = 0, 0.0
        for row in range(end, ends[frame]):
            register = np.int64(hashes[row]) & (m - 1)
            before = np.int64(registers[0, register])
            _raise(only_row, hashes[row : row + 1], precision, bits, registers)
            used += before == 0
            total += 0.5 ** np.int64(registers[0, register]) - (0.5**before if before else 0.0)
        end = ends[frame]
        empty[frame], inverses[frame] = m - used, total
    return empty, inverses


@kernel
def _raise(
    rows: np.ndarray, hashes: np.ndarray, precision: int, bits: int, registers: np.ndarray
) -> None:
    """A hash's low bits choose a register, which keeps the latest first 1 among the others."""
    for at in range(len(rows)):
        if rows[at] >= 0:
            register = np.int64(hashes[at]) & ((1 << precision) - 1)
            rest = np.int64(hashes[at] >> np.uint64(precision)) | 1 << (bits - precision)
            rank = np.int64(registers[rows[at], register])
            if rest & ((1 << rank) - 1) == 0:
                while not rest >> rank & 1:
                    rank += 1
                registers[rows[at], register] = rank + 1
