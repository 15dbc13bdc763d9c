"""A branch of a UNION goes when a filter has been found to be false for all of its rows."""

from __future__ import annotations

from shardjoin.plan.node import Node, over, rewrite
from shardjoin.plan.predicates import is_false
from shardjoin.plan.relation import Filter, Project, Union
from shardjoin.plan.rules.context import RuleContext


def drop_empty_branches(root: Node, _: RuleContext) -> Node:
    return rewrite(root, _without_empty_branches)


def _without_empty_branches(node: Node) -> Node:
    if not isinstance(node, Union):
        return node
    return over(node, [b for b in node.branches if not _is_empty(b)] or node.branches[:1])


def _is_empty(node: Node) -> bool:
    if isinstance(node, Filter) and is_false(node.condition):
        return True
    if isinstance(node, Union):
        return all(map(_is_empty, node.branches))
    return isinstance(node, Filter | Project) and _is_empty(node.input)
