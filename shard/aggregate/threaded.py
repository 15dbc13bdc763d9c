"""GROUP BY on several cores. Either way, the rows of a group are taken in their order.

With few groups, each run of batches is aggregated by itself and the states are merged. With many,
that would gain nothing, so each core keeps the groups whose keys hash to it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise

import numpy as np

from shardjoin.semantics.expr import Column, Expr
from shardjoin.semantics.functions import call
from shardjoin.shard.aggregate.aggregation import GroupedStates
from shardjoin.shard.aggregate.shelf import Calls
from shardjoin.shard.batch import Batch
from shardjoin.shard.cores import Cores
from shardjoin.shard.exchange.routing import partition
from shardjoin.shard.functions import evaluate
from shardjoin.shard.keys.deferred import held_bytes, pick_rows
from shardjoin.shard.keys.views import Rows, read_only, values

_FEWEST_ROWS = 1 << 14
_ROWS_PER_GROUP = 16  # from here on, to merge a batch's states costs little beside making them
_MANY_GROUPS = 1 << 16  # their hash table has outgrown the cache
_RUN_ROWS = 3 << 18
_MOST_SHARES = 16  # each costs Python's time for every batch


@dataclass(frozen=True, slots=True)
class _Aggregated(Batch):
    """The states of so many rows."""

    source_rows: int


@dataclass(frozen=True, slots=True)
class _Parted(Batch):
    """Rows, with the numbers of those that belong to each share."""

    shares: list[Rows]


def _runs(batches: Iterator[Batch], most_bytes: float) -> Iterator[list[Batch]]:
    """To set up, export and merge states has a fixed cost, which several batches share."""
    run: list[Batch] = []
    rows = nbytes = 0
    for batch in batches:
        run.append(batch)
        rows, nbytes = rows + batch.rows, nbytes + held_bytes(batch)
        if rows >= _RUN_ROWS or nbytes >= most_bytes:
            yield run
            run, rows, nbytes = [], 0, 0
    if run:
        yield run


class ThreadedStates(GroupedStates):
    def __init__(self, keys: Sequence[Column], calls: Calls, cores: Cores) -> None:
        self._calls, self._cores = calls, cores
        self._share_count = min(cores.count, _MOST_SHARES)
        self._shares: list[GroupedStates] = []
        super().__init__(keys, calls)

    def prepared(self, batches: Iterator[Batch], run_bytes: float) -> Iterator[Batch]:
        """What to `add` in place of these rows. It judges by the first batch, once added."""
        yield from islice(batches, 1)
        if max(self.count * _ROWS_PER_GROUP, _FEWEST_ROWS, self.state_bytes) <= self.rows:
            yield from self._cores.map(self._aggregated, _runs(batches, run_bytes))
        else:
            yield from self._cores.map(lambda b: self._parted(b) if self._shares else b, batches)

    @property
    def count(self) -> int:
        return sum(share.count for share in self._shares) if self._shares else super().count

    @property
    def nbytes(self) -> int:
        return super().nbytes + sum(share.nbytes for share in self._shares)

    @property
    def state_bytes(self) -> int:
        return super().state_bytes + sum(share.state_bytes for share in self._shares)

    @property
    def method(self) -> str:
        return self._shares[0].method if self._shares else super().method

    def add(self, rows: Batch) -> None:
        if isinstance(rows, _Aggregated):
            self.merge(rows)
            self.rows += rows.source_rows - rows.rows
        else:
            self._take_in(GroupedStates.add, rows)

    def merge(self, states: Batch) -> None:
        self._take_in(GroupedStates.merge, states)

    def as_states(self, rows: Batch) -> Batch:
        is_done = isinstance(rows, _Aggregated)
        return Batch(rows.arrays, rows.rows) if is_done else super().as_states(rows)

    def take_states(self) -> Batch:
        return self._taken(GroupedStates.take_states)

    def take_results(self) -> Batch:
        return self._taken(GroupedStates.take_results)

    def _aggregated(self, run: Sequence[Batch]) -> Batch:
        groups = GroupedStates(self.keys, self._calls)
        for rows in run:
            groups.add(rows)
        rows_in, states = groups.rows, groups.take_states()
        return _Aggregated(states.arrays, states.rows, rows_in)

    def _parted(self, batch: Batch) -> _Parted:
        # The high bits, since the low ones may have chosen this shard.
        hashes = values(evaluate(self._hash, batch)) >> np.uint64(32)
        count = self._share_count
        rows, bounds = partition(read_only(hashes), np.arange(count, dtype=np.int32), count)
        return _Parted(batch.arrays, batch.rows, [rows[a:b] for a, b in pairwise(bounds)])

    @cached_property
    def _hash(self) -> Expr:
        return call("_shuffleHash", *self.keys)

    def _take_in(self, take: Callable[[GroupedStates, Batch], None], batch: Batch) -> None:
        if not self._shares and self.count > _MANY_GROUPS and self.method.startswith("hash"):
            rows, states = self.rows, super().take_states()
            self._shares = [GroupedStates(self.keys, self._calls) for _ in range(self._share_count)]
            self._share_out(GroupedStates.merge, states)
            self.rows = rows
        if self._shares:
            self._share_out(take, batch)
            self.rows += batch.rows
        else:
            take(self, batch)

    def _share_out(self, take: Callable[[GroupedStates, Batch], None], batch: Batch) -> None:
        parted = batch if isinstance(batch, _Parted) else self._parted(batch)

        def take_own(share: tuple[GroupedStates, Rows]) -> None:
            if len(share[1]):
                take(share[0], pick_rows(batch, share[1]))

        self._cores.each(take_own, zip(self._shares, parted.shares, strict=True))

    def _taken(self, take: Callable[[GroupedStates], Batch]) -> Batch:
        if not self._shares:
            return take(self)
        shares, self._shares, self.rows = self._shares, [], 0
        return Batch.concat(self._cores.each(take, shares))
