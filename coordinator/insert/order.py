"""Carries each row's place in its insert through a materialized view.

Of two rows with one key and version, the later wins. The source's sharding key may part them, so
only this number can tell the view's table which that is.
"""

from __future__ import annotations

from dataclasses import replace

from shardjoin.plan.node import Node
from shardjoin.plan.part import BLOCK_OFFSET
from shardjoin.plan.relation import ArrayJoin, Filter, JoinKind, Project
from shardjoin.plan.resolved import Join, Scan, Select
from shardjoin.semantics.expr import Column
from shardjoin.semantics.types import UINT64

OFFSET = Column(BLOCK_OFFSET, UINT64)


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
