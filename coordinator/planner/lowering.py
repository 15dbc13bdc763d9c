"""From the resolved tree to the logical plan.

Refuses what cannot run, folds constants, sets each scalar subquery apart, turns the other
subqueries into joins, and notes on each join how far its SELECT's mode binds it.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import takewhile

from shardjoin.coordinator.planner.correlation import outer_columns
from shardjoin.coordinator.planner.locality import (
    anchored,
    locality_of,
    reads_distributed,
    reads_initiator,
    shard_part,
)
from shardjoin.coordinator.planner.once import Once
from shardjoin.coordinator.planner.planning import Planning
from shardjoin.coordinator.planner.subqueries import Lookup, as_one_value, lookup, without_not
from shardjoin.plan.logical import Locality, LogicalJoin, Whole, columns_of, filtered, keep
from shardjoin.plan.merging import MergeRows
from shardjoin.plan.node import Node, over
from shardjoin.plan.relation import Filter, JoinKind, Project, Shared, Strictness
from shardjoin.plan.resolved import (
    Exists,
    FileScan,
    In,
    Join,
    JoinSite,
    Opaque,
    Scalar,
    Scan,
    Select,
    Subquery,
    Unsupported,
)
from shardjoin.plan.topology import ShardMap
from shardjoin.semantics.cancellation import checkpoint
from shardjoin.semantics.errors import not_implemented
from shardjoin.semantics.expr import Expr, conjunction, conjuncts, transform, walk
from shardjoin.semantics.settings import Settings


def lower(root: Node, planning: Planning) -> Node:
    once = Once()
    return once.with_scalars(_Lowering(planning, once, planning.environment.settings).node(root))


@dataclass(frozen=True)
class _Lowering:
    planning: Planning
    once: Once
    settings: Settings
    on_shard: bool = False  # inside a right side that each shard computes for itself
    auto_tables: bool = False  # there, a table that nothing points at is the initiator's
    lowered: dict[Shared, Node] = field(default_factory=dict)
    scalars: dict[Scalar, Expr] = field(default_factory=dict)
    clusters: dict[Node, ShardMap | None] = field(default_factory=dict)

    def node(self, node: Node) -> Node:
        checkpoint()
        match node:
            case Unsupported():
                raise node.error
            case Shared():
                return self._shared(node)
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
        return over(node, [self.node(source) for source in node.inputs])

    def _shared(self, node: Shared) -> Node:
        """Rows that differ from shard to shard, or from one outer row to the next, are not one."""
        if self.on_shard:
            return self.node(node.input)
        if node not in self.lowered:
            rows = self.node(node.input)
            if outer_columns(rows):
                return rows
            self.lowered[node] = replace(node, input=rows)
        return self.lowered[node]

    def _select(self, select: Select) -> Node:
        statement = self.planning.environment.settings
        if select.settings.max_rows_to_read != statement.max_rows_to_read:
            raise not_implemented("max_rows_to_read for one subquery, and not the whole statement,")
        inner = replace(self, settings=select.settings)
        if not (self.on_shard and reads_distributed(select)):
            return inner.node(select.input)
        rows = replace(inner, on_shard=False).node(select.input)
        return Whole(rows, each_initiates=reads_initiator(rows) and not self.auto_tables)

    def _is_read_whole(self, scan: Scan | FileScan) -> bool:
        source = self.planning.environment.source(scan)
        return not source.on_each_shard or (self.auto_tables and not source.is_shard_table)

    def _filter(self, node: Filter) -> Node:
        conditions = list(dict.fromkeys(conjuncts(self._constants(node.condition))))
        plain = list(takewhile(lambda c: not _has_subquery(c), conditions))
        rows = filtered(self.node(node.input), plain)
        rest = []
        for condition in conditions[len(plain) :]:
            test, negated = without_not(condition)
            if isinstance(test, In):
                _refuse_choice_of_parts(test, rows)
            if isinstance(test, In | Exists) and _can_join(test, rows):
                found, join = self._lookup(node.input, test)
                left = filtered(rows, found.negation_needs if negated else ())
                rows = join(left, Strictness.ANTI if negated else Strictness.SEMI)
            else:
                rest.append(condition)
        rows, rest = self._lift(node.input, rows, rest)
        return keep(filtered(rows, rest), node.columns)

    def _join(self, node: Join, *, is_swapped: bool = False) -> Node:
        if node.site is JoinSite.RIGHT_SHARDS:
            swapped = Join(node.right, node.left, JoinKind.LEFT, node.strictness, node.condition)
            return keep(
                self._join(replace(swapped, is_global=True, syntax=node.syntax), is_swapped=True),
                node.columns,
            )
        conditions = conjuncts(node.condition and self._constants(node.condition))
        on_right = node.right.column_set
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
        sent = node.left if node.site is JoinSite.LEFT_SHARDS else None
        side, join = maker._right_side(sent, node.right, node.is_global)
        left, of_left = self._lift(node.left, self.node(node.left), of_left)
        right, of_right = side._lift(None, side.node(node.right), of_right)
        joined = join(left, right, node.kind, node.strictness, (*plain, *of_left, *of_right))
        return keep(replace(joined, swapped_by_mode=is_swapped), node.columns)

    def _for_sets(self) -> _Lowering:
        """IN, EXISTS and INTERSECT are no joins to the user, so no join_algorithm refuses them."""
        return replace(self, settings=replace(self.settings, join_algorithm="auto"))

    def _right_side(
        self, left: Node | None, right: Node, is_global: bool
    ) -> tuple[_Lowering, Callable[..., LogicalJoin]]:
        """How to prepare what is joined to the resolved node `left`, and how to make the join."""
        cluster = None if self.on_shard or left is None else shard_part(left, self.clusters)
        bound = Locality.FREE
        if cluster:
            bound = locality_of(right, is_global, self.settings, self.planning.environment)

        # However deep it lies, the initiator runs a GLOBAL subquery, for all the shards.
        runs_once = self.on_shard and is_global and not self.auto_tables

        def join(
            left: Node, right: Node, kind: JoinKind, strictness: Strictness, on: tuple[Expr, ...]
        ) -> LogicalJoin:
            if bound in (Locality.PER_SHARD, Locality.GLOBAL):
                left = anchored(left)
            right = Whole(right) if runs_once else right
            sites = cluster.sites if cluster else ()
            return LogicalJoin(left, right, kind, strictness, on, self.settings, bound, sites)

        if bound is not Locality.PER_SHARD:
            return replace(self, on_shard=False) if runs_once else self, join
        is_auto = self.settings.distributed_product_mode == "auto"
        return replace(self, on_shard=True, auto_tables=is_auto), join

    def _lookup(
        self, source: Node | None, subquery: Subquery
    ) -> tuple[Lookup, Callable[[Node, Strictness], Node]]:
        is_global = isinstance(subquery, In) and subquery.is_global
        bound_to = source if isinstance(subquery, In) else None
        side, join = self._for_sets()._right_side(bound_to, subquery.query, is_global)
        rows = side.node(subquery.query)
        if isinstance(subquery, In) and not (side.on_shard or outer_columns(rows)):
            rows = self.once.set_of(rows)
        found = lookup(subquery, rows, self.planning)
        return found, lambda left, how: join(left, found.rows, JoinKind.LEFT, how, found.conditions)

    def _lift(self, source: Node | None, rows: Node, exprs: list[Expr]) -> tuple[Node, list[Expr]]:
        """Join each subquery of `exprs` to `rows`, the plan of `source`, and read its column."""
        values: dict[Expr, Expr] = {}

        def lift(expr: Expr) -> Expr:
            nonlocal rows
            if not isinstance(expr, Subquery):
                return expr
            if expr not in values:
                if isinstance(expr, In) and not columns_of(expr.args) <= rows.column_set:
                    return self._in_one_value(expr)
                found, join = self._lookup(source, expr)
                rows, values[expr] = join(rows, Strictness.ANY), found.value
            return values[expr]

        lifted = [transform(expr, lift) for expr in exprs]
        return rows, lifted

    def _in_one_value(self, test: In) -> Expr:
        """A lambda's parameter or an outer column is in no row to join on: the set goes to it."""
        rows = replace(self, on_shard=False).node(test.query)
        if outer_columns(rows):
            raise not_implemented("A correlated subquery after IN, in a lambda or another subquery")
        array, test_of = as_one_value(test, self.once.set_of(rows), self.planning)
        return test_of(self.once.scalar(array, array.columns[0].type))

    def _constants(self, expr: Expr) -> Expr:
        return transform(expr, self._constant)

    def _constant(self, expr: Expr) -> Expr:
        if isinstance(expr, Opaque):
            raise expr.error
        if not isinstance(expr, Scalar):
            return self.planning.fold.fold_call(expr)
        if expr not in self.scalars:
            rows = replace(self, on_shard=False).node(expr.query)
            self.scalars[expr] = expr if outer_columns(rows) else self.once.scalar(rows, expr.type)
        return self.scalars[expr]


def _refuse_choice_of_parts(test: In, rows: Node) -> None:
    """ClickHouse would test the parts before FINAL, but the join that this becomes runs after."""
    read = columns_of(test.args)
    merges = (node for node in rows.walk() if isinstance(node, MergeRows))
    if read and any(read.issubset(merge.part_columns) for merge in merges):
        what = "With FINAL, a part or partition IN a subquery in WHERE (write it in PREWHERE)"
        raise not_implemented(what)


def _can_join(test: Subquery, rows: Node) -> bool:
    reads_rows = columns_of(test.children) <= rows.column_set
    return reads_rows and not any(map(_has_subquery, test.children))


def _has_subquery(expr: Expr) -> bool:
    return any(isinstance(node, Subquery) for node in walk(expr))
