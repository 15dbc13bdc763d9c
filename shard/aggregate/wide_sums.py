"""Sums and bitwise folds of numbers of 128 and 256 bits, in Python's integers."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from shardjoin.semantics.types import DataType, Kind, integer
from shardjoin.shard import wide_integers
from shardjoin.shard.aggregate.state import AggregateState, Frames, Groups, StatePart
from shardjoin.shard.batch import layout

_BYTES_OF_A_TOTAL = 72  # a pointer, and the integer that it points to


class WideIntegerFold(AggregateState):
    """Its totals wrap to the width of the argument when they are exported."""

    def __init__(self, part: StatePart, operation: np.ufunc) -> None:
        super().__init__(part)
        self._operation = operation
        self._totals = np.zeros(0, object)

    @property
    def nbytes(self) -> int:
        return len(self._totals) * _BYTES_OF_A_TOTAL

    @property
    def exported_type(self) -> DataType:
        (type_,) = self.types
        return integer(True, 256) if type_.kind is Kind.DECIMAL else type_.plain

    def add(self, groups: Groups, args: Sequence[pa.Array]) -> None:
        self.merge(groups, args[0])

    def merge(self, groups: Groups, exported: pa.Array) -> None:
        terms = wide_integers.to_numbers(exported)
        self._operation.at(self._totals_for(groups.count), groups.ids, terms)

    def export(self, count: int) -> pa.Array:
        return self._wrapped(self._totals_for(count)[:count])

    def slide(self, frames: Frames, args: Sequence[pa.Array]) -> pa.Array | None:
        if self._operation is not np.add:
            return None
        before = np.cumsum(np.append(np.zeros(1, object), wide_integers.to_numbers(args[0])))
        return self._wrapped(before[frames.ends] - before[frames.starts])

    def _totals_for(self, count: int) -> np.ndarray:
        if count > len(self._totals):
            more = max(count - len(self._totals), len(self._totals))
            self._totals = np.append(self._totals, np.full(more, self._operation.identity, object))
        return self._totals

    def _wrapped(self, totals: np.ndarray) -> pa.Array:
        return wide_integers.from_numbers(totals, layout(self.exported_type))
