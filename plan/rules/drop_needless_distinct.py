"""DISTINCT goes when its columns hold a unique key already, as after GROUP BY."""

from __future__ import annotations

from shardjoin.plan.logical import keep
from shardjoin.plan.node import Node, rewrite
from shardjoin.plan.properties import unique_keys
from shardjoin.plan.relation import Aggregate
from shardjoin.plan.rules.context import RuleContext


def drop_needless_distinct(root: Node, _: RuleContext) -> Node:
    return rewrite(root, _without_distinct)


def _without_distinct(node: Node) -> Node:
    if isinstance(node, Aggregate) and node.keys and not node.calls:
        known = unique_keys(node.input)
        if any(key <= node.column_set for key in known):
            return keep(node.input, node.keys)
    return node
