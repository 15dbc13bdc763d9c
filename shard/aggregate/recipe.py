"""An aggregate as the states that it needs, the rows that they see and the way to finish them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce

import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.semantics.expr import Column
from shardjoin.semantics.types import DataType, tuple_of
from shardjoin.shard.aggregate.shelf import Shelves
from shardjoin.shard.aggregate.state import AggregateState, Groups, StatePart, as_struct
from shardjoin.shard.batch import Batch
from shardjoin.shard.keys.take import keep_rows


@dataclass(frozen=True)
class Selection:
    """The rows that an aggregate sees: where its -If holds and no argument is NULL."""

    present: frozenset[Column] = frozenset()
    condition: Column | None = None

    def mask(self, batch: Batch) -> pa.BooleanArray | None:
        """None if it selects every row."""
        masks = [batch[column].is_valid() for column in self.present if batch[column].null_count]
        if self.condition is not None:
            masks.append(batch[self.condition].cast(pa.bool_()).fill_null(False))
        return reduce(pc.and_, masks) if masks else None


@dataclass(frozen=True)
class Recipe:
    parts: tuple[StatePart, ...]
    finish: Callable[..., pa.Array]  # given the parts' results
    selection: Selection = Selection()

    @cached_property
    def different_parts(self) -> tuple[StatePart, ...]:
        """Its exported state is a struct of theirs."""
        return tuple(dict.fromkeys(self.parts))

    @cached_property
    def exported_type(self) -> DataType:
        return tuple_of(*(part.start().exported_type for part in self.different_parts))


class States:
    """The running states of some named recipes, which share the parts that they have in common."""

    def __init__(self, recipes: Mapping[str, Recipe]) -> None:
        self._recipes = recipes
        self._states: dict[Selection, dict[StatePart, AggregateState]] = {}
        for recipe in recipes.values():
            shared = self._states.setdefault(recipe.selection, {})
            shared |= {part: part.start() for part in recipe.parts if part not in shared}

    @property
    def nbytes(self) -> int:
        return sum(state.nbytes for state in self._all())

    def _all(self) -> list[AggregateState]:
        return [state for shared in self._states.values() for state in shared.values()]

    def shelve(self, shelves: Shelves) -> None:
        for state in self._all():
            state.shelve(shelves)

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

    def merge(self, groups: Groups, exported: Mapping[str, pa.Array]) -> None:
        if not len(groups.ids):
            return
        arrays = {
            self._states[recipe.selection][part]: array
            for name, recipe in self._recipes.items()
            for part, array in zip(recipe.different_parts, exported[name].flatten(), strict=True)
        }
        for state, array in arrays.items():
            state.merge(groups, array)

    def export(self, count: int) -> dict[str, pa.Array]:
        arrays = {state: state.export(count) for state in self._all()}
        return {
            name: as_struct([arrays[self._states[r.selection][p]] for p in r.different_parts])
            for name, r in self._recipes.items()
        }

    def finish(self, count: int) -> dict[str, pa.Array]:
        arrays = {state: state.result(count) for state in self._all()}
        return {
            name: r.finish(*(arrays[self._states[r.selection][p]] for p in r.parts))
            for name, r in self._recipes.items()
        }
