"""Relational steps that mean the same in a resolved query and in the plan that a shard runs.

plan/resolved.py adds the steps that only SQL has, and plan/physical.py those that only a plan has.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import Enum

from shardjoin.plan.node import ChangeExpr, Node, Traits, Unary
from shardjoin.plan.topology import Site
from shardjoin.semantics.expr import AggregateCall, Column, Expr
from shardjoin.semantics.functions.families.equality import has_floats
from shardjoin.semantics.types import Value, opaque

STATE = opaque("AggregateState")

# The aggregates that give the same for their rows in any order.
_COMMUTATIVE = ("count", "sum", "avg", "min", "max", "uniq", "uniqExact")


class JoinKind(Enum):
    """Whose unmatched rows are kept. For SEMI, ANTI and ANY, the side that the join is about."""

    INNER = "INNER"  # with no condition, a cross join
    LEFT = "LEFT"
    RIGHT = "RIGHT"
    FULL = "FULL"

    @property
    def mirrored(self) -> JoinKind:
        return {JoinKind.LEFT: JoinKind.RIGHT, JoinKind.RIGHT: JoinKind.LEFT}.get(self, self)


class Strictness(Enum):
    ALL = "ALL"
    ANY = "ANY"
    SEMI = "SEMI"
    ANTI = "ANTI"
    ASOF = "ASOF"


@dataclass(frozen=True, eq=False)
class Binary(Node):
    """What logical and physical joins share. A missing row is filled with its types' defaults."""

    left: Node
    right: Node
    kind: JoinKind
    strictness: Strictness

    @property
    def inputs(self) -> tuple[Node, ...]:
        return (self.left, self.right)

    def with_inputs(self, inputs: tuple[Node, ...]) -> Node:
        return replace(self, left=inputs[0], right=inputs[1])

    def _columns(self) -> tuple[Column, ...]:
        return self.left.columns + self.right.columns


@dataclass(frozen=True, eq=False)
class Values(Node):
    """Constant rows. A SELECT with no FROM reads one."""

    header: tuple[Column, ...]
    rows: tuple[tuple[Value, ...], ...]

    def _columns(self) -> tuple[Column, ...]:
        return self.header


@dataclass(frozen=True, eq=False)
class Numbers(Node):
    column: Column
    start: int
    count: int | None  # None: without end
    step: int = 1

    def _columns(self) -> tuple[Column, ...]:
        return (self.column,)


@dataclass(frozen=True, eq=False)
class Filter(Unary):
    condition: Expr

    @property
    def expressions(self) -> tuple[Expr, ...]:
        return (self.condition,)

    def with_expressions(self, change: ChangeExpr) -> Node:
        return replace(self, condition=change(self.condition))

    @property
    def traits(self) -> Traits:
        return Traits("WHERE", keeps_order=True)


@dataclass(frozen=True, eq=False)
class Project(Unary):
    """Gives exactly `items`. A column is passed on as `(column, column)`; none appears twice."""

    items: tuple[tuple[Column, Expr], ...]

    def _columns(self) -> tuple[Column, ...]:
        return tuple(column for column, _ in self.items)

    @property
    def expressions(self) -> tuple[Expr, ...]:
        return tuple(expr for _, expr in self.items)

    def with_expressions(self, change: ChangeExpr) -> Node:
        return replace(self, items=tuple((column, change(expr)) for column, expr in self.items))

    @property
    def traits(self) -> Traits:
        return Traits("SELECT", keeps_order=True)


class Phase(Enum):
    WHOLE = "whole"  # rows to results
    PARTIAL = "partial"  # rows to states; may give one group several times
    FINAL = "final"  # states, found under the result columns' ids, to results


@dataclass(frozen=True, eq=False)
class Aggregate(Unary):
    """GROUP BY, and with no calls DISTINCT. With no keys it gives one row even for no input."""

    keys: tuple[Column, ...]
    calls: tuple[tuple[Column, AggregateCall], ...]
    phase: Phase = Phase.WHOLE
    says_group_by: bool = False  # what a reason calls it when it has no calls

    @property
    def is_distinct(self) -> bool:
        return not (self.calls or self.says_group_by)

    def _columns(self) -> tuple[Column, ...]:
        partial = self.phase is Phase.PARTIAL
        return self.keys + tuple(Column(c.id, STATE) if partial else c for c, _ in self.calls)

    @property
    def traits(self) -> Traits:
        arguments = () if self.phase is Phase.FINAL else _arguments(self.calls)
        return Traits(
            ("DISTINCT" if self.is_distinct else "GROUP BY") if self.keys else "an aggregate",
            reads=(*self.keys, *arguments),
            together=None if self.phase is Phase.PARTIAL else self.keys,
            filterable=self.keys,
            keeps_order=bool(self.keys) and not self.calls and self.phase is Phase.WHOLE,
            uses_order=any(call.name not in _COMMUTATIVE for _, call in self.calls),
        )


@dataclass(frozen=True, eq=False)
class Expand(Unary):
    """Repeats each row once for each grouping set, for ROLLUP, CUBE and GROUPING SETS.

    `keys` pairs a new column with its source. Outside its set a new column holds its default.
    """

    keys: tuple[tuple[Column, Column], ...]
    sets: tuple[tuple[Column, ...], ...]  # of the new columns
    set_number: Column  # UInt64: the position in `sets`

    def _columns(self) -> tuple[Column, ...]:
        return (*self.input.columns, *(new for new, _ in self.keys), self.set_number)

    @property
    def traits(self) -> Traits:
        # Each set's rows stay in order, which is all that the Aggregate above can see.
        reads = [source for _, source in self.keys]
        return Traits("GROUPING SETS", reads, uses_order=True, adds_rows=True)


@dataclass(frozen=True)
class SortKey:
    column: Column
    descending: bool = False
    nulls_first: bool = False

    def __str__(self) -> str:
        return f"{self.column}{' DESC' * self.descending}{' NULLS FIRST' * self.nulls_first}"


@dataclass(frozen=True, eq=False)
class Sort(Unary):
    keys: tuple[SortKey, ...]
    limit: int | None = None  # only so many of the first rows are needed

    @property
    def traits(self) -> Traits:
        filterable = self.input.column_set if self.limit is None else ()
        return Traits("ORDER BY", [key.column for key in self.keys], filterable=filterable)


@dataclass(frozen=True, eq=False)
class Limit(Unary):
    count: int | None
    offset: int = 0
    ties: tuple[Column, ...] = ()  # WITH TIES: go on while these equal the last row's

    @property
    def traits(self) -> Traits:
        return Traits("LIMIT", self.ties, together=(), keeps_order=True, uses_order=True)


@dataclass(frozen=True, eq=False)
class LimitBy(Unary):
    keys: tuple[Column, ...]
    count: int
    offset: int = 0

    @property
    def traits(self) -> Traits:
        return Traits("LIMIT BY", self.keys, self.keys, keeps_order=True, uses_order=True)


@dataclass(frozen=True)
class Frame:
    """Bounds relative to the current row: negative precedes, 0 is the row, None is unbounded."""

    rows: bool = False  # ROWS, else RANGE
    start: int | None = None
    end: int | None = 0


@dataclass(frozen=True, eq=False)
class Window(Unary):
    """Adds a column for each call. In a plan, its input is sorted by `partition`, then `order`."""

    partition: tuple[Column, ...]
    order: tuple[SortKey, ...]
    frame: Frame
    calls: tuple[tuple[Column, AggregateCall], ...]

    def _columns(self) -> tuple[Column, ...]:
        return self.input.columns + tuple(column for column, _ in self.calls)

    @property
    def sort_keys(self) -> tuple[SortKey, ...]:
        return (*map(SortKey, self.partition), *self.order)

    @property
    def traits(self) -> Traits:
        reads = (*_arguments(self.calls), *(key.column for key in self.sort_keys))
        # 0 and -0 share a partition, but neither a hash nor every filter.
        by = tuple(column for column in self.partition if not has_floats(column.type))
        return Traits("a window function", reads, by, by, keeps_order=True, uses_order=True)


@dataclass(frozen=True, eq=False)
class ArrayJoin(Unary):
    """Unrolls arrays side by side. `items` pairs a new element column with its array."""

    items: tuple[tuple[Column, Column], ...]
    keep_empty: bool = False  # LEFT ARRAY JOIN

    def _columns(self) -> tuple[Column, ...]:
        return self.input.columns + tuple(element for element, _ in self.items)

    @property
    def traits(self) -> Traits:
        arrays, filterable = [array for _, array in self.items], self.input.column_set
        return Traits("ARRAY JOIN", arrays, None, filterable, keeps_order=True, adds_rows=True)


@dataclass(frozen=True, eq=False)
class Union(Node):
    """UNION ALL. Each branch has the types of `header`, position for position."""

    branches: tuple[Node, ...]
    header: tuple[Column, ...]

    @property
    def inputs(self) -> tuple[Node, ...]:
        return self.branches

    def with_inputs(self, inputs: tuple[Node, ...]) -> Node:
        return replace(self, branches=inputs)

    def _columns(self) -> tuple[Column, ...]:
        return self.header


@dataclass(frozen=True, eq=False)
class Shared(Unary):
    """Rows with several readers, computed once: the one node that may have several parents.

    All readers see the same column ids, so where two of them meet, one renames its columns.
    """

    sites: tuple[Site, ...] = ()  # in a physical plan: each computes and keeps its own rows

    @property
    def traits(self) -> Traits:
        return Traits("a shared subquery", keeps_order=True)


def _arguments(calls: tuple[tuple[Column, AggregateCall], ...]) -> list[Column]:
    return [column for _, call in calls for column in call.inputs]
