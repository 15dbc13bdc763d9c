"""Takes the conditions on outer columns out of a subquery, to become those of a join."""

from __future__ import annotations

from dataclasses import dataclass, replace

from shardjoin.coordinator.planner.planning import Planning
from shardjoin.plan.keys import split_keys
from shardjoin.plan.logical import (
    LogicalJoin,
    Whole,
    columns_of,
    extend,
    filtered,
)
from shardjoin.plan.node import Node
from shardjoin.plan.predicates import simplified
from shardjoin.plan.relation import (
    Aggregate,
    ArrayJoin,
    Filter,
    JoinKind,
    Limit,
    LimitBy,
    Project,
    Shared,
    Sort,
)
from shardjoin.plan.resolved import Exists, Scalar, Subquery
from shardjoin.semantics.errors import Error, not_implemented
from shardjoin.semantics.expr import Column, Expr, columns_in
from shardjoin.semantics.functions import call


def outer_columns(root: Node) -> frozenset[Column]:
    """The columns that the plan reads and does not make."""
    nodes = list(root.walk())
    read = columns_of(expr for node in nodes for expr in node.expressions)
    return read.difference(*(source.column_set for node in nodes for source in node.inputs))


def decorrelate(root: Node, use: type[Subquery], planning: Planning) -> tuple[Node, list[Expr]]:
    """A plan with no outer column, and the conditions that pick one outer row's rows from it."""
    outer = outer_columns(root)
    if not outer:
        return root, []
    if use is Exists:
        root = _rows_alone(root)
    return _Puller(outer, use, planning).pull(root)


def _rows_alone(node: Node) -> Node:
    """Without the steps that cannot change whether there is a row."""
    while isinstance(node, Project | Sort) or (
        isinstance(node, Limit) and node.count != 0 and not node.offset
    ):
        node = node.input
    return node


@dataclass(frozen=True)
class _Puller:
    outer: frozenset[Column]
    use: type[Subquery]
    planning: Planning

    def pull(self, node: Node) -> tuple[Node, list[Expr]]:
        if isinstance(node, Shared):  # it reads no outer column, and must stay the one node
            return node, []
        pulled = [self.pull(source) for source in node.inputs]
        node = node.with_inputs(tuple(source for source, _ in pulled))
        conditions = [condition for _, found in pulled for condition in found]
        if not conditions and self.outer.isdisjoint(columns_of(node.expressions)):
            return node, []
        match node:
            case Filter():
                own, correlated = self._split(simplified([node.condition]))
                return filtered(node.input, own), conditions + correlated
            case Project():
                return self._project(node, conditions), conditions
            case LogicalJoin():
                return self._join(node, conditions, from_right=bool(pulled[1][1]))
            case Aggregate() | Limit() | LimitBy():
                return self._per_outer_row(node, conditions)
            case Sort() | ArrayJoin() | Whole():
                return node, conditions
        raise _refusal(f"beneath {type(node).__name__}")

    def _split(self, conditions: list[Expr]) -> tuple[list[Expr], list[Expr]]:
        own = [c for c in conditions if self.outer.isdisjoint(columns_in(c))]
        return own, [c for c in conditions if c not in own]

    def _project(self, node: Project, conditions: list[Expr]) -> Node:
        if not self.outer.isdisjoint(columns_of(node.expressions)):
            raise _refusal("outside WHERE and ON")
        missing = columns_of(conditions) - self.outer - set(node.columns)
        passed = ((column, column) for column in node.input.columns if column in missing)
        return replace(node, items=(*node.items, *passed))

    def _join(
        self, node: LogicalJoin, conditions: list[Expr], *, from_right: bool
    ) -> tuple[Node, list[Expr]]:
        own, correlated = self._split(simplified(node.conditions))
        if not node.is_inner and (correlated or from_right or node.kind is not JoinKind.LEFT):
            raise _refusal("in an outer join or a nested subquery")
        return replace(node, conditions=tuple(own)), conditions + correlated

    def _per_outer_row(
        self, node: Aggregate | Limit | LimitBy, conditions: list[Expr]
    ) -> tuple[Node, list[Expr]]:
        """The step runs once for each value of what the outer columns are equated with."""
        keys, rest = split_keys(conditions, node.input.columns, self.outer)
        if not columns_of(rest) <= self.outer:
            raise _refusal("that is not an equality, beneath GROUP BY or LIMIT,")
        # With no rows ClickHouse gives NULL for a scalar, even count(); a test would see one row.
        if isinstance(node, Aggregate) and not node.keys and self.use is not Scalar:
            raise _refusal("beneath an aggregate in EXISTS or IN")
        groups = tuple(self.planning.column_for(key.left) for key in keys)
        rows = extend(node.input, zip(groups, (key.left for key in keys), strict=True))
        for group, key in zip(groups, keys, strict=True):
            rest.append(call("isNotDistinctFrom" if key.null_safe else "equals", group, key.right))
        if not isinstance(node, Limit):
            return replace(node, input=rows, keys=groups + node.keys), rest
        if node.count is None or node.ties:
            raise _refusal("beneath OFFSET or WITH TIES")
        return LimitBy(rows, groups, node.count, node.offset), rest


def _refusal(where: str) -> Error:
    return not_implemented(f"A subquery's condition on a column of the outer query {where}")
