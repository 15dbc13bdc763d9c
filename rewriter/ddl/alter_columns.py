"""ADD, MODIFY, DROP and RENAME COLUMN, and what keeps a column from each."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from sqlglot import exp

from shardjoin.rewriter import actions as a
from shardjoin.rewriter.catalog import (
    ColumnDefinition,
    Constraint,
    Element,
    SkipIndex,
    Table,
    TableProjection,
)
from shardjoin.rewriter.ddl import mentions
from shardjoin.rewriter.ddl.columns import declared_columns
from shardjoin.rewriter.ddl.mentions import column_names, key_columns, mentioned
from shardjoin.rewriter.declarations import ColumnDeclaration
from shardjoin.rewriter.resolve import Scope
from shardjoin.rewriter.sql import StatementSource, tokenize
from shardjoin.semantics.engines import MergeTreeEngine
from shardjoin.semantics.errors import Code, Error, near, not_implemented
from shardjoin.semantics.types import DataType, Kind


def only_comments(action: a.AlterAction) -> bool:
    if not isinstance(action, a.ModifyColumn) or action.after or action.first:
        return False
    rest = replace(action.column, comment=None, place=(None, None))
    return rest == ColumnDeclaration(rest.name, None) and action.remove in ("", "COMMENT")


def named(table: Table, name: str) -> list[ColumnDefinition]:
    """The name of a Nested column stands for all its parts."""
    exact = [column for column in table.columns if column.name == name]
    parts = (
        c for c in table.columns if c.name.startswith(f"{name}.") and c.type.kind is Kind.ARRAY
    )
    return exact or list(parts)


def missing(table: Table, name: str) -> Error:
    message = f"Table {table.name} has no column {name}{near(name, column_names(table))}"
    return Error(Code.NOT_FOUND_COLUMN_IN_BLOCK, message)


def fixed_columns(table: Table) -> set[str]:
    """Those that order the rows or decide how they merge."""
    engine = table.engine
    special = (
        (engine.version, engine.sign, engine.is_deleted)
        if isinstance(engine, MergeTreeEngine)
        else ()
    )
    return key_columns(table).union(filter(None, special))


def added(table: Table, action: a.AddColumn, scope: Scope) -> Table:
    if named(table, name := action.column.name):
        if action.if_not_exists or scope.lenient:
            return table
        message = f"Cannot add column {name}: column with this name already exists"
        raise Error(Code.DUPLICATE_COLUMN, message, *action.column.place)
    new = declared_columns([action.column], scope, table.columns)
    return _placed(table, new, len(table.columns), action, scope)


def modified(table: Table, action: a.ModifyColumn, scope: Scope) -> Table:
    declared = action.column
    old = next((column for column in table.columns if column.name == declared.name), None)
    if old is None:
        if action.if_exists or scope.lenient:
            return table
        raise missing(table, declared.name).at(*declared.place)
    others = replace(table, columns=tuple(c for c in table.columns if c is not old))
    typed = replace(declared, type=declared.type or str(old.type))
    new, *_ = declared_columns([typed], scope, others.columns)
    if not declared.default_kind:
        new = replace(new, default_kind=old.default_kind, default=old.default)
    comment = old.comment if declared.comment is None else declared.comment
    new = replace(new, comment=comment, codec=new.codec or old.codec, ttl=new.ttl or old.ttl)
    new = _without(new, action.remove, scope)
    if not scope.lenient and old.name in key_columns(table):
        _check_key_type(table, old, new)
    return _placed(others, [new], table.columns.index(old), action, scope)


def dropped(table: Table, action: a.DropColumn, scope: Scope) -> Table:
    gone = {column.name for column in named(table, action.name)}
    if not gone and not (action.if_exists or scope.lenient):
        raise missing(table, action.name)
    kept = tuple(column for column in table.columns if column.name not in gone)
    if not scope.lenient:
        _require_movable(table, gone, "DROP")
        for column in kept:
            if mentioned([column.default], column_names(table)) & gone:
                message = f"Cannot drop column {action.name}: column {column.name} depends on it"
                raise Error(Code.ILLEGAL_COLUMN, message)
    return replace(table, columns=kept) if gone else table


def renamed(table: Table, action: a.RenameColumn, scope: Scope) -> Table:
    old, new, names = action.name, action.to, column_names(table)
    if old not in names:
        if named(table, old) and not scope.lenient:
            raise not_implemented("Renaming a whole Nested column")
        if action.if_exists or scope.lenient:
            return table
        raise missing(table, old)
    if not scope.lenient:
        if new in names:
            message = f"Cannot rename to {new}: column with this name already exists"
            raise Error(Code.DUPLICATE_COLUMN, message)
        _require_movable(table, {old}, "RENAME")
    table = _with_expressions(table, lambda tree: mentions.renamed(tree, old, new))
    columns = (replace(c, name=new) if c.name == old else c for c in table.columns)
    return replace(table, columns=tuple(columns))


def _placed(
    table: Table,
    new: Sequence[ColumnDefinition],
    position: int,
    action: a.AddColumn | a.ModifyColumn,
    scope: Scope,
) -> Table:
    if action.first:
        position = 0
    elif action.after and (before := named(table, action.after)):
        position = table.columns.index(before[-1]) + 1
    elif action.after and action.after != action.column.name and not scope.lenient:
        message = f"There is no column {action.after} to put {action.column.name} after"
        raise Error(Code.NO_SUCH_COLUMN_IN_TABLE, message)
    if not isinstance(table.engine, MergeTreeEngine):
        new = [replace(column, ttl=None) for column in new]
    return replace(table, columns=(*table.columns[:position], *new, *table.columns[position:]))


def _without(column: ColumnDefinition, removed: str, scope: Scope) -> ColumnDefinition:
    after = {
        "CODEC": replace(column, codec=""),
        "COMMENT": replace(column, comment=""),
        "TTL": replace(column, ttl=None),
        column.default_kind or "DEFAULT": replace(column, default_kind="", default=None),
    }.get(removed, column)
    if after == column and removed not in ("", "SETTINGS") and not scope.lenient:
        raise Error(Code.BAD_ARGUMENTS, f"Column {column.name} has no {removed} to remove")
    return after


def _check_key_type(table: Table, old: ColumnDefinition, new: ColumnDefinition) -> None:
    """Parts must stay sorted and in their partitions, so the stored numbers must mean the same."""
    computed = [p for p in (*table.order_by, *table.partition_by) if not isinstance(p, exp.Column)]
    is_plain = old.name not in mentioned(computed, column_names(table))
    if old.type != new.type and not (is_plain and _sorts_alike(old.type, new.type)):
        message = f"The key column {old.name} cannot change from {old.type} to {new.type}"
        raise Error(Code.ALTER_OF_COLUMN_IS_FORBIDDEN, message)


def _sorts_alike(old: DataType, new: DataType) -> bool:
    if old.nullable != new.nullable:
        return False
    old, new = old.plain, new.plain
    if old.kind is Kind.ENUM and new.kind is Kind.ENUM:
        return set(old.members) <= set(new.members)
    if old.kind in (Kind.DATETIME, Kind.DATETIME64):
        return (old.kind, old.scale) == (new.kind, new.scale)
    return old == new or (old.kind is Kind.ENUM and str(new) == f"Int{old.bits}")


def _require_movable(table: Table, names: set[str], verb: str) -> None:
    engine, sharding = table.engine, mentioned([table.sharding_key], column_names(table))
    summed = engine.summed if isinstance(engine, MergeTreeEngine) else ()
    if fixed := names & {*fixed_columns(table), *sharding, *summed}:
        message = (
            f"Cannot {verb} column {min(fixed)}: the table's engine or one of its keys reads it"
        )
        raise Error(Code.ALTER_OF_COLUMN_IS_FORBIDDEN, message)
    for projection in table.projections:
        text = projection.definition
        if read := names.intersection(
            t.text for t in tokenize(StatementSource(text, 0, len(text)))
        ):
            message = f"Cannot {verb} column {min(read)}: projection {projection.name} reads it"
            raise Error(Code.ALTER_OF_COLUMN_IS_FORBIDDEN, message)


def _with_expressions(table: Table, change: Callable[[exp.Expr], exp.Expr]) -> Table:
    """With `change` applied to every expression of its definition."""

    def optional(tree: exp.Expr | None) -> exp.Expr | None:
        return tree and change(tree)

    def element(old: Element) -> Element:
        match old:
            case SkipIndex():
                return replace(old, expression=change(old.expression))
            case Constraint():
                return replace(old, condition=change(old.condition))
            case TableProjection():
                return old

    columns = (replace(c, default=optional(c.default), ttl=optional(c.ttl)) for c in table.columns)
    return replace(
        table,
        columns=tuple(columns),
        order_by=tuple(map(change, table.order_by)),
        partition_by=tuple(map(change, table.partition_by)),
        sharding_key=optional(table.sharding_key),
        ttl=tuple(replace(r, moment=change(r.moment), where=optional(r.where)) for r in table.ttl),
        elements=tuple(map(element, table.elements)),
    )
