"""Summaries that fuse neighbouring values into weighted means: the t-digest and the histogram.

Making them only at the end, from sorted values, keeps them independent of the order of the rows.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from shardjoin.semantics.errors import Code, Error
from shardjoin.shard.aggregate.bins import Bins
from shardjoin.shard.aggregate.collected import Collected, Keep
from shardjoin.shard.aggregate.kept import by_group, unlisted
from shardjoin.shard.aggregate.quantiles import interpolate
from shardjoin.shard.aggregate.state import Groups, StatePart, as_struct
from shardjoin.shard.aggregate.sums import as_floats
from shardjoin.shard.aggregate.tally import weights_of
from shardjoin.shard.keys.jit import kernel

_DIGEST_ERROR = float(np.float32(0.01))
_DIGESTED_AT_ONCE = 2048  # past so many values ClickHouse's digest depends on their order


class DigestQuantiles(Collected):
    """Dunning's t-digest of a group's first values.

    Its result is a struct with a field for each level, NULL if there were no values or more.
    """

    def __init__(self, part: StatePart, levels: tuple[float, ...]) -> None:
        super().__init__(part, _DIGESTED_AT_ONCE + 1, Keep.FIRST)
        self._levels = levels

    def result(self, count: int) -> pa.Array:
        groups, rows = unlisted(Groups.separate(count), self.export(count))
        args = rows.flatten()
        with np.errstate(all="ignore"):
            means, weights = as_floats(args[0]).astype(np.float32), weights_of(args)
        few = np.bincount(groups.ids, minlength=count) <= _DIGESTED_AT_ONCE
        counted = np.flatnonzero(few[groups.ids] & (weights > 0) & ~np.isnan(means))
        ascending = counted[np.argsort(means[counted], kind="stable")]
        starts, order = by_group(groups.ids[ascending], count)
        means, weights = means[ascending[order]], weights[ascending[order]].astype(np.float64)
        ends = _digest(starts, means, weights)
        found = (_read_digest(starts, ends, means, weights, level) for level in self._levels)
        return as_struct([pa.array(column, mask=np.diff(starts) == 0) for column in found])


class Histogram(Bins):
    """Ben-Haim and Tom-Tov's. Its result is a list of (lower bound, upper bound, height)."""

    def __init__(self, part: StatePart, most: int) -> None:
        super().__init__(part)
        self._most = most

    def add(self, groups: Groups, args: Sequence[pa.Array]) -> None:
        if not np.isfinite(as_floats(args[0])).all():
            raise Error(Code.INCORRECT_DATA, "Function histogram cannot take inf or nan")
        super().add(groups, args)

    def result(self, count: int) -> pa.Array:
        bins = self.sorted_bins(count)
        means, weights = interpolate(bins.lows, bins.highs, np.array(0.5)), bins.weights
        offsets = _fuse_groups(bins.offsets, means, weights, self._most)
        means, weights = means[: offsets[-1]], weights[: offsets[-1]]
        filled = np.flatnonzero(np.diff(offsets))
        firsts, lasts = offsets[filled], offsets[filled + 1] - 1
        lower, upper = ((means + np.roll(means, step)) / 2 for step in (1, -1))
        left, right = ((3 * weights + np.roll(weights, step)) / 4 for step in (1, -1))
        lower[firsts], left[firsts] = bins.lows[bins.offsets[filled]], weights[firsts]
        upper[lasts], right[lasts] = bins.highs[bins.offsets[filled + 1] - 1], weights[lasts]
        bars = as_struct([pa.array(lower), pa.array(upper), pa.array((left + right) / 2)])
        return pa.LargeListArray.from_arrays(offsets, bars)


@kernel
def _digest(starts: np.ndarray, means: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Fuses each group's points in place, and gives where its centroids end.

    A centroid at quantile q may hold 4 q (1 - q) times the error's share of the whole weight.
    """
    ends = starts[:-1].copy()
    for group in range(len(ends)):
        last, end = starts[group], starts[group + 1]
        if last == end:
            continue
        total, before, mean = weights[last:end].sum(), 0.0, np.float64(means[last])
        for point in range(last + 1, end):
            left = (before + weights[last] / 2) / total
            right = (before + weights[last] + weights[point] / 2) / total
            allowed = total * _DIGEST_ERROR * 4 * min(left * (1 - left), right * (1 - right))
            same = mean == means[point]
            can_fuse = same or not (np.isinf(mean) or np.isinf(means[point]))
            if can_fuse and weights[last] + weights[point] <= allowed:
                weights[last] += weights[point]
                if not same:
                    mean += weights[point] * (means[point] - mean) / weights[last]
                means[last] = mean
            else:
                before += weights[last]
                last += 1
                means[last], weights[last] = means[point], weights[point]
                mean = np.float64(means[last])
        ends[group] = last + 1
    return ends


@kernel
def _read_digest(
    starts: np.ndarray, ends: np.ndarray, means: np.ndarray, weights: np.ndarray, level: float
) -> np.ndarray:
    """Interpolates between centroids' middles. One of a single point has no spread."""
    found = np.zeros(len(ends))
    for group in range(len(ends)):
        start, end = starts[group], ends[group]
        wanted, before, previous = level * weights[start:end].sum(), 0.0, 0.0
        for at in range(start, end):
            middle, prior = before + weights[at] / 2, max(at - 1, start)
            found[group] = means[at]
            if middle >= wanted:
                left = previous + 0.5 * (weights[prior] == 1)
                right = middle - 0.5 * (weights[at] == 1)
                if wanted <= left:
                    found[group] = means[prior]
                elif wanted < right:
                    origin = np.float32(left)
                    share = np.float64((np.float32(wanted) - origin) / (np.float32(right) - origin))
                    found[group] = (1 - share) * means[prior] + share * means[at]
                break
            before, previous = before + weights[at], middle
    return found


@kernel
def _fuse_groups(
    offsets: np.ndarray, means: np.ndarray, weights: np.ndarray, most: int
) -> np.ndarray:
    """Leaves each group at most so many points, packed at the front, and gives their offsets."""
    fused = np.zeros(len(offsets), np.int64)
    for group in range(len(offsets) - 1):
        start = end = fused[group]
        for point in range(offsets[group], offsets[group + 1]):
            means[end], weights[end] = means[point], weights[point]
            end += 1
            if end - start >= 2 * most or point + 1 == offsets[group + 1]:
                while end - start > most:
                    _fuse_nearest(means[start:end], weights[start:end])
                    end -= 1
        fused[group + 1] = end
    return fused


@kernel
def _fuse_nearest(means: np.ndarray, weights: np.ndarray) -> None:
    left = 0
    for at in range(1, len(means) - 1):
        if means[at + 1] - means[at] < means[left + 1] - means[left]:
            left = at
    weights[left] += weights[left + 1]
    means[left] += weights[left + 1] * (means[left + 1] - means[left]) / weights[left]
    for at in range(left + 1, len(means) - 1):
        means[at], weights[at] = means[at + 1], weights[at + 1]
