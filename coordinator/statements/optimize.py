"""OPTIMIZE, and the SYSTEM statements that bear on storage."""

from __future__ import annotations

from shardjoin.coordinator.compiler import Compiler
from shardjoin.coordinator.storage.columns import columns_of, stored_columns
from shardjoin.coordinator.storage.merges import groups, merge, rebalance, rewriting
from shardjoin.coordinator.storage.metastore import Metastore
from shardjoin.coordinator.storage.routing import sharded_route
from shardjoin.coordinator.storage.state import State, StoredTable
from shardjoin.coordinator.storage.transaction import Writer
from shardjoin.rewriter.statements import Optimize, System
from shardjoin.semantics.errors import Code, Error, not_implemented
from shardjoin.semantics.expr import columns_in

# Inserts are synchronous, the query log is current, and no query's work is cached.
_ALREADY_DONE = (
    "FLUSH DISTRIBUTED",
    "FLUSH LOGS",
    "FLUSH ASYNC INSERT QUEUE",
    "START DISTRIBUTED SENDS",
)


def optimize(statement: Optimize, compiler: Compiler, writer: Writer) -> None:
    state, table = compiler.snapshot.state, compiler.table(statement.name)
    with statement.placed():
        if statement.deduplicate:
            raise not_implemented("OPTIMIZE … DEDUPLICATE")
        if statement.cluster:
            compiler.scope.topology.cluster(statement.cluster)
        local = state.storage_of(table)
        local.require_rows("OPTIMIZE of")
        if statement.rebalance:
            _rebalance(_distributor(table, state), local, writer)
    if statement.final or not statement.rebalance:
        with rewriting(local.id, writer) as now:
            if now:
                merged = [group for group in groups(now) if len(group) > 1]
                writer.runner.stats.total_rows += sum(
                    s.part.rows for group in merged for s in group
                )
                merge(now, merged, writer)


def system(statement: System, compiler: Compiler, metastore: Metastore) -> None:
    command = statement.command
    everything = compiler.snapshot.state.tables.values()
    tables = [compiler.table(statement.name)] if statement.name else everything
    if command == "STOP MERGES":
        metastore.merges_stopped.update(table.id for table in tables)
    elif command == "START MERGES":
        metastore.merges_stopped.difference_update(table.id for table in tables)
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
    over = [t for t in state.tables.values() if (d := t.definition.distributed) and d.local == name]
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
