"""Moves each filter as near to the reads as it can go, so that fewer rows are joined and moved.

At a join it also derives filters: `a.id = b.id AND a.id = 5` gives `b.id = 5`. A condition that
can fail, or that draws random numbers, sees only the rows that would have reached it.
One move changes the rows, as it does in ClickHouse: that of a filter on parts, below FINAL.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from shardjoin.plan.keys import equal_columns
from shardjoin.plan.logical import InnerJoins, LogicalJoin, filtered
from shardjoin.plan.merging import MergeRows
from shardjoin.plan.node import Node, Unary, over
from shardjoin.plan.predicates import (
    Predicate,
    below_project,
    for_twin,
    implied_for,
    is_false,
    partition,
    predicates,
)
from shardjoin.plan.relation import Filter, JoinKind, Project, Union
from shardjoin.plan.rules.context import RuleContext
from shardjoin.semantics.cancellation import checkpoint
from shardjoin.semantics.expr import Column, Expr
from shardjoin.semantics.functions import is_deterministic

_MOST_DERIVED = 5_000  # at one node: n filters on n equal columns would make n² of them


def push_filters(root: Node, context: RuleContext) -> Node:
    return _Pushdown(context).node(root, ())


class _Pushdown:
    def __init__(self, context: RuleContext) -> None:
        self._fold = context.fold
        self._barriers: dict[Node, Node] = {}

    def node(self, node: Node, tests: Sequence[Predicate]) -> Node:
        """The same rows as a filter on `tests`, in that order, over `node`."""
        checkpoint()
        if never := [test for test in tests if not test.columns and is_false(test.expr)]:
            return _filtered(self.node(node, ()), never[:1])  # which does not run its input
        match node:
            case Filter():
                return self.node(node.input, _merged(predicates([node.condition]), tests))
            case Project():
                early, late = below_project(node, tests, self._fold)
                return _filtered(over(node, [self.node(node.input, early)]), late)
            case InnerJoins():
                return self._inner_joins(node, tests)
            case LogicalJoin():
                return self._join(node, tests)
            case Union():
                own = [[t.renamed(node.header, b.columns) for t in tests] for b in node.branches]
                return over(node, list(map(self.node, node.branches, own)))
            case MergeRows() if node.part_columns:
                chosen = _filtered(node.input, _choosing_parts(tests, frozenset(node.part_columns)))
                return self.node(replace(node, input=chosen, part_columns=()), tests)
            case Unary() if filterable := frozenset(node.traits.filterable):
                early, late = partition(tests, lambda t: bool(t.columns) and t.fits(filterable))
                return _filtered(over(node, [self.node(node.input, early)]), late)
        if node not in self._barriers:  # a shared node must stay one
            self._barriers[node] = over(node, [self.node(source, ()) for source in node.inputs])
        return _filtered(self._barriers[node], tests)

    def _inner_joins(self, node: InnerJoins, tests: Sequence[Predicate]) -> Node:
        merged, above = partition(tests, lambda test: test.is_movable)
        conditions = _merged(predicates(node.conditions), merged)
        owners = {column: n for n, member in enumerate(node.members) for column in member.columns}
        early: defaultdict[int, list[Predicate]] = defaultdict(list)
        on: list[Predicate] = []
        for test in conditions:
            read = {owners[column] for column in test.columns} or {0}
            (early[min(read)] if len(read) == 1 and test.is_movable else on).append(test)
        for test in on:
            for n in sorted({owners[column] for column in test.columns}):
                early[n] += implied_for(test, node.members[n].column_set)
        known = [test for own in early.values() for test in own]
        for twin, test in _for_twins(known, on, owners.__getitem__):
            early[owners[twin]].append(test)
        members = tuple(self.node(m, _merged(early[n], ())) for n, m in enumerate(node.members))
        return _filtered(replace(node, members=members, conditions=_exprs(on)), above)

    def _join(self, node: LogicalJoin, tests: Sequence[Predicate]) -> Node:
        on, above = predicates(node.conditions), list(tests)
        if node.is_inner:
            merged, above = partition(above, lambda test: test.is_movable)
            on = _merged(on, merged)
        # The other side's rows matter only if they match a row that the kept side's filters pass.
        kept = {JoinKind.LEFT: node.left, JoinKind.RIGHT: node.right}.get(node.kind)
        known = [test for test in on if test.is_movable]
        known += [test for test in above if kept and test.fits(kept.column_set)]
        twins = list(_for_twins(known, on, node.right.column_set.__contains__))
        implying, sides = [test for test in on if test.is_movable], []
        for side, kind in ((node.left, JoinKind.LEFT), (node.right, JoinKind.RIGHT)):
            early: list[Predicate] = []
            if node.passes_filters_to(kind):
                early, above = _take_for(side, above)
            if not node.keeps_unmatched(kind):
                own, on = _take_for(side, on)
                own += [test for twin, test in twins if twin in side.column_set]
                own += [
                    weaker for test in implying for weaker in implied_for(test, side.column_set)
                ]
                early = _merged(early, own)
            sides.append(self.node(side, early))
        return _filtered(replace(node, left=sides[0], right=sides[1], conditions=_exprs(on)), above)


def _choosing_parts(tests: Iterable[Predicate], columns: frozenset[Column]) -> Iterator[Predicate]:
    """What the tests ask of a row's part. FINAL merges only such parts, as in ClickHouse."""
    for test in tests:
        if test.columns and test.columns <= columns and is_deterministic(test.expr):
            yield test
        yield from implied_for(test, columns)


def _for_twins(
    known: Iterable[Predicate], on: Sequence[Predicate], input_of: Callable[[Column], int]
) -> Iterator[tuple[Column, Predicate]]:
    """Each test of one column again, once for every other input that has a column equal to it."""
    classes = {c: equal for equal in equal_columns(_exprs(on)) for c in equal}
    derived = 0
    for test in known:
        if len(test.columns) != 1 or (column := next(iter(test.columns))) not in classes:
            continue
        if (derived := derived + len(classes[column])) > _MOST_DERIVED:
            return
        reached = {input_of(column)}
        for twin in classes[column]:
            if input_of(twin) not in reached and (same := for_twin(test.expr, column, twin)):
                reached.add(input_of(twin))
                yield twin, Predicate(same)


def _take_for(side: Node, tests: Sequence[Predicate]) -> tuple[list[Predicate], list[Predicate]]:
    return partition(tests, lambda test: test.fits(side.column_set))


def _merged(first: Sequence[Predicate], second: Sequence[Predicate]) -> list[Predicate]:
    return list(dict.fromkeys((*first, *second)))


def _exprs(tests: Iterable[Predicate]) -> tuple[Expr, ...]:
    return tuple(test.expr for test in tests)


def _filtered(node: Node, tests: Iterable[Predicate]) -> Node:
    return filtered(node, _exprs(tests))
