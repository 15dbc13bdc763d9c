"""ORDER BY … WITH FILL."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence

from sqlglot import exp

from shardjoin.plan.node import Node
from shardjoin.plan.relation import SortKey
from shardjoin.plan.resolved import Opaque, Subquery, Unsupported
from shardjoin.plan.sorted_rows import Fill, FillKey
from shardjoin.rewriter.resolve.block import Block
from shardjoin.rewriter.resolve.builder import Builder
from shardjoin.rewriter.resolve.dispatch import term
from shardjoin.rewriter.resolve.term import Term
from shardjoin.rewriter.sql import place
from shardjoin.semantics.errors import Code, Error, not_implemented
from shardjoin.semantics.expr import Column, Expr, Literal, walk
from shardjoin.semantics.functions import exactly
from shardjoin.semantics.functions.families.intervals import DAYS, MONTHS, SECONDS
from shardjoin.semantics.functions.text_values import value_range
from shardjoin.semantics.types import INT64, DataType, Kind, decimal

_DATES = (Kind.DATE, Kind.DATE32)


Interpolated = tuple[tuple[Column, Expr], ...]


def filled(
    node: Node, order: Sequence[tuple[exp.Expr, SortKey]], interpolated: Interpolated, block: Block
) -> Node:
    """`order` has each key of ORDER BY with the item that it comes from."""
    positions = [n for n, (item, _) in enumerate(order) if item.args.get("with_fill")]
    columns = [key.column for _, key in order]
    if not positions or any(columns[n].type.is_opaque for n in positions):
        return node  # what makes a key opaque has a refusal of its own
    keys = []
    for item, key in (order[n] for n in positions):
        try:
            if columns.count(key.column) > 1:
                raise _invalid("ORDER BY has an expression WITH FILL more than once")
            keys.append(_key(key, _options(item.args["with_fill"], block), block.build))
            if keys[-1].staleness and len(positions) > 1:
                raise not_implemented("STALENESS, where several keys have WITH FILL,")
        except Error as error:
            block.build.excuse(error.at(*place(item)), key.column)
            return Unsupported((node,), node.columns, error)
    for part in (part for _, expr in interpolated for part in walk(expr)):
        if isinstance(part, Opaque | Subquery):
            refusal = not_implemented("A subquery in INTERPOLATE")
            return Unsupported((node,), node.columns, getattr(part, "error", refusal))
    return Fill(node, tuple(keys), tuple(dict.fromkeys(columns[: positions[0]])), interpolated)


def interpolations(
    clause: exp.Expr, selected: Sequence[Term], keys: Collection[Expr], block: Block
) -> dict[int, Expr]:
    """By position in the SELECT's list. With no names given, each column outside ORDER BY."""
    if not clause.expressions:
        return {n: item.expr for n, item in enumerate(selected) if item.expr not in keys}
    found = {}
    for item in clause.expressions:
        name = item.this.name
        own = term(exp.Column(this=item.this.copy()), block).expr
        if own in keys:
            raise _invalid(f"Column {name} is in ORDER BY, so INTERPOLATE cannot change it")
        value = term(item.args["value"], block).expr if item.args.get("value") else own
        named = [n for n, each in enumerate(selected) if each.name == name]
        places = named or [n for n, each in enumerate(selected) if each.expr == own]
        found.update(dict.fromkeys(places, value))
    return found


def _options(syntax: exp.Expr, block: Block) -> dict[str, Literal]:
    given = {option.text("this"): option.args["value"] for option in syntax.expressions}
    code = Code.INVALID_WITH_FILL_EXPRESSION
    return {
        word: block.build.constant(term(value, block).expr, f"{word} of WITH FILL", code)
        for word, value in given.items()
    }


def _key(key: SortKey, options: dict[str, Literal], build: Builder) -> FillKey:
    type_ = key.column.type
    if not (type_.is_number or type_.is_temporal or type_.kind is Kind.ENUM):
        raise _invalid(f"WITH FILL cannot count through values of type {type_}")
    if type_.kind not in (Kind.INT, Kind.UINT, Kind.FLOAT) and not type_.is_temporal:
        raise not_implemented(f"WITH FILL on a key of type {type_}")
    start, stop = (_bound(options.get(word), word, type_.plain) for word in ("FROM", "TO"))
    sign = -1 if key.descending else 1
    if start is not None and stop is not None and sign * (stop - start) < 0:
        raise _invalid("TO of WITH FILL comes before FROM, in the order of the key")
    step = _distance(options.get("STEP", Literal(sign, INT64)), "STEP", key, build)
    if "STALENESS" not in options:
        return FillKey(key, start, stop, step)
    if start is not None:
        raise _invalid("WITH FILL cannot have both FROM and STALENESS")
    staleness = _distance(options["STALENESS"], "STALENESS", key, build)
    if isinstance(step, Expr) or isinstance(staleness, Expr):
        raise not_implemented("STALENESS with intervals of the calendar")
    return FillKey(key, start, stop, step, staleness)


def _distance(given: Literal, word: str, key: SortKey, build: Builder) -> float | Expr:
    sign = -1 if key.descending else 1
    if not isinstance(given.value, int | float) or not sign * given.value > 0:
        wanted = "negative, since the order is descending" if key.descending else "positive"
        raise _invalid(f"{word} of WITH FILL must be {wanted}")
    if key.column.type.kind is Kind.FLOAT:
        return _real(given, word)
    return _step(given, key.column, build)


def _real(given: Literal, word: str) -> float:
    value = given.value
    if not (given.type.is_number and isinstance(value, int | float) and math.isfinite(value)):
        raise _invalid(f"{word} of WITH FILL is {given}, which is no finite number")
    return float(value / 10**given.type.scale)


def _bound(bound: Literal | None, word: str, type_: DataType) -> float | None:
    if bound is None:
        return None
    if type_.kind is Kind.FLOAT:
        return _real(bound, word)
    source, value = bound.type.plain, bound.value
    if type_.kind is Kind.DATETIME64 and (source.is_number or source.is_temporal):
        same = None if source.kind in _DATES else exactly(bound, type_, "UTC")
        value = same.value if same else None
    elif not (source.is_integer or source.kind is type_.kind):
        value = None
    lowest, highest = value_range(type_)
    if not isinstance(value, int) or not lowest <= value <= highest + (word == "TO"):
        raise _invalid(f"{word} of WITH FILL is {bound}, which is no value of type {type_}")
    return value


def _step(step: Literal, key: Column, build: Builder) -> int | Expr:
    type_ = key.type
    if step.type.kind is not Kind.INTERVAL:
        fits = step.type.is_integer or (step.type.is_number and type_.scale > 0)
        ticks = exactly(step, decimal(18, type_.scale) if type_.scale else INT64, "UTC")
        if not (fits and ticks and isinstance(ticks.value, int)):
            raise _invalid(f"STEP of WITH FILL is {step}, which does not suit the type {type_}")
        return ticks.value
    if not type_.is_temporal:
        raise _invalid(f"An interval as STEP of WITH FILL needs a date or time, not {type_}")
    unit = step.type.label
    assert isinstance(step.value, int)
    if type_.kind in _DATES and unit in DAYS:
        return step.value * DAYS[unit]
    if type_.kind not in _DATES and unit in SECONDS:
        return int(step.value * SECONDS[unit] * 10**type_.scale)
    following = build.call("plus", key, step)
    if following.type.plain != type_.plain or (type_.kind in _DATES and unit not in MONTHS):
        raise not_implemented(f"WITH FILL in steps of {unit.lower()}s on a key of type {type_}")
    return following


def _invalid(message: str) -> Error:
    return Error(Code.INVALID_WITH_FILL_EXPRESSION, message)
