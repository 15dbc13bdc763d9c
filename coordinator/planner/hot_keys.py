"""A join key that very many rows share would bring them all to one shard.

Instead those rows stay where they are, and the other side's few rows with that key are copied to
every shard. All other keys move as usual. The result is then placed by no key.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from shardjoin.coordinator.planner.moves import Placed
from shardjoin.coordinator.planner.planning import Planning
from shardjoin.plan.keys import Equality, stored_alike
from shardjoin.plan.physical import Exchange, HotKey
from shardjoin.semantics.expr import Column, Literal

FEWEST_ROWS = 100_000  # one shard joins fewer about as soon as all do
_LEAST_SHARE = 0.2
_MOST_COPIED = 0.01  # of the hot rows' number


def hot_key(
    rows: Placed, other: Placed, keys: Sequence[Equality], planning: Planning
) -> tuple[HotKey, HotKey] | None:
    """For the exchanges of `rows`, whose columns are on the left of `keys`, and of `other`."""
    if len(keys) != 1 or set(rows.sites) != set(other.sites) or len(rows.sites) < 2:
        return None
    ours, theirs = keys[0].left, keys[0].right
    assert isinstance(ours, Column) and isinstance(theirs, Column)
    many, few = planning.estimates.of(rows.node), planning.estimates.of(other.node)
    spread, their_spread = many.spread(ours), few.spread(theirs)
    hot_rows = many.rows * spread.frequent_share
    if spread.frequent_share < _LEAST_SHARE or hot_rows < FEWEST_ROWS:
        return None
    is_hot_there = their_spread.frequent == spread.frequent
    copied = few.rows * (their_spread.frequent_share if is_hot_there else 1 / their_spread.domain)
    if copied > hot_rows * _MOST_COPIED or not stored_alike(ours.type, theirs.type):
        return None
    value = Literal(spread.frequent, ours.type.plain)
    return HotKey(ours, value, is_copied=False), HotKey(theirs, value, is_copied=True)


def sparing(moved: Placed, hot: HotKey) -> Placed:
    """A repartition, but for the rows with that key."""
    assert isinstance(moved.node, Exchange)
    what = "are copied to each shard" if hot.is_copied else "stay, as they are too many for one"
    reason = f"{moved.node.reason}; those with the key {hot.value} {what}"
    return replace(moved, node=replace(moved.node, hot=hot, reason=reason))
