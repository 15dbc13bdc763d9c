"""The groups that are in memory, with the states of all their aggregates."""

from __future__ import annotations

from collections.abc import Sequence

import pyarrow as pa

from shardjoin.semantics.expr import AggregateCall, Column
from shardjoin.shard.aggregate.grouper import Grouper
from shardjoin.shard.aggregate.kept import KeptRows
from shardjoin.shard.aggregate.recipes import Selection, recipe_for
from shardjoin.shard.aggregate.state import Groups, Part, State
from shardjoin.shard.batch import Batch
from shardjoin.shard.keys.take import keep_rows

Calls = Sequence[tuple[Column, AggregateCall]]


class States:
    """The states of some calls. A call's exported state is a struct of its parts'."""

    def __init__(self, calls: Calls) -> None:
        self._calls = [(column, Selection.of(call), recipe_for(call)) for column, call in calls]
        self._states: dict[Selection, dict[Part, State]] = {}
        for _, selection, recipe in self._calls:
            shared = self._states.setdefault(selection, {})
            shared |= {part: part.start() for part in recipe.parts if part not in shared}

    @property
    def nbytes(self) -> int:
        return sum(state.nbytes for shared in self._states.values() for state in shared.values())

    def add(self, groups: Groups, batch: Batch) -> None:
        for selection, shared in self._states.items():
            mask = selection.mask(batch)
            if mask is None:
                chosen, rows = groups, batch
            else:
                read = (arg for part in shared for arg in part.args)
                chosen, rows = groups.filter(mask), keep_rows(batch.select(read), mask)
            if rows.rows:
                for state in shared.values():
                    state.add(chosen, [rows[arg] for arg in state.args])

    def merge(self, groups: Groups, batch: Batch) -> None:
        exported = {
            self._states[selection][part]: array
            for column, selection, recipe in self._calls
            for part, array in zip(recipe.parts, batch[column].flatten(), strict=True)
        }
        for state, array in exported.items():
            state.merge(groups, array)

    def export(self, count: int) -> dict[str, pa.Array]:
        arrays = {state: state.export(count) for state in self._all()}
        return {
            column.id: KeptRows.as_struct(
                [arrays[self._states[selection][p]] for p in recipe.parts]
            )
            for column, selection, recipe in self._calls
        }

    def finish(self, count: int) -> dict[str, pa.Array]:
        arrays = {state: state.result(count) for state in self._all()}
        return {
            column.id: recipe.finish(*(arrays[self._states[selection][p]] for p in recipe.parts))
            for column, selection, recipe in self._calls
        }

    def _all(self) -> list[State]:
        return [state for shared in self._states.values() for state in shared.values()]


class Aggregation:
    """With no keys there is always exactly one group."""

    def __init__(self, keys: Sequence[Column], calls: Calls) -> None:
        self.keys = keys
        self.calls = calls
        self.clear()

    def clear(self) -> None:
        self._grouper = Grouper([key.type for key in self.keys])
        self._states = States(self.calls)
        self.rows = 0  # how many were taken in

    @property
    def count(self) -> int:
        return self._grouper.count if self.keys else 1

    @property
    def nbytes(self) -> int:
        return self._grouper.nbytes + self._states.nbytes

    @property
    def method(self) -> str:
        return self._grouper.method

    def add(self, rows: Batch) -> None:
        self._states.add(self._groups(rows), rows)

    def merge(self, states: Batch) -> None:
        self._states.merge(self._groups(states), states)

    def take_states(self) -> Batch:
        """The groups with their states. None is left here."""
        return self._take(self._states.export(self.count))

    def take_results(self) -> Batch:
        return self._take(self._states.finish(self.count))

    def as_states(self, rows: Batch) -> Batch:
        """Each row as a group of its own, which takes no table."""
        states = States(self.calls)
        states.add(Groups.separate(rows.rows), rows)
        return Batch(rows.select(self.keys).arrays | states.export(rows.rows), rows.rows)

    def _groups(self, batch: Batch) -> Groups:
        self.rows += batch.rows
        if not self.keys:
            return Groups.single(batch.rows)
        return self._grouper.assign([batch[key] for key in self.keys])

    def _take(self, arrays: dict[str, pa.Array]) -> Batch:
        keys = {key.id: array for key, array in zip(self.keys, self._grouper.keys(), strict=True)}
        batch = Batch(keys | arrays, self.count)
        self.clear()
        return batch
