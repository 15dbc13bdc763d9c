"""Which values of a sharding key a filter leaves, so that the other shards need not be read."""

from __future__ import annotations

import math
from itertools import product

from shardjoin.plan.keys import stored_alike
from shardjoin.plan.placement import Key
from shardjoin.plan.predicates import disjuncts
from shardjoin.semantics.expr import Call, Column, Expr, Literal, conjuncts
from shardjoin.semantics.functions import can_fail
from shardjoin.semantics.types import DataType, Kind, Value

_MOST_KEY_VALUES = 10_000  # to route them would take longer than it could save


def possible_keys(key: Key | None, condition: Expr | None) -> list[tuple[Value, ...]] | None:
    """The inputs that a stored table's key can have where the condition holds; None if any."""
    if key is None or condition is None or not key.columns or can_fail(key.formula):
        return None
    choices = []
    for held in key.columns:
        (column,) = held.equal
        if (values := _possible_values(condition, column)) is None:
            return None
        choices.append(values)
    return list(product(*choices)) if math.prod(map(len, choices)) <= _MOST_KEY_VALUES else None


def _possible_values(condition: Expr, column: Column) -> set[Value] | None:
    """The values that `column` can have where the condition holds; None if there is no telling."""
    if len(parts := conjuncts(condition)) > 1:
        known = [v for part in parts if (v := _possible_values(part, column)) is not None]
        return set.intersection(*known) if known else None
    if len(parts := disjuncts(condition)) > 1:
        known = [v for part in parts if (v := _possible_values(part, column)) is not None]
        return set().union(*known) if len(known) == len(parts) else None
    if not (isinstance(condition, Call) and condition.name in ("equals", "in")):
        return None
    tested, *items = condition.args
    if condition.name == "equals" and isinstance(tested, Literal):
        tested, items = items[0], [tested]
    constants = [i for i in items if isinstance(i, Literal) and _is_exact(i.type, column.type)]
    if tested != column or len(constants) < len(items):
        return None
    return {item.value for item in constants if _fits(item.value, column.type)}


def _is_exact(constant: DataType, column: DataType) -> bool:
    inexact = column.kind is Kind.FLOAT or column.elements  # 0.0 equals -0.0, and routes otherwise
    return stored_alike(constant, column) and not inexact


def _fits(value: Value, type_: DataType) -> bool:
    if not (type_.is_integer and isinstance(value, int)):
        return value is not None
    lowest = -(1 << type_.bits - 1) if type_.kind is Kind.INT else 0
    return lowest <= value < lowest + (1 << type_.bits)
