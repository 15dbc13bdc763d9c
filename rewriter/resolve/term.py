"""What resolving gives: a term for an expression, and rows for a query."""

from __future__ import annotations

from typing import NamedTuple

from shardjoin.plan.node import Node
from shardjoin.rewriter.resolve.namespace import ANY_COLUMN
from shardjoin.rewriter.sql import limits
from shardjoin.semantics.expr import Expr


class Term(NamedTuple):
    """An expression with the name that ClickHouse gives its result column."""

    expr: Expr
    name: str
    size: int = 1
    depth: int = 1

    @classmethod
    def over(cls, expr: Expr, name: str, parts: list[Term]) -> Term:
        depth = 1 + max((part.depth for part in parts), default=0)
        if depth > limits.MAX_DEPTH:
            raise limits.too_deep("An expression, once its aliases are expanded,", limits.MAX_DEPTH)
        return cls(expr, name, 1 + sum(part.size for part in parts), depth)


class Rows(NamedTuple):
    """A resolved query."""

    node: Node
    names: tuple[str, ...]

    @property
    def is_open(self) -> bool:
        """Whether it may have more columns than we know of."""
        return ANY_COLUMN in self.names
