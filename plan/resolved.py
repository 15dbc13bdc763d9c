"""A query with its names resolved: what the proof and the planner both read.

With the steps of plan/relation.py, one SELECT becomes, from the leaves up: sources and joins
in the order written, Filter, Aggregate, Filter, Window, Project, Aggregate (DISTINCT), Sort,
LimitBy, Fill, Limit, Project, Select. Every column id is made by exactly one node.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any, TypeAlias

from shardjoin.plan.node import ChangeExpr, Node, Traits, Unary
from shardjoin.plan.relation import Binary
from shardjoin.plan.topology import ShardMap
from shardjoin.semantics.errors import Error
from shardjoin.semantics.expr import Applied, Column, Expr
from shardjoin.semantics.settings import Settings
from shardjoin.semantics.types import DataType

SHARD_NUM = "_shard_num"

# A catalog entry or a piece of syntax, carried for whoever made the node. No rule looks inside.
Handle: TypeAlias = Any


@dataclass(frozen=True, eq=False)
class Scan(Node):
    """One occurrence of a table. Expressions are over the columns of `fields`."""

    table: Handle
    alias: str | None
    fields: tuple[tuple[Column, str], ...]  # each column with its stored name, or SHARD_NUM
    cluster: ShardMap | None  # of a Distributed table
    sharding_key: Expr | None
    sort_key: tuple[Expr, ...]  # of the table that stores the rows
    syntax: Handle

    def _columns(self) -> tuple[Column, ...]:
        return tuple(column for column, _ in self.fields)


@dataclass(frozen=True, eq=False)
class FileScan(Node):
    """file(): read on the coordinator."""

    path: str
    format: str | None
    fields: tuple[tuple[Column, str], ...]
    header: tuple[tuple[str, DataType], ...]  # all the file's columns, however few are read

    def _columns(self) -> tuple[Column, ...]:
        return tuple(column for column, _ in self.fields)


class JoinSite(Enum):
    """Where ClickHouse runs a join in a SELECT whose FROM is Distributed."""

    LEFT_SHARDS = "on the shards of FROM"
    RIGHT_SHARDS = "on the shards of its right table, which are sent the left one"
    INITIATOR = "on the initiator, as is all that follows"


@dataclass(frozen=True, eq=False)
class Join(Binary):
    """Gives both sides' columns, types unchanged.

    USING is a condition here and a Project above. Under join_use_nulls a Project below makes
    the side that may be missing Nullable, through `toNullable`.
    """

    condition: Expr | None = None
    is_global: bool = False
    syntax: Handle | None = None  # None where the user wrote no JOIN, as for INTERSECT
    site: JoinSite = JoinSite.LEFT_SHARDS

    @property
    def expressions(self) -> tuple[Expr, ...]:
        return () if self.condition is None else (self.condition,)

    def with_expressions(self, change: ChangeExpr) -> Node:
        return self if self.condition is None else replace(self, condition=change(self.condition))


@dataclass(frozen=True, eq=False)
class Select(Unary):
    """The edge of one SELECT: ClickHouse's modes act on each SELECT by itself."""

    settings: Settings
    syntax: Handle

    @property
    def traits(self) -> Traits:
        return Traits("SELECT", keeps_order=True)


@dataclass(frozen=True, eq=False)
class Unsupported(Node):
    """A source or clause that we cannot run. The proof distrusts it; the planner raises `error`."""

    below: tuple[Node, ...]
    header: tuple[Column, ...]
    error: Error
    syntax: Handle | None = None

    @property
    def inputs(self) -> tuple[Node, ...]:
        return self.below

    def with_inputs(self, inputs: tuple[Node, ...]) -> Node:
        return replace(self, below=inputs)

    def _columns(self) -> tuple[Column, ...]:
        return self.header


@dataclass(frozen=True)
class Opaque(Applied):
    """An expression that we cannot run, such as an unknown function. See `Unsupported`."""

    args: tuple[Expr, ...]
    type: DataType
    error: Error
    label: str = "?"  # the function's name, where there is one

    def __str__(self) -> str:
        return f"{self.label}({', '.join(map(str, self.args))})"


@dataclass(frozen=True)
class Subquery(Expr):
    """A query inside an expression. A correlated one reads columns of the query around it."""

    query: Node
    type: DataType
    syntax: Handle = field(compare=False)

    def __str__(self) -> str:
        return "(SELECT …)"


@dataclass(frozen=True)
class Scalar(Subquery):
    """The one column of at most one row. Several columns come as one tuple."""


@dataclass(frozen=True)
class Exists(Subquery):
    pass


@dataclass(frozen=True)
class In(Subquery, Applied):
    """`args` against the query's columns, one for one. NOT IN is `not` around it."""

    args: tuple[Expr, ...] = ()
    is_global: bool = False
    null_is_value: bool = False  # transform_null_in

    def __str__(self) -> str:
        return f"in({', '.join(map(str, self.args))}, (SELECT …))"


@dataclass(frozen=True)
class Query:
    root: Node
    names: tuple[str, ...]  # of the result's columns; unlike ids, they may repeat
    totals: Node | None = None  # WITH TOTALS: one row with the root's types
