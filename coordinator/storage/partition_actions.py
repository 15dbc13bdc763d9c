"""DROP, DETACH, ATTACH, REPLACE and MOVE PARTITION. They change lists of parts, and copy no row."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from shardjoin.coordinator.storage.columns import stored_columns
from shardjoin.coordinator.storage.partitions import PartitionKey
from shardjoin.coordinator.storage.rewriting import rewrite
from shardjoin.coordinator.storage.state import State
from shardjoin.coordinator.storage.table import StoredPart, StoredTable, ttls_of
from shardjoin.coordinator.storage.transaction import Transaction
from shardjoin.rewriter import actions
from shardjoin.rewriter.declarations import Name, PartitionChoice
from shardjoin.rewriter.resolve.merging import merging_of
from shardjoin.rewriter.sql import to_sql
from shardjoin.semantics.engines import MergeTreeEngine, Merging
from shardjoin.semantics.errors import Code, Error, not_implemented


def chosen_parts(
    writing: Transaction, table: StoredTable, choice: PartitionChoice | None
) -> tuple[StoredTable, list[StoredPart]]:
    """The parts that a statement names, and the table as it will be once they can be told apart:
    a part of format 1 is first split by partition."""
    if choice is None:
        return table, list(table.parts.values())
    if not isinstance(table.definition.engine, MergeTreeEngine):
        raise not_implemented(f"A partition of a {table.definition.engine} table")
    if choice.value is not None or choice.id is not None:
        table = rewrite(
            writing, table, [s for s in table.parts.values() if s.part.partition is None]
        )
        if any(stored.part.partition is None for stored in table.parts.values()):
            raise Error(
                Code.INVALID_PARTITION_VALUE,
                f"No partition of {table.definition.name} can be named: its PARTITION BY fails on "
                "rows that format 1 stored. Select _partition_value to see why, and delete them",
            )
    scope = writing.writer.scope
    return table, PartitionKey.of(table.definition, scope).chosen(
        choice, table.parts.values(), scope
    )


def materialize_ttl(
    writing: Transaction, table: StoredTable, choice: PartitionChoice | None
) -> StoredTable:
    table, parts = chosen_parts(writing, table, choice)
    now = writing.writer.scope.now
    due = [s for s in parts if s.part.expires_at is not None and s.part.expires_at <= now]
    return rewrite(writing, table, due, expires=True)


def change_partition(
    writing: Transaction,
    table: StoredTable,
    action: actions.PartitionAction,
    find: Callable[[Name], StoredTable],
) -> StoredTable:
    """Gives the table as it will then be. The caller holds `rewriting` for it until the commit."""
    match action:
        case actions.DropPartition(detached=True):
            return _edit(writing, table, [], _detached(writing, table, action.partition))
        case actions.DropPartition():
            table, parts = chosen_parts(writing, table, action.partition)
            return _edit(writing, table, [], parts)
        case actions.DetachPartition():
            table, parts = chosen_parts(writing, table, action.partition)
            return _edit(
                writing, table, parts, [], lambda now, same: now.with_parts(_marked(same, True))
            )
        case actions.AttachPartition(source=None):
            parts = _detached(writing, table, action.partition)
            return _edit(
                writing, table, parts, [], lambda now, same: now.appended(_marked(same, False))
            )
        case actions.AttachPartition(source=Name() as name):
            source, parts = chosen_parts(writing, find(name), action.partition)
            return _share(writing, source, parts, table)
        case actions.ReplacePartition():
            return _replace(writing, table, find(action.source), action.partition)
        case actions.MovePartition(target=None):
            return chosen_parts(writing, table, action.partition)[0]
        case actions.MovePartition(target=Name() as name):
            table, parts = chosen_parts(writing, table, action.partition)
            if (target := find(name)).id == table.id:
                return table
            _share(writing, table, parts, target)
            return _edit(writing, table, [], parts)
    raise not_implemented(type(action).__name__)


def _replace(
    writing: Transaction, table: StoredTable, source: StoredTable, choice: PartitionChoice
) -> StoredTable:
    if source.id == table.id:
        return table
    _require_alike(source, table)
    source, parts = chosen_parts(writing, source, choice)
    table, old = chosen_parts(writing, table, choice)
    if not parts and not writing.writer.scope.settings.allow_replace_partition_from_empty_source:
        raise Error(
            Code.BAD_ARGUMENTS,
            f"{source.definition.name} has no rows in that partition, so REPLACE PARTITION would "
            "only drop it. Use DROP PARTITION, or set allow_replace_partition_from_empty_source",
        )
    return _share(writing, source, parts, _edit(writing, table, [], old))


def _share(
    writing: Transaction, source: StoredTable, parts: Sequence[StoredPart], target: StoredTable
) -> StoredTable:
    _require_alike(source, target)
    has_ttl = bool(ttls_of(target.definition))
    linked = [stored.with_unknown_expiry(has_ttl=has_ttl) for stored in writing.link(parts)]
    writing.change(
        lambda state: _with(
            state, target, lambda now: now.appended(now.brought_up_to_date(linked, target))
        )
    )
    return target.appended(linked)


def _edit(
    writing: Transaction,
    table: StoredTable,
    changed: Sequence[StoredPart],
    dropped: Sequence[StoredPart],
    change: Callable[[StoredTable, list[StoredPart]], StoredTable] = lambda now, _: now,
) -> StoredTable:
    """`change` is given the table and the `changed` parts, as they are at the commit."""

    def edited(now: StoredTable) -> StoredTable:
        parts = now.all_parts
        same = [parts[stored.part.name] for stored in changed if stored.part.name in parts]
        return change(now, same).with_parts((), {stored.part.name for stored in dropped})

    writing.change(lambda state: _with(state, table, edited))
    return edited(table)


def _with(state: State, table: StoredTable, change: Callable[[StoredTable], StoredTable]) -> State:
    if (now := state.find(table.id)) is None:
        raise Error(Code.UNKNOWN_TABLE, f"Table {table.definition.name} was dropped meanwhile")
    return state.with_table(change(now))


def _marked(parts: Sequence[StoredPart], detached: bool) -> list[StoredPart]:
    return [replace(stored, detached=detached) for stored in parts]


def _detached(
    writing: Transaction, table: StoredTable, choice: PartitionChoice
) -> list[StoredPart]:
    scope = writing.writer.scope
    return PartitionKey.of(table.definition, scope).chosen(choice, table.detached.values(), scope)


def _require_alike(source: StoredTable, target: StoredTable) -> None:
    a, b = (_shape(table) for table in (source, target))
    for aspect in a:
        if a[aspect] != b[aspect]:
            code = Code.INCOMPATIBLE_COLUMNS if aspect == "columns" else Code.BAD_ARGUMENTS
            names = f"{source.definition.name} and {target.definition.name}"
            raise Error(code, f"Tables {names} differ in their {aspect}")


def _shape(table: StoredTable) -> dict[str, object]:
    """What decides how a part's rows lie."""
    definition, engine = table.definition, table.definition.engine
    if not isinstance(engine, MergeTreeEngine):
        raise not_implemented(f"A partition of a {engine} table")
    by_version = engine.version if merging_of(definition) is Merging.VERSIONED_COLLAPSING else None
    return {
        "columns": {column.name: column.type for column in stored_columns(definition)},
        "sorting key": (*map(to_sql, definition.order_by), by_version),
        "partition key": tuple(map(to_sql, definition.partition_by)),
    }
