"""Relational steps that mean the same in a resolved query and in the plan that a shard runs.

plan/resolved.py adds the steps that only SQL has, and plan/physical.py those that only a plan has.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property

from shardjoin.semantics.expr import AggregateCall, Column, Expr
from shardjoin.semantics.types import Value, opaque

STATE = opaque("AggregateState")


@dataclass(frozen=True, eq=False)
class Node:
    """A step of a tree. Nodes compare by identity: two reads of one table are two nodes."""

    @property
    def inputs(self) -> tuple[Node, ...]:
        return ()

    def with_inputs(self, inputs: tuple[Node, ...]) -> Node:
        return self

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return self._columns()

    def _columns(self) -> tuple[Column, ...]:
        raise NotImplementedError

    def walk(self) -> Iterator[Node]:
        """This node and all below it, once each, and each after one of its parents."""
        stack, seen = [self], set[Node]()
        while stack:
            if (node := stack.pop()) not in seen:
                seen.add(node)
                yield node
                stack.extend(reversed(node.inputs))


@dataclass(frozen=True, eq=False)
class Unary(Node):
    input: Node

    @property
    def inputs(self) -> tuple[Node, ...]:
        return (self.input,)

    def with_inputs(self, inputs: tuple[Node, ...]) -> Node:
        return replace(self, input=inputs[0])

    def _columns(self) -> tuple[Column, ...]:
        return self.input.columns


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


@dataclass(frozen=True, eq=False)
class Project(Unary):
    """Gives exactly `items`. A column is passed on as `(column, column)`; none appears twice."""

    items: tuple[tuple[Column, Expr], ...]

    def _columns(self) -> tuple[Column, ...]:
        return tuple(column for column, _ in self.items)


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

    def _columns(self) -> tuple[Column, ...]:
        partial = self.phase is Phase.PARTIAL
        return self.keys + tuple(Column(c.id, STATE) if partial else c for c, _ in self.calls)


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


@dataclass(frozen=True, eq=False)
class Fill(Unary):
    """WITH FILL, on rows sorted by `within`, then `key`. A new row has defaults but for those."""

    key: SortKey
    within: tuple[Column, ...]
    start: int | None  # None: at each group's first row
    stop: int | None  # which is left out; None: at each group's last row
    step: int | Expr  # a number, or for steps of the calendar the value after the key's


@dataclass(frozen=True, eq=False)
class Limit(Unary):
    count: int | None
    offset: int = 0
    ties: tuple[Column, ...] = ()  # WITH TIES: go on while these equal the last row's


@dataclass(frozen=True, eq=False)
class LimitBy(Unary):
    keys: tuple[Column, ...]
    count: int
    offset: int = 0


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


@dataclass(frozen=True, eq=False)
class ArrayJoin(Unary):
    """Unrolls arrays side by side. `items` pairs a new element column with its array."""

    items: tuple[tuple[Column, Column], ...]
    keep_empty: bool = False  # LEFT ARRAY JOIN

    def _columns(self) -> tuple[Column, ...]:
        return self.input.columns + tuple(element for element, _ in self.items)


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
