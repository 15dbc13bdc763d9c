"""Plans one join: its keys, how its sides meet, which side is built on, and the algorithm."""

from __future__ import annotations

from dataclasses import replace

from shardjoin.coordinator.planner.join_keys import Matching, widened, with_key_columns
from shardjoin.coordinator.planner.join_strategies import JoinInput, cheapest_strategy
from shardjoin.coordinator.planner.moves import Placed, broadcast
from shardjoin.coordinator.planner.planning import Planning
from shardjoin.coordinator.planner.reduction import Reduction, reductions
from shardjoin.plan.estimates import matches
from shardjoin.plan.flow import after_join, filled_sides
from shardjoin.plan.key_filters import ProbeKey
from shardjoin.plan.logical import Locality, LogicalJoin
from shardjoin.plan.node import Node
from shardjoin.plan.physical import Algorithm, Exchange, JoinRows
from shardjoin.plan.placement import Placement
from shardjoin.plan.properties import is_sorted, order_of
from shardjoin.plan.relation import JoinKind, SortKey, Strictness
from shardjoin.plan.topology import Site
from shardjoin.semantics.cancellation import checkpoint
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.settings import Settings
from shardjoin.shard.join.blocks import TABLE_BYTES_PER_ROW

_ALGORITHMS = {
    **dict.fromkeys(("auto", "default", "grace_hash"), Algorithm.AUTO),
    **dict.fromkeys(("hash", "parallel_hash", "prefer_partial_merge"), Algorithm.HASH),
}
_MERGING = ("partial_merge", "full_sorting_merge", "prefer_partial_merge")
FEWEST_FILTERED = 10_000  # rows; for fewer, to wait for a runtime filter costs more than it saves
_SELECTIVE = 0.5
_LONGEST_SUBJECT = 100
_MUCH_SMALLER = 0.8  # estimates are rough, so a near tie keeps the order written


def exact_join(join: LogicalJoin, left: Placed, right: Placed, planning: Planning) -> Placed:
    """The join of all rows of both sides, as one node would give it."""
    checkpoint()
    left, right, matching = with_key_columns(join, left, right, planning)
    strategy = cheapest_strategy(join, left, right, matching.equalities, planning)
    exact = reductions(join, left, right, matching.keys, planning) if strategy.cost else []
    if (best := min(exact, key=lambda each: each.cost, default=None)) and best.cost < strategy.cost:
        left, right = (_reduced(join, best) if s is best.rows else s for s in (left, right))
        strategy = cheapest_strategy(join, left, right, matching.equalities, planning)
    result = _joined(join, *strategy.take(), matching, planning)
    if join.strictness in (Strictness.ALL, Strictness.ASOF):
        subject = f"{left.placement.subject} ⋈ {right.placement.subject}"
        if len(subject) > _LONGEST_SUBJECT:
            subject = f"{subject[:_LONGEST_SUBJECT].rpartition(' ⋈ ')[0]} ⋈ …"
        result = replace(result, placement=replace(result.placement, subject=subject))
    if strategy.why_in_place and not result.on_coordinator:
        result = _annotated(result, note=f"in place: {strategy.why_in_place}")
    return result


def forced_join(
    join: LogicalJoin, left: Placed, right: Placed, sites: tuple[Site, ...], planning: Planning
) -> Placed:
    """Each of `sites` joins what it has, whether or not that is the one-node answer."""
    left, right, matching = with_key_columns(join, left, right, planning)
    theirs = JoinInput(right.node, None)
    if join.locality is Locality.GLOBAL:
        theirs = JoinInput(
            broadcast(right, sites, "GLOBAL sends the right side to each shard"), None
        )
    ours = JoinInput(left.node, replace(left.placement, sites=sites))
    result = _joined(join, ours, theirs, matching, planning)
    how = "ClickHouse swaps its sides first" if join.swapped_by_mode else "as written"
    note = f"{how}: each shard joins the rows that it has"
    return _annotated(result, note=note, forced=result.placement)


def _annotated(rows: Placed, note: str, forced: Placement | None = None) -> Placed:
    assert isinstance(rows.node, JoinRows)
    return replace(rows, node=replace(rows.node, note=note, forced=forced))


def _reduced(join: LogicalJoin, reduction: Reduction) -> Placed:
    rows, (copy, keys) = reduction.rows, reduction.copy_of_keys()
    settings = replace(join.settings, join_algorithm="auto")  # so that it can raise no limit
    semi = LogicalJoin(
        rows.node, copy, JoinKind.LEFT, Strictness.SEMI, (), settings, output=rows.node.columns
    )
    matching = Matching(keys, None, (), None)
    return _joined(semi, JoinInput.of(rows), JoinInput(copy, None), matching, reduction.planning)


def _joined(
    join: LogicalJoin, left: JoinInput, right: JoinInput, matching: Matching, planning: Planning
) -> Placed:
    sides = replace(join, left=left.node, right=right.node)
    placement = after_join(sides, left.placement, right.placement, matching.equalities)
    if any(isinstance(side.node, Exchange) and side.node.hot for side in (left, right)):
        placement = placement.without_key("the rows with a hot key lie on any shard")
    kind = join.kind
    sizes = [_table_bytes(side, len(placement.sites), planning) for side in (left, right)]
    swapped = sizes[0] < sizes[1] * _MUCH_SMALLER and _may_mirror(join, right.node, matching)
    if swapped:
        left, right, kind, matching = right, left, kind.mirrored, matching.mirrored()
    algorithm = _algorithm(join.settings, matching)
    in_order = _in_key_order(left, right, matching)
    probe, build, matching = widened(left.node, right.node, matching, planning)
    node = JoinRows(
        probe,
        build,
        kind,
        join.strictness,
        output=join.columns,
        keys=matching.keys,
        residual=matching.residual,
        alternatives=matching.alternatives,
        asof=matching.asof,
        algorithm=algorithm,
        max_bytes=join.settings.max_bytes_in_join,
        max_rows=join.settings.max_rows_in_join,
        presorted=in_order and algorithm is not Algorithm.HASH,
        swapped=swapped,
    )
    return Placed(replace(node, sends_keys=_should_send_keys(node, planning)), placement)


def _should_send_keys(join: JoinRows, planning: Planning) -> bool:
    """Whether a runtime filter would drop many rows, and before a costly step."""
    keeps_left = filled_sides(join.kind, join.strictness)[1]
    if keeps_left or not join.keys or join.algorithm is Algorithm.MERGE:
        return False
    probe, build = planning.estimates.of(join.left), planning.estimates.of(join.right)
    if probe.unfiltered_rows < FEWEST_FILTERED:
        return False
    keys = replace(build, rows=build.groups(key.right for key in join.keys))
    matching = matches(probe, keys, [(key.left, key.right) for key in join.keys])
    is_selective = max(matching, build.rows) < probe.rows * _SELECTIVE
    return is_selective and ProbeKey.of(join).saves_work(join.left)


def _in_key_order(left: JoinInput, right: JoinInput, matching: Matching) -> bool:
    if len(matching.keys) != 1:
        return False
    sides = (left.node, matching.keys[0].left), (right.node, matching.keys[0].right)
    return all(
        (order := order_of(rows)) and order.is_stored and order.begins_with((SortKey(key),))
        for rows, key in sides
    )


def _table_bytes(side: JoinInput, sites: int, planning: Planning) -> float:
    """Of the largest hash table on any site, if they are built on this side."""
    estimate = planning.estimates.of(side.node)
    size = planning.estimates.bytes(side.node) + estimate.rows * TABLE_BYTES_PER_ROW
    return size * estimate.skew / sites if side.placement else size


def _may_mirror(join: LogicalJoin, right: Node, matching: Matching) -> bool:
    if join.strictness in (Strictness.ALL, Strictness.ANTI):
        return True
    if join.strictness is Strictness.ASOF:
        return False
    if join.kind is JoinKind.INNER and (matching.residual or not matching.keys):
        return False  # ClickHouse then keeps each left row, so the sides are not alike
    # `ANY LEFT JOIN (… ORDER BY …)` is how people ask for the first of the matches.
    return not is_sorted(right)


def _algorithm(settings: Settings, matching: Matching) -> Algorithm:
    """The first of `join_algorithm` that applies."""
    for name in settings.join_algorithm.split(","):
        if name in _MERGING and matching.keys:
            return Algorithm.MERGE
        if name in _ALGORITHMS:
            return _ALGORITHMS[name]
    what = "this join" if matching.keys else "a CROSS JOIN, or a join with no equality to sort on"
    raise Error(
        Code.NOT_IMPLEMENTED,
        f"join_algorithm = '{settings.join_algorithm}' cannot run {what}. "
        "Use 'auto', 'hash' or 'prefer_partial_merge'",
    )
