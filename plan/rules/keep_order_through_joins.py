"""Keeps a sorted subquery's order through the joins above it, IN and EXISTS among them.

A join may swap its sides, spill or move its rows, so it promises no order. Where the order is
needed, the sorted rows are numbered first, and sorted by that number after the last join:

    Limit ── Join ── Sort      →      Limit ── Sort (position) ── Join ── Numbered ── Sort
"""

from __future__ import annotations

from dataclasses import replace

from shardjoin.plan.logical import LogicalJoin, keep
from shardjoin.plan.node import Node, leaves_first, over
from shardjoin.plan.properties import is_sorted
from shardjoin.plan.relation import Sort, SortKey
from shardjoin.plan.rules.context import RuleContext
from shardjoin.plan.rules.ordering import follows_left, order_matters
from shardjoin.plan.sorted_rows import Numbered
from shardjoin.semantics.expr import Column
from shardjoin.semantics.types import UINT64


def keep_order_through_joins(root: Node, context: RuleContext) -> Node:
    if not any(isinstance(node, Sort) for node in root.walk()):
        return root
    needed = order_matters(root)
    done: dict[Node, Node] = {}
    unsorted: dict[Node, tuple[Node, Column]] = {}  # a join's rows, with their numbers
    for node in leaves_first(root):
        done[node] = join = over(node, [done[source] for source in node.inputs])
        if not (isinstance(join, LogicalJoin) and follows_left(join) and node in needed):
            continue
        if node.inputs[0] in unsorted:
            left, position = unsorted[node.inputs[0]]
        elif is_sorted(join.left):
            position = context.column_for(Column("position", UINT64))
            left = Numbered(join.left, position)
        else:
            continue
        unsorted[node] = rows, _ = replace(join, left=left), position
        done[node] = keep(Sort(rows, (SortKey(position),)), join.columns)
    return done[root]
