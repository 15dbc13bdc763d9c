"""Where only a little is read of a group's array, that is aggregated in its place.

    length(groupArray(x))            →  count(x)
    arraySlice(groupArray(x), 1, 3)  →  arraySlice(groupArray(3)(x), 1, 3)

The whole array might not fit in memory. If nothing else reads it, `prune_columns` drops it.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from shardjoin.plan.node import Node, rewrite
from shardjoin.plan.relation import Aggregate, Filter, Project
from shardjoin.plan.rules.context import RuleContext
from shardjoin.semantics.aggregates import aggregate
from shardjoin.semantics.expr import AggregateCall, Call, Column, Expr, Literal, transform
from shardjoin.semantics.types import Kind

_COLLECTING = ("groupArray", "groupUniqArray")
_TOTALS = {"length": "count", "arraySum": "sum"}


def reduce_collected(root: Node, context: RuleContext) -> Node:
    return rewrite(root, partial(_reduced, context))


def _reduced(context: RuleContext, node: Node) -> Node:
    if not isinstance(node, Project):
        return node
    having = node.input if isinstance(node.input, Filter) else None
    step = having.input if having else node.input
    if not isinstance(step, Aggregate):
        return node
    arrays = {c: call for c, call in step.calls if call.name in _COLLECTING and not call.parameters}
    if not arrays:
        return node
    added: dict[AggregateCall, Column] = {}

    def reduced(expr: Expr) -> Expr:
        if not (isinstance(expr, Call) and expr.args and expr.args[0] in arrays):
            return expr
        array, *rest = expr.args
        assert isinstance(array, Column)
        if (call := _in_place_of(expr, arrays[array])) is None:
            return expr
        if call not in added:
            added[call] = context.column_for(Column(str(call), call.type))
        return expr.with_children((added[call], *rest)) if rest else added[call]

    change = partial(transform, rule=reduced)
    top, below = node.with_expressions(change), having and having.with_expressions(change)
    if not added:
        return node
    source: Node = replace(step, calls=(*step.calls, *((c, call) for call, c in added.items())))
    return top.with_inputs((below.with_inputs((source,)) if below else source,))


def _in_place_of(expr: Call, array: AggregateCall) -> AggregateCall | None:
    """The aggregate that gives the expression or, if it has more arguments, its first."""
    if array.args[0].type.kind is Kind.NOTHING:
        return None
    match expr.name, expr.args[1:]:
        case ("arrayElement", (Literal(value=int(count)) as last,)) | (
            "arraySlice",
            (Literal(value=1), Literal(value=int(count)) as last),
        ):
            return replace(array, parameters=(last,)) if count > 0 else None
        case name, () if name in _TOTALS:
            is_distinct = array.distinct or array.name == "groupUniqArray"
            total = aggregate(_TOTALS[name], array.args, distinct=is_distinct)
            return replace(total, condition=array.condition) if total.type == expr.type else None
    return None
