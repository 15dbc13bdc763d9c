"""The steps that need rows of several shards: each does on the shards what is exact there."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from shardjoin.coordinator.planner.moves import Placed, gather, hash_key, repartition
from shardjoin.coordinator.planner.planning import Planning
from shardjoin.plan.flow import runs_in_place
from shardjoin.plan.node import Node, Unary
from shardjoin.plan.physical import Exchange, Movement
from shardjoin.plan.placement import Verdict
from shardjoin.plan.relation import (
    Aggregate,
    Expand,
    Limit,
    LimitBy,
    Phase,
    Project,
    Sort,
    SortKey,
    Window,
)
from shardjoin.semantics.expr import Column

# With more groups than this, the shards share the merge instead of leaving it to the coordinator.
MANY_GROUPS = 50_000


def aggregate(step: Aggregate, rows: Placed, planning: Planning) -> Placed:
    verdict = runs_in_place(step, rows.placement)
    # With no keys it gives a row wherever it runs, so it must end where nothing else runs it.
    if verdict and (step.keys or rows.on_coordinator or step.phase is Phase.PARTIAL):
        return _in_place(step, rows, verdict)
    many = planning.estimates.of(rows.node).groups(step.keys) > MANY_GROUPS
    states = rows if step.phase is Phase.FINAL else rows.then(replace(step, phase=Phase.PARTIAL))
    if many:
        reason = f"{verdict.reason}; the groups are many, so the shards share the merge"
        states = _by_hash(states, step.keys, reason)
    else:
        states = gather(states, "the coordinator merges the shards' partial results")
    return states.then(replace(step, phase=Phase.FINAL))


def grouping_sets(step: Aggregate, sets: Expand, rows: Placed, planning: Planning) -> Placed:
    """Where the groups are few, their states are repeated for each set, and not the rows."""
    keys = tuple(dict.fromkeys(source for _, source in sets.keys))
    if not keys or planning.estimates.of(rows.node).groups(keys) > MANY_GROUPS:
        return aggregate(step, rows.then(sets), planning)
    states = rows.then(replace(step, keys=keys, phase=Phase.PARTIAL))
    states = gather(states, "the coordinator makes every grouping set from the shards' groups")
    return states.then(sets).then(replace(step, phase=Phase.FINAL))


def sort(step: Sort, rows: Placed) -> Placed:
    return _on_one_site(
        rows.then(step), "the coordinator merges the shards' sorted rows", step.keys
    )


def limit(step: Limit, rows: Placed) -> Placed:
    rows = _on_one_site(rows, "LIMIT counts the rows of all shards")
    if step.count is not None:
        early = replace(step, count=step.count + step.offset, offset=0)
        rows = replace(rows, node=_limited_early(rows.node, early))
    return rows.then(step)


def limit_by(step: LimitBy, rows: Placed) -> Placed:
    if runs_in_place(step, rows.placement) and len(rows.sites) > 1:
        return rows.then(step)
    rows = _on_one_site(rows, "LIMIT BY counts the rows of all shards")
    early = replace(step, count=step.count + step.offset, offset=0)
    node = _before_gather(rows.node, lambda source: replace(early, input=source))
    return replace(rows, node=node).then(step)


def window(step: Window, rows: Placed) -> Placed:
    verdict = runs_in_place(step, rows.placement)
    if not verdict and step.traits.together:
        rows = _by_hash(rows, step.traits.together, verdict.reason)
    order = step.sort_keys
    if order:
        rows = rows.then(Sort(rows.node, order))
    if not verdict and not step.traits.together:
        rows = gather(rows, verdict.reason, order=order)
    return rows.then(step)


def any_step(step: Unary, rows: Placed) -> Placed:
    """A step with no partial form: the rows that it must see together are brought together."""
    verdict, keys = runs_in_place(step, rows.placement), step.traits.together
    if verdict:
        return _in_place(step, rows, verdict)
    moved = _by_hash(rows, keys, verdict.reason) if keys else gather(rows, verdict.reason)
    return moved.then(step)


def _in_place(step: Unary, rows: Placed, verdict: Verdict) -> Placed:
    is_notable = len(rows.sites) > 1 and step.traits.together is not None
    return rows.then(replace(step, note=f"in place: {verdict.reason}") if is_notable else step)


def _on_one_site(rows: Placed, reason: str, order: tuple[SortKey, ...] = ()) -> Placed:
    """Rows that lie on one shard already stay there."""
    return gather(rows, reason, order=order) if len(rows.sites) > 1 else rows


def _by_hash(rows: Placed, columns: Sequence[Column], reason: str) -> Placed:
    distinct = list(dict.fromkeys(columns))
    return repartition(rows, hash_key(distinct, rows.sites), distinct, reason)


def _limited_early(node: Node, step: Limit) -> Node:
    """No shard needs to give, nor any sort to keep, more rows than the LIMIT takes."""
    if isinstance(node, Sort) and not step.ties:
        return replace(node, limit=step.count)
    if isinstance(node, Project) and isinstance(node.input, Sort | Exchange) and not step.ties:
        return replace(node, input=_limited_early(node.input, step))
    if isinstance(node, LimitBy) and not node.offset and not step.ties:
        # Rows that LIMIT BY drops only on the coordinator make room for as many of other shards.
        cut = _before_gather(node.input, lambda source: replace(step, input=source))
        return replace(node, input=cut)
    return _before_gather(node, lambda source: replace(step, input=_limited_early(source, step)))


def _before_gather(node: Node, step: Callable[[Node], Node]) -> Node:
    if isinstance(node, Exchange) and node.movement is Movement.GATHER:
        return replace(node, input=step(node.input))
    return node
