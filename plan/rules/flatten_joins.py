"""Makes one node of each run of inner joins that the planner may take in any order.

Its inputs then receive their filters in one step, however long the run is.
"""

from __future__ import annotations

from shardjoin.plan.logical import InnerJoins, Locality, LogicalJoin
from shardjoin.plan.node import Node, over
from shardjoin.plan.rules.context import RuleContext
from shardjoin.semantics.cancellation import checkpoint
from shardjoin.semantics.expr import Expr


def flatten_joins(root: Node, _: RuleContext) -> Node:
    done: dict[Node, Node] = {}

    def flattened(node: Node) -> Node:
        checkpoint()
        if node not in done:
            run = _run_from(node) if isinstance(node, LogicalJoin) and _is_free(node) else node
            done[node] = over(run, [flattened(source) for source in run.inputs])
        return done[node]

    return flattened(root)


def _is_free(join: LogicalJoin) -> bool:
    return join.is_inner and join.locality is Locality.FREE


def _run_from(top: LogicalJoin) -> InnerJoins:
    members: list[Node] = []
    conditions: list[Expr] = []
    stack: list[Node | tuple[Expr, ...]] = [top]
    while stack:
        item = stack.pop()
        if isinstance(item, tuple):
            conditions += item
        elif isinstance(item, LogicalJoin) and _is_free(item) and item.settings == top.settings:
            stack += (item.conditions, item.right, item.left)
        else:
            members.append(item)
    return InnerJoins(tuple(members), tuple(conditions), top.settings)
