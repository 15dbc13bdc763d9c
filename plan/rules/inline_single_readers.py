"""Rows with one reader need not be kept for another, and that reader's filters may reach them."""

from __future__ import annotations

from shardjoin.plan.node import Node, count_readers, leaves_first, over
from shardjoin.plan.relation import Shared
from shardjoin.plan.rules.context import RuleContext
from shardjoin.plan.scalars import WithScalars


def inline_single_readers(root: Node, _: RuleContext) -> Node:
    readers = count_readers(root)
    if not any(isinstance(node, Shared) for node in (root, *readers)):
        return root
    done: dict[Node, Node] = {}
    for node in leaves_first(root):
        # A subquery's value is put in at the top of a stage, so that stage must stay one.
        if (
            isinstance(node, Shared)
            and readers[node] < 2
            and not isinstance(node.input, WithScalars)
        ):
            done[node] = done[node.input]
        else:
            done[node] = over(node, [done[source] for source in node.inputs])
    return done[root]
