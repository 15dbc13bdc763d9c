"""Chooses the order of a run of inner joins, and where among them each IN or EXISTS is tested.

The choice is greedy. Among a few tables, the next pair is always the one that gives and moves the
least. Among many that would cost the square of their number, so one result grows instead: it
starts at the smallest table and takes in the smallest one that a condition ties to it. Either way
a cross product comes only when no condition is left to join on.
"""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import combinations, pairwise

from shardjoin.coordinator.planner.joins import exact_join
from shardjoin.coordinator.planner.moves import Placed
from shardjoin.coordinator.planner.planning import Planning
from shardjoin.plan.estimates import matches
from shardjoin.plan.keys import as_equality, equal_columns, equated_columns, split_keys
from shardjoin.plan.logical import InnerJoins, Locality, LogicalJoin, columns_of
from shardjoin.plan.node import Node
from shardjoin.plan.placement import colocated
from shardjoin.plan.predicates import Predicate
from shardjoin.plan.relation import Filter, JoinKind, Strictness
from shardjoin.semantics.cancellation import checkpoint
from shardjoin.semantics.expr import Column, Expr
from shardjoin.semantics.functions import call
from shardjoin.semantics.settings import Settings

_BYTES_LIKE_A_ROW = 16  # moving so many takes about as long as giving one joined row
_FEW_TABLES = 16


def is_reorderable(node: Node) -> bool:
    """Whether it is a run of inner joins, beneath any number of semi-joins."""
    while _is_semi(node):
        node = node.inputs[0]
    return isinstance(node, InnerJoins)


def ordered_joins(top: Node, place: Callable[[Node], Placed], planning: Planning) -> Placed:
    return _Run(top, place, planning).joined()


def _is_semi(node: Node) -> bool:
    if not isinstance(node, LogicalJoin) or node.locality is not Locality.FREE:
        return False
    return node.kind is JoinKind.LEFT and node.strictness is Strictness.SEMI


class _Run:
    """`_inputs` are the results so far, under the position of the first table in each."""

    def __init__(self, top: Node, place: Callable[[Node], Placed], planning: Planning) -> None:
        self._top, self._planning = top, planning
        self._settings: Settings | None = None
        self._inputs: dict[int, Placed] = {}
        self._tests: list[tuple[LogicalJoin, Placed]] = []  # IN and EXISTS
        self._costs: dict[tuple[Node, Node], tuple[bool, float]] = {}
        conditions = list(self._take_apart(top, place))
        # Columns that are all equal. Within one of the inputs, that has been tested already.
        classes = equal_columns(filter(_equates_plain_columns, conditions))
        self._class_of = {column: n for n, equal in enumerate(classes) for column in equal}
        self._holders = Counter(n for rows in self._inputs.values() for n in self._classes(rows))
        others = (Predicate(c) for c in conditions if not _equates_plain_columns(c))
        self._pending = dict.fromkeys(others)
        self._readers = Counter(c for test in self._pending for c in test.columns)
        self._readers.update(c for test, _ in self._tests for c in columns_of(test.conditions))

    def joined(self) -> Placed:
        self._inputs = {n: self._with_own_equalities(rows) for n, rows in self._inputs.items()}
        self._apply_tests(only_selective=True)
        if len(self._inputs) > _FEW_TABLES:
            first, *others = self._growing_order()
            for other in others:
                first = self._join(first, other)
        while len(self._inputs) > 1:
            self._join(*min(combinations(sorted(self._inputs), 2), key=self._cost))
        self._apply_tests(only_selective=False)
        (result,) = self._inputs.values()
        return result

    def _take_apart(self, node: Node, place: Callable[[Node], Placed]) -> Iterator[Expr]:
        if isinstance(node, InnerJoins) and self._settings in (None, node.settings):
            self._settings = node.settings
            for member in node.members:
                yield from self._take_apart(member, place)
            yield from node.conditions
        elif isinstance(node, LogicalJoin) and self._is_test(node):
            yield from self._take_apart(node.left, place)
            self._tests.append((node, place(node.right)))
        else:
            self._inputs[len(self._inputs)] = place(node)

    def _is_test(self, join: LogicalJoin) -> bool:
        only_filters = join is self._top or join.column_set <= join.left.column_set
        return only_filters and is_reorderable(join)

    def _with_own_equalities(self, rows: Placed) -> Placed:
        """`a.x = b.k AND a.y = b.k` is joined on one of them, so a.x = a.y is tested first."""
        for columns in self._classes(rows).values():
            for pair in pairwise(columns):
                rows = rows.then(Filter(rows.node, call("equals", *pair)))
        return rows

    def _apply_tests(self, *, only_selective: bool) -> None:
        estimates = self._planning.estimates
        for test, right in list(self._tests):
            read = columns_of(test.conditions)
            ours = read - right.node.column_set
            for n, rows in self._inputs.items():
                if not ours <= rows.node.column_set:
                    continue
                smaller = estimates.of(right.node).rows < estimates.of(rows.node).rows / 2
                if smaller or not only_selective:
                    self._tests.remove((test, right))
                    self._readers.subtract(read)
                    self._inputs[n] = self._run(test, rows, right)
                    break

    def _growing_order(self) -> Iterator[int]:
        owners = {c: n for n, rows in self._inputs.items() for c in rows.node.columns}
        tied: defaultdict[object, set[int]] = defaultdict(set)
        for column, number in self._class_of.items():
            tied[number].add(owners[column])
        for test in self._pending:
            tied[test].update(owners[column] for column in test.columns)
        ties: defaultdict[int, list[object]] = defaultdict(list)
        for tie, members in tied.items():
            for member in members:
                ties[member].append(tie)
        sizes = {n: self._planning.estimates.of(r.node).rows for n, r in self._inputs.items()}
        queue = sorted((True, size, n) for n, size in sizes.items())  # True: nothing ties it yet
        while queue:
            if (member := heapq.heappop(queue)[2]) in sizes:
                del sizes[member]
                yield member
                for other in (n for tie in ties[member] for n in tied.pop(tie, ()) if n in sizes):
                    heapq.heappush(queue, (False, sizes[other], other))

    def _cost(self, pair: tuple[int, int]) -> tuple[bool, float]:
        """Whether it is a cross product, then its rows and moves."""
        left, right = self._inputs[pair[0]], self._inputs[pair[1]]
        if (left.node, right.node) not in self._costs:
            checkpoint()
            within = (test.expr for test in self._within(left, right))
            conditions = [*self._equalities(left, right), *within]
            keys, _ = split_keys(conditions, left.node.column_set, right.node.column_set)
            estimates = self._planning.estimates
            sides = estimates.of(left.node), estimates.of(right.node)
            cost = matches(*sides, [(key.left, key.right) for key in keys])
            if not colocated(left.placement, right.placement, keys):
                cost += min(map(estimates.bytes, (left.node, right.node))) / _BYTES_LIKE_A_ROW
            self._costs[left.node, right.node] = (not conditions, cost)
        return self._costs[left.node, right.node]

    def _join(self, first: int, second: int) -> int:
        """Gives the position of the result."""
        left, right = self._inputs.pop(first), self._inputs.pop(second)
        within = self._within(left, right)
        conditions = (*self._equalities(left, right), *(test.expr for test in within))
        for test in within:
            del self._pending[test]
            self._readers.subtract(test.columns)
        self._holders.subtract(self._classes(left).keys() & self._classes(right).keys())
        assert self._settings
        join = LogicalJoin(
            left.node, right.node, JoinKind.INNER, Strictness.ALL, conditions, self._settings
        )
        self._inputs[min(first, second)] = self._run(join, left, right)
        return min(first, second)

    def _run(self, join: LogicalJoin, left: Placed, right: Placed) -> Placed:
        both = left.node.columns + right.node.columns
        needed = {c for c in both if c in self._top.column_set or self._readers[c]}
        for number, own in self._classes(left, right).items():
            if self._holders[number] > 1 and needed.isdisjoint(own):
                needed.add(own[0])
        is_last = needed == self._top.column_set
        output = self._top.columns if is_last else tuple(c for c in both if c in needed)
        return exact_join(replace(join, output=output), left, right, self._planning)

    def _classes(self, *sides: Placed) -> dict[int, list[Column]]:
        found = defaultdict(list)
        for column in (column for rows in sides for column in rows.node.columns):
            if column in self._class_of:
                found[self._class_of[column]].append(column)
        return found

    def _within(self, left: Placed, right: Placed) -> list[Predicate]:
        both = left.node.column_set | right.node.column_set
        return [test for test in self._pending if test.columns <= both]

    def _equalities(self, left: Placed, right: Placed) -> Iterator[Expr]:
        ours, theirs = self._classes(left), self._classes(right)
        for n in sorted(ours.keys() & theirs.keys()):
            yield call("equals", _best_member(ours[n], left), _best_member(theirs[n], right))


def _equates_plain_columns(condition: Expr) -> bool:
    pair, columns = as_equality(condition), equated_columns(condition)
    return pair is not None and columns == (pair.left, pair.right) and not pair.left.type.elements


def _best_member(columns: list[Column], rows: Placed) -> Column:
    """Of equal columns, one that the rows are placed by, if there is one."""
    held = rows.placement.key.columns if rows.placement.key else ()
    placing = (c for c in columns if any(h.held_by(c, null_matters=False) for h in held))
    return next(placing, columns[0])
