"""The exact strategies for bringing a join's matching rows together, and what each costs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from shardjoin.coordinator.planner.hot_keys import hot_key, sparing
from shardjoin.coordinator.planner.moves import (
    Placed,
    broadcast,
    gather,
    hash_key,
    repartition,
    sent,
)
from shardjoin.coordinator.planner.planning import Planning
from shardjoin.coordinator.planner.tiny_tables import kept_copy
from shardjoin.plan.flow import all_sites, may_copy_right
from shardjoin.plan.keys import Equality
from shardjoin.plan.logical import Locality, LogicalJoin
from shardjoin.plan.node import Node
from shardjoin.plan.physical import HotKey
from shardjoin.plan.placement import Key, Placement, colocated, covering_keys, mirrored
from shardjoin.plan.relation import Strictness
from shardjoin.plan.topology import COORDINATOR, Site
from shardjoin.semantics.errors import not_implemented
from shardjoin.semantics.expr import Column
from shardjoin.semantics.functions import can_fail
from shardjoin.semantics.types import INT64

# Costs are in bytes moved. A byte that a site must also hash, or join with no other site's
# help, costs this much more; it settles ties for the plan that spreads the work.
_WORK = 0.25
_MANY_SHARDS = 5
_FEW_BYTES = 256 << 10  # so few take less time to move than the calls that fetch them


@dataclass(frozen=True)
class JoinInput:
    """A side of a join, placed where the join runs."""

    node: Node
    placement: Placement | None  # None: a copy on each site

    @classmethod
    def of(cls, rows: Placed) -> JoinInput:
        return cls(rows.node, rows.placement)


@dataclass(frozen=True)
class Strategy:
    cost: float
    take: Callable[[], tuple[JoinInput, JoinInput]]
    moves_left: bool = False
    why_in_place: str = ""
    repartitions: bool = False

    def mirrored(self) -> Strategy:
        def take() -> tuple[JoinInput, JoinInput]:
            right, left = self.take()
            return left, right

        return replace(self, take=take, moves_left=True)


def cheapest_strategy(
    join: LogicalJoin, left: Placed, right: Placed, keys: Sequence[Equality], planning: Planning
) -> Strategy:
    verdict = colocated(left.placement, right.placement, keys)
    copy_is_exact = may_copy_right(join.kind, join.strictness)
    if join.locality is Locality.HINTED and copy_is_exact and not left.on_coordinator:
        asked = "GLOBAL asks for it, and here it is exact"
        return Strategy(
            0, lambda: (JoinInput.of(left), JoinInput(broadcast(right, left.sites, asked), None))
        )
    if verdict:
        return Strategy(
            0, lambda: (JoinInput.of(left), JoinInput.of(right)), why_in_place=verdict.reason
        )
    options = _StrategyOptions(verdict.reason, planning)
    strategies = list(options.moving(right, left, keys, may_copy=bool(copy_is_exact)))
    # ASOF looks for the closest of all right rows, so those must not stay apart.
    may_copy = may_copy_right(join.kind.mirrored, join.strictness)
    may_copy_left = bool(may_copy) and join.strictness is not Strictness.ASOF
    strategies += [w.mirrored() for w in options.moving(left, right, mirrored(keys), may_copy_left)]
    strategies += options.moving_both(left, right, keys)
    if join.locality is Locality.ANCHORED:
        strategies = [each for each in strategies if not each.moves_left]
    if not strategies:
        raise not_implemented(
            "A join to each shard's own table after a join that must move the left rows "
            f"({verdict.reason})"
        )
    best = min(strategies, key=lambda each: each.cost)
    if not best.repartitions or join.locality is Locality.ANCHORED:
        return best
    if copy_is_exact and (hot := hot_key(left, right, keys, planning)):
        return replace(best, take=lambda: options.around(left, right, keys, *hot))
    if may_copy_left and (turned := hot_key(right, left, mirrored(keys), planning)):
        return replace(best, take=lambda: options.around(left, right, keys, *turned[::-1]))
    return best


@dataclass(frozen=True)
class _StrategyOptions:
    problem: str
    planning: Planning

    def moving(
        self, rows: Placed, still: Placed, keys: Sequence[Equality], may_copy: bool
    ) -> Iterator[Strategy]:
        """The strategies that leave `still` where it is. Its columns are on the left of `keys`."""
        size, name = self._size(rows), rows.placement.subject
        if len(still.sites) == 1:
            reason = f"{self.problem}; {name} goes there"
            lonely = _WORK * (size + self._size(still)) * (len(rows.sites) > 1)
            yield Strategy(
                size * _leaving(rows.sites, still.sites) + lonely,
                lambda: (JoinInput.of(still), JoinInput.of(gather(rows, reason, still.sites[0]))),
            )
            return
        if (key := still.placement.key) and (columns := _routable(still.placement, keys)):
            onto = f"{self.problem}; {name} moves to where {still.placement.subject} lies"
            yield Strategy(
                size * _leaving(rows.sites, still.sites),
                lambda: (
                    JoinInput.of(still),
                    JoinInput.of(repartition(rows, key, columns, onto)),
                ),
                repartitions=True,
            )
        kept = f"{self.problem}; {name} is tiny, so each shard keeps a copy"
        if may_copy and (copy := kept_copy(rows, still, kept, self.planning)):
            yield Strategy(0, lambda: (JoinInput.of(still), JoinInput(copy, None)))
        elif may_copy:
            copied = f"{self.problem}; copying {name} to each shard moves the least"
            copies = len(still.sites)
            yield Strategy(
                size * (copies * _leaving(rows.sites, still.sites) + _WORK * (copies - 1)),
                lambda: (
                    JoinInput.of(still),
                    JoinInput(self._copied(rows, still.sites, copied), None),
                ),
            )

    def moving_both(
        self, left: Placed, right: Placed, keys: Sequence[Equality]
    ) -> Iterator[Strategy]:
        sites = tuple(s for s in all_sites([left.placement, right.placement]) if s != COORDINATOR)
        targets = sites if keys else sites[:1]
        cost = sum(self._size(side) * _leaving(side.sites, targets) for side in (left, right))
        if len(targets) > 1:
            yield Strategy(
                cost,
                lambda: self._repartitioned(left, right, keys, sites),
                moves_left=True,
                repartitions=True,
            )
            return
        reason = f"{self.problem}; both sides meet on one shard"
        yield Strategy(
            cost + _WORK * (self._size(left) + self._size(right)),
            lambda: (
                JoinInput.of(gather(left, reason, sites[0])),
                JoinInput.of(gather(right, reason, sites[0])),
            ),
            moves_left=True,
        )

    def around(
        self, left: Placed, right: Placed, keys: Sequence[Equality], ours: HotKey, theirs: HotKey
    ) -> tuple[JoinInput, JoinInput]:
        """The side whose hot rows are copied keeps its key if it can, so little of it moves."""
        still, own = (left, keys) if ours.is_copied else (right, mirrored(keys))
        key = still.placement.key if _routable(still.placement, own) else None
        if key is None or len(key.columns) > 1 or set(key.slots) != set(still.sites):
            key = _hash_of(keys, still.sites)
        reason = f"{self.problem}; rows move by the join key"
        moved = (
            sparing(sent(rows, [hot.column], key, reason), hot)
            for rows, hot in ((left, ours), (right, theirs))
        )
        first, second = map(JoinInput.of, moved)
        return first, second

    def _repartitioned(
        self, left: Placed, right: Placed, keys: Sequence[Equality], sites: tuple[Site, ...]
    ) -> tuple[JoinInput, JoinInput]:
        pairs = dict(_columns(key) for key in keys)
        key = _hash_of(keys, sites)
        reason = f"{self.problem}; both sides move by the join key"
        return (
            JoinInput.of(repartition(left, key, list(pairs), reason)),
            JoinInput.of(repartition(right, key, list(pairs.values()), reason)),
        )

    def _copied(self, rows: Placed, sites: tuple[Site, ...], reason: str) -> Node:
        """From n shards to n takes n² calls, and through one of them 2n."""
        if len(rows.sites) >= _MANY_SHARDS and self._size(rows) <= _FEW_BYTES:
            rows = gather(rows, "few rows take fewer calls through one shard", sites[0])
        return broadcast(rows, sites, reason)

    def _size(self, rows: Placed) -> float:
        return self.planning.estimates.bytes(rows.node)


def _hash_of(keys: Sequence[Equality], sites: tuple[Site, ...]) -> Key:
    """Integers of different types must hash alike; wrapping keeps equal values equal."""
    pairs = dict(map(_columns, keys)).items()
    shared = [a if a.type.plain == b.type.plain else replace(a, type=INT64) for a, b in pairs]
    return hash_key(shared, sites)


def _routable(still: Placement, keys: Sequence[Equality]) -> list[Column] | None:
    """The other side's columns that can stand in for the inputs of this side's key."""
    covering = covering_keys(still, keys)
    if still.key is None or covering is None or can_fail(still.key.formula):
        return None
    for key, held in zip(covering, still.key.columns, strict=True):
        if key.null_safe and key.right.type.nullable and not held.parameter.type.nullable:
            return None
    return [_columns(key)[1] for key in covering]


def _columns(key: Equality) -> tuple[Column, Column]:
    assert isinstance(key.left, Column) and isinstance(key.right, Column)
    return key.left, key.right


def _leaving(sources: Sequence[Site], targets: Sequence[Site]) -> float:
    """The share of rows that change site when they are spread evenly over `targets`."""
    return 1 - len(set(sources) & set(targets)) / (len(sources) * len(targets))
