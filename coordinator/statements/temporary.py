"""The statements that change a session's temporary tables. Nothing of them reaches a disk."""

from __future__ import annotations

from dataclasses import replace
from typing import BinaryIO

from shardjoin.coordinator.compiler import Compiler
from shardjoin.coordinator.insert.constraints import checked
from shardjoin.coordinator.insert.rows import NewRows, given_columns, selected_rows, statement_rows
from shardjoin.coordinator.planner import plan
from shardjoin.coordinator.runner import Runner
from shardjoin.coordinator.session_state import SessionState
from shardjoin.coordinator.storage.columns import stored_columns
from shardjoin.coordinator.temporary import TemporaryTable
from shardjoin.formats.rows import IncomingRows
from shardjoin.rewriter import ddl
from shardjoin.rewriter import statements as s
from shardjoin.rewriter.catalog import Table
from shardjoin.rewriter.declarations import Name
from shardjoin.rewriter.resolve.merging import merging_of
from shardjoin.rewriter.temporary import TEMPORARY
from shardjoin.semantics.engines import Merging
from shardjoin.semantics.errors import Code, Error, not_implemented
from shardjoin.shard.batch import Batch


def is_changed_by(statement: s.Statement) -> bool:
    """Whether the statement would change a temporary table."""
    return any(name.database == TEMPORARY for name in _changed_names(statement))


def change(
    statement: s.Statement,
    data: IncomingRows | BinaryIO | None,
    session: SessionState,
    compiler: Compiler,
    runner: Runner,
) -> None:
    with statement.placed():
        names = _changed_names(statement)
        if any(name.database != TEMPORARY for name in names):
            raise not_implemented("One statement about temporary tables and others")
        match statement:
            case s.CreateTable():
                _create(statement, session, compiler, runner)
            case s.Insert():
                table = _existing(statement.name, session).definition
                rows = statement_rows(statement, data, table, compiler, runner)
                added = _batches(rows, table, compiler, runner)
                with session.changing_temporary() as tables:
                    now = _existing(statement.name, session)
                    if now.definition is not table:
                        raise Error(
                            Code.ABORTED, f"Table {table.name.table} was replaced meanwhile"
                        )
                    tables[statement.name.table] = TemporaryTable(table, now.batches + added)
            case s.Truncate():
                with session.changing_temporary() as tables:
                    now = _existing(statement.name, session)
                    tables[statement.name.table] = TemporaryTable(now.definition)
            case s.Drop():
                with session.changing_temporary() as tables:
                    for name in names:
                        if name.table in tables or not statement.if_exists:
                            del tables[_existing(name, session).definition.name.table]
            case _:
                raise not_implemented(f"{type(statement).__name__.upper()} of a temporary table")


def _changed_names(statement: s.Statement) -> tuple[Name, ...]:
    match statement:
        case s.Drop():
            return statement.names
        case s.Rename():
            return tuple(name for pair in statement.pairs for name in pair)
        case s.CreateTable() | s.Insert() | s.Truncate() | s.Alter() | s.Optimize():
            return (statement.name,)
    return ()


def _existing(name: Name, session: SessionState) -> TemporaryTable:
    if name.table not in session.temporary:
        raise Error(Code.UNKNOWN_TABLE, f"Temporary table {name.table} does not exist", *name.place)
    return session.temporary[name.table]


def _create(
    statement: s.CreateTable, session: SessionState, compiler: Compiler, runner: Runner
) -> None:
    scope, name = compiler.scope, statement.name.qualified(TEMPORARY)
    if statement.if_not_exists and name in scope.catalog.tables:
        return
    catalog = replace(scope.catalog, databases=scope.catalog.databases | {TEMPORARY})
    table = ddl.apply(catalog, statement, scope).tables[name]
    has_ttl = table.ttl or any(column.ttl for column in table.columns)
    if not table.engine.holds_rows or merging_of(table) is not Merging.KEEP_ALL or has_ttl:
        raise not_implemented(f"A temporary {table.engine} table" + " with a TTL" * bool(has_ttl))
    batches: tuple[Batch, ...] = ()
    if statement.query and not statement.empty:
        rows = selected_rows(statement.query, table, given_columns(table, None), compiler)
        batches = _batches(rows, table, compiler, runner)
    with session.changing_temporary() as tables:
        tables[name.table] = TemporaryTable(table, batches)


def _batches(rows: NewRows, table: Table, compiler: Compiler, runner: Runner) -> tuple[Batch, ...]:
    root = checked(rows.root, rows.columns, table, compiler.scope)
    batches = runner.collect(plan(root, compiler.environment, inputs=rows.inputs), writes=True)
    runner.stats.rows_written += sum(batch.rows for batch in batches)
    stored = {column.name: rows.columns[column.name] for column in stored_columns(table)}
    return tuple(
        Batch({name: b[column] for name, column in stored.items()}, b.rows) for b in batches
    )
