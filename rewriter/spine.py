"""Ways around a resolved query, for the proof.

The spine of a SELECT is the path that the rows of its FROM take to the result. Every JOIN's
right side and every subquery hangs off it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from shardjoin.plan.flow import may_copy_right
from shardjoin.plan.keys import Equality, equal_columns, split_keys
from shardjoin.plan.node import Node
from shardjoin.plan.relation import ArrayJoin, Filter, JoinKind, Project, Strictness, Union
from shardjoin.plan.resolved import Join, Subquery
from shardjoin.semantics.expr import Column, Expr, columns_in, conjuncts, substitute, walk


class SpineStep(NamedTuple):
    node: Node
    later: list[Expr]  # conditions further up that drop its rows


def spine(node: Node) -> tuple[Node, list[SpineStep]]:
    """The leftmost source, and the steps from there up to the node."""
    steps: list[SpineStep] = []
    later: list[Expr] = []
    while isinstance(node, Join) or (len(node.inputs) == 1 and not isinstance(node, Union)):
        steps.append(SpineStep(node, later))
        if isinstance(node, Filter):
            later = [*later, *conjuncts(node.condition)]
        elif isinstance(node, Project):
            items = dict(node.items)
            later = [substitute(condition, items) for condition in later]
        elif isinstance(node, Join) and _is_plain_inner(node):
            later = [*later, *conjuncts(node.condition)]
        elif not (isinstance(node, ArrayJoin) or _takes_left_rows_one_by_one(node)):
            later = []
        node = node.inputs[0]
    return node, steps[::-1]


def matched_on(join: Join, later: Sequence[Expr]) -> list[Equality]:
    """What is equal in every pair of rows that matters: by ON, and for INNER also by WHERE."""
    left, right = join.left.column_set, join.right.column_set
    conditions = conjuncts(join.condition) + list(later) * _is_plain_inner(join)
    keys, _ = split_keys(conditions, left, right)
    for equal in equal_columns(conditions):
        pairs = (Equality(a, b) for a in equal if a in left for b in equal if b in right)
        keys += [pair for pair in pairs if pair not in keys]
    return keys


def subqueries(node: Node) -> list[Subquery]:
    parts = (part for expr in _expressions(node) for part in walk(expr))
    return [part for part in parts if isinstance(part, Subquery)]


def every_node(root: Node) -> Iterator[Node]:
    """Those of subqueries in expressions too."""
    roots = [root]
    for top in roots:
        for node in top.walk():
            yield node
            roots += [s.query for s in subqueries(node) if s.query not in roots]


def is_correlated(subquery: Subquery) -> bool:
    nodes = list(every_node(subquery.query))
    read = frozenset[Column]().union(*(columns_in(e) for n in nodes for e in _expressions(n)))
    return not read <= {column for node in nodes for column in node.columns}


def _expressions(node: Node) -> list[Expr]:
    if isinstance(node, Project):
        return [expr for column, expr in node.items if expr is not column]
    return [node.condition] if isinstance(node, Filter | Join) and node.condition else []


def _is_plain_inner(join: Join) -> bool:
    return join.kind is JoinKind.INNER and join.strictness is Strictness.ALL


def _takes_left_rows_one_by_one(node: Node) -> bool:
    return isinstance(node, Join) and bool(may_copy_right(node.kind, node.strictness))
