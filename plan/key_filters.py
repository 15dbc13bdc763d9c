"""How far down its probe side a join can send the keys that its build side turned out to have.

A row whose key is not among them matches nothing, so it may be dropped early: before it is joined
to something else, aggregated or moved. The planner asks here whether that would gain anything, the
scheduler which stages should wait for keys, and a running join where to put them.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from shardjoin.plan.logical import columns_of
from shardjoin.plan.node import Node, Unary
from shardjoin.plan.physical import Exchange, JoinRows
from shardjoin.plan.predicates import is_movable
from shardjoin.plan.relation import Aggregate, Filter, JoinKind, Project, Strictness, Union
from shardjoin.plan.scalars import ScalarValue, WithScalars
from shardjoin.semantics.expr import Column, Expr, substitute, walk
from shardjoin.semantics.functions import can_fail, is_deterministic

_MOST_STEPS = 16  # in a long chain, every join's keys would pass through every other
_MOST_NODES = 16  # of a key's expression, which is computed once more


@dataclass(frozen=True)
class ProbeKey:
    """A join's key, in terms of the columns of a step below it."""

    exprs: tuple[Expr, ...]
    steps_left: int = _MOST_STEPS
    # A group that matches nothing may lose just some of its rows. No step that can fail on its
    # wrong values may lie above it.
    may_thin_groups: bool = True

    @classmethod
    def of(cls, join: JoinRows) -> ProbeKey:
        return cls(tuple(key.left for key in join.keys))

    def below(self, node: Node) -> list[tuple[int, ProbeKey]]:
        """The inputs of `node` that may drop rows by this key, by position. None is always safe."""
        if not self.steps_left or (_groups_rows(node) and not self.may_thin_groups):
            return []
        may_thin = self.may_thin_groups and not any(map(can_fail, node.expressions))
        found = _routes(node, self.exprs)
        return [(n, ProbeKey(exprs, self.steps_left - 1, may_thin)) for n, exprs in found]

    def passes(self, node: Node) -> Iterator[Node]:
        """The steps that it gets below."""
        if routes := self.below(node):
            yield node
        for position, key in routes:
            yield from key.passes(node.inputs[position])

    def saves_work(self, node: Node) -> bool:
        """The join's own table does as well, unless a costly step lies in between."""
        return any(not isinstance(step, Filter | Project | Union) for step in self.passes(node))


def _groups_rows(node: Node) -> bool:
    return isinstance(node, Aggregate) or (isinstance(node, Unary) and bool(node.traits.together))


def _routes(node: Node, exprs: tuple[Expr, ...]) -> Iterator[tuple[int, tuple[Expr, ...]]]:
    match node:
        case Project() | Filter() if not all(map(is_deterministic, node.expressions)):
            return  # it may count its rows
        case Project():
            values = dict(node.items)
            inlined = tuple(substitute(expr, values) for expr in exprs)
            if all(map(_is_cheap, inlined)):
                yield 0, inlined
        case Filter() | Exchange() | WithScalars():
            yield 0, exprs
        case Union():
            for position, branch in enumerate(node.branches):
                own = dict(zip(node.header, branch.columns, strict=True))
                yield position, tuple(substitute(expr, own) for expr in exprs)
        case JoinRows():
            yield from _through_join(node, exprs)
        case Unary() if columns_of(exprs).issubset(node.traits.filterable):
            yield 0, exprs


def _through_join(
    join: JoinRows, exprs: tuple[Expr, ...]
) -> Iterator[tuple[int, tuple[Expr, ...]]]:
    read = columns_of(exprs)
    is_inner = join.kind is JoinKind.INNER and join.strictness is Strictness.ALL
    for position, kind in enumerate((JoinKind.LEFT, JoinKind.RIGHT)):
        if read <= join.inputs[position].column_set and (is_inner or join.kind is kind):
            yield position, exprs
            pairs = (key if position == 0 else key.mirrored() for key in join.keys)
            twins: dict[Column, Expr] = {
                key.left: key.right for key in pairs if key.left.type == key.right.type
            }
            if (is_inner or join.strictness is Strictness.SEMI) and read <= twins.keys():
                yield 1 - position, tuple(substitute(expr, twins) for expr in exprs)
            return


def _is_cheap(expr: Expr) -> bool:
    """A subquery's value is known only inside the stage that asked for it."""
    nodes = list(walk(expr))
    is_known = not any(isinstance(node, ScalarValue) for node in nodes)
    return is_known and len(nodes) <= _MOST_NODES and is_movable(expr)
