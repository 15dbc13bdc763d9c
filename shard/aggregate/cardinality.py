"""uniq: a count of different values in bounded memory.

It keeps hashes, all while there are few. The hashes and the estimates are ClickHouse's, and
none depends on the order of the rows, so the counts are its counts on any number of shards.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from shardjoin.semantics.types import UINT8, UINT32, DataType, array_of, tuple_of
from shardjoin.shard.aggregate.distinct import different_in
from shardjoin.shard.aggregate.kept import as_lists, unlisted
from shardjoin.shard.aggregate.state import Frames, Groups, StatePart, as_struct, grown
from shardjoin.shard.aggregate.stored import foreign_state
from shardjoin.shard.aggregate.tally import Entries
from shardjoin.shard.aggregate.value_hashes import sampling_hash
from shardjoin.shard.functions.lists import Lists
from shardjoin.shard.keys.jit import kernel
from shardjoin.shard.keys.views import read_only, values

_MOST_SAMPLED = 1 << 16
_MOST_RECENT = 1 << 18
_MOST_SKIPPED_BITS = 16  # then all 32-bit hashes fit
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

    def slide(self, frames: Frames, args: Sequence[pa.Array]) -> pa.Array:
        return _sliding_estimates(frames, sampling_hash(args, self.types), np.zeros(len(frames)))

    def slide_merged(self, frames: Frames, exported: pa.Array) -> pa.Array:
        """`slide`, for frames of exported states."""
        skipped, hashes = values(exported.flatten()[0]), Lists.of(exported.flatten()[1])
        if (most := skipped.max(initial=0)) > _MOST_SKIPPED_BITS:
            raise foreign_state()
        least = np.zeros(len(frames))
        for bits in range(most):
            least += frames.among(skipped > bits).widths > 0
        frames = frames.of_elements(hashes.offsets)
        return _sliding_estimates(frames, values(hashes.elements), least)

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


def _sliding_estimates(frames: Frames, hashes: np.ndarray, least_skipped: np.ndarray) -> pa.Array:
    def samples(frames: Frames, hashes: np.ndarray) -> Iterator[np.ndarray]:
        for bits in itertools.count():
            yield different_in(frames, [pa.array(hashes)], [UINT32])
            kept = hashes >> bits & 1 == 0
            frames, hashes = frames.among(kept), hashes[kept]

    return first_small_sample(samples(frames, hashes), least_skipped)


def first_small_sample(samples: Iterator[np.ndarray], least_skipped: np.ndarray) -> pa.Array:
    """Each frame's estimate. The samples count its hashes that end in 0, 1, 2… zero bits."""
    estimates, bits = np.full(len(least_skipped), -1), 0
    while (estimates < 0).any():
        counts = next(samples)
        fits = (estimates < 0) & (counts <= _MOST_SAMPLED) & (least_skipped <= bits)
        sizes, places = np.unique(counts[fits], return_inverse=True)
        found = [_extrapolate(size, bits) if bits else size for size in sizes.tolist()]
        estimates[fits] = np.array(found, np.int64)[places]
        bits += 1
    return pa.array(estimates)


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
