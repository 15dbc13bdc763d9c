"""Where rows lie, and the one comparison that says whether two sets of rows can meet there.

The proof and the planner both use it. plan/flow.py follows a placement through a query.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from shardjoin.plan.keys import Equality, stored_alike, underlying_column
from shardjoin.plan.resolved import Opaque, Scan
from shardjoin.plan.topology import COORDINATOR, Site
from shardjoin.semantics.expr import (
    Call,
    Column,
    Expr,
    Literal,
    columns_in,
    substitute,
    transform,
    walk,
)
from shardjoin.semantics.functions import is_deterministic
from shardjoin.semantics.types import UINT64, Kind


@dataclass(frozen=True)
class Verdict:
    holds: bool
    reason: str

    def __bool__(self) -> bool:
        return self.holds


@dataclass(frozen=True)
class KeyColumn:
    """One input of a sharding key, and the columns known to hold its value."""

    parameter: Column  # stands for it in the formula, with the type that it was routed as
    equal: frozenset[Column]
    equal_or_null: frozenset[Column] = frozenset()  # enough for a join, not for GROUP BY

    def held_by(self, column: Column | None, *, null_matters: bool) -> bool:
        return column in self.equal or (column in self.equal_or_null and not null_matters)


@dataclass(frozen=True)
class Key:
    """Each row lies on `slots[formula % len(slots)]`."""

    slots: tuple[Site, ...]
    formula: Expr
    columns: tuple[KeyColumn, ...]
    text: str  # the key as a person would write it

    @classmethod
    def of(cls, expr: Expr, slots: tuple[Site, ...], text: str) -> Key:
        read = dict.fromkeys(node for node in walk(expr) if isinstance(node, Column))
        parameters = {column: Column(f"${n}", column.type) for n, column in enumerate(read)}
        if isinstance(expr, Column) and expr.type.kind is Kind.UINT:
            # An unsigned key takes the same slot at every width; a negative one does not.
            parameters = {expr: Column("$0", UINT64)}
        columns = tuple(KeyColumn(p, frozenset((column,))) for column, p in parameters.items())
        return cls(slots, substitute(expr, parameters), columns, text)

    @cached_property
    def shape(self) -> Expr:
        """The formula without what cannot change its value."""
        return transform(self.formula, _with_plain_type)


@dataclass(frozen=True)
class Placement:
    """Each row lies on exactly one of `sites`, and `key`, if known, says on which."""

    subject: str  # what a reason calls these rows
    sites: tuple[Site, ...]
    key: Key | None = None
    why_no_key: str = ""
    filled: frozenset[Column] = frozenset()  # held the key until an outer join filled them in

    def without_key(self, why_no_key: str) -> Placement:
        return Placement(self.subject, self.sites, why_no_key=why_no_key)

    def __str__(self) -> str:
        return f"{self.subject} is sharded by {self.key.text}" if self.key else self.why_no_key


def whole_on(site: Site, subject: str) -> Placement:
    where = "the coordinator" if site == COORDINATOR else "one shard"
    return Placement(subject, (site,)).without_key(f"{subject} lies whole on {where}")


def stored_placement(scan: Scan, *, placed: bool = True) -> Placement:
    """Of a Distributed table. `placed`: whether all its rows were written through its key."""
    assert scan.cluster is not None
    name, key, cluster = scan.table.name.table, scan.sharding_key, scan.cluster
    unknown = Placement(name, cluster.sites)
    if key is None:
        return unknown.without_key(f"{name} has no sharding key")
    if any(isinstance(node, Opaque) or node.type.is_opaque for node in walk(key)):
        return unknown.without_key(
            f"the sharding key of {name} has a function or type unknown here"
        )
    stored = {column.id: stored_as for column, stored_as in scan.fields}
    names = {c: replace(c, id=stored.get(c.id) or _bare(c.id)) for c in columns_in(key)}
    text = str(substitute(key, names))
    if not is_deterministic(key):
        return unknown.without_key(f"{name} is sharded by {text}, so a row may lie on any shard")
    if not placed:
        return unknown.without_key(f"{name} may hold rows that its sharding key did not place")
    slots = tuple(cluster.sites[shard] for shard in cluster.slots)
    return Placement(name, cluster.sites, Key.of(key, slots, text))


def colocated(left: Placement, right: Placement, keys: Sequence[Equality]) -> Verdict:
    """Whether rows that are equal on `keys` always lie on one shard."""
    if len(left.sites) == 1 and left.sites == right.sites:
        return Verdict(True, f"{left.subject} and {right.subject} lie whole on one shard")
    return joined_on_keys(left, right, keys)


def joined_on_keys(left: Placement, right: Placement, keys: Sequence[Equality]) -> Verdict:
    """Whether both sides are routed alike, and `keys` equate what they are routed by."""
    if left.key is None or right.key is None:
        return Verdict(False, str(right if right.key is None else left))
    if not keys:
        return Verdict(False, "no equality between the two sides holds for every match")
    for side, side_keys in ((left, keys), (right, mirrored(keys))):
        if not covering_keys(side, side_keys):
            return Verdict(False, _off_key(side, [key.left for key in side_keys], "the join"))
    if not (alike := routed_alike(left, right)):
        return alike
    for ours, theirs in zip(left.key.columns, right.key.columns, strict=True):
        if not any(_holds(ours, k) and _holds(theirs, mirrored([k])[0]) for k in keys):
            return Verdict(False, f"{alike.reason}, but the join does not pair up their keys")
    return Verdict(True, f"{alike.reason}, and the join equates the keys")


def routed_alike(left: Placement, right: Placement) -> Verdict:
    """Whether equal keys take the same shard: one formula, over the same types and slots."""
    if left.key is None or right.key is None:
        return Verdict(False, str(right if right.key is None else left))
    both = f"{left} and {right.subject} by {right.key.text}"
    if left.key.slots != right.key.slots:
        differing = "weights" if set(left.key.slots) == set(right.key.slots) else "shards"
        subjects = f"{left.subject} and {right.subject}"
        return Verdict(False, f"{subjects} are on clusters with different {differing} or order")
    if left.key.shape == right.key.shape:
        same = (left.subject, left.key.text) == (right.subject, right.key.text)
        return Verdict(True, f"both sides are sharded by {left.key.text}" if same else both)
    if str(left.key.formula) != str(right.key.formula):
        return Verdict(False, f"{both}, which send equal values to different shards")
    types = [", ".join(str(c.parameter.type) for c in k.columns) for k in (left.key, right.key)]
    reason = f"{both}, but equal values of {types[0]} and {types[1]} can take different shards"
    return Verdict(False, reason)


def covering_keys(placement: Placement, keys: Sequence[Equality]) -> list[Equality] | None:
    """For each input of the placement's key, an equality whose left side holds it."""
    if placement.key is None:
        return None
    found = [next((k for k in keys if _holds(c, k)), None) for c in placement.key.columns]
    covering = [key for key in found if key]
    return covering if covering and len(covering) == len(found) else None


def together(placement: Placement, columns: Collection[Column], step: str) -> Verdict:
    """Whether rows that agree on `columns` lie on one shard, as `step` (GROUP BY, say) needs."""
    if len(placement.sites) == 1:
        return Verdict(True, f"{placement.subject} lies whole on one shard")
    if not columns:
        return Verdict(False, f"{step} needs the rows of all shards")
    if placement.key is None:
        return Verdict(False, placement.why_no_key)
    if any(held.equal.isdisjoint(columns) for held in placement.key.columns):
        return Verdict(False, _off_key(placement, list(columns), step))
    return Verdict(True, f"{placement}, and {step} includes that key")


def mirrored(keys: Sequence[Equality]) -> list[Equality]:
    return [Equality(key.right, key.left, key.null_safe) for key in keys]


def _holds(column: KeyColumn, key: Equality) -> bool:
    held = column.held_by(underlying_column(key.left), null_matters=key.null_safe)
    return held and stored_alike(key.left.type, key.right.type)


def _off_key(placement: Placement, used: Sequence[Expr], step: str) -> str:
    columns = [underlying_column(expr) or expr for expr in used]
    if filled := next((column for column in columns if column in placement.filled), None):
        return f"an outer join fills in {filled} where nothing matches, on whichever shard that is"
    names = ", ".join(_bare(c.id) if isinstance(c, Column) else str(c) for c in columns)
    return f"{placement}, but {step} is on {names}"


def _bare(column_id: str) -> str:
    name = column_id.partition("#")[0]
    return name if "(" in name else name.rpartition(".")[2]


def _with_plain_type(expr: Expr) -> Expr:
    if isinstance(expr, Column | Call | Literal) and expr.type.plain is not expr.type:
        return replace(expr, type=expr.type.plain)
    return expr
