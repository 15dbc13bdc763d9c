"""Inequalities in ON: a key's rows are sorted, so that a left row tries only a stretch of them.

The whole condition is still tried on each candidate. So the stretch only has to hold every match,
and floats, which keep the order of any numbers but not all their differences, serve for all types.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from shardjoin.semantics.expr import Call, Column, Expr, columns_in, conjuncts
from shardjoin.semantics.functions import can_fail, is_deterministic
from shardjoin.semantics.types import DataType
from shardjoin.shard.batch import Batch
from shardjoin.shard.functions import evaluate
from shardjoin.shard.functions.calendar import has_clock
from shardjoin.shard.functions.vectors import numbers
from shardjoin.shard.join.index import CandidateRanges, Index, KeyGroups
from shardjoin.shard.join.sides import RunningJoin
from shardjoin.shard.keys.jit import kernel
from shardjoin.shard.keys.views import Rows, from_values, nulls
from shardjoin.shard.keys.words import Direction, to_ordered_words
from shardjoin.shard.sort.radix import sorted_order

_Floats: TypeAlias = NDArray[np.float64]

MANY_CANDIDATES = 16  # for a left row, from which sorting them pays
_FIRST_IS_LESS = {"less": True, "lessOrEquals": True, "greater": False, "greaterOrEquals": False}


class Bound(NamedTuple):
    left: Expr
    right: Expr
    is_upper: bool  # the right value is at most the left, else at least


def banded(join: RunningJoin, index: Index, right: Batch) -> Index:
    """The index, or a BandIndex where that is exact and saves work."""
    rules = join.rules
    takes_first = rules.left_once and (rules.right_once or join.right.output)
    if takes_first or index.unique or not (bounds := list(_bounds(join))):
        return index
    sizes = np.diff(index.groups.bounds).astype(np.float64)
    many = np.square(sizes).sum() >= MANY_CANDIDATES * right.rows
    return BandIndex(index, right, bounds) if many else index


class BandIndex(Index):
    """Rows are in the order of the first bound's values. For each bound it keeps the least value
    from each row on, or the greatest up to it: those ascend, even where intervals overlap."""

    def __init__(self, index: Index, right: Batch, bounds: Sequence[Bound]) -> None:
        super().__init__(index.key, index.table, right.rows)
        leaders, values = index.table.leaders, [_floats(b.right, right) for b in bounds]
        assert leaders is not None
        words = leaders.astype(np.int64), to_ordered_words(from_values(values[0]), Direction())
        rows = sorted_order([partial(from_values, w) for w in words], right.rows, lambda: None)
        self.groups = KeyGroups(index.groups.bounds, rows[np.count_nonzero(leaders < 0) :])
        self._envelopes = [(b, v[self.groups.rows]) for b, v in zip(bounds, values, strict=True)]
        for bound, envelope in self._envelopes:
            envelope[np.isnan(envelope)] = np.inf if bound.is_upper else -np.inf
            _make_ascending(envelope, self.groups.bounds, bound.is_upper)

    @property
    def method(self) -> str:
        return f"{self.table.method}, sorted for inequalities"

    def ranges(self, left: Batch, leaders: Rows) -> CandidateRanges:
        ranges = super().ranges(left, leaders)
        for bound, envelope in self._envelopes:
            _narrow(_floats(bound.left, left), envelope, bound.is_upper, *ranges)
        return ranges


def _bounds(join: RunningJoin) -> Iterator[Bound]:
    left, right = join.left.residual, join.right.residual
    for test in conjuncts(join.node.residual):
        if isinstance(test, Call) and test.name in _FIRST_IS_LESS and _is_usable(test):
            (first, second), is_less = test.args, _FIRST_IS_LESS[test.name]
            for bound in Bound(first, second, not is_less), Bound(second, first, is_less):
                if _is_of(bound.left, left) and _is_of(bound.right, right):
                    yield bound


def _is_usable(test: Call) -> bool:
    """Its sides are evaluated for every row, and compared as they are stored."""
    is_harmless = is_deterministic(test) and not can_fail(test)
    return is_harmless and _count_alike(*(arg.type for arg in test.args))


def _count_alike(a: DataType, b: DataType) -> bool:
    are_moments = a.is_temporal and b.is_temporal and has_clock(a) == has_clock(b)
    return a.scale == b.scale and (are_moments or (a.is_number and b.is_number))


def _is_of(expr: Expr, side: Collection[Column]) -> bool:
    return bool(read := columns_in(expr)) and read.issubset(side)


def _floats(expr: Expr, batch: Batch) -> _Floats:
    """NULL is NaN, which also matches nothing."""
    array = evaluate(expr, batch)
    floats = numbers(array).astype(np.float64)
    if (missing := nulls(array)) is not None:
        floats[missing] = np.nan
    return floats


@kernel
def _make_ascending(values: _Floats, bounds: Rows, from_end: bool) -> None:
    for group in range(len(bounds) - 1):
        start, end = bounds[group], bounds[group + 1]
        for step in range(1, end - start):
            if from_end:
                values[end - step - 1] = min(values[end - step - 1], values[end - step])
            else:
                values[start + step] = max(values[start + step], values[start + step - 1])


@kernel
def _narrow(left: _Floats, envelope: _Floats, is_upper: bool, starts: Rows, ends: Rows) -> None:
    for i in range(len(left)):
        low, high = starts[i], ends[i]
        while low < high:
            middle = (low + high) >> 1
            if envelope[middle] <= left[i] if is_upper else not envelope[middle] >= left[i]:
                low = middle + 1
            else:
                high = middle
        (ends if is_upper else starts)[i] = low
