"""Orders a chain of inner joins: always next the pair that gives and moves the least."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import combinations, pairwise

from shardjoin.coordinator.planner.estimates import matches
from shardjoin.coordinator.planner.joins import exact_join
from shardjoin.coordinator.planner.moves import Placed
from shardjoin.coordinator.planner.planning import Planning
from shardjoin.plan.keys import as_equality, equal_columns, equated_columns, split_keys
from shardjoin.plan.logical import Locality, LogicalJoin, columns_of
from shardjoin.plan.placement import colocated
from shardjoin.plan.relation import Filter, JoinKind, Node, Strictness
from shardjoin.semantics.expr import Column, Expr, columns_in
from shardjoin.semantics.functions import call

_BYTES_LIKE_A_ROW = 16  # moving so many takes about as long as giving one joined row


def is_reorderable(node: Node) -> bool:
    if not isinstance(node, LogicalJoin) or node.locality is not Locality.FREE:
        return False
    return node.is_inner or (_is_semi(node) and is_reorderable(node.left))


def ordered_joins(top: LogicalJoin, place: Callable[[Node], Placed], planning: Planning) -> Placed:
    chain = _Chain(top, planning)
    chain.take_apart(top, place)
    return chain.joined()


def _is_semi(join: LogicalJoin) -> bool:
    return join.kind is JoinKind.LEFT and join.strictness is Strictness.SEMI


@dataclass
class _Chain:
    top: LogicalJoin
    planning: Planning
    inner: LogicalJoin | None = None  # any of the inner joins: they differ only in conditions
    inputs: list[Placed] = field(default_factory=list)
    conditions: list[Expr] = field(default_factory=list)
    # Columns that are all equal. Within one of `inputs`, that has been tested already.
    classes: list[tuple[Column, ...]] = field(default_factory=list)
    tests: list[tuple[LogicalJoin, Placed]] = field(default_factory=list)  # IN and EXISTS
    costs: dict[tuple[Node, Node], tuple[bool, float]] = field(default_factory=dict)

    def take_apart(self, node: Node, place: Callable[[Node], Placed]) -> None:
        if not (isinstance(node, LogicalJoin) and self._belongs(node)):
            self.inputs.append(place(node))
            return
        self.inner = node if node.is_inner else self.inner
        self.take_apart(node.left, place)
        if node.is_inner:
            self.take_apart(node.right, place)
            self.conditions += node.conditions
        else:
            self.tests.append((node, place(node.right)))

    def _belongs(self, join: LogicalJoin) -> bool:
        if not is_reorderable(join):
            return False
        if join.is_inner:
            return self.inner is None or join.settings == self.inner.settings
        return join is self.top or set(join.columns) <= set(join.left.columns)

    def joined(self) -> Placed:
        self.classes = equal_columns(filter(_equates_plain_columns, self.conditions))
        self.conditions = [c for c in self.conditions if not _equates_plain_columns(c)]
        self.inputs = [self._with_own_equalities(rows) for rows in self.inputs]
        self._apply_tests(only_selective=True)
        while len(self.inputs) > 1:
            self._join(*min(combinations(self.inputs, 2), key=self._cost))
        self._apply_tests(only_selective=False)
        return self.inputs[0]

    def _with_own_equalities(self, rows: Placed) -> Placed:
        """`a.x = b.k AND a.y = b.k` is joined on one of them, so a.x = a.y is tested first."""
        for columns in self.classes:
            for pair in pairwise(c for c in columns if c in rows.node.columns):
                rows = rows.then(Filter(rows.node, call("equals", *pair)))
        return rows

    def _apply_tests(self, *, only_selective: bool) -> None:
        estimates = self.planning.estimates
        for test, right in list(self.tests):
            read = columns_of(test.conditions).difference(right.node.columns)
            for n, rows in enumerate(self.inputs):
                smaller = estimates.of(right.node).rows < estimates.of(rows.node).rows / 2
                if read.issubset(rows.node.columns) and (smaller or not only_selective):
                    self.tests.remove((test, right))
                    self.inputs[n] = self._run(test, rows, right)
                    break

    def _cost(self, pair: tuple[Placed, Placed]) -> tuple[bool, float]:
        """Whether it is a cross product, then its rows and moves."""
        left, right = pair
        if (left.node, right.node) not in self.costs:
            conditions = [*self._equalities(left, right), *self._within(left, right)]
            keys, _ = split_keys(conditions, left.node.columns, right.node.columns)
            estimates = self.planning.estimates
            sides = estimates.of(left.node), estimates.of(right.node)
            cost = matches(*sides, [(key.left, key.right) for key in keys])
            if not colocated(left.placement, right.placement, keys):
                cost += min(map(estimates.bytes, (left.node, right.node))) / _BYTES_LIKE_A_ROW
            self.costs[left.node, right.node] = (not conditions, cost)
        return self.costs[left.node, right.node]

    def _join(self, left: Placed, right: Placed) -> None:
        within = self._within(left, right)
        conditions = (*self._equalities(left, right), *within)
        self.conditions = [c for c in self.conditions if c not in within]
        position = self.inputs.index(left)
        self.inputs = [rows for rows in self.inputs if rows is not left and rows is not right]
        assert self.inner
        joined = self._run(replace(self.inner, conditions=conditions), left, right)
        self.inputs.insert(position, joined)

    def _run(self, join: LogicalJoin, left: Placed, right: Placed) -> Placed:
        both = left.node.columns + right.node.columns
        elsewhere = {c for rows in self.inputs for c in rows.node.columns}.difference(both)
        pending = [*self.conditions, *(c for test, _ in self.tests for c in test.conditions)]
        needed = columns_of(pending).union(self.top.columns)
        for columns in self.classes:
            if not elsewhere.isdisjoint(columns):
                own = [c for c in columns if c in both]
                needed = needed.union(([c for c in own if c in needed] or own)[:1])
        output = tuple(column for column in both if column in needed)
        if not (elsewhere or pending or self.tests) and len(output) == len(self.top.columns):
            output = self.top.columns
        return exact_join(replace(join, output=output), left, right, self.planning)

    def _within(self, left: Placed, right: Placed) -> list[Expr]:
        both = {*left.node.columns, *right.node.columns}
        return [condition for condition in self.conditions if columns_in(condition) <= both]

    def _equalities(self, left: Placed, right: Placed) -> Iterator[Expr]:
        for columns in self.classes:
            ours, theirs = _best_member(columns, left), _best_member(columns, right)
            if ours and theirs:
                yield call("equals", ours, theirs)


def _equates_plain_columns(condition: Expr) -> bool:
    pair, columns = as_equality(condition), equated_columns(condition)
    return pair is not None and columns == (pair.left, pair.right) and not pair.left.type.elements


def _best_member(columns: tuple[Column, ...], rows: Placed) -> Column | None:
    """Of equal columns, one that the rows are placed by, if there is one."""
    held = rows.placement.key.columns if rows.placement.key else ()
    own = [column for column in columns if column in rows.node.columns]
    placing = [c for c in own if any(h.held_by(c, null_matters=False) for h in held)]
    return next(iter(placing or own), None)
