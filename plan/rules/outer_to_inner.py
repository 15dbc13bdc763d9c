"""An outer join need not keep the unmatched rows that a filter above it drops.

`a LEFT JOIN b … WHERE b.x > 0` is an inner join, since an unmatched row has 0 or NULL in `b.x`.
That frees the planner to reorder it, and to copy either side. ANY becomes SEMI in the same way.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from shardjoin.plan.flow import filled_sides
from shardjoin.plan.logical import LogicalJoin
from shardjoin.plan.node import Node, Unary, over
from shardjoin.plan.predicates import Predicate, below_project, is_false, predicates
from shardjoin.plan.relation import Filter, JoinKind, Project, Strictness, Union
from shardjoin.plan.rules.context import RuleContext
from shardjoin.semantics.cancellation import checkpoint
from shardjoin.semantics.expr import Literal, substitute


def outer_to_inner(root: Node, context: RuleContext) -> Node:
    if not any(isinstance(node, LogicalJoin) and _fills(node) for node in root.walk()):
        return root
    return _Strengthening(context).node(root, ())


def _fills(join: LogicalJoin) -> bool:
    is_outer = any(filled_sides(join.kind, join.strictness))
    return is_outer and join.strictness in (Strictness.ALL, Strictness.ANY)


class _Strengthening:
    def __init__(self, context: RuleContext) -> None:
        self._fold = context.fold
        self._unfiltered: dict[Node, Node] = {}
        self._verdicts: dict[Predicate, bool] = {}

    def node(self, node: Node, above: Sequence[Predicate]) -> Node:
        """A row of `node` matters only if it meets all of `above`."""
        checkpoint()
        match node:
            case Filter():
                return over(node, [self.node(node.input, [*predicates([node.condition]), *above])])
            case Project():
                return over(
                    node, [self.node(node.input, below_project(node, above, self._fold)[0])]
                )
            case LogicalJoin():
                return self._join(node, above)
            case Union():
                own = [[p.renamed(node.header, b.columns) for p in above] for b in node.branches]
                return over(node, list(map(self.node, node.branches, own)))
            case Unary() if filterable := frozenset(node.traits.filterable):
                passing = [p for p in above if p.columns <= filterable]
                return over(node, [self.node(node.input, passing)])
        if node not in self._unfiltered:
            self._unfiltered[node] = over(node, [self.node(source, ()) for source in node.inputs])
        return self._unfiltered[node]

    def _join(self, join: LogicalJoin, above: Sequence[Predicate]) -> Node:
        by_side = [[p for p in above if p.columns <= side.column_set] for side in join.inputs]
        if _fills(join):
            join = self._strengthened(join, *by_side)
        on, sides = predicates(join.conditions), []
        for side, kind, own in zip(
            join.inputs, (JoinKind.LEFT, JoinKind.RIGHT), by_side, strict=True
        ):
            known = own if join.is_inner or join.passes_filters_to(kind) else []
            if not join.keeps_unmatched(kind):
                known = known + [p for p in on if p.columns <= side.column_set]
            sides.append(self.node(side, known))
        return over(join, sides)

    def _strengthened(
        self, join: LogicalJoin, on_left: list[Predicate], on_right: list[Predicate]
    ) -> LogicalJoin:
        fills_left, fills_right = filled_sides(join.kind, join.strictness)
        fills_left = fills_left and not any(map(self._rejects_fillers, on_left))
        fills_right = fills_right and not any(map(self._rejects_fillers, on_right))
        if join.strictness is Strictness.ANY:
            return join if fills_left or fills_right else replace(join, strictness=Strictness.SEMI)
        if fills_left:
            return replace(join, kind=JoinKind.FULL if fills_right else JoinKind.RIGHT)
        return replace(join, kind=JoinKind.LEFT if fills_right else JoinKind.INNER)

    def _rejects_fillers(self, test: Predicate) -> bool:
        if test not in self._verdicts:
            fillers = {c: Literal(c.type.default, c.type) for c in test.columns}
            self._verdicts[test] = bool(fillers) and is_false(
                self._fold(substitute(test.expr, fillers))
            )
        return self._verdicts[test]
