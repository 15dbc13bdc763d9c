"""Moves each filter as near to the reads as it can go, so that fewer rows are joined and moved."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from shardjoin.coordinator.planner.constants import fold, is_false
from shardjoin.coordinator.planner.predicates import (
    for_twin,
    implied_for,
    is_movable,
    rejects_fillers,
    simplified,
)
from shardjoin.plan.flow import filled_sides
from shardjoin.plan.keys import equal_columns, reads_only
from shardjoin.plan.logical import LogicalJoin, Whole, filtered
from shardjoin.plan.relation import (
    Aggregate,
    ArrayJoin,
    Filter,
    JoinKind,
    Node,
    Project,
    Sort,
    Strictness,
    Unary,
    Union,
    Window,
)
from shardjoin.semantics.expr import Column, Expr, Literal, columns_in, conjuncts, substitute, walk
from shardjoin.semantics.functions import is_deterministic

# Inlining `x + x AS x` through nested subqueries doubles a condition each time.
_MOST_INLINED_NODES = 40


def push_down(node: Node, conditions: Sequence[Expr] = ()) -> Node:
    """The same rows as a filter on `conditions`, tested in that order, over `node`."""
    if never := [condition for condition in conditions if is_false(condition)]:
        return filtered(push_down(node), never[:1])  # which does not run its input
    match node:
        case Filter():
            return push_down(node.input, simplified([node.condition, *conditions]))
        case Project():
            return _through_project(node, conditions)
        case LogicalJoin():
            return _through_join(node, conditions)
        case Union():
            branches = [_into_branch(b, node.header, conditions) for b in node.branches]
            needed = [branch for branch in branches if not _is_empty(branch)]
            return node.with_inputs(tuple(needed or branches[:1]))
        case Unary():
            unchanged = _safe_to_filter(node)
            early, late = _split(conditions, lambda c: reads_only(c, unchanged) and is_movable(c))
            return filtered(node.with_inputs((push_down(node.input, early),)), late)
    return filtered(node, conditions)


def _safe_to_filter(node: Unary) -> Collection[Column]:
    """The columns on which a filter before the step does the same as one after it."""
    match node:
        case Aggregate():
            return node.keys
        case Window():
            return node.partition
        case Sort(limit=None) | ArrayJoin() | Whole():
            return node.input.columns
    return ()


def _through_project(node: Project, conditions: Sequence[Expr]) -> Node:
    values = dict(node.items)

    def can_inline(condition: Expr) -> bool:
        nodes = list(walk(condition))
        sources = (values[e] for e in nodes if isinstance(e, Column) and e in values)
        inlined = [expr for expr in sources if not isinstance(expr, Column | Literal)]
        size = len(nodes) + sum(1 for expr in inlined for _ in walk(expr))
        return not inlined or (size <= _MOST_INLINED_NODES and all(map(is_deterministic, inlined)))

    early, late = _split(conditions, can_inline)
    if late:  # one that stays may be what guards a later one from failing
        early, late = _split(conditions, lambda c: can_inline(c) and is_movable(c))
    below = simplified(fold(substitute(condition, values)) for condition in early)
    return filtered(replace(node, input=push_down(node.input, below)), late)


def _into_branch(branch: Node, header: tuple[Column, ...], conditions: Sequence[Expr]) -> Node:
    own = dict(zip(header, branch.columns, strict=True))
    return push_down(branch, [substitute(condition, own) for condition in conditions])


def _is_empty(node: Node) -> bool:
    if isinstance(node, Filter) and is_false(node.condition):
        return True
    return isinstance(node, Filter | Project) and _is_empty(node.input)


def _through_join(node: LogicalJoin, conditions: Sequence[Expr]) -> Node:
    node = _strengthened(node, conditions)
    on, above = simplified(node.conditions), list(conditions)
    if node.is_inner:
        merged, above = _split(above, is_movable)
        on = simplified([*on, *merged])
    classes = equal_columns(on)
    known = [c for c in (*on, *_holding_for_matches(node, above)) if is_movable(c)]
    sides = []
    for side, kind in ((node.left, JoinKind.LEFT), (node.right, JoinKind.RIGHT)):
        columns = frozenset(side.columns)
        early: list[Expr] = []
        if node.kind is kind or (node.strictness is Strictness.ASOF and kind is JoinKind.LEFT):
            early, above = _take_for(columns, above)
        if not _keeps_unmatched(node, kind):
            own, on = _take_for(columns, on)
            early += own + _implied(known, classes, columns)
        sides.append(push_down(side, simplified(early)))
    return filtered(replace(node, left=sides[0], right=sides[1], conditions=tuple(on)), above)


def _keeps_unmatched(node: LogicalJoin, side: JoinKind) -> bool:
    return node.kind in (side, JoinKind.FULL) and node.strictness is not Strictness.SEMI


def _holding_for_matches(node: LogicalJoin, above: Sequence[Expr]) -> list[Expr]:
    """The kept side's filters: the other side's rows matter only where they match such a row."""
    if node.kind not in (JoinKind.LEFT, JoinKind.RIGHT):
        return []
    kept = node.left if node.kind is JoinKind.LEFT else node.right
    return [condition for condition in above if reads_only(condition, kept.columns)]


def _strengthened(node: LogicalJoin, conditions: Sequence[Expr]) -> LogicalJoin:
    """An outer join need not keep the unmatched rows that the filter above it drops."""
    fills_left, fills_right = filled_sides(node.kind, node.strictness)
    if node.strictness not in (Strictness.ALL, Strictness.ANY) or not (fills_left or fills_right):
        return node
    fills_left &= not any(rejects_fillers(c, node.left.columns) for c in conditions)
    fills_right &= not any(rejects_fillers(c, node.right.columns) for c in conditions)
    if node.strictness is Strictness.ANY:
        return node if fills_left or fills_right else replace(node, strictness=Strictness.SEMI)
    if fills_left:
        return replace(node, kind=JoinKind.FULL if fills_right else JoinKind.RIGHT)
    return replace(node, kind=JoinKind.LEFT if fills_right else JoinKind.INNER)


def _implied(
    known: Sequence[Expr], classes: Sequence[tuple[Column, ...]], side: frozenset[Column]
) -> list[Expr]:
    """What a row of `side` needs for a match: `a.id = b.id AND a.id = 5` gives `b.id = 5`."""
    found = []
    for condition in known:
        read = columns_in(condition)
        if len(read) == 1 and read.isdisjoint(side):
            (column,) = read
            twins = (t for c in classes if column in c for t in c if t in side)
            found += [test for twin in twins if (test := for_twin(condition, column, twin))][:1]
        elif not read <= side:
            found += conjuncts(implied_for(condition, side))
    return found


def _take_for(
    columns: frozenset[Column], conditions: Sequence[Expr]
) -> tuple[list[Expr], list[Expr]]:
    return _split(conditions, lambda c: columns_in(c) <= columns and is_movable(c))


def _split(
    conditions: Sequence[Expr], test: Callable[[Expr], bool]
) -> tuple[list[Expr], list[Expr]]:
    passed: list[Expr] = []
    failed: list[Expr] = []
    for condition in conditions:
        (passed if test(condition) else failed).append(condition)
    return passed, failed
