"""CONSTRAINT … CHECK, as a step that inserted rows pass through."""

from __future__ import annotations

from collections.abc import Mapping

from shardjoin.plan.node import Node
from shardjoin.plan.relation import Filter
from shardjoin.rewriter.catalog import Table
from shardjoin.rewriter.resolve import Scope, resolve_expression
from shardjoin.rewriter.sql import to_sql
from shardjoin.semantics.expr import Column
from shardjoin.semantics.functions import call, literal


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
    return rows
