"""CREATE, DROP, RENAME and TRUNCATE. Nodes know no tables, so each is one commit."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from shardjoin.coordinator.compiler import Compiler
from shardjoin.coordinator.insert.rows import given_columns, selected_rows
from shardjoin.coordinator.insert.store import store_rows
from shardjoin.coordinator.storage.metastore import Metastore
from shardjoin.coordinator.storage.state import State
from shardjoin.coordinator.storage.transaction import Writer
from shardjoin.rewriter import ddl
from shardjoin.rewriter.resolve import Scope
from shardjoin.rewriter.statements import (
    CreateTable,
    Statement,
    Truncate,
)
from shardjoin.semantics.errors import Code, Error


def change_catalog(
    statement: Statement,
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
        table.require_writable()
        metastore.commit(partial(_emptied, table.id))


def _applied(statement: Statement, scope: Scope, state: State) -> State:
    catalog = ddl.apply(state.catalog, statement, replace(scope, catalog=state.catalog))
    return state.with_catalog(catalog, ddl.old_names(statement, state.catalog, scope.database))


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
    return state.with_table(table.with_parts((), without=table.parts)) if table else state
