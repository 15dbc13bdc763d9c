"""Calls of aggregate and window functions. Each becomes a column that a later step makes."""

from __future__ import annotations

import re
from collections.abc import Iterable

from sqlglot import exp

from shardjoin.plan.relation import Frame
from shardjoin.plan.resolved import Opaque
from shardjoin.rewriter.resolve.block import Block
from shardjoin.rewriter.resolve.builder import Builder
from shardjoin.rewriter.resolve.dispatch import names_of, resolve_term, term
from shardjoin.rewriter.resolve.matchers import terms
from shardjoin.rewriter.resolve.pending import Aggregation, Ordering, Over
from shardjoin.rewriter.resolve.scope import LAMBDA_PREFIX
from shardjoin.rewriter.resolve.term import Term
from shardjoin.rewriter.sql import limits, place, to_sql
from shardjoin.semantics.aggregates import aggregate, is_aggregate, is_window_only
from shardjoin.semantics.errors import Code, Error, near, not_implemented
from shardjoin.semantics.expr import AggregateCall, Column, Expr, columns_in
from shardjoin.semantics.functions import lookup
from shardjoin.semantics.types import UINT64, UNKNOWN, DataType

_WRITES_TEXT = re.compile("(group_?concat|string_agg)(If|Distinct|OrNull)*", re.IGNORECASE)


def aggregate_term(node: exp.Expr, block: Block) -> Term:
    if is_window_only(node.name):
        raise Error(Code.BAD_ARGUMENTS, f"The window function {node.name} needs OVER")
    function, called = _function(node, block)
    for arg in function.args:
        block.pending.reject_aggregates(arg, "inside another aggregate function")
    if function not in block.pending.aggregates:
        block.pending.aggregates[function] = _new_column(
            "Aggregate", called.name, called.expr.type, block
        )
    return _as_column(block.pending.aggregates[function], called)


def grouping_term(args: list[Term], block: Block) -> Term:
    keys, name = tuple(arg.expr for arg in args), f"grouping({names_of(args)})"
    if not 0 < len(keys) <= 64:
        raise Error(Code.NUMBER_OF_ARGUMENTS_DOESNT_MATCH, "grouping takes 1 to 64 arguments")
    if keys not in block.pending.groupings:
        block.pending.groupings[keys] = _new_column("Aggregate", name, UINT64, block)
    return Term(block.pending.groupings[keys], name)


def call_over(function: Aggregation, args: Iterable[Column], type_: DataType) -> AggregateCall:
    if type_.is_opaque:
        return AggregateCall(function.name, tuple(args), type_, function.parameters)
    return aggregate(function.name, tuple(args), function.parameters, function.distinct)


def reject_parameters(expr: Expr, function: str) -> None:
    if any(column.id.startswith(LAMBDA_PREFIX) for column in columns_in(expr)):
        raise Error(Code.UNKNOWN_IDENTIFIER, f"{function} cannot read a lambda's parameter")


def _new_column(kind: str, name: str, type_: DataType, block: Block) -> Column:
    column = block.build.column(name, type_)
    block.pending.call_kinds[column] = kind
    return column


def _as_column(column: Column, called: Term) -> Term:
    """The call's column, with the refusal if there is one."""
    if isinstance(called.expr, Opaque):
        return Term(Opaque((column,), UNKNOWN, called.expr.error), called.name)
    return Term(column, called.name)


def _function(node: exp.Expr, block: Block) -> tuple[Aggregation, Term]:
    """The call, and a term that has its name and its type or refusal."""
    name, distinct = node.name, bool(node.args.get("distinct"))
    is_count = name.lower().startswith("count") and not distinct
    args = terms((n for n in node.expressions if not (is_count and isinstance(n, exp.Star))), block)
    exprs = tuple(arg.expr for arg in args)
    for expr in exprs:
        reject_parameters(expr, name)
    if exprs and _WRITES_TEXT.fullmatch(name) and exprs[0].type.is_temporal:
        exprs = (block.build.call("toString", exprs[0]), *exprs[1:])  # in the session's zone
    parameters = terms(node.args.get("params") or (), block)
    shown = name + "Distinct" * distinct + (f"({names_of(parameters)})" if parameters else "")
    shown += f"({names_of(args)})"
    if node.args.get("nulls") == "RESPECT" and not is_window_only(name):
        name += "_respect_nulls"
    function = Aggregation(name, exprs, (), distinct)
    try:
        values = tuple(block.build.constant(p.expr, f"a parameter of {name}") for p in parameters)
        function = function._replace(parameters=values)
        stand_ins = [Column("", expr.type) for expr in exprs]
        type_ = aggregate(name, stand_ins, values, distinct).type
        if type_.is_opaque and not any(expr.type.is_opaque for expr in exprs):
            raise not_implemented(f"Aggregate function {name}")
    except Error as error:
        return function, Term(block.build.excuse(error, *exprs), shown)
    return function, Term(Column("", type_), shown)


@resolve_term.register
def _windowed(node: exp.Window, block: Block) -> Term:
    name = node.this.name
    if lookup(name) and not is_aggregate(name):
        raise Error(Code.UNKNOWN_AGGREGATE_FUNCTION, f"Function {name} cannot take OVER")
    function, called = _function(node.this, block)
    over, shown = _over(node, block, ())
    for expr in (*function.args, *over.partition, *(key.expr for key in over.order)):
        block.pending.reject_windows(expr, "inside another window function")
    if name.lower() in ("lag", "lead") and over.frame:
        raise Error(Code.BAD_ARGUMENTS, f"The window of {name} cannot have a frame")
    if name.lower() == "ntile" and not over.order:
        raise Error(Code.BAD_ARGUMENTS, "The window of ntile needs ORDER BY")
    called = called._replace(name=f"{called.name} OVER {shown}")
    if (function, over) not in block.pending.windows:
        block.pending.windows[function, over] = _new_column(
            "Window", called.name, called.expr.type, block
        )
    return _as_column(block.pending.windows[function, over], called)


def _over(node: exp.Expr, block: Block, within: tuple[str, ...]) -> tuple[Over, str]:
    base = node.text("alias")
    over = _named_window(base, block, within) if base else Over()
    parts = [base] if base else []
    if nodes := node.args.get("partition_by"):
        keys = terms(nodes, block)
        _require_new(over.partition or base, "PARTITION BY")
        over = over._replace(partition=tuple(key.expr for key in keys))
        parts.append(f"PARTITION BY {names_of(keys)}")
    if order := node.args.get("order"):
        _require_new(over.order, "ORDER BY")
        keys = [term(item.this, block) for item in order.expressions]
        pairs = list(zip(order.expressions, keys, strict=True))
        over = over._replace(order=tuple(ordering(item, key.expr) for item, key in pairs))
        if item := next((item for item, _ in pairs if item.args.get("with_fill")), None):
            over = _refused(
                over, not_implemented("WITH FILL in a window").at(*place(item)), block.build
            )
        parts.append(
            "ORDER BY " + ", ".join(f"{key.name} {_direction(item)}" for item, key in pairs)
        )
    if spec := node.args.get("spec"):
        _require_new(over.frame, "frame")
        parts.append(to_sql(spec))
        over = _framed(over, spec, block)
    return over, f"({' '.join(parts)})" if node.args.get("parenthesized") else base


def _named_window(name: str, block: Block, within: tuple[str, ...]) -> Over:
    if name not in block.names.windows or name in within:
        message = f"Window {name} is not defined{near(name, block.names.windows.keys() - {name})}"
        raise Error(Code.BAD_ARGUMENTS, message)
    if len(within) > limits.MAX_NESTING:
        raise limits.too_deep("A window", limits.MAX_NESTING)
    return _over(block.names.windows[name], block, (*within, name))[0]


def _require_new(inherited: object, what: str) -> None:
    if inherited:
        raise Error(Code.BAD_ARGUMENTS, f"A window cannot change the {what} of the one it extends")


def _direction(item: exp.Expr) -> str:
    nulls = {True: " NULLS FIRST", False: " NULLS LAST", None: ""}[item.args.get("nulls_first")]
    return ("DESC" if item.args.get("desc") else "ASC") + nulls


def ordering(item: exp.Expr, expr: Expr) -> Ordering:
    if item.args.get("collate"):
        expr = Opaque((expr,), UNKNOWN, not_implemented("ORDER BY … COLLATE").at(*place(item)))
    return Ordering(expr, bool(item.args.get("desc")), bool(item.args.get("nulls_first")))


def _framed(over: Over, spec: exp.Expr, block: Block) -> Over:
    try:
        return over._replace(frame=_frame(spec, block))
    except Error as error:
        return _refused(over, error, block.build)


def _refused(over: Over, error: Error, build: Builder) -> Over:
    return over._replace(order=(*over.order, Ordering(build.excuse(error), False, False)))


def _frame(spec: exp.Expr, block: Block) -> Frame:
    if spec.text("kind") == "GROUPS":
        raise not_implemented("A frame of GROUPS")
    start, end = _bound(spec, "start", "PRECEDING", block), _bound(spec, "end", "FOLLOWING", block)
    if start is not None and end is not None and start > end:
        raise Error(Code.BAD_ARGUMENTS, "The frame starts after its end")
    return Frame(spec.text("kind") == "ROWS", start, end)


def _bound(spec: exp.Expr, edge: str, open_side: str, block: Block) -> int | None:
    distance, side = spec.args[edge], spec.text(f"{edge}_side")
    if not isinstance(distance, str):
        value = block.build.constant(term(distance, block).expr, "a frame's offset")
        if not value.type.is_integer:
            raise not_implemented(f"A frame's offset of type {value.type}")
        if not isinstance(value.value, int) or not 0 <= value.value < 1 << 31:
            raise Error(Code.BAD_ARGUMENTS, "A frame's offset must be from 0 to 2147483647")
        return -value.value if side == "PRECEDING" else value.value
    if distance == "UNBOUNDED" and side != open_side:
        raise Error(Code.BAD_ARGUMENTS, f"A frame cannot {edge} at UNBOUNDED {side}")
    return None if distance == "UNBOUNDED" else 0
