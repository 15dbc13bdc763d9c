"""A table's columns, as expressions over the rows that are written to it."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from shardjoin.plan.node import Node
from shardjoin.rewriter.catalog import ColumnDefinition, Table
from shardjoin.rewriter.resolve import Scope, resolve_expression
from shardjoin.semantics.expr import Column, Expr, Literal, columns_in
from shardjoin.semantics.functions import call, cast, convert_for_insert
from shardjoin.semantics.types import Kind


def stored_columns(table: Table) -> list[ColumnDefinition]:
    return [column for column in table.columns if column.is_stored]


def columns_of(table: Table, suffix: str = "") -> dict[str, Column]:
    """By name. A suffix keeps their ids apart from those of another step of the plan."""
    return {column.name: Column(column.name + suffix, column.type) for column in table.columns}


def fresh_suffix(suffix: str, plan: Node) -> str:
    """One that ends no column id of the plan, whatever names its user chose."""
    ids = {column.id for node in plan.walk() for column in node.columns}
    while any(id_.endswith(suffix) for id_ in ids):
        suffix += "'"
    return suffix


def defaults_of(
    table: Table, columns: Mapping[str, Column], given: Collection[str], scope: Scope
) -> dict[Column, Expr]:
    """How to fill each column that a row may lack, every one after those that it reads."""
    definitions = {columns[definition.name]: definition for definition in table.columns}
    defaults: dict[Column, Expr] = {}

    def add(column: Column) -> None:
        definition = definitions[column]
        if column in defaults:
            return
        if definition.default is not None:
            default = resolve_expression(definition.default, columns, scope)
            for read in sorted(columns_in(default), key=str):
                add(read)
            zone = scope.settings.session_timezone
            defaults[column] = convert_for_insert(default, column.type, definition.name, zone)
        elif definition.name not in given:
            if sibling := nested_sibling(definition, table, given):
                add(columns[sibling])
            defaults[column] = filler(column, columns[sibling] if sibling else None)

    for definition in stored_columns(table):
        add(columns[definition.name])
    return defaults


def nested_sibling(column: ColumnDefinition, table: Table, present: Collection[str]) -> str | None:
    """Another array of the same Nested column, which says how long this one's must be."""
    prefix, dot, _ = column.name.partition(".")
    if not dot or column.default is not None or column.type.kind is not Kind.ARRAY:
        return None
    arrays = (c.name for c in stored_columns(table) if c.type.kind is Kind.ARRAY)
    return next(
        (name for name in arrays if name.startswith(prefix + dot) and name in present), None
    )


def filler(column: Column, sibling: Column | None) -> Expr:
    """The value of a column that has no default."""
    if sibling is None:
        return Literal(column.type.column_default, column.type)
    element = column.type.elements[0]
    filled = call("arrayWithConstant", call("length", sibling), Literal(element.default, element))
    return cast(filled, column.type)
