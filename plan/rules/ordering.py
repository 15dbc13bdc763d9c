"""For the rules about order: which nodes' order can be seen in the result."""

from __future__ import annotations

from collections.abc import Iterable

from shardjoin.plan.logical import LogicalJoin, WithTotals
from shardjoin.plan.node import Node, Unary, leaves_first, unknown
from shardjoin.plan.properties import uses_order
from shardjoin.plan.relation import JoinKind, Strictness, Union
from shardjoin.plan.scalars import WithScalars


def order_matters(root: Node) -> set[Node]:
    """The client sees the root's order. From there the need passes down, step by step."""
    needed = {root}
    for node in reversed(list(leaves_first(root))):
        needed.update(_ordered_inputs(node, node in needed))
    return needed


def follows_left(join: LogicalJoin) -> bool:
    """Whether ClickHouse gives its rows in the order of the left side's."""
    return join.kind in (JoinKind.INNER, JoinKind.LEFT)


def _ordered_inputs(node: Node, is_needed: bool) -> Iterable[Node]:
    match node:
        case Unary():
            passes = is_needed and node.traits.keeps_order
            return node.inputs if passes or uses_order(node) else ()
        case LogicalJoin():
            # A side that gives only its first match is ordered to say which that is.
            picks = node.strictness not in (Strictness.ALL, Strictness.ANTI)
            left = (is_needed and follows_left(node)) or (picks and node.kind is not JoinKind.LEFT)
            return (node.left,) * left + (node.right,) * (picks and node.kind is not JoinKind.RIGHT)
        case Union():
            return node.inputs if is_needed else ()
        case WithScalars() | WithTotals():
            return (node.input,) if is_needed else ()
    if node.inputs:
        raise unknown(node, "whether the order of its inputs matters")
    return ()
