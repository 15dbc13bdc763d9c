"""IN, EXISTS and correlated scalar subqueries, each as the right side of a LEFT join."""

from __future__ import annotations

from dataclasses import dataclass

from shardjoin.coordinator.planner.correlation import decorrelate
from shardjoin.coordinator.planner.planning import Planning
from shardjoin.plan.logical import columns_of
from shardjoin.plan.node import ChangeExpr, Node
from shardjoin.plan.relation import Aggregate, Limit, Project
from shardjoin.plan.resolved import Exists, In, Scalar, Subquery
from shardjoin.semantics.aggregates import aggregate
from shardjoin.semantics.expr import TRUE, Call, Column, Expr, Literal, conjuncts, substitute
from shardjoin.semantics.functions import call, cast
from shardjoin.semantics.functions.families.equality import as_member, is_member
from shardjoin.semantics.types import NULL


@dataclass(frozen=True)
class Lookup:
    rows: Node
    conditions: tuple[Expr, ...]
    value: Expr  # of the subquery, after a LEFT ANY join
    negation_needs: tuple[Expr, ...] = ()  # besides no match: NULL NOT IN (…) is NULL


def lookup(subquery: Subquery, rows: Node, planning: Planning) -> Lookup:
    """`rows` is the subquery's logical plan."""
    selected = rows.columns
    rows, conditions = decorrelate(rows, type(subquery), planning)
    if isinstance(subquery, In):
        pairs = zip(subquery.args, selected, strict=True)
        for arg, item in pairs:
            test = is_member(arg, item, _zone(planning), null_is_value=subquery.null_is_value)
            conditions += conjuncts(test)
    elif isinstance(subquery, Exists) and not conditions:
        rows = Limit(rows, 1)
    # With no match the join fills in the default: 0 for a test, NULL for a scalar.
    result = cast(_as_one(selected), subquery.type) if isinstance(subquery, Scalar) else TRUE
    found = planning.column_for(result, "subquery")
    # An alias can put one subquery in two places, so its columns get new ids at each.
    used = columns_of(conditions)
    renamed = {column: planning.column_for(column) for column in rows.columns if column in used}
    rows = Project(rows, (*((new, old) for old, new in renamed.items()), (found, result)))
    on = tuple(substitute(condition, renamed) for condition in conditions)
    if isinstance(subquery, In) and subquery.type.nullable and not subquery.null_is_value:
        known = tuple(call("isNotNull", arg) for arg in subquery.args)
        value = call("if", call("and", TRUE, *known), found, Literal(None, NULL))
        return Lookup(rows, on, cast(value, subquery.type), known)
    return Lookup(rows, on, cast(found, subquery.type))


def as_one_value(test: In, rows: Node, planning: Planning) -> tuple[Node, ChangeExpr]:
    """A plan for the whole set as one array, and how to make the test from that array."""
    pairs = zip(test.args, rows.columns, strict=True)
    needles = [as_member(arg, item.type, _zone(planning)) for arg, item in pairs]
    if len(needles) == 1 and not test.null_is_value:
        needle, member = needles[0], _as_one(rows.columns)
    else:  # groupArray skips NULL, but not a tuple that holds it
        needle, member = call("tuple", *needles), call("tuple", *rows.columns)
    column = planning.column_for(member)
    members = Aggregate(Project(rows, ((column, member),)), (column,), ())
    gathering = aggregate("groupArray", (column,))
    array = planning.column_for(Column("set", gathering.type))
    unlisted = call("nullIn" if test.null_is_value else "in", needle, column)
    return (
        Aggregate(members, (), ((array, gathering),)),
        lambda value: cast(unlisted.with_children((needle, value)), test.type),
    )


def without_not(condition: Expr) -> tuple[Expr, bool]:
    """The condition beneath any NOTs, and whether they negate it."""
    negated = False
    while isinstance(condition, Call) and condition.name == "not":
        condition, negated = condition.args[0], not negated
    return condition, negated


def _as_one(columns: tuple[Column, ...]) -> Expr:
    return columns[0] if len(columns) == 1 else call("tuple", *columns)


def _zone(planning: Planning) -> str:
    return planning.environment.settings.session_timezone
