"""CREATE, DROP, RENAME and TRUNCATE. Nodes know no tables, so each is one commit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from sqlglot import exp

from shardjoin.coordinator.compiler import Compiler
from shardjoin.coordinator.insert.insertion import store_rows
from shardjoin.coordinator.insert.rows import given_columns, selected_rows, view_rows
from shardjoin.coordinator.storage.metastore import Metastore
from shardjoin.coordinator.storage.partition_actions import change_partition
from shardjoin.coordinator.storage.state import State
from shardjoin.coordinator.storage.table import StoredTable
from shardjoin.coordinator.storage.transaction import Writer, transaction
from shardjoin.rewriter import ddl
from shardjoin.rewriter.actions import AttachPartition
from shardjoin.rewriter.declarations import PartitionChoice
from shardjoin.rewriter.resolve import Scope
from shardjoin.rewriter.statements import (
    CreateMaterializedView,
    CreateTable,
    Drop,
    Statement,
    Truncate,
)
from shardjoin.rewriter.temporary import TEMPORARY, with_temporary, without_temporary
from shardjoin.semantics.engines import DistributedEngine, MaterializedViewEngine, NullEngine
from shardjoin.semantics.errors import Code, Error


def change_catalog(statement: Statement, compiler: Compiler, writer: Writer) -> None:
    with statement.placed():
        match statement:
            case CreateTable(query=exp.Expr(), empty=False) | CreateTable(variant="CLONE"):
                _create_filled(statement, compiler, writer)
            case CreateMaterializedView(populate=True):
                _create_filled(statement, compiler, writer)
            case _:
                writer.metastore.commit(partial(_applied, statement, compiler.scope))


def truncate(statement: Truncate, compiler: Compiler, metastore: Metastore) -> None:
    scope = compiler.scope
    if statement.cluster:
        with statement.placed():
            scope.topology.cluster(statement.cluster)
    if statement.if_exists and statement.name.qualified(scope.database) not in scope.catalog.tables:
        return
    table = compiler.table(statement.name)
    if table.definition.target == table.definition.name.inner:
        table = compiler.snapshot.state.table(table.definition.name.inner)
    # As in ClickHouse, these have no rows of their own to remove.
    if not isinstance(
        table.definition.engine, DistributedEngine | MaterializedViewEngine | NullEngine
    ):
        table.require_rows("TRUNCATE of")
        table.require_writable()
        metastore.commit(partial(_emptied, table.id))


def _applied(statement: Statement, scope: Scope, state: State) -> State:
    """A definition may take its columns from a temporary table."""
    if isinstance(statement, Drop) and statement.if_empty:
        _require_empty(statement, state, scope.database)
    has_temporary = TEMPORARY in scope.catalog.databases
    tables = scope.catalog.tables.values() if has_temporary else ()
    catalog = with_temporary(state.catalog, (t for t in tables if t.name.database == TEMPORARY))
    catalog = without_temporary(ddl.apply(catalog, statement, scope))
    return state.with_catalog(catalog, ddl.old_names(statement, state.catalog, scope.database))


def _require_empty(statement: Drop, state: State, database: str) -> None:
    for name in statement.names:
        table = state.tables.get(state.catalog.behind(name.qualified(database)))
        if table and table.parts:
            raise Error(Code.TABLE_NOT_EMPTY, f"Table {table.definition.name} is not empty")


def _create_filled(
    statement: CreateTable | CreateMaterializedView, compiler: Compiler, writer: Writer
) -> None:
    """AS SELECT, CLONE and POPULATE: the table appears with its rows, or not at all."""
    scope, before = compiler.scope, compiler.snapshot.state
    name, after = statement.name.qualified(scope.database), _applied(statement, scope, before)
    new = [
        after.tables[n]
        for n in (name, name.inner)
        if after.tables.get(n) is not before.tables.get(n) and n in after.tables
    ]
    if not new:
        return
    create = partial(_created, statement, scope, new)
    table = after.table(after.catalog.behind(name))
    if isinstance(statement, CreateMaterializedView):
        feed = new[0].definition.feed or statement.query
        rows = view_rows(feed, table.definition, compiler.across_shards(feed))
        store_rows(rows, table, compiler.seeing(after), writer, create)
    elif statement.query:
        given = given_columns(table.definition, None)
        rows = selected_rows(statement.query, table.definition, given, compiler)
        store_rows(rows, table, compiler.seeing(after), writer, create, feeds_views=False)
    else:
        with transaction(writer) as writing:
            writing.change(create)
            clone = AttachPartition(PartitionChoice(), statement.like)
            change_partition(writing, table, clone, compiler.table)
            writing.commit()


def _created(statement: Statement, scope: Scope, new: Sequence[StoredTable], state: State) -> State:
    """The statement on the newest state, where it must make the tables that were filled."""
    made = _applied(statement, scope, state)
    for table in new:
        name = table.definition.name
        now = made.tables.get(name)
        if not now or now is state.tables.get(name) or now.definition.ddl != table.definition.ddl:
            raise Error(Code.ABORTED, f"Another statement changed {name} or its source meanwhile")
        made = made.with_table(replace(table, definition=now.definition))
    return made


def _emptied(table_id: str, state: State) -> State:
    table = state.find(table_id)
    return state.with_table(table.with_parts((), without=table.parts)) if table else state
