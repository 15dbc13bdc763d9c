"""Puts the values of scalar subqueries into a stage's expressions, then runs it."""

from __future__ import annotations

from collections.abc import Iterator

from shardjoin.plan.node import Node, over
from shardjoin.plan.physical import Exchange, SourceRead
from shardjoin.plan.relation import Shared, Values
from shardjoin.plan.scalars import ScalarValue, WithScalars
from shardjoin.plan.shard_pruning import possible_keys
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Expr, Literal, conjunction, transform
from shardjoin.shard.batch import Batch, to_values
from shardjoin.shard.context import RULED_OUT, Context
from shardjoin.shard.dispatch import operate, run
from shardjoin.shard.exchange.routing import sites_of
from shardjoin.shard.functions.compiler import folded


@operate.register
def _with_scalars(node: WithScalars, context: Context) -> Iterator[Batch]:
    pairs = zip(node.values, node.subqueries, strict=True)
    values = {value: _value(value, subquery, context) for value, subquery in pairs}

    def known(expr: Expr) -> Expr:
        return transform(expr, lambda e: values[e] if isinstance(e, ScalarValue) else e)

    def bound(step: Node) -> Node:
        if isinstance(step, Exchange | Shared):
            return step
        copy = over(step, [bound(source) for source in step.inputs]).with_expressions(known)
        if isinstance(copy, SourceRead):  # it needs constants to skip anything by
            copy = copy.with_expressions(folded)
        if isinstance(copy, SourceRead) and _is_ruled_out(copy, context):
            context.stats[step].method = RULED_OUT
            copy = Values(step.columns, ())
        return context.stats.count_as(copy, step)

    yield from run(bound(node.input), context)


def _value(value: ScalarValue, subquery: Node, context: Context) -> Literal:
    batches = list(run(subquery, context))
    count = sum(batch.rows for batch in batches)
    if count > 1 or (count == 0 and not value.type.nullable):
        problem = "more than one row" if count else f"no row, and {value.type} cannot be NULL"
        raise Error(Code.INCORRECT_RESULT_OF_SCALAR_SUBQUERY, f"Scalar subquery returned {problem}")
    if not count:
        return Literal(None, value.type)
    row = tuple(to_values(batches[0][column])[0] for column in subquery.columns)
    return Literal(row[0] if len(row) == 1 else row, value.type)


def _is_ruled_out(read: SourceRead, context: Context) -> bool:
    key = read.placement.key if read.placement else None
    possible = possible_keys(key, conjunction(read.expressions))
    return key is not None and possible is not None and context.site not in sites_of(key, possible)
