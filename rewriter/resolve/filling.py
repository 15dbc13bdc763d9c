"""ORDER BY … WITH FILL."""

from __future__ import annotations

from collections.abc import Sequence

from sqlglot import exp

from shardjoin.plan.relation import Fill, Node, SortKey
from shardjoin.plan.resolved import Unsupported
from shardjoin.rewriter.resolve.block import Block
from shardjoin.rewriter.resolve.builder import Builder
from shardjoin.rewriter.resolve.dispatch import term
from shardjoin.rewriter.sql import place
from shardjoin.semantics.errors import Code, Error, not_implemented
from shardjoin.semantics.expr import Column, Expr, Literal
from shardjoin.semantics.functions import exactly
from shardjoin.semantics.functions.families.intervals import DAYS, MONTHS, SECONDS
from shardjoin.semantics.functions.text_values import value_range
from shardjoin.semantics.types import INT64, DataType, Kind, decimal

_DATES = (Kind.DATE, Kind.DATE32)


def filled(node: Node, order: Sequence[tuple[exp.Expr, SortKey]], block: Block) -> Node:
    """`order` has each key of ORDER BY with the item that it comes from."""
    positions = [n for n, (item, _) in enumerate(order) if item.args.get("with_fill")]
    if not positions:
        return node
    item, key = order[positions[0]]
    if key.column.type.is_opaque:  # what makes it so has a refusal of its own
        return node
    try:
        if len(positions) > 1:
            raise not_implemented("WITH FILL on several keys")
        if sum(other.column == key.column for _, other in order) > 1:
            raise _invalid("ORDER BY has one expression both with and without WITH FILL")
        within = tuple(dict.fromkeys(other.column for _, other in order[: positions[0]]))
        return _fill(node, key, within, _options(item.args["with_fill"], block), block.build)
    except Error as error:
        block.build.excuse(error.at(*place(item)), key.column)
        return Unsupported((node,), node.columns, error)


def _options(syntax: exp.Expr, block: Block) -> dict[str, Literal]:
    given = {option.text("this"): option.args["value"] for option in syntax.expressions}
    if "STALENESS" in given:
        raise not_implemented("WITH FILL … STALENESS")
    code = Code.INVALID_WITH_FILL_EXPRESSION
    return {
        word: block.build.constant(term(value, block).expr, f"{word} of WITH FILL", code)
        for word, value in given.items()
    }


def _fill(
    node: Node,
    key: SortKey,
    within: tuple[Column, ...],
    options: dict[str, Literal],
    build: Builder,
) -> Fill:
    type_ = key.column.type
    if not (type_.is_number or type_.is_temporal or type_.kind is Kind.ENUM):
        raise _invalid(f"WITH FILL cannot count through values of type {type_}")
    if type_.nullable or (type_.kind not in (Kind.INT, Kind.UINT) and not type_.is_temporal):
        raise not_implemented(f"WITH FILL on a key of type {type_}")
    start, stop = (_bound(options.get(word), word, type_.plain) for word in ("FROM", "TO"))
    sign = -1 if key.descending else 1
    if start is not None and stop is not None and sign * (stop - start) < 0:
        raise _invalid("TO of WITH FILL comes before FROM, in the order of the key")
    step = options.get("STEP", Literal(sign, INT64))
    if not isinstance(step.value, int | float) or not sign * step.value > 0:
        wanted = "negative, since the order is descending" if key.descending else "positive"
        raise _invalid(f"STEP of WITH FILL must be {wanted}")
    return Fill(node, key, within, start, stop, _step(step, key.column, build))


def _bound(bound: Literal | None, word: str, type_: DataType) -> int | None:
    if bound is None:
        return None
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
