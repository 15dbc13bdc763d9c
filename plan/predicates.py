"""Puts conditions into the forms that can be pushed down or joined on."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

from shardjoin.plan.keys import reads_only, underlying_column
from shardjoin.plan.node import ChangeExpr
from shardjoin.plan.relation import Project
from shardjoin.plan.scalars import ScalarValue
from shardjoin.semantics.expr import (
    Call,
    Column,
    Expr,
    Literal,
    columns_in,
    conjunction,
    conjuncts,
    substitute,
    walk,
)
from shardjoin.semantics.functions import call, can_fail, is_deterministic

_COMPARISONS = (
    *("equals", "notEquals", "less", "lessOrEquals", "greater", "greaterOrEquals"),
    *("in", "notIn"),
)
# Inlining `x + x AS x` through nested subqueries doubles a condition each time.
_MOST_INLINED_NODES = 40


class Predicate:
    """A condition on its way down a plan. What each step asks of it is worked out once."""

    def __init__(self, expr: Expr) -> None:
        self.expr = expr
        self.columns = columns_in(expr)
        self._hash = hash(expr)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Predicate) and self.expr == other.expr

    @cached_property
    def is_movable(self) -> bool:
        return is_movable(self.expr)

    def fits(self, columns: frozenset[Column]) -> bool:
        """Whether it may be tested earlier, where these columns are at hand."""
        return self.columns <= columns and self.is_movable

    def renamed(self, old: Sequence[Column], new: Sequence[Column]) -> Predicate:
        return Predicate(substitute(self.expr, dict(zip(old, new, strict=True))))


def predicates(conditions: Iterable[Expr]) -> list[Predicate]:
    return list(map(Predicate, simplified(conditions)))


def partition(
    tests: Iterable[Predicate], chosen: Callable[[Predicate], bool]
) -> tuple[list[Predicate], list[Predicate]]:
    taken: list[Predicate] = []
    left: list[Predicate] = []
    for test in tests:
        (taken if chosen(test) else left).append(test)
    return taken, left


def below_project(
    step: Project, tests: Sequence[Predicate], fold: ChangeExpr
) -> tuple[list[Predicate], list[Predicate]]:
    """The tests that may pass below the step, in terms of its input; and those that may not."""
    if not tests:
        return [], []
    values = dict(step.items)

    def can_inline(test: Predicate) -> bool:
        if all(isinstance(values[column], Column | Literal) for column in test.columns):
            return True
        nodes = list(walk(test.expr))
        inlined = [values[e] for e in nodes if isinstance(e, Column) and e in values]
        computed = [expr for expr in inlined if not isinstance(expr, Column | Literal)]
        size = len(nodes) + sum(1 for expr in computed for _ in walk(expr))
        return size <= _MOST_INLINED_NODES and all(map(is_deterministic, computed))

    early, late = partition(tests, can_inline)
    if late:  # one that stays may be what guards a later one from failing
        early, late = partition(tests, lambda test: can_inline(test) and test.is_movable)
    below: list[Predicate] = []
    for test in early:
        is_same = all(values[column] == column for column in test.columns)
        below += [test] if is_same else predicates([fold(substitute(test.expr, values))])
    return list(dict.fromkeys(below)), late


def is_true(expr: Expr) -> bool:
    return isinstance(expr, Literal) and bool(expr.value)


def is_false(expr: Expr) -> bool:
    """Whether no row passes it: NULL does not."""
    return isinstance(expr, Literal) and not expr.value


def simplified(conditions: Iterable[Expr]) -> list[Expr]:
    parts = (part for c in conditions for whole in conjuncts(c) for part in _parts(whole))
    return list(dict.fromkeys(part for part in parts if not is_true(part)))


def is_movable(condition: Expr) -> bool:
    """Whether it may be tested earlier, on rows that would not have reached it."""
    return is_deterministic(condition) and not can_fail(condition)


def disjuncts(condition: Expr) -> list[Expr]:
    if isinstance(condition, Call) and condition.name == "or":
        return [branch for arg in condition.args for branch in disjuncts(arg)]
    return [condition]


def implied_for(test: Predicate, columns: frozenset[Column]) -> list[Predicate]:
    """From `(a AND x) OR (b AND y)`, the weaker `a OR b` that reads only these columns."""
    branches = disjuncts(test.expr)
    if len(branches) < 2 or test.columns <= columns or not test.is_movable:
        return []
    parts = [conjunction(c for c in conjuncts(b) if reads_only(c, columns)) for b in branches]
    found = [part for part in parts if part is not None]
    return predicates([call("or", *found)]) if len(found) == len(parts) else []


def for_twin(condition: Expr, column: Column, twin: Column) -> Expr | None:
    """The same test of a column that has the same value, and is not NULL."""
    if twin.type == column.type:
        return substitute(condition, {column: twin})
    match condition:  # most functions depend on their argument's type, but comparisons are exact
        case Call(name, (tested, *items)) if name in _COMPARISONS:
            are_constant = all(isinstance(item, Literal | ScalarValue) for item in items)
            if underlying_column(tested) == column and are_constant:
                return call(name, twin, *items)
    return None


def _parts(condition: Expr) -> list[Expr]:
    branches = [conjuncts(branch) for branch in disjuncts(condition)]
    if len(branches) < 2:
        return [condition]
    # (k AND a) OR (k AND b) is k AND (a OR b), where k may be a join key.
    shared = [c for c in branches[0] if all(c in other for other in branches) and is_movable(c)]
    if not shared:
        return [condition]
    rests = [conjunction(c for c in branch if c not in shared) for branch in branches]
    found = [rest for rest in rests if rest is not None]
    return [*shared, call("or", *found)] if len(found) == len(rests) else shared
