"""The steps that only a physical plan has. The rest are in plan/relation.py.

A plan's root runs on the coordinator, and what lies below an Exchange runs on
each of that exchange's `sources`, down to the next Exchange.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum

from shardjoin.plan.node import ChangeExpr, Node, Traits, Unary, unknown
from shardjoin.plan.part import Part
from shardjoin.plan.placement import Placement
from shardjoin.plan.relation import Binary, SortKey
from shardjoin.plan.statistics import UNKNOWN_ROWS, Estimate, estimate_of_parts
from shardjoin.plan.topology import COORDINATOR, Site, site_name
from shardjoin.semantics.expr import Column, Expr, Literal, columns_in, conjunction, conjuncts


@dataclass(frozen=True, eq=False)
class SourceRead(Node):
    """The leaf that a `Source` makes. Its expressions are conditions that its rows must meet."""

    placement: Placement | None = field(default=None, kw_only=True)  # None: anywhere on `sites`
    order: tuple[SortKey, ...] = field(default=(), kw_only=True)  # on each site, with no NULL

    @property
    def sites(self) -> tuple[Site, ...]:
        raise unknown(self, "the sites")

    def describe(self) -> tuple[str, str]:
        """For EXPLAIN: its name, and what it reads."""
        raise unknown(self, "a description")

    def estimate(self) -> Estimate:
        return Estimate.of_rows(UNKNOWN_ROWS)

    def for_site(self, site: Site, *, is_replica: bool) -> SourceRead:
        """What is sent to one site. A node that only stands in for it has none of its rows."""
        return self

    def narrowed(self, condition: Expr) -> SourceRead:
        """Free to skip rows that fail a condition which was only learnt while the plan ran."""
        return self


@dataclass(frozen=True, eq=False)
class Read(SourceRead):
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

    @property
    def expressions(self) -> tuple[Expr, ...]:
        return () if self.hint is None else (self.hint,)

    def with_expressions(self, change: ChangeExpr) -> Node:
        return replace(self, hint=self.hint and change(self.hint))

    @property
    def sites(self) -> tuple[Site, ...]:
        return tuple(self.parts)

    def describe(self) -> tuple[str, str]:
        engine = "MergeTree" if self.engine.endswith("MergeTree") else self.engine
        sites, columns = ", ".join(map(site_name, self.parts)), ", ".join(map(str, self.columns))
        return f"ReadFrom{engine}", f"{self.table} on {sites}: {columns or 'rows'}"

    def estimate(self) -> Estimate:
        return estimate_of_parts(self.fields, self.parts)

    def for_site(self, site: Site, *, is_replica: bool) -> Read:
        parts = self.parts.get(site, ()) if is_replica else ()
        bare = tuple(replace(part, columns={}) for part in parts)  # only planning reads those
        return replace(self, parts={site: bare})

    def narrowed(self, condition: Expr) -> SourceRead:
        return replace(self, hint=conjunction([*conjuncts(self.hint), condition]))


@dataclass(frozen=True, eq=False)
class Input(SourceRead):
    """Rows that only the coordinator has: inserted data, a file, a system table.

    They come from `Context.inputs[name]`, with the ids of `header`.
    """

    name: str
    header: tuple[Column, ...]

    def _columns(self) -> tuple[Column, ...]:
        return self.header

    @property
    def sites(self) -> tuple[Site, ...]:
        return (COORDINATOR,)

    def describe(self) -> tuple[str, str]:
        return "ReadFromPreparedSource", self.name


@dataclass(frozen=True, eq=False)
class KeptCopy(Unary):
    """All the rows of a tiny table on each target, which keeps the other sites' parts."""

    reads: Mapping[Site, Read]  # `input`, for each site that has parts of it
    targets: tuple[Site, ...]

    @property
    def traits(self) -> Traits:
        return Traits("a copy")


class Movement(Enum):
    GATHER = "gather"  # to the one target
    BROADCAST = "broadcast"  # to every target
    REPARTITION = "repartition"  # to targets[slots[key % len(slots)]], reading key as ClickHouse


@dataclass(frozen=True)
class HotKey:
    """The rows that a repartition leaves where they are or, on the join's other side, copies."""

    column: Column
    value: Literal
    is_copied: bool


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
    placement: Placement | None = None  # what a repartition leaves, if a later step relies on it
    hot: HotKey | None = None
    moves_rows: bool = True  # and not a lone value, which does not count as bytes moved

    @property
    def traits(self) -> Traits:
        return Traits("an exchange", columns_in(self.key) if self.key else ())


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
    sends_keys: bool = False  # down the left side, as a runtime filter; see plan/key_filters.py
    note: str = ""  # why it needs no exchange
    forced: Placement | None = None  # where its rows lie, if a mode has each site join what it has

    @property
    def expressions(self) -> tuple[Expr, ...]:
        return () if self.residual is None else (self.residual,)

    def with_expressions(self, change: ChangeExpr) -> Node:
        return replace(self, residual=self.residual and change(self.residual))

    def _columns(self) -> tuple[Column, ...]:
        return self.output
