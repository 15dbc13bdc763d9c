"""Verifies that each step of a finished plan gets the placement that it needs.

It works out placements afresh from the reads and exchanges, so a fault in choosing a plan ends
in an error and not in a wrong answer. It takes the planner's word for where a join leaves its rows
only if a mode forces the join.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from shardjoin.coordinator.planner.join_keys import ANY_INTEGER
from shardjoin.coordinator.planner.moves import whole_on
from shardjoin.coordinator.planner.planning import Planning
from shardjoin.plan.flow import after, after_join, after_union, may_copy_right, runs_in_place
from shardjoin.plan.keys import Equality, holds_all
from shardjoin.plan.logical import columns_of, expressions
from shardjoin.plan.physical import COORDINATOR, Exchange, JoinRows, Movement
from shardjoin.plan.placement import Placement, Verdict, colocated, mirrored
from shardjoin.plan.relation import (
    Aggregate,
    Binary,
    Fill,
    Limit,
    LimitBy,
    Node,
    Phase,
    Project,
    Sort,
    Strictness,
    Unary,
    Union,
)
from shardjoin.plan.topology import Site
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Call, Column, Expr


@dataclass(frozen=True)
class _Copied:
    """Every row is on each of these sites."""

    sites: tuple[Site, ...]


def check(root: Node, planning: Planning) -> None:
    _Checker(planning).stage(root, (COORDINATOR,))


@dataclass(frozen=True)
class _Checker:
    planning: Planning

    def stage(self, node: Node, sites: tuple[Site, ...], *, cut: bool = False) -> None:
        """`sites` run the node. With `cut`, a LIMIT on top only trims what a later one counts."""
        while cut and isinstance(node, Limit | LimitBy) and not node.offset:
            node = node.input
        placement = self._spread(node)
        _require(node, set(placement.sites) <= set(sites), "rows lie where the step does not run")

    def _spread(self, node: Node) -> Placement:
        placement = self._placement(node)
        if isinstance(placement, _Copied):
            raise _fault(node, "copied rows would be counted once for each shard")
        return placement

    def _placement(self, node: Node) -> Placement | _Copied:
        available = {column for source in node.inputs for column in source.columns}
        _require(node, columns_of(expressions(node)) <= available, "it reads a missing column")
        match node:
            case Exchange():
                return self._exchange(node)
            case JoinRows():
                return self._join(node)
            case Union():
                return after_union(node, [self._spread(branch) for branch in node.branches])
            case Unary():
                return self._step(node)
        return self.planning.origins.get(node) or whole_on(COORDINATOR, "a constant table")

    def _exchange(self, node: Exchange) -> Placement | _Copied:
        self.stage(node.input, node.sources, cut=node.movement is Movement.GATHER)
        if node.order:
            below = next((n for n in node.input.walk() if not isinstance(n, Limit | LimitBy)), None)
            is_sorted = isinstance(below, Sort) and below.keys == node.order
            _require(node, is_sorted, "it merges rows that are not sorted")
        if node.movement is Movement.BROADCAST:
            return _Copied(node.targets)
        if node.movement is Movement.GATHER:
            return whole_on(node.targets[0], "gathered rows")
        return self.planning.origins[node]

    def _step(self, node: Unary) -> Placement | _Copied:
        if isinstance(node, Project):
            below = self._placement(node.input)
            return below if isinstance(below, _Copied) else after(node, below)
        placement = self._spread(node.input)
        verdict = runs_in_place(node, placement)
        _require(node, verdict, verdict.reason)
        is_total = isinstance(node, Aggregate) and not node.keys and node.phase is not Phase.PARTIAL
        if is_total or isinstance(node, Fill):
            _require(node, placement.sites == (COORDINATOR,), "each shard would give a row")
        return after(node, placement)

    def _join(self, node: JoinRows) -> Placement:
        if node in self.planning.forced:
            return self.planning.origins[node]
        left, right = self._placement(node.left), self._placement(node.right)
        keys = [
            Equality(_definition(k.left, node.left), _definition(k.right, node.right), k.null_safe)
            for k in node.keys
        ]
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


def _beside_copy(node: JoinRows, spread: Placement | _Copied, copy: _Copied) -> Placement:
    if isinstance(spread, _Copied):
        raise _fault(node, "both sides are copies")
    verdict = may_copy_right(node.kind, node.strictness)
    _require(node, verdict, verdict.reason)
    _require(node, set(spread.sites) <= set(copy.sites), "a shard has no copy")
    return spread


def _definition(key: Column, side: Node) -> Expr:
    """A key that was widened just before the join, as the narrow column that placed its rows."""
    match dict(side.items).get(key) if isinstance(side, Project) else None:
        case Call("CAST", (source,), wide) if source in side.columns and source.type.is_integer:
            if wide.plain == ANY_INTEGER or holds_all(wide, source.type):
                return source
    return key


def _require(node: Node, holds: bool | Verdict, problem: str) -> None:
    if not holds:
        raise _fault(node, problem)


def _fault(node: Node, problem: str) -> Error:
    return Error(Code.LOGICAL_ERROR, f"The plan is unsound at {type(node).__name__}: {problem}")
