"""The groups that are in memory, with the states of all their aggregates."""

from __future__ import annotations

import math
from collections.abc import Sequence

import pyarrow as pa

from shardjoin.semantics.expr import Column
from shardjoin.semantics.types import INT32
from shardjoin.shard.aggregate.combinators import recipe_for
from shardjoin.shard.aggregate.grouper import Grouper
from shardjoin.shard.aggregate.recipe import States
from shardjoin.shard.aggregate.shelf import Calls, Shelves
from shardjoin.shard.aggregate.state import Groups
from shardjoin.shard.batch import Batch
from shardjoin.shard.keys.deferred import ROWS_PER_WORD, Picked, coded
from shardjoin.shard.keys.take import take_numbers
from shardjoin.shard.keys.views import from_values


class GroupedStates:
    """With no keys there is always exactly one group."""

    def __init__(self, keys: Sequence[Column], calls: Calls) -> None:
        self.keys = keys
        self._recipes = {column.id: recipe_for(call) for column, call in calls}
        self.clear()

    def clear(self) -> None:
        self._grouper = Grouper([key.type for key in self.keys])
        self._states = States(self._recipes)
        self.rows = 0  # how many were taken in

    @property
    def count(self) -> int:
        return self._grouper.count if self.keys else 1

    @property
    def nbytes(self) -> int:
        return self._grouper.nbytes + self._states.nbytes

    @property
    def state_bytes(self) -> int:
        return self._states.nbytes

    @property
    def method(self) -> str:
        return self._grouper.method

    def add(self, rows: Batch) -> None:
        self._states.add(self._groups(rows), rows)

    def merge(self, states: Batch) -> None:
        self._states.merge(self._groups(states), states.arrays)

    def shelve(self, shelves: Shelves) -> None:
        self._states.shelve(shelves)

    def take_states(self) -> Batch:
        """The groups with their states. None is left here."""
        return self._take(self._states.export(self.count))

    def take_results(self) -> Batch:
        return self._take(self._states.finish(self.count))

    def as_states(self, rows: Batch) -> Batch:
        """Each row as a group of its own, which takes no table."""
        states = States(self._recipes)
        states.add(Groups.separate(rows.rows), rows)
        return Batch(rows.select(self.keys).arrays | states.export(rows.rows), rows.rows)

    def _groups(self, batch: Batch) -> Groups:
        self.rows += batch.rows
        if not self.keys:
            return Groups.single(batch.rows)
        codings = [found for key in self.keys if (found := coded(batch, key))]
        combinations = math.prod(len(coding.source) for coding in codings)
        if len(codings) == len(self.keys) and combinations * ROWS_PER_WORD <= batch.rows:
            return self._groups_by_codes(codings)
        return self._grouper.assign([batch[key] for key in self.keys])

    def _groups_by_codes(self, codings: Sequence[Picked]) -> Groups:
        """Numbers the batch's combinations of codes, and looks up only the keys of those."""
        combinations = Grouper([INT32] * len(codings))
        local = combinations.assign([from_values(coding.rows) for coding in codings])
        pairs = zip(codings, combinations.keys(), strict=True)
        known = self._grouper.assign([coding.source.take(codes) for coding, codes in pairs])
        return Groups(take_numbers(known.ids, local.ids), known.count)

    def _take(self, arrays: dict[str, pa.Array]) -> Batch:
        keys = {key.id: array for key, array in zip(self.keys, self._grouper.keys(), strict=True)}
        batch = Batch(keys | arrays, self.count)
        self.clear()
        return batch
