"""The exact ways to bring a join's matching rows together, and what each costs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from shardjoin.coordinator.planner.moves import Placed, broadcast, gather, hash_key, repartition
from shardjoin.coordinator.planner.planning import Planning
from shardjoin.plan.flow import all_sites, may_copy_right
from shardjoin.plan.keys import Equality
from shardjoin.plan.logical import Locality, LogicalJoin
from shardjoin.plan.physical import COORDINATOR
from shardjoin.plan.placement import Placement, colocated, covering_keys, mirrored
from shardjoin.plan.relation import Node, Strictness
from shardjoin.plan.topology import Site
from shardjoin.semantics.errors import not_implemented
from shardjoin.semantics.expr import Column
from shardjoin.semantics.functions import can_fail
from shardjoin.semantics.types import INT64

# Costs are in bytes moved. A byte that a site must also hash, or join with no other site's
# help, costs this much more; it settles ties for the plan that spreads the work.
_WORK = 0.25


@dataclass(frozen=True)
class Side:
    """A side of a join, where the join runs."""

    node: Node
    placement: Placement | None  # None: a copy on each site
    ascending: Column | None = None

    @classmethod
    def of(cls, rows: Placed) -> Side:
        return cls(rows.node, rows.placement, rows.ascending)


@dataclass(frozen=True)
class Way:
    cost: float
    take: Callable[[], tuple[Side, Side]]
    moves_left: bool = False
    why_in_place: str = ""

    def mirrored(self) -> Way:
        def take() -> tuple[Side, Side]:
            right, left = self.take()
            return left, right

        return Way(self.cost, take, moves_left=True)


def cheapest_way(
    join: LogicalJoin, left: Placed, right: Placed, keys: Sequence[Equality], planning: Planning
) -> Way:
    verdict = colocated(left.placement, right.placement, keys)
    copy_is_exact = may_copy_right(join.kind, join.strictness)
    if join.locality is Locality.HINTED and copy_is_exact and not left.on_coordinator:
        asked = "GLOBAL asks for it, and here it is exact"
        return Way(0, lambda: (Side.of(left), Side(broadcast(right, left.sites, asked), None)))
    if verdict:
        return Way(0, lambda: (Side.of(left), Side.of(right)), why_in_place=verdict.reason)
    options = _Options(verdict.reason, planning)
    ways = list(options.moving(right, left, keys, may_copy=bool(copy_is_exact)))
    # ASOF looks for the closest of all right rows, so those must not stay apart.
    may_copy = may_copy_right(join.kind.mirrored, join.strictness)
    may_copy_left = bool(may_copy) and join.strictness is not Strictness.ASOF
    ways += [w.mirrored() for w in options.moving(left, right, mirrored(keys), may_copy_left)]
    ways += options.moving_both(left, right, keys)
    if join.locality is Locality.ANCHORED:
        ways = [way for way in ways if not way.moves_left]
    if not ways:
        raise not_implemented(
            "A join to each shard's own table after a join that must move the left rows "
            f"({verdict.reason})"
        )
    return min(ways, key=lambda way: way.cost)


@dataclass(frozen=True)
class _Options:
    problem: str
    planning: Planning

    def moving(
        self, rows: Placed, still: Placed, keys: Sequence[Equality], may_copy: bool
    ) -> Iterator[Way]:
        """The ways that leave `still` where it is. Its columns are on the left of `keys`."""
        size, name = self._size(rows), rows.placement.subject
        if len(still.sites) == 1:
            reason = f"{self.problem}; {name} goes there"
            lonely = _WORK * (size + self._size(still)) * (len(rows.sites) > 1)
            yield Way(
                size * _leaving(rows.sites, still.sites) + lonely,
                lambda: (Side.of(still), Side.of(gather(rows, reason, still.sites[0]))),
            )
            return
        if (key := still.placement.key) and (columns := _routable(still.placement, keys)):
            onto = f"{self.problem}; {name} moves to where {still.placement.subject} lies"
            yield Way(
                size * _leaving(rows.sites, still.sites),
                lambda: (
                    Side.of(still),
                    Side.of(repartition(rows, key, columns, onto, self.planning)),
                ),
            )
        if may_copy:
            copied = f"{self.problem}; copying {name} to each shard moves the least"
            copies = len(still.sites)
            yield Way(
                size * (copies * _leaving(rows.sites, still.sites) + _WORK * (copies - 1)),
                lambda: (Side.of(still), Side(broadcast(rows, still.sites, copied), None)),
            )

    def moving_both(self, left: Placed, right: Placed, keys: Sequence[Equality]) -> Iterator[Way]:
        sites = tuple(s for s in all_sites([left.placement, right.placement]) if s != COORDINATOR)
        targets = sites if keys else sites[:1]
        cost = sum(self._size(side) * _leaving(side.sites, targets) for side in (left, right))
        if len(targets) > 1:
            yield Way(cost, lambda: self._repartitioned(left, right, keys, sites), moves_left=True)
            return
        reason = f"{self.problem}; both sides meet on one shard"
        yield Way(
            cost + _WORK * (self._size(left) + self._size(right)),
            lambda: (
                Side.of(gather(left, reason, sites[0])),
                Side.of(gather(right, reason, sites[0])),
            ),
            moves_left=True,
        )

    def _repartitioned(
        self, left: Placed, right: Placed, keys: Sequence[Equality], sites: tuple[Site, ...]
    ) -> tuple[Side, Side]:
        pairs = dict(_columns(key) for key in keys)
        # Integers of different types must hash alike; wrapping keeps equal values equal.
        shared = [
            a if a.type.plain == b.type.plain else replace(a, type=INT64) for a, b in pairs.items()
        ]
        key = hash_key(shared, sites)
        reason = f"{self.problem}; both sides move by the join key"
        return (
            Side.of(repartition(left, key, list(pairs), reason, self.planning)),
            Side.of(repartition(right, key, list(pairs.values()), reason, self.planning)),
        )

    def _size(self, rows: Placed) -> float:
        return self.planning.estimates.bytes(rows.node)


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
