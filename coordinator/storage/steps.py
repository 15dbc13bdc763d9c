"""The steps of the plans that write parts: read, sort and merge, expire, write."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import TypeAlias

from shardjoin.coordinator.storage.columns import columns_of, fresh_suffix, stored_columns
from shardjoin.coordinator.storage.expiry import Lifetimes, expired
from shardjoin.coordinator.storage.reading import PartReader
from shardjoin.coordinator.storage.table import StoredPart
from shardjoin.plan.logical import keep
from shardjoin.plan.merging import Deduplicate, MergeGoal
from shardjoin.plan.node import Node
from shardjoin.plan.physical import Read
from shardjoin.plan.topology import Site
from shardjoin.rewriter.catalog import Table
from shardjoin.rewriter.resolve import Scope
from shardjoin.rewriter.resolve.merging import AGE, merge_rows, merge_rule, merging_of
from shardjoin.semantics.engines import Merging
from shardjoin.semantics.expr import Column
from shardjoin.semantics.types import UINT64, DataType
from shardjoin.shard.storage.write import Write

Columns: TypeAlias = Mapping[str, Column]  # by name; a row's age is among them where it is kept


@dataclass(frozen=True)
class RowTreatment:
    """What happens to rows on their way into parts, besides being sorted."""

    goal: MergeGoal = MergeGoal.SORT
    of_own_parts: bool = False  # they come straight from the table's parts
    expires: bool = False
    distinct: Collection[str] = ()  # of rows that are equal in these columns, only the first stays
    most_partitions: int = 0

    def changed_columns(self, table: Table) -> list[str]:
        """Those in which a row may get another value."""
        changed = [column.name for column in table.columns if column.ttl and self.expires]
        if self.goal is not MergeGoal.SORT:
            rule = merge_rule(table, columns_of(table))
            changed += (column.id for column in (*rule.summed, *rule.combined, *rule.mapped))
        return changed

    def keeps_rows(self, table: Table) -> bool:
        merges = self.goal is not MergeGoal.SORT and merging_of(table) is not Merging.KEEP_ALL
        return not (merges or self.distinct or (self.expires and table.ttl))


def read_parts(
    table: Table,
    parts: Mapping[Site, Sequence[StoredPart]],
    scope: Scope,
    virtual: Sequence[str] = (),
) -> tuple[Node, Columns]:
    """Every stored column, the rows' age if the engine needs it, and the `virtual` numbers."""
    columns, names = columns_of(table), [column.name for column in stored_columns(table)]
    if merging_of(table) is not Merging.KEEP_ALL:
        virtual = (*virtual, *AGE)
    columns |= {name: Column(name, UINT64) for name in virtual}
    names += virtual
    reader = PartReader(table, {name: columns[name].type for name in names}, scope)
    files = {site: reader.readable(group) for site, group in parts.items()}
    fields = tuple((columns[name], name) for name in names)
    return Read(str(table.name), table.engine.name, fields, files), columns


def write_parts(
    rows: Node,
    columns: Columns,
    table: Table,
    treatment: RowTreatment,
    scope: Scope,
    transaction: str,
) -> Write:
    """Stores each site's rows as one sorted part for each partition."""
    names = [column.name for column in stored_columns(table)] + [n for n in AGE if n in columns]
    suffix, numbers = fresh_suffix("#key", rows), count()

    def key_column(_: str, type_: DataType) -> Column:
        return Column(f"{next(numbers)}{suffix}", type_)

    rows = keep(rows, dict.fromkeys(columns[name] for name in names))
    merged = merge_rows(rows, table, columns, scope, key_column)
    if merged.partition or merged.key or merged.rule.merging is not Merging.KEEP_ALL:
        rows = replace(merged, goal=treatment.goal, of_own_parts=treatment.of_own_parts)
    if treatment.distinct:
        rows = Deduplicate(rows, tuple(columns[name] for name in treatment.distinct))
    if treatment.expires:
        rows, columns = expired(rows, columns, table, scope)
    lifetimes = Lifetimes.of(table, columns, scope)
    return Write(
        rows,
        str(table.name),
        tuple((columns[name], name) for name in names),
        transaction,
        {column.name: column.codec for column in table.columns if column.codec},
        merged.partition,
        treatment.most_partitions,
        lifetimes.next_after(int(scope.now) if treatment.expires else None),
        lifetimes.row,
    )
