"""The logical plan: the resolved tree with every subquery turned into a join or a constant."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto

from shardjoin.plan.relation import Binary, Filter, JoinKind, Node, Project, Strictness, Unary
from shardjoin.plan.topology import Site
from shardjoin.semantics.expr import Column, Expr, columns_in, conjunction
from shardjoin.semantics.settings import Settings


class Locality(Enum):
    """How far the mode binds the planner. The last two are ClickHouse's, faults included."""

    FREE = auto()  # any exact way
    HINTED = auto()  # GLOBAL under `auto`: broadcast the right side if that is exact
    ANCHORED = auto()  # any exact way that leaves the left rows for a later PER_SHARD join
    GLOBAL = auto()  # each shard joins its rows to a copy of the right side
    PER_SHARD = auto()  # each shard computes the right side for itself


@dataclass(frozen=True, eq=False)
class LogicalJoin(Binary):
    conditions: tuple[Expr, ...]
    settings: Settings
    locality: Locality = Locality.FREE
    sites: tuple[Site, ...] = ()  # of the table in FROM, for GLOBAL and PER_SHARD
    output: tuple[Column, ...] | None = None  # None until unused columns are dropped

    def _columns(self) -> tuple[Column, ...]:
        return super()._columns() if self.output is None else self.output

    @property
    def is_inner(self) -> bool:
        """Whether it is the same as a filter on all pairs of rows."""
        return self.kind is JoinKind.INNER and self.strictness is Strictness.ALL


@dataclass(frozen=True, eq=False)
class Whole(Unary):
    """Inside a PER_SHARD right side: rows of which each shard needs all."""

    each_initiates: bool = False  # the rows depend on which shard asks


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


def expressions(node: Node) -> Iterator[Expr]:
    if isinstance(node, Filter):
        yield node.condition
    elif isinstance(node, Project):
        yield from (expr for _, expr in node.items)
    elif isinstance(node, LogicalJoin):
        yield from node.conditions
