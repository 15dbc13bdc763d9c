"""Replacing parts by others made from their rows, in the same place in the table's order."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import zip_longest
from typing import TypeAlias

from shardjoin.coordinator.planner.environment import Plan
from shardjoin.coordinator.storage.steps import Columns, RowTreatment, read_parts, write_parts
from shardjoin.coordinator.storage.table import ColumnChange, StoredPart, StoredTable, ttls_of
from shardjoin.coordinator.storage.transaction import Transaction, Writer
from shardjoin.plan.node import Node
from shardjoin.plan.physical import Exchange, Movement
from shardjoin.plan.topology import COORDINATOR, Site
from shardjoin.rewriter.catalog import Table
from shardjoin.rewriter.resolve.merging import AGE
from shardjoin.semantics.errors import Code, Error
from shardjoin.shard.exchange.inbox import POLL_SECONDS

Group: TypeAlias = Sequence[StoredPart]  # on one site, oldest first
# Steps that each site runs on its own rows. It must pass on every column of the rows that it is
# given, and gives the columns of the new rows by name.
Transform: TypeAlias = Callable[[Node, Columns], tuple[Node, Columns]]


@contextmanager
def rewriting(table_id: str, writer: Writer) -> Iterator[StoredTable | None]:
    """The table as it is once nothing else is replacing its parts. Commit before leaving."""
    metastore = writer.metastore
    lock = metastore.rewrite_lock(table_id)
    while not lock.acquire(timeout=POLL_SECONDS):
        writer.runner.process.check()
    try:
        with metastore.snapshot() as snapshot:
            yield snapshot.state.find(table_id)
    finally:
        lock.release()


def rewrite(
    writing: Transaction,
    table: StoredTable,
    parts: Iterable[StoredPart],
    transform: Transform | None = None,
    *,
    expires: bool = False,
    virtual: Sequence[str] = (),
) -> StoredTable:
    """Write each of these parts of `table` again. Gives the table as it will then be.

    Without a transform, that stores the columns which the parts lack or hold in another type.
    `table` may be one that earlier changes of the transaction will make. The transform is given
    the `virtual` columns too.
    """
    treatment = RowTreatment(of_own_parts=transform is None, expires=expires)
    for round_ in rounds([stored] for stored in parts):
        table = rewrite_groups(writing, table, round_, treatment, transform, virtual)
    return table


def rounds(groups: Iterable[Group]) -> Iterator[dict[Site, Group]]:
    """One group from each site at a time, so that all sites work at once."""
    by_site = defaultdict(list)
    for group in groups:
        by_site[group[0].home].append(group)
    for round_ in zip_longest(*by_site.values()):
        yield {group[0].home: group for group in round_ if group}


def rewrite_groups(
    writing: Transaction,
    table: StoredTable,
    groups: Mapping[Site, Group],
    treatment: RowTreatment,
    transform: Transform | None = None,
    virtual: Sequence[str] = (),
) -> StoredTable:
    """Make one part of each site's group. It stays placed unless its sharding key has changed."""
    mixed = [site for site, group in groups.items() if group[0].part.partition is None]
    if mixed and len(groups) > 1:  # each by itself, as one may have to stay mixed
        for site, group in groups.items():
            table = rewrite_groups(writing, table, {site: group}, treatment, transform, virtual)
        return table
    definition = table.definition
    rows, columns = read_parts(definition, groups, writing.writer.scope, virtual)
    changed = treatment.changed_columns(definition)
    if transform:
        rows, new = transform(rows, {n: c for n, c in columns.items() if n not in AGE})
        changed += (name for name, column in new.items() if columns.get(name) != column)
        columns = {**columns, **new}
    placements = {site: _common_placement(group) for site, group in groups.items()}
    old = [stored for group in groups.values() for stored in group]
    written = write_rows(writing, rows, columns, table, treatment, placements, old)
    made = [in_place_of(groups[stored.home], stored.after_changing(changed)) for stored in written]
    if transform:
        made = [_as_sparse(stored, groups[stored.home], changed, definition) for stored in made]
    if treatment.keeps_rows(definition) and not transform:
        require_same_rows(table, old, made)
    writing.swap(table, old, made)
    return table.with_parts(made, without={stored.part.name for stored in old})


def write_rows(
    writing: Transaction,
    rows: Node,
    columns: Columns,
    table: StoredTable,
    treatment: RowTreatment,
    placements: Mapping[Site, str | None],
    old: Group,
) -> list[StoredPart]:
    """The rows come from `old`. Those of format 1 stay mixed if the partition key fails on one."""

    def written(definition: Table) -> list[StoredPart]:
        write = write_parts(rows, columns, definition, treatment, scope, writing.name)
        root = Exchange(write, Movement.GATHER, sites, (COORDINATOR,), "the new parts' names")
        return writing.execute(Plan(root), placements)

    table.require_writable()
    scope, sites = writing.writer.scope, tuple(placements)
    try:
        return written(table.definition)
    except Error:
        if all(stored.part.partition is not None for stored in old):
            raise
    # An error that the key did not cause comes again.
    parts = written(replace(table.definition, partition_by=()))
    return [stored.with_part(partition=None) for stored in parts]


def in_place_of(old: Sequence[StoredPart], new: StoredPart) -> StoredPart:
    parts = [stored.part for stored in old]
    return new.with_part(
        first_block=min(part.first_block for part in parts),
        last_block=max(part.last_block for part in parts),
        level=max(part.level for part in parts) + (len(parts) > 1),
    )


def require_same_rows(table: StoredTable, old: Group, new: Group) -> None:
    if sum(stored.part.rows for stored in old) != sum(stored.part.rows for stored in new):
        raise Error(Code.LOGICAL_ERROR, f"Rewriting {table.definition.name} changed its row count")


def _as_sparse(new: StoredPart, old: Group, changed: Collection[str], table: Table) -> StoredPart:
    """A column that was never stored goes on following its default, and what that reads."""
    kept = {*changed, *AGE, *(name for stored in old for name in stored.part.columns)}
    lacking = frozenset(new.part.columns.keys() - kept)
    has_ttl = bool(ttls_of(table)) or None  # what it reads may be among them
    return ColumnChange({}, lacking, {}, has_ttl).applied(new) if lacking else new


def _common_placement(group: Group) -> str | None:
    placements = {stored.placement for stored in group}
    return placements.pop() if len(placements) == 1 else None
