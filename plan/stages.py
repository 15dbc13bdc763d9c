"""A stage is the steps of a physical plan that one thread runs: all between two boundaries.

A boundary is an exchange or a shared node. What lies below it runs apart from what lies above.
"""

from __future__ import annotations

from collections.abc import Iterator

from shardjoin.plan.node import Node
from shardjoin.plan.physical import Exchange
from shardjoin.plan.relation import Shared
from shardjoin.plan.scalars import ScalarValue
from shardjoin.semantics.expr import Column, walk


def steps_of_stage(top: Node) -> Iterator[Node]:
    """From `top` down to the next boundaries, which are included."""
    stack = [top]
    while stack:
        yield (node := stack.pop())
        if not isinstance(node, Exchange | Shared):
            stack.extend(reversed(node.inputs))


def next_boundaries(top: Node) -> list[Exchange | Shared]:
    return list(dict.fromkeys(n for n in steps_of_stage(top) if isinstance(n, Exchange | Shared)))


def scalars_in(top: Node) -> list[ScalarValue]:
    """The subqueries' values that a stage needs."""
    exprs = (e for node in steps_of_stage(top) for e in node.expressions if type(e) is not Column)
    parts = (part for expr in exprs for part in walk(expr))
    return list(dict.fromkeys(part for part in parts if isinstance(part, ScalarValue)))
