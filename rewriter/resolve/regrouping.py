"""Expressions after GROUP BY, which may read its keys and aggregates and nothing else."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from sqlglot import exp

from shardjoin.plan.resolved import In, Opaque, Subquery
from shardjoin.rewriter.declarations import Place
from shardjoin.rewriter.resolve.builder import Builder
from shardjoin.rewriter.resolve.scope import label_of
from shardjoin.rewriter.sql import place, to_sql
from shardjoin.semantics.aggregates import is_aggregate
from shardjoin.semantics.errors import Code, Error, not_implemented
from shardjoin.semantics.expr import Call, Column, Expr, Lambda, transform, walk


@dataclass(frozen=True)
class Regrouping:
    values: Mapping[Expr, Expr]  # of the keys
    gone: frozenset[Column]  # the columns before aggregation
    build: Builder
    reads: Sequence[tuple[Expr, exp.Expr]]  # each name in the SELECT, with what it means

    def rewrite(self, expr: Expr) -> Expr:
        return self._rewrite(transform(expr, self._as_in_key) if self._key_subqueries else expr)

    @cached_property
    def _key_subqueries(self) -> dict[str, Subquery]:
        found = (node for key in self.values for node in walk(key) if isinstance(node, Subquery))
        return {} if self.build.scope.lenient else {to_sql(node.syntax): node for node in found}

    def _as_in_key(self, expr: Expr) -> Expr:
        """A subquery that is written twice is resolved twice, into trees that are not equal."""
        if isinstance(expr, Subquery) and (twin := self._key_subqueries.get(to_sql(expr.syntax))):
            return replace(expr, query=twin.query)
        return expr

    def _rewrite(self, expr: Expr) -> Expr:
        if expr in self.values:
            return self.values[expr]
        if isinstance(expr, Opaque):  # it may be an aggregate that we do not know
            return expr
        if isinstance(expr, Subquery):
            for column in self.build.state.outer_reads.get(expr.query, frozenset()) & self.gone:
                if self._rewrite(column) != column:
                    error = not_implemented("A subquery that reads a key of ROLLUP, CUBE or TOTALS")
                    return self.build.excuse(error, expr)
        if isinstance(expr, Column) and expr in self.gone:
            message = f"Column {label_of(expr)} is not under aggregate function and not in GROUP BY"
            return self.build.excuse(
                Error(Code.NOT_AN_AGGREGATE, message, *self._place(expr)), expr
            )
        children = tuple(map(self._rewrite, expr.children))
        pairs = list(zip(children, expr.children, strict=True))
        if all(new is old for new, old in pairs):
            return expr
        if all(new.type == old.type for new, old in pairs):
            return expr.with_children(children)
        return self._retyped(expr, children)

    def _retyped(self, expr: Expr, children: tuple[Expr, ...]) -> Expr:
        """Under group_by_use_nulls a key has become Nullable."""
        if isinstance(expr, Lambda):
            return Lambda(expr.parameters, children[0], children[0].type)
        if isinstance(expr, In) and len(children) == 1 and not expr.null_is_value:
            return replace(expr, args=children, type=expr.type.or_null())
        if not isinstance(expr, Call):
            return expr.with_children(children)
        if expr.name == "CAST":
            return self.build.cast(children[0], expr.type.or_null())
        return self.build.call(expr.name, *children)

    def _place(self, column: Column) -> Place:
        nodes = (node for expr, node in self.reads if expr == column and _is_grouped(node))
        return next(map(place, nodes), (None, None))


def _is_grouped(node: exp.Expr | None) -> bool:
    """Whether the node is evaluated after aggregation."""
    while node and not isinstance(node, exp.Select):
        is_call = isinstance(node, exp.Anonymous) and not isinstance(node.parent, exp.Window)
        if isinstance(node, exp.Join | exp.PreWhere | exp.Where | exp.Group) or (
            is_call and is_aggregate(node.name)
        ):
            return False
        node = node.parent
    return True
