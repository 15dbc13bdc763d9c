"""A whole query."""

from __future__ import annotations

from collections.abc import Iterator

from sqlglot import exp

from shardjoin.plan.node import Node
from shardjoin.plan.relation import Filter, Project
from shardjoin.plan.resolved import Join, Opaque, Query, Scan, Subquery, Unsupported
from shardjoin.rewriter.resolve.block import Block
from shardjoin.rewriter.resolve.builder import Builder
from shardjoin.rewriter.resolve.ctes import RecursiveTable
from shardjoin.rewriter.resolve.dispatch import resolve_rows
from shardjoin.rewriter.resolve.scope import Scope
from shardjoin.rewriter.resolve.totals import totals_row
from shardjoin.rewriter.sql import limits, place
from shardjoin.semantics.errors import Error
from shardjoin.semantics.expr import Expr, walk


def resolve(ast: exp.Expr, scope: Scope, *, as_tree: bool = False) -> Query:
    """With `as_tree`, or a lenient scope, the query is only looked at and no node is shared."""
    block = Block(Builder.of(scope, shares=not (as_tree or scope.lenient)))
    try:
        rows = resolve_rows(ast, block)
        totals = totals_row(rows.node, block.state.totals)
        if block.state.nodes + block.state.sources > limits.MAX_PLAN_DEPTH // 10:
            _check_depth(rows.node)
    except Error as error:
        raise error.at(*place(ast)) from None
    return Query(rows.node, rows.names, totals)


def refusal(root: Node) -> Error | None:
    """Why the query cannot run, if it cannot."""
    for node in root.walk():
        if isinstance(node, Unsupported):
            return node.error
        table = node.table if isinstance(node, Scan) else None
        if isinstance(table, RecursiveTable) and (e := refusal(table.seed) or refusal(table.step)):
            return e
        for expr in _expressions(node):
            if isinstance(expr, Opaque):
                return expr.error
            if isinstance(expr, Subquery) and (error := refusal(expr.query)):
                return error
    return None


def _expressions(node: Node) -> Iterator[Expr]:
    if isinstance(node, Project):
        for column, expr in node.items:
            yield from walk(expr) if expr is not column else ()
    elif isinstance(node, Filter | Join) and node.condition:
        yield from walk(node.condition)


def _check_depth(root: Node) -> None:
    """Each subquery of an expression counts as a step, because it may become a join."""
    stack, seen = [(root, 1)], set[Node]()
    while stack:
        node, depth = stack.pop()
        queries = {expr.query for expr in _expressions(node) if isinstance(expr, Subquery)} - seen
        seen |= queries
        depth += len(queries)
        if depth > limits.MAX_PLAN_DEPTH:
            raise limits.too_deep("The query's plan", limits.MAX_PLAN_DEPTH)
        stack.extend((below, depth + 1) for below in (*node.inputs, *queries))
