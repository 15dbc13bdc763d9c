"""A stage is the steps of a physical plan that one thread runs: all between two boundaries.

A boundary is an exchange or a shared node. What lies below it runs apart from what lies above.
"""

from __future__ import annotations

from collections.abc import Iterator

from shardjoin.plan.node import Node, leaves_first
from shardjoin.plan.physical import Exchange, JoinRows, Read
from shardjoin.plan.relation import Aggregate, Limit, Shared, Sort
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


def drained_steps(root: Node) -> set[Node]:
    """Those whose rows are all read before any is of use, so that they need not come promptly."""
    prompt = {root}
    steps = list(leaves_first(root))
    for step in reversed(steps):
        if _may_stop_early(step):
            prompt.update(step.inputs)
        elif step in prompt:
            prompt.update(_streamed_inputs(step))
    return set(steps) - prompt


def streams_stored_rows(step: Node) -> bool:
    """Whether each of its batches comes of stored ones, and never waits for another site."""
    if isinstance(step, Exchange | Shared) or not step.inputs:
        return isinstance(step, Read)
    return all(map(streams_stored_rows, _streamed_inputs(step)))


def _may_stop_early(step: Node) -> bool:
    return isinstance(step, Limit) or (isinstance(step, Sort) and not step.keys)


def _streamed_inputs(step: Node) -> tuple[Node, ...]:
    if isinstance(step, Sort) or (isinstance(step, Aggregate) and (step.calls or not step.keys)):
        return ()
    return (step.left,) if isinstance(step, JoinRows) and not step.presorted else step.inputs


def scalars_in(top: Node) -> list[ScalarValue]:
    """The subqueries' values that a stage needs."""
    exprs = (e for node in steps_of_stage(top) for e in node.expressions if type(e) is not Column)
    parts = (part for expr in exprs for part in walk(expr))
    return list(dict.fromkeys(part for part in parts if isinstance(part, ScalarValue)))
