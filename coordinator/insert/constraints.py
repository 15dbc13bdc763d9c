"""CONSTRAINT … CHECK and the sizes of Nested columns, as steps that new rows pass through."""

from __future__ import annotations

from collections.abc import Container, Mapping

from shardjoin.plan.node import Node
from shardjoin.plan.relation import Filter
from shardjoin.rewriter.catalog import Table
from shardjoin.rewriter.resolve import Scope, resolve_expression
from shardjoin.rewriter.sql import to_sql
from shardjoin.semantics.expr import Column
from shardjoin.semantics.functions import call, literal
from shardjoin.semantics.types import Kind


def checked(rows: Node, columns: Mapping[str, Column], table: Table, scope: Scope) -> Node:
    """Fails at a row for which a condition is false or NULL. ASSUME promises nothing."""
    for constraint in table.constraints:
        if constraint.is_checked:
            condition = resolve_expression(constraint.condition, columns, scope)
            holds = call("ifNull", call("notEquals", condition, literal(0)), literal(0))
            message = (
                f"Constraint {constraint.name} for table {table.name} is violated: "
                f"{to_sql(constraint.condition)} does not hold for an inserted row"
            )
            rows = Filter(rows, call("_require", holds, literal(message)))
    return with_even_nested(rows, columns, table, columns)


def with_even_nested(
    rows: Node, columns: Mapping[str, Column], table: Table, written: Container[str]
) -> Node:
    """Fails at a row where two arrays of a Nested column differ in size, if either is `written`."""
    if str(table.settings.get("share_nested_offsets")).lower() in ("0", "false"):
        return rows
    firsts: dict[str, str] = {}
    for column in table.columns:
        prefix, dot, _ = (name := column.name).partition(".")
        if not (dot and column.is_stored and column.type.kind is Kind.ARRAY):
            continue
        if (first := firsts.setdefault(prefix, name)) != name and (
            first in written or name in written
        ):
            same = call("equals", call("length", columns[first]), call("length", columns[name]))
            message = f"Elements {first} and {name} of Nested column {prefix} differ in size"
            rows = Filter(rows, call("_requireSizes", same, literal(message)))
    return rows
