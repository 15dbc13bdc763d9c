"""The steps that only a physical plan has. The rest are in plan/relation.py.

A plan is one tree. Its root runs on the coordinator, and what lies below an Exchange runs on
each of that exchange's `sources`, down to the next Exchange.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from typing import TypeAlias

from shardjoin.plan.part import Part
from shardjoin.plan.relation import Binary, Node, SortKey, Unary
from shardjoin.semantics.expr import Column, Expr

Site: TypeAlias = tuple[str, ...]  # a shard, known by the names of its replicas
COORDINATOR: Site = ()


@dataclass(frozen=True, eq=False)
class Read(Node):
    """Each site reads the parts listed for it, in that order."""

    table: str  # table and engine are for EXPLAIN
    engine: str
    fields: tuple[tuple[Column, str], ...]  # each column with its stored name
    parts: Mapping[Site, tuple[Part, ...]]
    hint: Expr | None = None  # batches where it cannot hold may be skipped; a Filter follows
    shard_num: Column | None = None
    cluster_sites: tuple[Site, ...] = ()  # a site's position here, from 1, is its `shard_num`

    def _columns(self) -> tuple[Column, ...]:
        stored = tuple(column for column, _ in self.fields)
        return stored if self.shard_num is None else (*stored, self.shard_num)


@dataclass(frozen=True, eq=False)
class Input(Node):
    """Rows that only the coordinator has: inserted data, a file, a system table.

    They come from `Context.inputs[name]`, with the ids of `header`.
    """

    name: str
    header: tuple[Column, ...]

    def _columns(self) -> tuple[Column, ...]:
        return self.header


class Movement(Enum):
    GATHER = "gather"  # to the one target
    BROADCAST = "broadcast"  # to every target
    REPARTITION = "repartition"  # to targets[slots[key % len(slots)]], reading key as ClickHouse


@dataclass(frozen=True, eq=False)
class Exchange(Unary):
    """The one way that rows leave a process. On a site that is not a target it gives no rows."""

    movement: Movement
    sources: tuple[Site, ...]
    targets: tuple[Site, ...]
    reason: str
    key: Expr | None = None  # an integer; NULL goes where 0 does
    slots: tuple[int, ...] = ()
    order: tuple[SortKey, ...] = ()  # each source is sorted so, and the target merges them


@dataclass(frozen=True)
class JoinKey:
    """Two columns with one Arrow layout, equal when their stored values are."""

    left: Column
    right: Column
    null_safe: bool = False

    def mirrored(self) -> JoinKey:
        return JoinKey(self.right, self.left, self.null_safe)

    def __str__(self) -> str:
        return f"{self.left} {'<=>' if self.null_safe else '='} {self.right}"


@dataclass(frozen=True)
class Asof:
    """The closest right row for which `left <operator> right` holds."""

    left: Column
    right: Column
    operator: str  # less, lessOrEquals, greater, greaterOrEquals


class Algorithm(Enum):
    HASH = "hash"  # raises past the limits
    MERGE = "merge"  # sorts both sides, spilling past the limits; needs keys
    AUTO = "auto"  # hash, changing to merge at the limits


@dataclass(frozen=True, eq=False)
class JoinRows(Binary):
    """Joins what one site has, building on the right. With no keys, every pair is a candidate."""

    output: tuple[Column, ...]
    keys: tuple[JoinKey, ...] = ()
    residual: Expr | None = None  # what a pair with equal keys must also meet
    # With no keys: a pair can meet the residual only if it is equal on one of these (ON … OR …).
    alternatives: tuple[tuple[JoinKey, ...], ...] = ()
    asof: Asof | None = None
    algorithm: Algorithm = Algorithm.AUTO
    max_bytes: int = 0  # 0: no limit was set
    max_rows: int = 0
    presorted: bool = False  # both sides come in ascending order of the one key, with no NULL
    swapped: bool = False  # the query has the sides the other way round

    def _columns(self) -> tuple[Column, ...]:
        return self.output
