"""OPTIMIZE, and the SYSTEM statements that bear on storage."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from shardjoin.coordinator.compiler import Compiler
from shardjoin.coordinator.storage.columns import columns_of, stored_columns
from shardjoin.coordinator.storage.merges import groups, merge, rebalance, treatment_of
from shardjoin.coordinator.storage.metastore import Metastore
from shardjoin.coordinator.storage.partition_actions import chosen_parts
from shardjoin.coordinator.storage.rewriting import rewriting
from shardjoin.coordinator.storage.routing import sharded_route
from shardjoin.coordinator.storage.state import State
from shardjoin.coordinator.storage.steps import RowTreatment
from shardjoin.coordinator.storage.table import StoredTable, is_set
from shardjoin.coordinator.storage.transaction import Writer, transaction
from shardjoin.plan.part import Part
from shardjoin.rewriter.catalog import Table
from shardjoin.rewriter.resolve import Scope, resolve
from shardjoin.rewriter.resolve.merging import merging_of, names_in
from shardjoin.rewriter.statements import Optimize, System
from shardjoin.semantics.engines import MergeTreeEngine, Merging
from shardjoin.semantics.errors import Code, Error, not_implemented
from shardjoin.semantics.expr import columns_in
from shardjoin.shard.storage.folder import FORMAT_VERSION

_ALLOWS_CLEANUP = "allow_experimental_replacing_merge_with_cleanup"
# Inserts are synchronous, the query log is current, and no query's work is cached.
_ALREADY_DONE = (
    "FLUSH DISTRIBUTED",
    "FLUSH LOGS",
    "FLUSH ASYNC INSERT QUEUE",
    "START DISTRIBUTED SENDS",
)


def optimize(statement: Optimize, compiler: Compiler, writer: Writer) -> None:
    state, named = compiler.snapshot.state, compiler.table(statement.name)
    with statement.placed():
        table = state.table(state.catalog.behind(named.definition.name))
        if statement.cluster:
            compiler.scope.topology.cluster(statement.cluster)
        local = state.storage_of(table)
        local.require_rows("OPTIMIZE of")
        local.require_writable()
        if statement.rebalance:
            _rebalance(_distributor(table, state), local, writer)
        if statement.final or not statement.rebalance:
            _merge(statement, local.id, _compared(statement, local.definition, compiler), writer)


def _merge(statement: Optimize, table_id: str, compared: Sequence[str], writer: Writer) -> None:
    with rewriting(table_id, writer) as table:
        if table is None:
            return
        with writer.metastore.snapshot() as snapshot:
            treatment = _treatment(statement, table, snapshot.state, writer.scope)
        treatment = replace(treatment, distinct=compared)
        with transaction(writer) as writing:
            table, parts = chosen_parts(writing, table, statement.partition)
            writing.commit()
        merged = [
            group
            for group in groups(table, parts, placed=not treatment.distinct)
            if len(group) > 1 or _would_change(group[0].part, table, treatment, writer.scope.now)
        ]
        writer.runner.stats.total_rows += sum(s.part.rows for group in merged for s in group)
        merge(table, merged, treatment, writer)


def _treatment(statement: Optimize, table: StoredTable, state: State, scope: Scope) -> RowTreatment:
    definition, engine = table.definition, table.definition.engine
    if (statement.deduplicate or statement.cleanup) and not isinstance(engine, MergeTreeEngine):
        raise not_implemented(f"DEDUPLICATE or CLEANUP of a {engine} table")
    if statement.cleanup and merging_of(definition) is not Merging.REPLACING:
        raise Error(Code.CANNOT_ASSIGN_OPTIMIZE, "CLEANUP needs a ReplacingMergeTree")
    if statement.cleanup and not is_set(definition, _ALLOWS_CLEANUP):
        raise Error(Code.SUPPORT_IS_DISABLED, f"CLEANUP needs the table setting {_ALLOWS_CLEANUP}")
    return treatment_of(table, state, scope, cleanup=statement.cleanup)


def _compared(statement: Optimize, table: Table, compiler: Compiler) -> Sequence[str]:
    """The columns of DEDUPLICATE. Its list is one that a SELECT could have."""
    stored = [column.name for column in stored_columns(table)]
    if not statement.deduplicate_by:
        return stored if statement.deduplicate else ()
    source = exp.From(this=exp.table_(table.name.table, db=table.name.database))
    listed = exp.Select(
        expressions=[item.copy() for item in statement.deduplicate_by], from_=source
    )
    names = resolve(listed, compiler.scope).names
    in_keys = names_in((*table.order_by, *table.partition_by)).intersection(stored)
    if unknown := [name for name in names if name not in stored]:
        raise Error(Code.THERE_IS_NO_COLUMN, f"{table.name} stores no column {unknown[0]}")
    if missing := sorted(in_keys.difference(names)):
        message = (
            f"DEDUPLICATE BY must name every column of the table's keys, and lacks {missing[0]}"
        )
        raise Error(Code.THERE_IS_NO_COLUMN, message)
    return tuple(dict.fromkeys(names))


def _would_change(part: Part, table: StoredTable, treatment: RowTreatment, now: float) -> bool:
    """Whether it is worth merging a part that has no other to be merged with."""
    definition = table.definition
    is_current = part.version == FORMAT_VERSION and all(
        column.name in part.columns and not part.columns[column.name].stored_type
        for column in stored_columns(definition)
    )
    has_expired = part.expires_at is not None and part.expires_at <= now
    return (
        has_expired
        or not is_current
        or part.partition is None
        or not replace(treatment, expires=False).keeps_rows(definition)
    )


def system(statement: System, compiler: Compiler, metastore: Metastore) -> None:
    command = statement.command
    everything = compiler.snapshot.state.tables.values()
    tables = [compiler.table(statement.name)] if statement.name else everything
    if command == "STOP MERGES":
        metastore.merges_stopped.update(table.id for table in tables)
    elif command == "START MERGES":
        metastore.merges_stopped.difference_update(table.id for table in tables)
    elif command in ("DROP UNCOMPRESSED CACHE", "CLEAR UNCOMPRESSED CACHE"):
        metastore.replicas.drop_caches()
    elif command == "SYNC REPLICA":
        for node in metastore.topology.nodes:
            metastore.replicas.catch_up(node)
    elif command not in _ALREADY_DONE and not _drops_cache(command):
        raise not_implemented(f"SYSTEM {command}").at(*statement.place)


def _drops_cache(command: str) -> bool:
    return command.startswith(("DROP ", "CLEAR ")) and command.endswith(" CACHE")


def _distributor(table: StoredTable, state: State) -> StoredTable:
    """The Distributed table whose key is meant."""
    name = table.definition.name
    if table.definition.distributed:
        return table
    over = state.distributors_of(table)
    if len(over) != 1:
        found = ", ".join(str(t.definition.name) for t in over) or "there is none"
        message = f"REBALANCE needs a sharding key: name a Distributed table over {name} ({found})"
        raise Error(Code.BAD_ARGUMENTS, message)
    return over[0]


def _rebalance(table: StoredTable, local: StoredTable, writer: Writer) -> None:
    route = sharded_route(table, local, columns_of(table.definition), writer.scope)
    if route.key is None:
        return
    columns = columns_of(local.definition)
    if not columns_in(route.key) <= {columns[c.name] for c in stored_columns(local.definition)}:
        raise not_implemented("REBALANCE by a column that the local table has in another type")
    with rewriting(local.id, writer) as now:
        if now:
            rebalance(now, route, writer)
