"""Quantiles from a tally. The approximate ones round each value first, so that few differ.

Each state's result is a struct with a field for each level, NULL for no rows.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from shardjoin.semantics.types import FLOAT32, FLOAT64, UINT16, DataType
from shardjoin.shard.aggregate.choice import pick
from shardjoin.shard.aggregate.quantiles import not_nan
from shardjoin.shard.aggregate.state import Groups, StatePart, as_struct
from shardjoin.shard.aggregate.sums import as_floats
from shardjoin.shard.aggregate.tally import Tally, group_totals, reaching
from shardjoin.shard.functions.hashing import int_hash32

# quantileTiming, in milliseconds: exact below the first, in steps up to the second, then cut off.
_EXACT_MS, _MOST_MS, _STEP_MS = 1024, 30_000, 16
_FEW_TIMINGS, _FEW_WEIGHTED_TIMINGS = 5672, 31  # up to so many are not rounded at all


class WeightedQuantiles(Tally):
    """The least value at which the running weight reaches the level's share of the whole."""

    key: DataType | None = None

    def __init__(self, part: StatePart, levels: tuple[float, ...]) -> None:
        super().__init__(part, self.key)
        self._levels = levels

    def add(self, groups: Groups, args: Sequence[pa.Array]) -> None:
        if not (counted := self._counted(args[0])).all():
            mask = pa.array(counted)
            groups, args = groups.filter(mask), [arg.filter(mask) for arg in args]
        with np.errstate(all="ignore"):
            super().add(groups, [self._rounded(args[0]), *args[1:]])

    def result(self, count: int) -> pa.Array:
        if self._shelf:
            shelf = self._shelf.ascending([0])
            offsets, weights = shelf.offsets(count), shelf.mapped(1, np.float64)
            totals, at = self._shelved_totals(shelf, count), partial(shelf.take, 0)
        else:
            offsets, order = self._ascending(count)
            weights = self._weights[order].astype(np.float64)
            totals, at = (
                group_totals(offsets, weights),
                partial(pick, self._entries()[1].take(order)),
            )
        entries = (reaching(offsets, weights, self._target(q, totals))[0] for q in self._levels)
        return as_struct([self._shown(at(found), totals) for found in entries])

    def _counted(self, array: pa.Array) -> np.ndarray:
        return not_nan(array)

    def _rounded(self, array: pa.Array) -> pa.Array:
        return array

    def _target(self, level: float, totals: np.ndarray) -> np.ndarray:
        return np.asarray(np.ceil(totals * level))

    def _shown(self, keys: pa.Array, totals: np.ndarray) -> pa.Array:
        return keys


class BFloat16Quantiles(WeightedQuantiles):
    """Keeps the first 16 bits of a Float32."""

    key = FLOAT32

    def _rounded(self, array: pa.Array) -> pa.Array:
        bits = as_floats(array).astype(np.float32).view(np.uint32)
        return pa.array((bits & np.uint32(0xFFFF0000)).view(np.float32))


class LogarithmicQuantiles(WeightedQuantiles):
    """DDSketch (Masson, Rim and Lee): buckets that grow by a ratio bound the relative error."""

    key = FLOAT64

    def __init__(self, part: StatePart, levels: tuple[float, ...], accuracy: float) -> None:
        super().__init__(part, levels)
        self._accuracy = accuracy

    def _counted(self, array: pa.Array) -> np.ndarray:
        return np.asarray(np.isfinite(as_floats(array)))

    def _rounded(self, array: pa.Array) -> pa.Array:
        numbers = as_floats(array)
        scale = 1 / math.log((1 + self._accuracy) / (1 - self._accuracy))
        bounds = np.exp(np.trunc(np.log(np.abs(numbers)) * scale) / scale)
        return pa.array(np.sign(numbers) * bounds * (1 + self._accuracy))

    def _target(self, level: float, totals: np.ndarray) -> np.ndarray:
        return np.asarray(np.floor(level * (totals - 1)) + 1)


class TimingQuantiles(WeightedQuantiles):
    """Whole milliseconds. It rounds only at the end, since a few values are given exactly."""

    key = UINT16

    def _counted(self, array: pa.Array) -> np.ndarray:
        numbers = as_floats(array)
        return np.asarray((numbers >= 0) & (numbers <= 2.0**63))

    def _rounded(self, array: pa.Array) -> pa.Array:
        return pa.array(np.minimum(as_floats(array), _MOST_MS).astype(np.uint16))

    def _are_few(self, totals: np.ndarray) -> np.ndarray:
        return np.asarray(totals <= (_FEW_WEIGHTED_TIMINGS if len(self.args) > 1 else _FEW_TIMINGS))

    def _target(self, level: float, totals: np.ndarray) -> np.ndarray:
        exact = np.minimum(np.floor(totals * level) + 1, totals)
        rounded = np.maximum(super()._target(level, totals), 1)
        return np.asarray(np.where(self._are_few(totals), exact, rounded))

    def _shown(self, keys: pa.Array, totals: np.ndarray) -> pa.Array:
        times = np.asarray(keys.fill_null(0)).astype(np.int64)
        steps = np.maximum(times - _EXACT_MS, 0) // _STEP_MS
        # ClickHouse shifts each step by a hash of its number, so that it does not look exact.
        shifts = int_hash32(steps.astype(np.uint64), salt=0).astype(np.int64) % _STEP_MS
        rounded = _EXACT_MS + steps * _STEP_MS + shifts - _STEP_MS // 2
        as_it_is = self._are_few(totals) | (times < _EXACT_MS) | (times >= _MOST_MS)
        return pa.array(np.where(as_it_is, times, rounded), mask=totals == 0)
