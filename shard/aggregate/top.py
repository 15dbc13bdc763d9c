"""The most frequent values, in bounded memory, and the entropy of all of them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from shardjoin.semantics.types import UINT64, DataType, tuple_of
from shardjoin.shard.aggregate.kept import by_group, ranks_in_groups
from shardjoin.shard.aggregate.quantiles import not_nan
from shardjoin.shard.aggregate.shelf import Shelves
from shardjoin.shard.aggregate.state import Groups, StatePart, as_struct, grown
from shardjoin.shard.aggregate.tally import Tally
from shardjoin.shard.keys.views import values

LEAST_COUNTERS = 1024


class Frequent(Tally):
    """Misra and Gries's summary, in its mergeable form. It counts exactly while the values fit.

    When they do not, every weight is lowered by the greatest that is dropped, and the group's
    `error` is raised by as much: a value's true weight lies between its own and that plus `error`.
    Its result is a list of (value, the upper bound, the error), the heaviest first.
    """

    def __init__(self, part: StatePart, wanted: int, counters: int) -> None:
        super().__init__(part)
        self._wanted = wanted
        self._counters = max(wanted, counters, LEAST_COUNTERS)
        self._errors = np.zeros(0, np.uint64)

    @property
    def exported_type(self) -> DataType:
        return tuple_of(UINT64, super().exported_type)

    def merge(self, groups: Groups, exported: pa.Array) -> None:
        errors, entries = exported.flatten()
        self._errors = grown(self._errors, groups.count)
        np.add.at(self._errors, groups.ids, values(errors))
        super().merge(groups, entries)

    def export(self, count: int) -> pa.Array:
        entries = super().export(count)
        return as_struct([pa.array(self._errors[:count]), entries])

    def result(self, count: int) -> pa.Array:
        self._errors = grown(self._errors, count)
        ids, keys = self._entries()
        offsets, order = self._heaviest_first(count)
        chosen = order[ranks_in_groups(offsets) < self._wanted]
        errors = self._errors[ids[chosen]]
        columns = [keys.take(chosen), pa.array(self._weights[chosen] + errors), pa.array(errors)]
        sizes = np.minimum(np.diff(offsets), self._wanted)
        return pa.LargeListArray.from_arrays(np.append(0, np.cumsum(sizes)), as_struct(columns))

    def shelve(self, shelves: Shelves) -> None:
        """Its counters are bounded."""

    def _heaviest_first(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Ties go by value, so that the answer does not depend on how the rows were divided."""
        ids, ascending = self._entries()[0], self._ascending(count)[1]
        heaviest = ascending[np.argsort(~self._weights[ascending], kind="stable")]
        offsets, order = by_group(ids[heaviest], count)
        return offsets, heaviest[order]

    def _shrink(self, count: int) -> None:
        self._errors = grown(self._errors, count)
        ids, keys = self._entries()
        if np.bincount(ids).max(initial=0) <= self._counters:
            return
        offsets, order = self._heaviest_first(count)
        ranks, lowered = ranks_in_groups(offsets), np.zeros(count, np.uint64)
        dropped, kept = order[ranks == self._counters], order[ranks < self._counters]
        lowered[ids[dropped]] = self._weights[dropped]
        self._errors[:count] += lowered
        weights = self._weights[kept] - lowered[ids[kept]]
        self._clear()
        self._count(ids[kept], keys.take(kept), weights)


class Entropy(Tally):
    def add(self, groups: Groups, args: Sequence[pa.Array]) -> None:
        counted = pa.array(not_nan(args[0]))
        super().add(groups.filter(counted), [args[0].filter(counted)])

    def result(self, count: int) -> pa.Array:
        if self._shelf:
            totals, entries = (
                self._shelved_totals(self._shelf, count),
                iter(self._shelf.folded("sum")),
            )
        else:
            ids, (_, weights) = whole = self._weighed()
            totals, entries = np.bincount(ids, values(weights), count), iter([whole])
        bits = np.zeros(count)
        for ids, (_, weights) in entries:
            shares = values(weights) / totals[ids]
            bits += np.bincount(ids, -shares * np.log2(shares), count)
        return pa.array(bits)
