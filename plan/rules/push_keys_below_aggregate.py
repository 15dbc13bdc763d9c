"""An aggregate that few rows are joined to computes only those rows' groups.

A correlated subquery becomes an aggregate over the whole of its table, joined to the outer rows.
If these are few, their keys first pick the rows that are worth aggregating ("magic sets"):

    Join ─┬─ outer                    Join ─┬─ Shared ── outer
          └─ Aggregate ── rows   →          └─ Aggregate ── semi-join ─┬─ rows
                                                                       └─ keys of the same Shared
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from shardjoin.plan.estimates import matches
from shardjoin.plan.keys import split_keys
from shardjoin.plan.logical import Locality, LogicalJoin, columns_of
from shardjoin.plan.node import Node, rewrite
from shardjoin.plan.predicates import is_movable
from shardjoin.plan.relation import Aggregate, Filter, JoinKind, Phase, Project, Shared, Strictness
from shardjoin.plan.rules.context import RuleContext
from shardjoin.semantics.expr import Column, Expr, substitute

_FEWEST_ROWS = 10_000  # to aggregate fewer costs less than one more join
_LARGEST_SHARE = 0.25  # of those rows that the outer rows may number, and may match


def push_keys_below_aggregate(root: Node, context: RuleContext) -> Node:
    return rewrite(root, partial(_with_keys_below, context=context))


def _with_keys_below(join: Node, context: RuleContext) -> Node:
    if not isinstance(join, LogicalJoin) or join.locality is not Locality.FREE:
        return join
    if join.keeps_unmatched(JoinKind.RIGHT):
        return join
    steps, rows, conditions = [], join.right, list(join.conditions)
    while isinstance(rows, Project | Filter) and all(map(is_movable, rows.expressions)):
        if isinstance(rows, Project):
            copies: dict[Column, Expr] = {c: e for c, e in rows.items if isinstance(e, Column)}
            conditions = [substitute(condition, copies) for condition in conditions]
        steps.append(rows)
        rows = rows.input
    if not isinstance(rows, Aggregate) or rows.phase is not Phase.WHOLE:
        return join
    on = [c for c in conditions if split_keys([c], join.left.column_set, rows.keys)[0]]
    on = list(filter(is_movable, on))
    if not on or not _are_few(join.left, rows.input, on, context):
        return join
    outer = join.left if isinstance(join.left, Shared) else Shared(join.left)
    right: Node = replace(rows, input=_semi_join(rows.input, outer, on, join, context))
    for step in reversed(steps):
        right = replace(step, input=right)
    return replace(join, left=outer, right=right)


def _are_few(outer: Node, rows: Node, on: list[Expr], context: RuleContext) -> bool:
    few, many = context.estimates.of(outer), context.estimates.of(rows)
    if many.rows < _FEWEST_ROWS or few.rows > many.rows * _LARGEST_SHARE:
        return False
    keys = [(key.left, key.right) for key in split_keys(on, outer.column_set, rows.column_set)[0]]
    distinct = replace(few, rows=few.groups(columns_of(ours for ours, _ in keys)))
    return matches(distinct, many, keys) <= many.rows * _LARGEST_SHARE


def _semi_join(
    rows: Node, outer: Node, on: list[Expr], join: LogicalJoin, context: RuleContext
) -> Node:
    read = columns_of(on)
    new = {column: context.column_for(column) for column in outer.columns if column in read}
    return LogicalJoin(
        rows,
        Project(outer, tuple((copy, column) for column, copy in new.items())),
        JoinKind.LEFT,
        Strictness.SEMI,
        tuple(substitute(condition, new) for condition in on),
        replace(join.settings, join_algorithm="auto"),  # so that it can raise no limit
        output=rows.columns,
    )
