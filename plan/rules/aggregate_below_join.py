"""Aggregates one side before a join, where that leaves far fewer rows to move and to match.

In `SELECT d.name, sum(f.x) FROM f JOIN d ON f.k = d.k GROUP BY d.name`, rows of `f` that agree on
`k` meet the same rows of `d`. So `f` is summed by `k` first, and the sums are summed again above.
This is exact however many rows of `d` have that key ("eager aggregation").
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from shardjoin.plan.logical import InnerJoins, Locality, LogicalJoin, columns_of
from shardjoin.plan.node import Node, rewrite
from shardjoin.plan.predicates import is_movable
from shardjoin.plan.properties import unique_keys
from shardjoin.plan.relation import Aggregate, JoinKind, Phase, Project, Strictness
from shardjoin.plan.rules.context import RuleContext
from shardjoin.semantics.expr import AggregateCall, Column, Expr, Literal, substitute
from shardjoin.semantics.functions import call, is_deterministic

FEWEST_ROWS = 100_000  # to join fewer costs less than one more exchange
_ROWS_IN_GROUP = 8  # the least that pays for grouping twice
_MOST_PROJECTS = 3  # between the two steps; each one that is inlined may double an expression
_COMBINED_BY = {"count": "sum", "sum": "sum", "min": "min", "max": "max"}


def aggregate_below_join(root: Node, context: RuleContext) -> Node:
    return rewrite(root, partial(_aggregated_early, context=context))


def _aggregated_early(step: Node, context: RuleContext) -> Node:
    if not (isinstance(step, Aggregate) and step.phase is Phase.WHOLE and _can_combine(step)):
        return step
    join, values = step.input, dict[Column, Expr]((c, c) for c in step.input.columns)
    for _ in range(_MOST_PROJECTS):
        if isinstance(join, Project) and all(map(is_deterministic, join.expressions)):
            below, join = dict(join.items), join.input
            values = {column: substitute(expr, below) for column, expr in values.items()}
    if not (isinstance(join, InnerJoins | LogicalJoin) and _is_plain(join)):
        return step
    if not all(map(is_deterministic, join.conditions)):
        return step
    arguments = [values[column] for _, each in step.calls for column in each.args]
    holding = [side for side in join.inputs if columns_of(arguments) <= side.column_set]
    if not holding or not all(map(is_movable, arguments)):
        return step
    side = max(holding, key=lambda rows: context.estimates.of(rows).rows)
    if _is_filled(side, join) and not all(isinstance(each, Column) for each in arguments):
        return step  # an unmatched row would have the expression's default, and not its value
    read = columns_of((*join.conditions, *(values[key] for key in step.keys)))
    keys = tuple(column for column in side.columns if column in read)
    if not keys or not _pays(side, keys, join, context):
        return step
    return _rebuilt(step, values, join, _early(step, values, side, keys, context), side, context)


def _can_combine(step: Aggregate) -> bool:
    return bool(step.calls) and all(
        each.name in _COMBINED_BY and each == AggregateCall(each.name, each.args, each.type)
        for _, each in step.calls
    )


def _is_plain(join: InnerJoins | LogicalJoin) -> bool:
    if isinstance(join, InnerJoins):
        return True
    return join.locality is Locality.FREE and join.strictness is Strictness.ALL


def _is_filled(side: Node, join: InnerJoins | LogicalJoin) -> bool:
    if isinstance(join, InnerJoins):
        return False
    return join.keeps_unmatched(JoinKind.RIGHT if side is join.left else JoinKind.LEFT)


def _pays(side: Node, keys: tuple[Column, ...], join: Node, context: RuleContext) -> bool:
    """Not if the join would have dropped most of the rows, which costs less than grouping them."""
    rows = context.estimates.of(side)
    if rows.rows < FEWEST_ROWS or any(key <= set(keys) for key in unique_keys(side)):
        return False
    are_kept = context.estimates.of(join).rows >= rows.rows / 2
    return are_kept and rows.groups(keys) * _ROWS_IN_GROUP <= rows.rows


def _early(
    step: Aggregate,
    values: Mapping[Column, Expr],
    side: Node,
    keys: tuple[Column, ...],
    context: RuleContext,
) -> Aggregate:
    items: dict[Column, Expr] = {key: key for key in keys}
    items |= {column: values[column] for _, each in step.calls for column in each.args}
    calls = tuple((context.column_for(column), each) for column, each in step.calls)
    is_same = all(c == e for c, e in items.items()) and len(items) == len(side.columns)
    return Aggregate(side if is_same else Project(side, tuple(items.items())), keys, calls)


def _rebuilt(
    step: Aggregate,
    values: Mapping[Column, Expr],
    join: InnerJoins | LogicalJoin,
    early: Aggregate,
    side: Node,
    context: RuleContext,
) -> Node:
    items = {key: values[key] for key in step.keys}
    calls = []
    for (result, each), (part, _) in zip(step.calls, early.calls, strict=True):
        counts_filler = each.name == "count" and not any(a.type.nullable for a in each.args)
        if counts_filler and _is_filled(side, join):  # an unmatched row has 0 there, and is a row
            at_least_one = call("greatest", part, Literal(1, part.type))
            items[part := context.column_for(part)] = at_least_one
        else:
            items[part] = part
        calls.append((result, AggregateCall(_COMBINED_BY[each.name], (part,), each.type)))
    inputs = tuple(early if source is side else source for source in join.inputs)
    needed = columns_of(items.values())
    output = tuple(column for source in inputs for column in source.columns if column in needed)
    rows = replace(join, output=output).with_inputs(inputs)
    if not all(column == expr for column, expr in items.items()):
        rows = Project(rows, tuple(items.items()))
    return replace(step, input=rows, calls=tuple(calls))
