"""The states of combinators. Each holds the states of the call that it wraps, and feeds them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.semantics.types import INT32, UINT32, DataType, Kind, array_of, tuple_of
from shardjoin.shard.aggregate.choice import by_group_and_value
from shardjoin.shard.aggregate.grouper import Grouper
from shardjoin.shard.aggregate.kept import as_lists, unlisted
from shardjoin.shard.aggregate.recipe import Recipe, States
from shardjoin.shard.aggregate.shelf import Shelves
from shardjoin.shard.aggregate.state import AggregateState, Groups, StatePart, as_struct
from shardjoin.shard.aggregate.stored import from_bytes, to_bytes
from shardjoin.shard.batch import Batch
from shardjoin.shard.functions.lists import Lists

_INNER = "inner"


def by_position(arrays: Sequence[pa.Array], rows: int) -> Batch:
    """The inputs of a wrapped call."""
    return Batch({str(n): array for n, array in enumerate(arrays)}, rows)


class Wrapper(AggregateState):
    """Passes its rows on as they are. It exports what the wrapped call does."""

    def __init__(self, part: StatePart, recipe: Recipe) -> None:
        super().__init__(part)
        self._recipe = recipe
        self._inner = States({_INNER: recipe})

    @property
    def nbytes(self) -> int:
        return self._inner.nbytes

    @property
    def exported_type(self) -> DataType:
        return self._recipe.exported_type

    def add(self, groups: Groups, args: Sequence[pa.Array]) -> None:
        self._inner.add(groups, by_position(args, len(groups.ids)))

    def merge(self, groups: Groups, exported: pa.Array) -> None:
        self._inner.merge(groups, {_INNER: exported})

    def export(self, count: int) -> pa.Array:
        return self._inner.export(count)[_INNER]

    def result(self, count: int) -> pa.Array:
        return self._inner.finish(count)[_INNER]

    def shelve(self, shelves: Shelves) -> None:
        self._inner.shelve(shelves)


class Unfinished(Wrapper):
    """-State"""

    _shelves: Shelves | None = None

    def result(self, count: int) -> pa.Array:
        exported = self.export(count)
        if self._shelves:
            self._shelves.results.reserve(exported.nbytes)
        return to_bytes(exported, self.exported_type)

    def shelve(self, shelves: Shelves) -> None:
        self._shelves = shelves
        super().shelve(shelves)


class Resumed(Wrapper):
    """-Merge. No bytes at all, the type's default, are the state of no rows."""

    def add(self, groups: Groups, args: Sequence[pa.Array]) -> None:
        filled = pc.greater(pc.binary_length(args[0]), 0)
        if filled.true_count:
            states = args[0].filter(filled) if filled.false_count else args[0]
            self.merge(groups.filter(filled), from_bytes(states, self.exported_type))


class Flattened(Wrapper):
    """-Array"""

    def add(self, groups: Groups, args: Sequence[pa.Array]) -> None:
        lists = Lists.alike(args, "an aggregate function")
        ids = np.repeat(groups.ids, lists[0].sizes)
        super().add(Groups(ids, groups.count), [each.elements for each in lists])


class Keyed(AggregateState):
    """Aggregates apart the values under each key: of a map, or of arrays of keys and of values.

    Its result is a list for each group of (key, a result for each recipe), in the order of keys.
    """

    def __init__(self, part: StatePart, key: DataType, recipes: tuple[Recipe, ...]) -> None:
        super().__init__(part)
        self._key = key
        self._recipes = {str(n): recipe for n, recipe in enumerate(recipes)}
        self._table = Grouper([INT32, key])
        self._inner = States(self._recipes)

    @property
    def nbytes(self) -> int:
        return self._table.nbytes + self._inner.nbytes

    @property
    def exported_type(self) -> DataType:
        return array_of(tuple_of(self._key, *(r.exported_type for r in self._recipes.values())))

    def add(self, groups: Groups, args: Sequence[pa.Array]) -> None:
        arrays = args[0].flatten() if self.types[0].kind is Kind.TUPLE else args
        lists = Lists.alike(arrays, "an aggregate function")
        if len(ids := np.repeat(groups.ids, lists[0].sizes)):
            keys, *columns = self._entries(lists)
            self._inner.add(self._slots(ids, keys), by_position(columns, len(ids)))

    def merge(self, groups: Groups, exported: pa.Array) -> None:
        groups, entries = unlisted(groups, exported)
        if len(entries):
            keys, *states = entries.flatten()
            named = dict(zip(self._recipes, states, strict=True))
            self._inner.merge(self._slots(groups.ids, keys), named)

    def export(self, count: int) -> pa.Array:
        ids, keys = self._table.keys()
        states = self._inner.export(self._table.count).values()
        return as_lists(np.array(ids), count, as_struct([keys, *states]))

    def result(self, count: int) -> pa.Array:
        ids, keys = self._table.keys()
        offsets, order = by_group_and_value(np.array(ids), count, keys, self._key)
        entries = as_struct([keys, *self._inner.finish(self._table.count).values()])
        return pa.LargeListArray.from_arrays(offsets, entries.take(order))

    def shelve(self, shelves: Shelves) -> None:
        self._inner.shelve(shelves)

    def _slots(self, ids: np.ndarray, keys: pa.Array) -> Groups:
        return self._table.assign([pa.array(ids), keys])

    def _entries(self, lists: Sequence[Lists]) -> list[pa.Array]:
        """The keys, then the inputs of the recipes."""
        if self.types[0].kind is Kind.MAP:
            return list(lists[0].elements.flatten())
        return [each.elements for each in lists]


class Positional(Keyed):
    """-ForEach: an element's key is its position."""

    def __init__(self, part: StatePart, recipe: Recipe) -> None:
        super().__init__(part, UINT32, (recipe,))

    def _entries(self, lists: Sequence[Lists]) -> list[pa.Array]:
        positions = pa.array(lists[0].positions.astype(np.uint32))
        return [positions, *(each.elements for each in lists)]
