"""Counts of different values in bounded memory: uniq, uniqHLL12 and uniqCombined.

All keep hashes, exactly while there are few. The hashes and the estimates are ClickHouse's, and
none depends on the order of the rows, so the counts are its counts on any number of shards.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from shardjoin.semantics.types import STRING, UINT8, UINT32, UINT64, DataType, array_of, tuple_of
from shardjoin.shard.aggregate.kept import as_lists, unlisted
from shardjoin.shard.aggregate.state import Groups, StatePart, as_struct, grown
from shardjoin.shard.aggregate.stored import foreign_state
from shardjoin.shard.aggregate.tally import Entries
from shardjoin.shard.aggregate.value_hashes import sampling_hash
from shardjoin.shard.functions import strings
from shardjoin.shard.keys.jit import kernel
from shardjoin.shard.keys.views import read_only, values

_MOST_SAMPLED = 1 << 16
_MOST_RECENT = 1 << 18
_MOST_SKIPPED_BITS = 16  # then all 32-bit hashes fit
_CORRECTED_PRECISION = 17  # the one for which ClickHouse corrects the estimate's bias
_LINEAR_UP_TO = 177_700  # at that precision
_CASTAGNOLI = 0x82F63B78


class SampledHashes(Entries):
    """Keeps the hashes that end in so many zero bits that at most 65,536 are left."""

    def __init__(self, part: StatePart) -> None:
        super().__init__(part, UINT32)
        self._skipped = np.zeros(0, np.uint8)  # bits, for each group
        self._recent = np.zeros(0, np.int64)  # a cache of entries, which spares most look-ups

    @property
    def nbytes(self) -> int:
        return super().nbytes + self._skipped.nbytes + self._recent.nbytes

    @property
    def exported_type(self) -> DataType:
        return tuple_of(UINT8, array_of(UINT32))

    def add(self, groups: Groups, args: Sequence[pa.Array]) -> None:
        self._put(groups, sampling_hash(args, self.types))

    def merge(self, groups: Groups, exported: pa.Array) -> None:
        skipped, lists = exported.flatten()
        if values(skipped).max() > _MOST_SKIPPED_BITS:
            raise foreign_state()
        self._skipped = grown(self._skipped, groups.count)
        np.maximum.at(self._skipped, groups.ids, values(skipped))
        groups, hashes = unlisted(groups, lists)
        self._put(groups, values(hashes))

    def export(self, count: int) -> pa.Array:
        self._shrink(count)
        ids, hashes = self._entries()
        return as_struct([pa.array(self._skipped[:count]), as_lists(ids, count, hashes)])

    def result(self, count: int) -> pa.Array:
        self._shrink(count)
        counts = np.bincount(self._entries()[0], minlength=count)
        for group in np.flatnonzero(self._skipped[:count]):
            counts[group] = _extrapolate(int(counts[group]), int(self._skipped[group]))
        return pa.array(counts)

    def _sampled(self, ids: np.ndarray, hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not self._skipped.any():
            return ids, hashes
        kept = np.flatnonzero(hashes & ((np.uint32(1) << self._skipped[ids]) - np.uint32(1)) == 0)
        return ids[kept], hashes[kept]

    def _put(self, groups: Groups, hashes: np.ndarray) -> None:
        self._skipped = grown(self._skipped, groups.count)
        if len(self._recent) < (wanted := min(len(hashes), _MOST_RECENT)):
            self._recent = np.full(1 << (wanted - 1).bit_length(), -1)
        ids, hashes = _unseen(groups.ids, read_only(hashes), self._skipped, self._recent)
        self._slots(ids, pa.array(hashes))
        self._bound(groups.count)

    def _shrink(self, count: int) -> None:
        self._skipped = grown(self._skipped, count)
        ids, keys = self._entries()
        ids, hashes = self._sampled(ids, values(keys))
        while len(crowded := np.flatnonzero(np.bincount(ids) > _MOST_SAMPLED)):
            self._skipped[crowded] += 1
            ids, hashes = self._sampled(ids, hashes)
        if len(ids) < len(keys):
            self._clear()
            self._slots(ids, pa.array(hashes))


@kernel
def _unseen(
    ids: np.ndarray, hashes: np.ndarray, skipped: np.ndarray, recent: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The rows that are in their group's sample, but for some that came before."""
    new_ids, new_hashes, count = np.empty_like(ids), np.empty(len(hashes), np.uint32), 0
    for row in range(len(ids)):
        group, hash_ = np.int64(ids[row]), np.int64(hashes[row])
        entry, bits = group << 32 | hash_, skipped[np.uint64(group)]
        if hash_ & (1 << bits) - 1 == 0:
            slot = np.uint64((hash_ >> bits) + group * 40503 & len(recent) - 1)
            new_ids[count], new_hashes[count] = group, hash_
            count += recent[slot] != entry
            recent[slot] = entry
    return new_ids[:count], new_hashes[:count]


def _extrapolate(sampled: int, skipped: int) -> int:
    """Fills the low bits from a checksum, and allows for collisions among 32-bit hashes."""
    checksum = 0xFFFFFFFF ^ sampled
    for _ in range(64):
        checksum = checksum >> 1 ^ _CASTAGNOLI * (checksum & 1)
    estimate = min((sampled << skipped) + checksum % (1 << skipped), 2**32 - 1)
    return round(2.0**32 * float(np.log(2.0**32) - np.log(2.0**32 - estimate)))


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
        for group in np.flatnonzero(self._rows[:count] >= 0):
            counts[group] = _estimate(self._registers[self._rows[group]], self._size) + 0.5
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


def _estimate(registers: np.ndarray, size: SketchSize) -> float:
    """The harmonic mean of the registers, or by how many are empty while many are."""
    ranks, m = np.bincount(registers), len(registers)
    inverses = ranks * 0.5 ** np.arange(len(ranks))
    raw = float(0.7213 / (1 + 1.079 / m) * m * m / inverses.sum())
    linear = float(m * (np.log(m) - np.log(ranks[0]))) if ranks[0] else raw
    if size.precision != _CORRECTED_PRECISION:
        return linear if raw <= 2.5 * m else raw
    if linear < _LINEAR_UP_TO:
        return linear
    if raw > 5 * m:
        return raw
    # ClickHouse looks the bias up in a table here. Ertl's estimator has none to correct.
    empty = ranks[0] / m
    sigma = empty + sum(empty ** (2**k) * 2 ** (k - 1) for k in range(1, 32))
    return float(m * m / (2 * np.log(2)) / (m * sigma + inverses[1:].sum()))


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
