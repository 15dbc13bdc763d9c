"""Verifies that each step of a finished plan gets the columns, placement and order that it needs.

It works these out afresh from the reads and exchanges, so a fault in choosing a plan ends in an
error and not in a wrong answer. It takes the planner's word for where a join leaves its rows only
if one of ClickHouse's modes forces the join.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TypeAlias

from shardjoin.plan.flow import after, after_join, after_union, may_copy_right, runs_in_place
from shardjoin.plan.keys import ANY_INTEGER, Equality, holds_all
from shardjoin.plan.logical import WithTotals, columns_of
from shardjoin.plan.node import Node, Unary, count_readers, unknown
from shardjoin.plan.physical import Exchange, HotKey, JoinRows, KeptCopy, Movement, SourceRead
from shardjoin.plan.placement import Placement, Verdict, colocated, mirrored, whole_on
from shardjoin.plan.properties import gives_the_same_rows, is_sorted, order_of
from shardjoin.plan.relation import (
    Aggregate,
    Binary,
    Filter,
    Limit,
    LimitBy,
    Numbers,
    Phase,
    Project,
    Shared,
    SortKey,
    Strictness,
    Union,
    Values,
    Window,
)
from shardjoin.plan.scalars import WithScalars
from shardjoin.plan.sorted_rows import Fill
from shardjoin.plan.stages import next_boundaries, scalars_in
from shardjoin.plan.topology import COORDINATOR, Site
from shardjoin.semantics.cancellation import checkpoint
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Call, Column, Expr
from shardjoin.semantics.functions import is_deterministic


@dataclass(frozen=True)
class _Copied:
    """Every row is on each of these sites."""

    sites: tuple[Site, ...]


@dataclass(frozen=True)
class _Skewed:
    """The rows lie by `placement`, but for those with a hot key."""

    placement: Placement
    hot: HotKey


_Where: TypeAlias = Placement | _Copied | _Skewed


def check(root: Node, *, keeps_order: bool = False) -> None:
    """`root` runs on the coordinator. `keeps_order`: the query has asked for an order."""
    readers = count_readers(root)
    for node in root.walk():
        checkpoint()
        _require(node, readers[node] < 2 or isinstance(node, Shared), "it stands at two places")
        _check_columns(node)
        _check_order(node)
    _require(root, not keeps_order or is_sorted(root), "the order of the rows is lost")
    _Placements().stage(root, (COORDINATOR,))


def _check_columns(node: Node) -> None:
    read = set(columns_of(node.expressions)) if node.inputs else set()
    if isinstance(node, JoinRows):
        read.update(node.output, *((key.left, key.right) for key in node.keys))
        _require(node, node.left.column_set.isdisjoint(node.right.column_set), "its sides clash")
    elif isinstance(node, Unary):
        read.update(node.traits.reads)
    missing = read.difference(*(source.column_set for source in node.inputs))
    _require(node, not missing, f"it reads the missing column {min(map(str, missing), default='')}")


def _check_order(node: Node) -> None:
    needs: list[tuple[Node, tuple[SortKey, ...]]] = []
    match node:
        case Exchange():
            needs = [(node.input, node.order)]
        case Window():
            needs = [(node.input, node.sort_keys)]
        case JoinRows(presorted=True):
            sides = ((node.left, node.keys[0].left), (node.right, node.keys[0].right))
            needs = [(side, (SortKey(_definition(key, side)),)) for side, key in sides]
    for rows, keys in needs:
        order = order_of(rows) if keys else None
        _require(
            node, not keys or bool(order and order.begins_with(keys)), "its rows are not sorted"
        )


class _Placements:
    def __init__(self) -> None:
        self._shared: dict[Shared, Placement] = {}
        self._running: list[tuple[Site, ...]] = []  # the sites of the stages being checked

    def stage(self, node: Node, sites: tuple[Site, ...], *, cut: bool = False) -> Placement:
        """`sites` run the node. With `cut`, a LIMIT on top only trims what a later one counts."""
        self._running.append(sites)
        given = node.values if isinstance(node, WithScalars) else ()
        _require(node, set(scalars_in(node)) <= set(given), "a subquery's value does not reach it")
        if isinstance(node, WithScalars):
            for subquery in node.subqueries:
                held = self._placement(subquery)
                holders = held.sites if isinstance(held, _Copied) else self._spread(subquery).sites
                is_whole = isinstance(held, _Copied) or len(holders) == 1
                _require(node, is_whole and set(sites) <= set(holders), "a site lacks a value")
            node = node.input
        while cut and isinstance(node, Limit | LimitBy) and not node.offset:
            node = node.input
        placement = self._spread(node)
        self._running.pop()
        _require(node, set(placement.sites) <= set(sites), "rows lie where the step does not run")
        return placement

    def _spread(self, node: Node) -> Placement:
        placement = self._placement(node)
        if not isinstance(placement, Placement):
            raise _fault(node, "copied rows would be counted once for each shard")
        return placement

    def _placement(self, node: Node) -> _Where:
        checkpoint()
        match node:
            case SourceRead():
                return node.placement or Placement("the rows read", node.sites)
            case Values() | Numbers():
                return whole_on(COORDINATOR, "a constant table")
            case Exchange():
                return self._exchange(node)
            case KeptCopy():
                _require(
                    node, set(node.reads) == set(self._spread(node.input).sites), "it is not whole"
                )
                return _Copied(node.targets)
            case Shared():
                if node not in self._shared:
                    self._shared[node] = self.stage(node.input, node.sites)
                return self._shared[node]
            case JoinRows():
                return self._join(node)
            case Union():
                return after_union(node, [self._spread(branch) for branch in node.branches])
            case WithTotals():
                placements = [self._spread(source) for source in node.inputs]
                _require(node, all(p.sites == (COORDINATOR,) for p in placements), "rows lie apart")
                return placements[0]
            case Unary():
                return self._step(node)
        raise unknown(node, "where the rows lie")

    def _exchange(self, node: Exchange) -> _Where:
        self.stage(node.input, node.sources, cut=node.movement is Movement.GATHER)
        if node.movement is Movement.BROADCAST:
            return _Copied(node.targets)
        if node.movement is Movement.GATHER:
            return whole_on(node.targets[0], "gathered rows")
        placement = node.placement or Placement("the moved rows", node.targets)
        stays = node.hot and not node.hot.is_copied
        _require(node, not stays or set(node.sources) <= set(node.targets), "hot rows are lost")
        return _Skewed(placement, node.hot) if node.hot else placement

    def _step(self, node: Unary) -> _Where:
        if isinstance(node, Project | Filter):
            below = self._placement(node.input)
            if isinstance(below, _Skewed):
                return replace(below, placement=after(node, below.placement))
            if isinstance(below, _Copied):
                _require(node, all(map(is_deterministic, node.expressions)), "its copies differ")
                return below
            return after(node, below)
        placement = self._spread(node.input)
        verdict = runs_in_place(node, placement)
        _require(node, verdict, verdict.reason)
        is_total = isinstance(node, Aggregate) and not node.keys and node.phase is not Phase.PARTIAL
        if is_total or isinstance(node, Fill):
            runs_once = placement.sites == (COORDINATOR,) or self._running[-1:] == [
                placement.sites[:1]
            ]
            _require(node, runs_once, "each shard would give a row")
        return after(node, placement)

    def _join(self, node: JoinRows) -> _Where:
        if node.forced:
            for boundary in next_boundaries(node):
                self._placement(boundary)
            return node.forced
        left, right = self._placement(node.left), self._placement(node.right)
        keys = [
            Equality(_definition(k.left, node.left), _definition(k.right, node.right), k.null_safe)
            for k in node.keys
        ]
        if isinstance(left, _Skewed) or isinstance(right, _Skewed):
            return _around_hot_key(node, left, right, keys)
        if isinstance(left, _Copied) and isinstance(right, _Copied):
            is_same = gives_the_same_rows(node) and all(map(is_deterministic, node.expressions))
            _require(node, is_same and left == right, "its copies differ")
            return left
        if isinstance(left, _Copied):
            _require(node, node.strictness is not Strictness.ASOF, "ASOF needs all right rows")
            turned = replace(node, kind=node.kind.mirrored)
            return after_join(node, None, _beside_copy(turned, right, left), keys)
        if isinstance(right, _Copied):
            return after_join(node, _beside_copy(node, left, right), None, keys)
        verdict = colocated(left, right, keys)
        _require(node, verdict, verdict.reason)
        if node.swapped:  # on one site both sides' keys hold, and the first as written is kept
            written = Binary(node.right, node.left, node.kind.mirrored, node.strictness)
            return after_join(written, right, left, mirrored(keys))
        return after_join(node, left, right, keys)


def _around_hot_key(node: JoinRows, left: _Where, right: _Where, keys: list[Equality]) -> Placement:
    if not (isinstance(left, _Skewed) and isinstance(right, _Skewed)):
        raise _fault(node, "only one side spares a hot key")
    is_key = any((k.left, k.right) == (left.hot.column, right.hot.column) for k in keys)
    is_pair = left.hot.value == right.hot.value and left.hot.is_copied != right.hot.is_copied
    _require(node, is_key and is_pair, "its sides differ on the hot key")
    _require(node, right.hot.is_copied or node.strictness is not Strictness.ASOF, "it is ASOF")
    kind = node.kind if right.hot.is_copied else node.kind.mirrored
    placed = colocated(left.placement, right.placement, keys)
    for verdict in (placed, may_copy_right(kind, node.strictness)):
        _require(node, verdict, verdict.reason)
    return left.placement.without_key("the rows with a hot key lie on any shard")


def _beside_copy(node: JoinRows, spread: _Where, copy: _Copied) -> Placement:
    assert isinstance(spread, Placement)
    verdict = may_copy_right(node.kind, node.strictness)
    _require(node, verdict, verdict.reason)
    _require(node, set(spread.sites) <= set(copy.sites), "a shard has no copy")
    return spread


def _definition(key: Column, side: Node) -> Column:
    """A key that was widened just before the join, as the narrow column that placed its rows."""
    made: Expr | None = dict(side.items).get(key) if isinstance(side, Project) else None
    match made:
        case Call("CAST", (Column() as source,), wide) if source in side.column_set:
            holds_any = wide.plain == ANY_INTEGER
            if source.type.is_integer and (holds_any or holds_all(wide, source.type)):
                return source
    return key


def _require(node: Node, holds: bool | Verdict, problem: str) -> None:
    if not holds:
        raise _fault(node, problem)


def _fault(node: Node, problem: str) -> Error:
    return Error(Code.LOGICAL_ERROR, f"The plan is unsound at {type(node).__name__}: {problem}")
