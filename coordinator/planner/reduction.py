"""Keeps rows that can match nothing from moving: the other side's keys are sent to them first.

This is a semi-join reduction. It serves where the small side itself may not be copied, as in
`few LEFT JOIN many`, and gives the read of the large side the min/max and Bloom filters of a join.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from shardjoin.coordinator.planner.moves import Placed, broadcast
from shardjoin.coordinator.planner.planning import Planning
from shardjoin.plan.estimates import matches
from shardjoin.plan.flow import filled_sides
from shardjoin.plan.logical import Locality, LogicalJoin
from shardjoin.plan.node import Node
from shardjoin.plan.physical import JoinKey, Read
from shardjoin.plan.properties import is_repeatable
from shardjoin.plan.relation import Filter, Project

# One more exchange takes about as long as moving so many bytes.
EXCHANGE_BYTES = 4 << 20
_MARGIN = 2  # the share of rows that match is only an estimate


@dataclass(frozen=True)
class Reduction:
    """`rows` are on the left of `keys`, and `by` on the right."""

    rows: Placed
    by: Placed
    keys: tuple[JoinKey, ...]
    planning: Planning

    @property
    def cost(self) -> float:
        """The bytes of the keys' copies, and of the rows that will still have to move."""
        estimates = self.planning.estimates
        ours, theirs = estimates.of(self.rows.node), estimates.of(self.by.node)
        share = matches(ours, theirs, [(k.left, k.right) for k in self.keys]) / max(ours.rows, 1)
        copy = theirs.rows * sum(theirs.spread(key.right).width for key in self.keys)
        moved = copy * len(self.rows.sites) + min(share, 1) * estimates.bytes(self.rows.node)
        return _MARGIN * moved + EXCHANGE_BYTES

    def copy_of_keys(self) -> tuple[Node, tuple[JoinKey, ...]]:
        """In new columns: what the semi-join proves of these is not true of the originals."""
        originals = dict.fromkeys(key.right for key in self.keys)
        new = {column: self.planning.column_for(column) for column in originals}
        rows = Project(self._again(self.by.node), tuple((new[c], c) for c in originals))
        ours, theirs = self.rows.placement.subject, self.by.placement.subject
        reason = f"the keys of {theirs} go first, so that only the rows of {ours} that match move"
        copy = broadcast(Placed(rows, self.by.placement), self.rows.sites, reason)
        return copy, tuple(replace(key, right=new[key.right]) for key in self.keys)

    def _again(self, node: Node) -> Node:
        """A step can stand at one place in a plan only."""
        return replace(node).with_inputs(tuple(map(self._again, node.inputs)))


def reductions(
    join: LogicalJoin, left: Placed, right: Placed, keys: tuple[JoinKey, ...], planning: Planning
) -> list[Reduction]:
    """The exact ones: of a side whose unmatched rows the join drops."""
    if join.locality is not Locality.FREE or not keys:
        return []
    keeps_right, keeps_left = filled_sides(join.kind, join.strictness)
    sides = (
        (keeps_left, Reduction(left, right, keys, planning)),
        (keeps_right, Reduction(right, left, tuple(key.mirrored() for key in keys), planning)),
    )
    return [
        each
        for kept, each in sides
        if not kept and len(each.rows.sites) > 1 and _is_cheap_to_repeat(each.by.node)
    ]


def _is_cheap_to_repeat(node: Node) -> bool:
    """Whether to run it twice is cheap, and gives the same rows."""
    return all(isinstance(s, Read | Filter | Project) for s in node.walk()) and is_repeatable(node)
