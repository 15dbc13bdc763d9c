"""A join or an aggregate that the plan has twice is computed once, such as a CTE with two uses.

Its rows must then be kept, so this is done only if they are far fewer than the rows that it reads.
It follows `push_filters`: two uses that were given different filters are no longer the same.
"""

from __future__ import annotations

from collections import Counter

from shardjoin.plan.logical import InnerJoins, LogicalJoin
from shardjoin.plan.node import Node, leaves_first, over
from shardjoin.plan.properties import is_repeatable
from shardjoin.plan.relation import Aggregate, Project, Shared
from shardjoin.plan.rules.context import RuleContext
from shardjoin.plan.rules.inline_single_readers import inline_single_readers
from shardjoin.plan.signature import Signatures

_FEWER = 0.5  # the most rows that it may give for each that it reads


def share_repeated(root: Node, context: RuleContext) -> Node:
    signatures = Signatures()
    candidates = {node: signatures.of(node) for node in _alike_in_outline(root)}
    uses = Counter(candidates.values())
    repeated = {
        node: signature
        for node, signature in candidates.items()
        if uses[signature] > 1 and is_repeatable(node) and _is_small(node, context)
    }
    if not repeated:
        return root
    first: dict[int, Shared] = {}
    done: dict[Node, Node] = {}
    for node in leaves_first(root):
        done[node] = rows = over(node, [done[source] for source in node.inputs])
        if node in repeated:
            shared = first.setdefault(repeated[node], Shared(rows))
            done[node] = Project(shared, tuple(zip(node.columns, shared.columns, strict=True)))
    return inline_single_readers(done[root], context)  # those inside a larger one


def _alike_in_outline(root: Node) -> list[Node]:
    """A signature looks at every column, so it is taken only of nodes that pass this test."""
    outlines: dict[Node, int] = {}
    for node in leaves_first(root):
        outlines[node] = hash((type(node), *(outlines[source] for source in node.inputs)))
    costly = [node for node in outlines if isinstance(node, Aggregate | InnerJoins | LogicalJoin)]
    counts = Counter(outlines[node] for node in costly)
    return [node for node in costly if counts[outlines[node]] > 1]


def _is_small(node: Node, context: RuleContext) -> bool:
    read = sum(context.estimates.of(leaf).rows for leaf in node.walk() if not leaf.inputs)
    return context.estimates.of(node).rows <= _FEWER * read
