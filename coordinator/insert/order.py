"""Whether a materialized view can tell the order of an insert, and how it carries each row's place.

Of two rows with one key and version, the later wins. The source's sharding key may part them, so
only this number can tell the view's table which that is.
"""

from __future__ import annotations

from dataclasses import replace

from shardjoin.plan.node import Node
from shardjoin.plan.part import BLOCK_OFFSET
from shardjoin.plan.relation import Aggregate, ArrayJoin, Filter, JoinKind, Project
from shardjoin.plan.resolved import Join, Scan, Select, Subquery
from shardjoin.semantics.aggregates import unwrap
from shardjoin.semantics.expr import AggregateCall, Column, walk
from shardjoin.semantics.types import UINT64

OFFSET = Column(BLOCK_OFFSET, UINT64)
_COMMUTATIVE = (
    "count",
    "sum",
    "avg",
    "min",
    "max",
    "uniq",
    "quantile",
    "groupBit",
)  # and their kin


def ignores_order(node: Node, *, is_grouped: bool = False) -> bool:
    """Whether it only aggregates one table, by functions to which the order of rows is nothing."""
    if any(isinstance(part, Subquery) for expr in node.expressions for part in walk(expr)):
        return False
    if isinstance(node, Aggregate):
        commutes = bool(node.calls) and all(_commutes(call) for _, call in node.calls)
        return commutes and ignores_order(node.input, is_grouped=True)
    if isinstance(node, Project | Filter | ArrayJoin | Select):
        return ignores_order(node.input, is_grouped=is_grouped)
    return is_grouped and isinstance(node, Scan)


def _commutes(call: AggregateCall) -> bool:
    return (
        _commutes(wrapped[1]) if (wrapped := unwrap(call)) else call.name.startswith(_COMMUTATIVE)
    )


def with_offset(node: Node) -> Node | None:
    """The rows with that column too. None unless each comes from one row of the leftmost table."""
    if OFFSET in node.column_set:
        return node
    if isinstance(node, Scan):
        return replace(node, fields=(*node.fields, (OFFSET, BLOCK_OFFSET)))
    follows_left = isinstance(node, Join) and node.kind not in (JoinKind.RIGHT, JoinKind.FULL)
    if not (follows_left or isinstance(node, Project | Filter | ArrayJoin | Select)):
        return None
    first, *others = node.inputs
    if (below := with_offset(first)) is None:
        return None
    if isinstance(node, Project):
        return Project(below, (*node.items, (OFFSET, OFFSET)))
    return node.with_inputs((below, *others))
