"""From the resolved tree to the logical plan.

Refuses what cannot run, folds constants, runs scalar subqueries, turns the other subqueries into
joins, and notes on each join how far its SELECT's mode binds it.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import takewhile

from shardjoin.coordinator.planner.constants import fold_call
from shardjoin.coordinator.planner.correlation import outer_columns
from shardjoin.coordinator.planner.locality import (
    anchored,
    locality_of,
    reads_distributed,
    reads_initiator,
    shard_part,
)
from shardjoin.coordinator.planner.planning import Planning
from shardjoin.coordinator.planner.subqueries import Lookup, lookup, without_not
from shardjoin.plan.logical import Locality, LogicalJoin, Whole, columns_of, filtered, keep
from shardjoin.plan.relation import Filter, JoinKind, Node, Project, Shared, Strictness
from shardjoin.plan.resolved import (
    Exists,
    FileScan,
    In,
    Join,
    Opaque,
    Scalar,
    Scan,
    Select,
    Subquery,
    Unsupported,
)
from shardjoin.semantics.errors import not_implemented
from shardjoin.semantics.expr import Expr, Literal, conjunction, conjuncts, transform, walk
from shardjoin.semantics.settings import Settings


@dataclass(frozen=True)
class Preparation:
    planning: Planning
    run_scalar: Callable[[Node, Scalar], Literal]
    settings: Settings
    on_shard: bool = False  # inside a right side that each shard computes for itself
    auto_tables: bool = False  # there, a table that nothing points at is the initiator's
    scalars: dict[Node, Literal | None] = field(default_factory=dict)  # None: correlated

    def node(self, node: Node) -> Node:
        match node:
            case Unsupported():
                raise node.error
            case Shared():
                return self.node(node.input)
            case Select():
                return self._select(node)
            case Scan() | FileScan():
                return Whole(node) if self.on_shard and self._is_read_whole(node) else node
            case Filter():
                return self._filter(node)
            case Project():
                exprs = [self._constants(expr) for _, expr in node.items]
                rows, exprs = self._lift(node.input, self.node(node.input), exprs)
                return Project(rows, tuple(zip(node.columns, exprs, strict=True)))
            case Join():
                return self._join(node)
        return node.with_inputs(tuple(map(self.node, node.inputs)))

    def _select(self, select: Select) -> Node:
        inner = replace(self, settings=select.settings)
        if not (self.on_shard and reads_distributed(select)):
            return inner.node(select.input)
        rows = replace(inner, on_shard=False).node(select.input)
        return Whole(rows, each_initiates=reads_initiator(rows) and not self.auto_tables)

    def _is_read_whole(self, scan: Scan | FileScan) -> bool:
        environment = self.planning.environment
        if isinstance(scan, FileScan) or scan.cluster or environment.external(scan):
            return True
        return self.auto_tables and not environment.catalog.is_shard_table(scan.table.name)

    def _filter(self, node: Filter) -> Node:
        conditions = list(dict.fromkeys(conjuncts(self._constants(node.condition))))
        plain = list(takewhile(lambda c: not _has_subquery(c), conditions))
        rows = filtered(self.node(node.input), plain)
        rest = []
        for condition in conditions[len(plain) :]:
            test, negated = without_not(condition)
            if isinstance(test, In | Exists) and not any(map(_has_subquery, test.children)):
                found, join = self._lookup(node.input, test)
                left = filtered(rows, found.negation_needs if negated else ())
                rows = join(left, Strictness.ANTI if negated else Strictness.SEMI)
            else:
                rest.append(condition)
        rows, rest = self._lift(node.input, rows, rest)
        return keep(filtered(rows, rest), node.columns)

    def _join(self, node: Join) -> Node:
        conditions = conjuncts(node.condition and self._constants(node.condition))
        on_right = frozenset(node.right.columns)
        plain = [c for c in conditions if not _has_subquery(c)]
        nested = [c for c in conditions if _has_subquery(c)]
        if nested and node.kind is JoinKind.INNER and node.strictness is Strictness.ALL:
            inner = replace(node, condition=conjunction(plain))
            return self.node(filtered(inner, nested))
        of_left = [c for c in nested if columns_of([c]).isdisjoint(on_right)]
        of_right = [c for c in nested if c not in of_left]
        if not columns_of(of_right) <= on_right:
            raise not_implemented("A subquery in ON that is tested against both sides of a join")
        maker = self if node.syntax else self._for_sets()
        side, join = maker._right_side(node.left, node.right, node.is_global)
        left, of_left = self._lift(node.left, self.node(node.left), of_left)
        right, of_right = side._lift(None, side.node(node.right), of_right)
        joined = join(left, right, node.kind, node.strictness, (*plain, *of_left, *of_right))
        return keep(joined, node.columns)

    def _for_sets(self) -> Preparation:
        """IN, EXISTS and INTERSECT are no joins to the user, so no join_algorithm refuses them."""
        return replace(self, settings=replace(self.settings, join_algorithm="auto"))

    def _right_side(
        self, left: Node | None, right: Node, is_global: bool
    ) -> tuple[Preparation, Callable[..., LogicalJoin]]:
        """How to prepare what is joined to the resolved node `left`, and how to make the join."""
        cluster = None if self.on_shard or left is None else shard_part(left)
        catalog = self.planning.environment.catalog
        bound = locality_of(right, is_global, self.settings, catalog) if cluster else Locality.FREE

        def join(
            left: Node, right: Node, kind: JoinKind, strictness: Strictness, on: tuple[Expr, ...]
        ) -> LogicalJoin:
            if bound in (Locality.PER_SHARD, Locality.GLOBAL):
                left = anchored(left)
            sites = cluster.sites if cluster else ()
            return LogicalJoin(left, right, kind, strictness, on, self.settings, bound, sites)

        if bound is not Locality.PER_SHARD:
            return self, join
        is_auto = self.settings.distributed_product_mode == "auto"
        return replace(self, on_shard=True, auto_tables=is_auto), join

    def _lookup(
        self, source: Node | None, subquery: Subquery
    ) -> tuple[Lookup, Callable[[Node, Strictness], Node]]:
        is_global = isinstance(subquery, In) and subquery.is_global
        bound_to = source if isinstance(subquery, In) else None
        side, join = self._for_sets()._right_side(bound_to, subquery.query, is_global)
        found = lookup(subquery, side.node(subquery.query), self.planning)
        return found, lambda left, how: join(left, found.rows, JoinKind.LEFT, how, found.conditions)

    def _lift(self, source: Node | None, rows: Node, exprs: list[Expr]) -> tuple[Node, list[Expr]]:
        """Join each subquery of `exprs` to `rows`, the plan of `source`, and read its column."""
        values: dict[Expr, Expr] = {}

        def lift(expr: Expr) -> Expr:
            nonlocal rows
            if not isinstance(expr, Subquery):
                return expr
            if expr not in values:
                if not columns_of(expr.children) <= {*rows.columns, *outer_columns(rows)}:
                    raise not_implemented("IN with a subquery on a lambda's or an outer column")
                found, join = self._lookup(source, expr)
                rows, values[expr] = join(rows, Strictness.ANY), found.value
            return values[expr]

        lifted = [transform(expr, lift) for expr in exprs]
        return rows, lifted

    def _constants(self, expr: Expr) -> Expr:
        return transform(expr, self._constant)

    def _constant(self, expr: Expr) -> Expr:
        if isinstance(expr, Opaque):
            raise expr.error
        if not isinstance(expr, Scalar):
            return fold_call(expr)
        if expr.query not in self.scalars:
            rows = replace(self, on_shard=False).node(expr.query)
            self.scalars[expr.query] = None if outer_columns(rows) else self.run_scalar(rows, expr)
        return self.scalars[expr.query] or expr


def _has_subquery(expr: Expr) -> bool:
    return any(isinstance(node, Subquery) for node in walk(expr))
