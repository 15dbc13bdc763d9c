"""CREATE, DROP, RENAME and TRUNCATE. Nodes know no tables, so each is one commit."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from shardjoin.coordinator.compiler import Compiler
from shardjoin.coordinator.insert.rows import given_columns, selected_rows
from shardjoin.coordinator.insert.store import store_rows
from shardjoin.coordinator.storage.metastore import Metastore
from shardjoin.coordinator.storage.state import State, StoredTable
from shardjoin.coordinator.storage.transaction import Writer
from shardjoin.rewriter import ddl
from shardjoin.rewriter.catalog import TableName
from shardjoin.rewriter.resolve import Scope
from shardjoin.rewriter.statements import (
    Create,
    CreateTable,
    Drop,
    DropDatabase,
    Rename,
    RenameDatabase,
    Statement,
    Truncate,
)
from shardjoin.semantics.errors import Code, Error


def change_catalog(
    statement: Create | Drop | DropDatabase | Rename | RenameDatabase,
    compiler: Compiler,
    writer: Writer,
) -> None:
    with statement.placed():
        if isinstance(statement, CreateTable) and statement.query and not statement.empty:
            _create_filled(statement, compiler, writer)
        else:
            writer.metastore.commit(partial(_applied, statement, compiler.scope))


def truncate(statement: Truncate, compiler: Compiler, metastore: Metastore) -> None:
    scope = compiler.scope
    if statement.cluster:
        with statement.placed():
            scope.topology.cluster(statement.cluster)
    if statement.if_exists and statement.name.qualified(scope.database) not in scope.catalog.tables:
        return
    table = compiler.table(statement.name)
    # As in ClickHouse, a Distributed table has no rows of its own to remove.
    if not table.definition.distributed:
        table.require_rows("TRUNCATE of")
        metastore.commit(partial(_emptied, table.id))


def _applied(statement: Statement, scope: Scope, state: State) -> State:
    catalog = ddl.apply(state.catalog, statement, replace(scope, catalog=state.catalog))
    return state.with_catalog(catalog, _old_names(statement, state, scope.database))


def _old_names(statement: Statement, state: State, database: str) -> dict[TableName, TableName]:
    """For each table that the statement renames, what it was called."""
    if isinstance(statement, RenameDatabase):
        moved = (name for name in state.tables if name.database == statement.name)
        return {TableName(statement.to, name.table): name for name in moved}
    if not isinstance(statement, Rename):
        return {}
    names = {name: name for name in state.tables}
    for pair in statement.pairs:
        source, target = (name.qualified(database) for name in pair)
        if statement.exchange:
            names[source], names[target] = names[target], names[source]
        elif source in names:
            names[target] = names.pop(source)
    return {new: old for new, old in names.items() if new != old}


def _create_filled(statement: CreateTable, compiler: Compiler, writer: Writer) -> None:
    """CREATE … AS SELECT: the table appears with its rows, or not at all."""
    assert statement.query is not None
    scope = compiler.scope
    name, before = statement.name.qualified(scope.database), compiler.snapshot.state
    after = _applied(statement, scope, before)
    if (table := after.table(name)) is before.tables.get(name):
        return

    def create(state: State) -> State:
        made = _applied(statement, scope, state)
        kept = made.tables[name] is state.tables.get(name)
        if kept or made.tables[name].definition.ddl != table.definition.ddl:
            raise Error(Code.ABORTED, f"Another statement changed {name} or its source meanwhile")
        return made.with_table(replace(table, definition=made.tables[name].definition))

    given = given_columns(table.definition, None)
    rows = selected_rows(statement.query, table.definition, given, compiler)
    store_rows(rows, table, after.storage_of(table), compiler, writer, create)


def _emptied(table_id: str, state: State) -> State:
    table = state.find(table_id)
    return state.with_table(StoredTable(table.definition, table_id)) if table else state
