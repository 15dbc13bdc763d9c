"""The logical plan: the resolved tree with every subquery turned into a join or a constant."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import Enum, auto

from shardjoin.plan.node import ChangeExpr, Node, Traits, Unary
from shardjoin.plan.relation import Binary, Filter, JoinKind, Project, Strictness
from shardjoin.plan.topology import Site
from shardjoin.semantics.expr import Column, Expr, columns_in, conjunction
from shardjoin.semantics.settings import Settings
from shardjoin.semantics.types import UINT8

IS_TOTALS = Column("#totals", UINT8)


class Locality(Enum):
    """How far the mode binds the planner. The last two are ClickHouse's, faults included."""

    FREE = auto()  # any exact strategy
    HINTED = auto()  # GLOBAL under `auto`: broadcast the right side if that is exact
    ANCHORED = auto()  # any exact one that leaves the left rows for a later PER_SHARD join
    GLOBAL = auto()  # each shard joins its rows to a copy of the right side
    PER_SHARD = auto()  # each shard computes the right side for itself


@dataclass(frozen=True, eq=False)
class LogicalJoin(Binary):
    conditions: tuple[Expr, ...]
    settings: Settings
    locality: Locality = Locality.FREE
    sites: tuple[Site, ...] = ()  # of the table in FROM, for GLOBAL and PER_SHARD
    output: tuple[Column, ...] | None = None  # None until unused columns are dropped
    swapped_by_mode: bool = False  # a GLOBAL RIGHT JOIN, which ClickHouse runs as a LEFT one

    def _columns(self) -> tuple[Column, ...]:
        return super()._columns() if self.output is None else self.output

    def _column_set(self) -> frozenset[Column]:
        if self.output is None:  # a union takes no hash again, which tells in a long chain
            return self.left.column_set | self.right.column_set
        return frozenset(self.output)

    @property
    def expressions(self) -> tuple[Expr, ...]:
        return self.conditions

    def with_expressions(self, change: ChangeExpr) -> Node:
        return replace(self, conditions=tuple(map(change, self.conditions)))

    def keeps_unmatched(self, side: JoinKind) -> bool:
        return self.kind in (side, JoinKind.FULL) and self.strictness is not Strictness.SEMI

    def passes_filters_to(self, side: JoinKind) -> bool:
        """Whether a filter on that side's columns does the same before the join as after it."""
        return self.kind is side or (self.strictness is Strictness.ASOF and side is JoinKind.LEFT)

    @property
    def is_inner(self) -> bool:
        """Whether it is the same as a filter on all pairs of rows."""
        return self.kind is JoinKind.INNER and self.strictness is Strictness.ALL


@dataclass(frozen=True, eq=False)
class InnerJoins(Node):
    """Every combination of the members' rows that meets the conditions, joined in any order."""

    members: tuple[Node, ...]
    conditions: tuple[Expr, ...]
    settings: Settings
    output: tuple[Column, ...] | None = None  # None until unused columns are dropped

    @property
    def inputs(self) -> tuple[Node, ...]:
        return self.members

    def with_inputs(self, inputs: tuple[Node, ...]) -> Node:
        return replace(self, members=inputs)

    @property
    def expressions(self) -> tuple[Expr, ...]:
        return self.conditions

    def with_expressions(self, change: ChangeExpr) -> Node:
        return replace(self, conditions=tuple(map(change, self.conditions)))

    def _columns(self) -> tuple[Column, ...]:
        if self.output is None:
            return tuple(column for member in self.members for column in member.columns)
        return self.output


@dataclass(frozen=True, eq=False)
class WithTotals(Node):
    """The row of `totals`, then the rows of `input`. Only the former has 1 in `IS_TOTALS`."""

    input: Node
    totals: Node  # with the types of `input`, position for position

    @property
    def inputs(self) -> tuple[Node, ...]:
        return (self.input, self.totals)

    def with_inputs(self, inputs: tuple[Node, ...]) -> Node:
        return WithTotals(*inputs)

    def _columns(self) -> tuple[Column, ...]:
        return (*self.input.columns, IS_TOTALS)


@dataclass(frozen=True, eq=False)
class Whole(Unary):
    """Inside a PER_SHARD right side: rows of which each shard needs all."""

    each_initiates: bool = False  # the rows depend on which shard asks

    @property
    def traits(self) -> Traits:
        return Traits("a subquery", filterable=self.input.column_set, keeps_order=True)


def keep(node: Node, columns: Iterable[Column]) -> Node:
    """Exactly these columns, in this order."""
    wanted = tuple(columns)
    return node if node.columns == wanted else Project(node, tuple((c, c) for c in wanted))


def extend(node: Node, items: Iterable[tuple[Column, Expr]]) -> Node:
    added = tuple(items)
    return Project(node, (*((c, c) for c in node.columns), *added)) if added else node


def filtered(node: Node, conditions: Iterable[Expr]) -> Node:
    condition = conjunction(conditions)
    return node if condition is None else Filter(node, condition)


def columns_of(exprs: Iterable[Expr]) -> frozenset[Column]:
    return frozenset[Column]().union(*map(columns_in, exprs))
