"""The equalities in a condition: what a join can hash on, and what the proof can rely on."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from shardjoin.semantics.expr import Call, Column, Expr, columns_in
from shardjoin.semantics.functions.families.equality import has_floats
from shardjoin.semantics.types import DataType, Kind, decimal

ANY_INTEGER = decimal(38, 0)  # holds every Int64 and every UInt64
_IS_NULL_SAFE = {
    "equals": False,
    "isNotDistinctFrom": True,
    "_sameBits": False,
    "_sameBitsOrNull": True,
}


@dataclass(frozen=True)
class Equality:
    left: Expr
    right: Expr
    null_safe: bool = False  # NULL equals NULL


def as_equality(condition: Expr) -> Equality | None:
    if isinstance(condition, Call) and condition.name in _IS_NULL_SAFE:
        left, right = condition.args
        return Equality(left, right, _IS_NULL_SAFE[condition.name])
    return None


def reads_only(expr: Expr, columns: Collection[Column]) -> bool:
    """Whether it reads some of these columns and no other."""
    read = columns_in(expr)
    return bool(read) and all(column in columns for column in read)


def split_keys(
    conditions: Iterable[Expr], left: Collection[Column], right: Collection[Column]
) -> tuple[list[Equality], list[Expr]]:
    """The equalities between the two sides, each turned left to right, and the other conditions."""
    keys, rest = [], []
    for condition in conditions:
        pair = as_equality(condition)
        if pair and reads_only(pair.left, left) and reads_only(pair.right, right):
            keys.append(pair)
        elif pair and reads_only(pair.left, right) and reads_only(pair.right, left):
            keys.append(Equality(pair.right, pair.left, pair.null_safe))
        else:
            rest.append(condition)
    return keys, rest


def underlying_column(expr: Expr) -> Column | None:
    """The column whose value the expression always has, seen through casts that lose nothing."""
    while isinstance(expr, Call) and len(expr.args) == 1:
        source = expr.args[0]
        widens = expr.name == "CAST" and holds_all(expr.type, source.type)
        if not (widens or expr.name in ("toNullable", "materialize")):
            return None
        expr = source
    return expr if isinstance(expr, Column) else None


def holds_all(wide: DataType, narrow: DataType) -> bool:
    """Whether every value of `narrow` is a value of `wide`."""
    if narrow.nullable and not wide.nullable:
        return False
    if narrow.kind is Kind.BOOL:
        return wide.is_integer
    if wide.kind is Kind.INT and narrow.kind is Kind.UINT:
        return wide.bits > narrow.bits
    if wide.kind is narrow.kind and wide.is_integer:
        return wide.bits >= narrow.bits
    return wide.plain == narrow.plain


def stored_alike(a: DataType, b: DataType) -> bool:
    """Whether values of the two types that compare equal are the same number or the same bytes.

    A Date can equal a DateTime, and 1.5 can equal 1.50, but each pair hashes differently.
    """
    return (a.is_integer and b.is_integer) or (a.plain == b.plain and not a.is_opaque)


def equal_columns(conditions: Iterable[Expr]) -> list[tuple[Column, ...]]:
    """Classes of columns that hold one value, not NULL, wherever all the conditions are true."""
    classes: dict[Column, list[Column]] = {}
    for condition in conditions:
        if pair := equated_columns(condition):
            ours, theirs = (classes.setdefault(column, [column]) for column in pair)
            if ours is not theirs:
                smaller, larger = (ours, theirs) if len(ours) < len(theirs) else (theirs, ours)
                larger += smaller
                classes.update(dict.fromkeys(smaller, larger))
    return [tuple(equal) for column, equal in classes.items() if equal[0] == column]


def equated_columns(condition: Expr) -> tuple[Column, Column] | None:
    pair = as_equality(condition)
    if pair is None or pair.null_safe or not stored_alike(pair.left.type, pair.right.type):
        return None
    left, right = underlying_column(pair.left), underlying_column(pair.right)
    # Floats are left out: 0.0 = -0.0 is true, but they hash differently.
    if left is None or right is None or left == right or has_floats(left.type):
        return None
    return left, right
