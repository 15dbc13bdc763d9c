"""Which columns a mutation changes, and whether it may."""

from __future__ import annotations

from sqlglot import exp

from shardjoin.rewriter.actions import ClearColumn, MaterializeColumn, UpdateRows
from shardjoin.rewriter.catalog import ColumnDefinition, Table
from shardjoin.rewriter.ddl.alter_columns import fixed_columns, missing, named
from shardjoin.rewriter.ddl.mentions import column_names, mentioned
from shardjoin.rewriter.resolve.standalone import in_dependency_order
from shardjoin.semantics.errors import Code, Error, near


def updated_columns(table: Table, action: UpdateRows) -> list[str]:
    """The MATERIALIZED columns that change with those assigned, each after any that it reads."""
    columns, fixed, changed = {c.name: c for c in table.columns}, fixed_columns(table), set()
    for name, _ in action.assignments:
        if name not in columns or not columns[name].is_stored:
            message = f"Table {table.name} stores no column {name}{near(name, columns)}"
            raise Error(Code.NO_SUCH_COLUMN_IN_TABLE, message)
        if name in changed:
            raise Error(Code.MULTIPLE_ASSIGNMENTS_TO_COLUMN, f"Column {name} is assigned twice")
        if name in fixed or columns[name].default_kind == "MATERIALIZED":
            kind = "key" if name in fixed else "MATERIALIZED"
            raise Error(Code.CANNOT_UPDATE_COLUMN, f"Cannot UPDATE the {kind} column {name}")
        changed.add(name)
    dependents = _dependents(table, changed)
    if keys := fixed.intersection(dependents):
        message = f"Cannot UPDATE a column that the key column {min(keys)} is computed from"
        raise Error(Code.CANNOT_UPDATE_COLUMN, message)
    return dependents


def cleared_columns(table: Table, action: ClearColumn) -> tuple[list[str], list[str]]:
    """Those that are named, and the MATERIALIZED columns that change with them."""
    names = [column.name for column in named(table, action.name)]
    if not (names or action.if_exists):
        raise missing(table, action.name)
    dependents = _dependents(table, set(names))
    if keys := fixed_columns(table).intersection((*names, *dependents)):
        raise Error(Code.ALTER_OF_COLUMN_IS_FORBIDDEN, f"Cannot CLEAR the key column {min(keys)}")
    return names, dependents


def materialized_column(table: Table, action: MaterializeColumn) -> ColumnDefinition:
    column = next((column for column in table.columns if column.name == action.name), None)
    if column is None:
        raise missing(table, action.name)
    if column.default is None or not column.is_stored:
        raise Error(Code.BAD_ARGUMENTS, f"Column {column.name} has no default to store")
    if column.name in fixed_columns(table):
        raise Error(Code.CANNOT_UPDATE_COLUMN, f"Cannot MATERIALIZE the key column {column.name}")
    return column


def require_one_value(condition: exp.Expr) -> None:
    """For each row, that is."""
    for node in condition.walk(prune=lambda node: isinstance(node, exp.Subquery)):
        if isinstance(node, exp.Anonymous) and node.name.lower() in ("arrayjoin", "unnest"):
            raise Error(Code.BAD_ARGUMENTS, "arrayJoin is not allowed in a mutation's condition")


def _dependents(table: Table, changed: set[str]) -> list[str]:
    """One that reads an EPHEMERAL column keeps its value, since that input is gone."""
    names, found, changed = column_names(table), [], set(changed)
    ephemeral = {column.name for column in table.columns if column.default_kind == "EPHEMERAL"}
    for column in in_dependency_order(table.columns):
        read = mentioned([column.default], names)
        if (
            column.default_kind in ("MATERIALIZED", "ALIAS")
            and read & changed
            and not read & ephemeral
        ):
            changed.add(column.name)
            found += [column.name] * column.is_stored
    return found
