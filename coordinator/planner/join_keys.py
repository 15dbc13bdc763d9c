"""Makes the conditions of a logical join into the key columns that a shard's join compares."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from shardjoin.coordinator.planner.moves import Placed
from shardjoin.coordinator.planner.planning import Planning
from shardjoin.plan.keys import ANY_INTEGER, Equality, reads_only, split_keys, stored_alike
from shardjoin.plan.logical import LogicalJoin, columns_of
from shardjoin.plan.node import Node
from shardjoin.plan.physical import Asof, JoinKey
from shardjoin.plan.predicates import disjuncts
from shardjoin.plan.relation import Project, Strictness
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Call, Column, Expr, conjunction, conjuncts
from shardjoin.semantics.functions import call, cast, is_deterministic, literal
from shardjoin.semantics.functions.families.equality import has_floats, have_common_type
from shardjoin.semantics.supertype import common_type
from shardjoin.semantics.types import FLOAT64, DataType, Kind
from shardjoin.shard.batch import layout

_MIRRORED = {"less": "greater", "lessOrEquals": "greaterOrEquals"}
_MIRRORED |= {after: before for before, after in _MIRRORED.items()}


@dataclass(frozen=True)
class Matching:
    """When two rows match. Integer keys may differ in width until `widened`."""

    keys: tuple[JoinKey, ...]
    residual: Expr | None
    alternatives: tuple[tuple[JoinKey, ...], ...]
    asof: Asof | None

    @property
    def equalities(self) -> list[Equality]:
        return [Equality(key.left, key.right, key.null_safe) for key in self.keys]

    @property
    def columns(self) -> frozenset[Column]:
        pairs = [*self.keys, *(k for keys in self.alternatives for k in keys), self.asof]
        compared = (column for pair in pairs if pair for column in (pair.left, pair.right))
        return columns_of(conjuncts(self.residual)).union(compared)

    def mirrored(self) -> Matching:
        def turned(keys: Iterable[JoinKey]) -> tuple[JoinKey, ...]:
            return tuple(key.mirrored() for key in keys)

        alternatives = tuple(map(turned, self.alternatives))
        return replace(self, keys=turned(self.keys), alternatives=alternatives)


class _Computed:
    """The columns that each side must gain."""

    def __init__(self, planning: Planning) -> None:
        self._planning = planning
        self.sides: tuple[dict[Expr, Column], dict[Expr, Column]] = ({}, {})

    def pair(self, left: Expr, right: Expr, *, widen: bool) -> tuple[Column, Column]:
        if not stored_alike(left.type, right.type) or (widen and _differ(left, right)):
            shared = _comparable_type(left.type, right.type)
            left, right = _converted(left, shared), _converted(right, shared)
        return self._column(0, left), self._column(1, right)

    def keys(self, keys: Iterable[Equality], *, widen: bool) -> tuple[JoinKey, ...]:
        made = (JoinKey(*self.pair(k.left, k.right, widen=widen), k.null_safe) for k in keys)
        return tuple(dict.fromkeys(made))

    def project(self, side: int, rows: Node, needed: frozenset[Column]) -> Project | None:
        kept = [(column, column) for column in rows.columns if column in needed]
        made = [(column, expr) for expr, column in self.sides[side].items()]
        return Project(rows, (*kept, *made)) if made or len(kept) < len(rows.columns) else None

    def _column(self, side: int, expr: Expr) -> Column:
        if isinstance(expr, Column):
            return expr
        return self.sides[side].setdefault(expr, self._planning.column_for(expr))


def with_key_columns(
    join: LogicalJoin, left: Placed, right: Placed, planning: Planning
) -> tuple[Placed, Placed, Matching]:
    """Both sides with their key expressions computed, and with no column that is then unused."""
    on_left, on_right = left.node.column_set, right.node.column_set
    computed = _Computed(planning)
    keys, rest = _usable_keys(join.conditions, on_left, on_right)
    asof = None
    if join.strictness is Strictness.ASOF:
        asof, rest = _asof(keys, rest, on_left, on_right, computed), []
    alternatives = [] if keys else _alternatives(rest, on_left, on_right)
    matching = Matching(
        computed.keys(keys, widen=False),
        conjunction(rest),
        tuple(computed.keys(branch, widen=True) for branch in alternatives),
        asof,
    )
    needed = matching.columns.union(join.columns)
    steps = computed.project(0, left.node, needed), computed.project(1, right.node, needed)
    left, right = (s.then(p) if p else s for s, p in zip((left, right), steps, strict=True))
    return left, right, matching


def widened(
    left: Node, right: Node, matching: Matching, planning: Planning
) -> tuple[Node, Node, Matching]:
    """With integer keys of one width. It follows any exchange, so that the narrow ones travel."""
    computed = _Computed(planning)
    matching = replace(matching, keys=computed.keys(matching.equalities, widen=True))
    left = computed.project(0, left, frozenset(left.columns)) or left
    right = computed.project(1, right, frozenset(right.columns)) or right
    return left, right, matching


def _usable_keys(
    conditions: Sequence[Expr], left: frozenset[Column], right: frozenset[Column]
) -> tuple[list[Equality], list[Expr]]:
    """The keys to hash on, and the conditions that a pair of rows with equal keys may yet fail."""
    keys, rest = [], list[Expr]()
    for condition in conditions:
        found, _ = split_keys([condition], left, right)
        if found and isinstance(condition, Call) and is_deterministic(condition):
            key, is_exact = _as_key(found[0], condition)
            keys.append(key)
            rest += [] if is_exact else [condition]
        else:
            rest.append(condition)
    return keys, rest


def _as_key(pair: Equality, condition: Call) -> tuple[Equality, bool]:
    """Values whose bytes are equal wherever the condition holds, and whether only there."""
    left, right, zone = pair.left, pair.right, condition.zone
    if stored_alike(left.type, right.type) and not has_floats(left.type):
        return pair, True
    are_alike = have_common_type(left.type, right.type)
    if Kind.FLOAT in (left.type.kind, right.type.kind):
        left, right = (_converted(side, FLOAT64, zone) for side in (left, right))
        if condition.name.startswith("_sameBits"):
            return replace(pair, left=left, right=right), True
        if pair.null_safe or not are_alike:  # ClickHouse makes no key of these, so -0 must meet 0
            left, right = (call("plus", side, literal(0.0)) for side in (left, right))
        return replace(pair, left=left, right=right), False
    if not are_alike:  # what one type lacks matches nothing in it
        right = call("accurateCastOrNull", right, literal(str(left.type.plain)), zone=zone)
        return replace(pair, right=right), False
    shared = common_type([left.type.plain, right.type.plain])
    return replace(
        pair, left=_converted(left, shared, zone), right=_converted(right, shared, zone)
    ), True


def _alternatives(
    conditions: Sequence[Expr], left: frozenset[Column], right: frozenset[Column]
) -> list[list[Equality]]:
    for condition in conditions:
        branches = [_usable_keys(conjuncts(b), left, right)[0] for b in disjuncts(condition)]
        if all(branches):
            return branches
    return []


def _asof(
    keys: Sequence[Equality],
    rest: Sequence[Expr],
    left: frozenset[Column],
    right: frozenset[Column],
    computed: _Computed,
) -> Asof:
    match rest:
        case [Call(name, (a, b), _, zone)] if name in _MIRRORED and keys:
            if a.type.is_temporal and b.type.is_temporal:
                shared = common_type([a.type.plain, b.type.plain])
                a, b = _converted(a, shared, zone), _converted(b, shared, zone)
            if reads_only(a, left) and reads_only(b, right):
                return Asof(*computed.pair(a, b, widen=True), name)
            if reads_only(b, left) and reads_only(a, right):
                return Asof(*computed.pair(b, a, widen=True), _MIRRORED[name])
    message = "ASOF JOIN needs equalities and exactly one inequality between its two sides"
    raise Error(Code.INVALID_JOIN_ON_EXPRESSION if keys else Code.NOT_IMPLEMENTED, message)


def _differ(left: Expr, right: Expr) -> bool:
    return bool(layout(left.type) != layout(right.type))


def _comparable_type(left: DataType, right: DataType) -> DataType:
    if left.is_number and right.is_number:
        if Kind.FLOAT in (left.kind, right.kind):
            return FLOAT64
        if {left.kind, right.kind} == {Kind.INT, Kind.UINT} and _has_uint64(left, right):
            return ANY_INTEGER
    return common_type([left.plain, right.plain])


def _has_uint64(*types: DataType) -> bool:
    return any(t.kind is Kind.UINT and t.bits == 64 for t in types)


def _converted(expr: Expr, type_: DataType, zone: str = "UTC") -> Expr:
    if expr.type.plain == type_:
        return expr
    return cast(expr, type_.or_null() if expr.type.nullable else type_, zone)
