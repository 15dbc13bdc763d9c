"""CREATE, DROP, RENAME and TRUNCATE. Nodes know no tables, so each is one commit."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from shardjoin.coordinator.insert.rows import given_columns, selected_rows
from shardjoin.coordinator.insert.store import store_rows
from shardjoin.coordinator.run import StatementRun
from shardjoin.coordinator.statements.dispatch import handle, placed
from shardjoin.coordinator.statements.tables import named_table
from shardjoin.coordinator.storage.state import State, StoredTable
from shardjoin.formats.result import Output
from shardjoin.rewriter import ddl
from shardjoin.rewriter.catalog import TableName
from shardjoin.rewriter.statements import (
    Alter,
    Create,
    CreateTable,
    Drop,
    DropDatabase,
    Rename,
    RenameDatabase,
    Statement,
    Truncate,
)
from shardjoin.semantics.errors import Code, Error, not_implemented


@handle.register
def _change_catalog(
    statement: Create | Drop | DropDatabase | Rename | RenameDatabase, run: StatementRun
) -> Output:
    with placed(statement):
        if isinstance(statement, CreateTable) and statement.query and not statement.empty:
            _create_filled(statement, run)
        else:
            run.coordinator.metastore.commit(partial(_applied, statement, run))
    return Output()


@handle.register
def _truncate(statement: Truncate, run: StatementRun) -> Output:
    if statement.cluster:
        with placed(statement):
            run.coordinator.topology.cluster(statement.cluster)
    if (
        statement.if_exists
        and statement.name.qualified(run.database) not in run.scope.catalog.tables
    ):
        return Output()
    table = named_table(statement.name, run)
    # As in ClickHouse, a Distributed table has no rows of its own to remove.
    if not table.definition.distributed:
        table.require_rows("TRUNCATE of")
        run.coordinator.metastore.commit(partial(_emptied, table.id))
    return Output()


@handle.register
def _alter(statement: Alter, run: StatementRun) -> Output:
    raise not_implemented("ALTER TABLE").at(*statement.place)


def _applied(statement: Statement, run: StatementRun, state: State) -> State:
    catalog = ddl.apply(state.catalog, statement, replace(run.scope, catalog=state.catalog))
    return state.with_catalog(catalog, _old_names(statement, state, run.database))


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


def _create_filled(statement: CreateTable, run: StatementRun) -> None:
    """CREATE … AS SELECT: the table appears with its rows, or not at all."""
    assert statement.query is not None
    name, before = statement.name.qualified(run.database), run.snapshot.state
    after = _applied(statement, run, before)
    if (table := after.table(name)) is before.tables.get(name):
        return

    def create(state: State) -> State:
        made = _applied(statement, run, state)
        kept = made.tables[name] is state.tables.get(name)
        if kept or made.tables[name].definition.ddl != table.definition.ddl:
            raise Error(Code.ABORTED, f"Another statement changed {name} or its source meanwhile")
        return made.with_table(replace(table, definition=made.tables[name].definition))

    given = given_columns(table.definition, None)
    rows = selected_rows(statement.query, table.definition, given, run)
    store_rows(rows, table, after.storage_of(table), run, create)


def _emptied(table_id: str, state: State) -> State:
    table = state.find(table_id)
    return state.with_table(StoredTable(table.definition, table_id)) if table else state
