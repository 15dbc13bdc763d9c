"""The step behind FINAL, merges and inserts: it makes one row of those that share a sorting key.

Which row is the newer decides the result, and rows of one key may lie on several shards. So every
row of such a table carries its age: the number of its insert, and its place in that insert.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import Enum

from shardjoin.plan.node import Traits, Unary
from shardjoin.plan.relation import LimitBy
from shardjoin.semantics.engines import Merging
from shardjoin.semantics.expr import Column


class MergeGoal(Enum):
    SORT = "sort"  # every row stays
    MERGE = "merge"  # rows stay that older or newer ones may yet need, such as a lone cancellation
    FINAL = "final"  # what a reader should see


@dataclass(frozen=True)
class MergeRule:
    """An engine, over the columns of a plan."""

    merging: Merging = Merging.KEEP_ALL
    version: Column | None = None
    is_deleted: Column | None = None
    sign: Column | None = None
    summed: tuple[Column, ...] = ()
    combined: tuple[Column, ...] = ()  # by the aggregate function in their type
    # Nested columns that are summed by key: the arrays of the key, then those of the values.
    summed_maps: tuple[tuple[tuple[Column, ...], tuple[Column, ...]], ...] = ()
    # A merged row takes these from the last of its rows, and its other columns from the first.
    latest: tuple[Column, ...] = ()
    drops_zero_sums: bool = False

    @property
    def mapped(self) -> tuple[Column, ...]:
        return tuple(column for keys, values in self.summed_maps for column in (*keys, *values))

    @property
    def deciding(self) -> tuple[Column, ...]:
        """The columns without which it cannot say what becomes of the others."""
        own = filter(None, (self.version, self.is_deleted, self.sign))
        return (*own, *(self.summed if self.drops_zero_sums else ()), *self.mapped)


@dataclass(frozen=True, eq=False)
class MergeRows(Unary):
    """Gives rows sorted by `key` within each `partition`, whatever order they come in."""

    rule: MergeRule
    goal: MergeGoal
    partition: tuple[Column, ...]  # rows that differ here are never merged
    key: tuple[Column, ...]
    age: tuple[Column, ...] = ()  # with none, a later row is the newer
    of_own_parts: bool = False  # a Read below gives parts that are each sorted by key and age
    across_shards: bool = False  # else each shard merges its own rows, as ClickHouse does
    keeps_age: bool = True  # among its columns
    # Virtual columns such as `_partition_id`. A filter on them chooses the parts that are merged.
    part_columns: tuple[Column, ...] = ()

    def _columns(self) -> tuple[Column, ...]:
        return tuple(c for c in self.input.columns if self.keeps_age or c not in self.age)

    @property
    def traits(self) -> Traits:
        keys = (*self.partition, *self.key)
        return Traits(
            "FINAL",
            (*keys, *self.age, *self.rule.deciding),
            together=keys if self.across_shards else None,
            filterable=keys,  # any other filter could hide a key's newest row and show an old one
            uses_order=not self.age,
        )


@dataclass(frozen=True, eq=False)
class Deduplicate(LimitBy):
    """OPTIMIZE … DEDUPLICATE, which like any merge sees one shard's rows."""

    count: int = 1

    @property
    def traits(self) -> Traits:
        return replace(super().traits, together=None)


@dataclass(frozen=True, eq=False)
class NumberInserted(Unary):
    """Adds each row's place in its insert, before the rows part for their shards."""

    offset: Column

    def _columns(self) -> tuple[Column, ...]:
        return (*self.input.columns, self.offset)

    @property
    def traits(self) -> Traits:
        return Traits("INSERT", keeps_order=True, uses_order=True)
