"""DISTINCT, ORDER BY, LIMIT BY and LIMIT: the last steps of a SELECT."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlglot import exp

from shardjoin.plan.logical import columns_of, extend
from shardjoin.plan.node import Node
from shardjoin.plan.relation import Aggregate, Limit, LimitBy, Sort
from shardjoin.plan.resolved import Unsupported
from shardjoin.rewriter.resolve.aggregates import ordering
from shardjoin.rewriter.resolve.block import Block
from shardjoin.rewriter.resolve.dispatch import term
from shardjoin.rewriter.resolve.filling import filled, interpolations
from shardjoin.rewriter.resolve.matchers import terms
from shardjoin.rewriter.resolve.pending import Ordering
from shardjoin.rewriter.resolve.pipeline import Pipeline
from shardjoin.rewriter.resolve.term import Term
from shardjoin.rewriter.sql import place
from shardjoin.rewriter.sql.nodes import bare, number
from shardjoin.semantics.errors import Code, Error, not_implemented
from shardjoin.semantics.expr import Column, Expr, Literal


def key_exprs(node: exp.Expr, selected: Sequence[Term], block: Block) -> list[Expr]:
    """A key of GROUP BY, ORDER BY or LIMIT BY. A number is a position, a tuple its elements."""
    node = bare(node)
    if isinstance(node, exp.Tuple) and node.expressions:
        return [item.expr for item in terms(node.expressions, block)]
    digits = node.this if isinstance(node, exp.Neg) else node
    is_number = isinstance(digits, exp.Literal) and not digits.is_string
    if not is_number or not isinstance(position := number(digits.name), int):
        return [item.expr for item in terms([node], block)]
    if not 1 <= position <= len(selected):
        message = f"Positional argument {position} is out of bounds: there are {len(selected)}"
        return [block.build.excuse(Error(Code.BAD_ARGUMENTS, message, *place(node)))]
    return [selected[position - 1 if digits is node else -position].expr]


def _keys_or_all(node: exp.Expr, selected: Sequence[Term], block: Block) -> list[Expr]:
    is_all = isinstance(node, exp.Column) and not node.table and node.name.upper() == "ALL"
    if is_all and not node.this.args.get("quoted"):
        return [item.expr for item in selected]
    return key_exprs(node, selected, block)


@dataclass(frozen=True)
class Finish:
    select: exp.Expr
    selected: Sequence[Term]
    order: list[Ordering]
    items: list[exp.Expr]  # of ORDER BY: the one that each of `order` comes from
    distinct_on: list[Expr]
    limit_by: list[Expr]
    interpolated: dict[int, Expr]  # by position in the SELECT's list

    @classmethod
    def of(cls, select: exp.Expr, selected: Sequence[Term], block: Block) -> Finish:
        def listed(clause: exp.Expr | None) -> list[exp.Expr]:
            return clause.expressions if clause else []

        def keys(nodes: list[exp.Expr]) -> list[Expr]:
            return [key for node in nodes for key in _keys_or_all(node, selected, block)]

        get = select.args.get
        pairs = [(item, key) for item in listed(get("order")) for key in keys([item.this])]
        order, items = [ordering(*pair) for pair in pairs], [item for item, _ in pairs]
        on = distinct.args.get("on") if (distinct := get("distinct")) else None
        interpolated = {}
        if (by := get("order")) and (clause := by.args.get("interpolate")):
            if not any(item.args.get("with_fill") for item in items):
                raise Error(Code.SYNTAX_ERROR, "INTERPOLATE needs WITH FILL", *place(by))
            interpolated = interpolations(clause, selected, [key for _, key in pairs], block)
        limit_by = keys(listed(get("limit_by")))
        return cls(select, selected, order, items, keys(listed(on)), limit_by, interpolated)

    @property
    def is_distinct(self) -> bool:
        return bool(self.select.args.get("distinct")) and not self.distinct_on

    @property
    def has_steps(self) -> bool:
        return bool(self.order or self.distinct_on or self.limit_by or self.is_distinct)

    def add_steps(
        self, pipeline: Pipeline, selected: Sequence[Column], block: Block
    ) -> list[Column]:
        """Gives the selected columns, as they are after these steps."""
        values = {n: pipeline.ready(expr) for n, expr in self.interpolated.items()}
        pipeline.columns([*(key.expr for key in self.order), *self.distinct_on, *self.limit_by])
        order = pipeline.sort_keys(self.order)
        distinct = _once(selected if self.is_distinct else pipeline.columns(self.distinct_on))
        limit_by = _once(pipeline.columns(self.limit_by))
        node = pipeline.node
        needed = {*(key.column for key in order), *limit_by, *columns_of(values.values())}
        if self.is_distinct and needed <= set(distinct):
            node, distinct = Aggregate(node, distinct, ()), ()
        node = Sort(node, order) if order else node
        node = LimitBy(node, distinct, 1) if distinct else node
        if limit_by:
            node = _limited(node, self.select.args["limit_by"], limit_by, (), block)
        each = (pipeline.sort_keys([key])[0] for key in self.order)
        own = {n: block.build.copy(selected[n]) for n in values}  # another item may be the same
        node = extend(node, ((column, selected[n]) for n, column in own.items()))
        before = {pipeline.ready(self.selected[n].expr): column for n, column in own.items()}
        items = tuple(
            (c, block.build.cast(_over(values[n], before), c.type)) for n, c in own.items()
        )
        node = filled(node, list(zip(self.items, each, strict=True)), items, block)
        pipeline.node = self.limited(node, tuple(key.column for key in order), block)
        return [own.get(n, column) for n, column in enumerate(selected)]

    def limited(self, node: Node, order: tuple[Column, ...], block: Block) -> Node:
        limit = self.select.args.get("limit")
        if limit is None:
            return node
        if limit.args.get("with_ties") and not order:
            message = "Can not use WITH TIES without ORDER BY"
            raise Error(Code.WITH_TIES_WITHOUT_ORDER_BY, message, *place(limit))
        return _limited(node, limit, (), order if limit.args.get("with_ties") else (), block)


def _over(expr: Expr, columns: Mapping[Expr, Column]) -> Expr:
    """With each of its largest parts that a column holds as that column."""
    if expr in columns and not isinstance(expr, Literal):
        return columns[expr]
    return expr.with_children(tuple(_over(child, columns) for child in expr.children))


def _once(columns: Sequence[Column]) -> tuple[Column, ...]:
    return tuple(dict.fromkeys(columns))


def _limited(
    node: Node, limit: exp.Expr, by: tuple[Column, ...], ties: tuple[Column, ...], block: Block
) -> Node:
    try:
        count, offset = _count(limit.expression, block), _count(limit.args.get("offset"), block)
        if by and (count is None or limit.args.get("with_ties")):
            raise Error(Code.SYNTAX_ERROR, "LIMIT BY takes a count, and no WITH TIES")
    except Error as error:
        block.build.excuse(error.at(*place(limit)))
        return Unsupported((node,), node.columns, error)
    return (
        LimitBy(node, by, count or 0, offset or 0) if by else Limit(node, count, offset or 0, ties)
    )


def _count(node: exp.Expr | None, block: Block) -> int | None:
    if node is None:
        return None
    invalid = Code.INVALID_LIMIT_EXPRESSION
    constant = block.build.constant(term(node, block).expr, "LIMIT or OFFSET", invalid)
    value = constant.value
    if not constant.type.is_number or not isinstance(value, int | float):
        raise Error(invalid, f"LIMIT and OFFSET take a number, not {constant.type}")
    whole, fraction = divmod(value, 10**constant.type.scale)
    if value < 0 or 0 < value < 10**constant.type.scale:
        raise not_implemented("A negative or fractional LIMIT or OFFSET")
    if fraction != 0 or whole >= 1 << 64:
        raise Error(invalid, f"The value {constant} is not a UInt64")
    return min(int(whole), 1 << 62)
