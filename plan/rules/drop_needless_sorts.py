"""A subquery's ORDER BY goes when nothing above can tell: it would gather all rows for nothing."""

from __future__ import annotations

from shardjoin.plan.node import Node, leaves_first, over
from shardjoin.plan.relation import Sort
from shardjoin.plan.rules.context import RuleContext
from shardjoin.plan.rules.ordering import order_matters


def drop_needless_sorts(root: Node, _: RuleContext) -> Node:
    if not any(isinstance(node, Sort) for node in root.walk()):
        return root
    needed = order_matters(root)
    done: dict[Node, Node] = {}
    for node in leaves_first(root):
        if isinstance(node, Sort) and node.limit is None and node not in needed:
            done[node] = done[node.input]
        else:
            done[node] = over(node, [done[source] for source in node.inputs])
    return done[root]
