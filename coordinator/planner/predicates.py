"""Puts conditions into the forms that can be pushed down or joined on."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from shardjoin.coordinator.planner.constants import fold, is_false, is_true
from shardjoin.plan.keys import reads_only, underlying_column
from shardjoin.semantics.expr import (
    Call,
    Column,
    Expr,
    Literal,
    columns_in,
    conjunction,
    conjuncts,
    substitute,
)
from shardjoin.semantics.functions import call, can_fail, is_deterministic

_COMPARISONS = (
    *("equals", "notEquals", "less", "lessOrEquals", "greater", "greaterOrEquals"),
    *("in", "notIn"),
)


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


def implied_for(condition: Expr, columns: Collection[Column]) -> Expr | None:
    """From `(a AND x) OR (b AND y)`, the weaker `a OR b` that reads only these columns."""
    branches = disjuncts(condition)
    if len(branches) < 2:
        return None
    parts = [conjunction(c for c in conjuncts(b) if reads_only(c, columns)) for b in branches]
    found = [part for part in parts if part is not None]
    return call("or", *found) if len(found) == len(parts) else None


def for_twin(condition: Expr, column: Column, twin: Column) -> Expr | None:
    """The same test of a column that has the same value, and is not NULL."""
    if twin.type == column.type:
        return substitute(condition, {column: twin})
    match condition:  # most functions depend on their argument's type, but comparisons are exact
        case Call(name, (tested, *items)) if name in _COMPARISONS:
            if underlying_column(tested) == column and all(isinstance(i, Literal) for i in items):
                return call(name, twin, *items)
    return None


def rejects_fillers(condition: Expr, side: Collection[Column]) -> bool:
    """Whether it drops every row in which an outer join filled this side in."""
    if not reads_only(condition, side):
        return False
    fillers = {c: Literal(c.type.default, c.type) for c in columns_in(condition)}
    return is_false(fold(substitute(condition, fillers)))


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
