"""Subqueries that give one value to the whole query.

Planning does not know that value. Expressions hold a `ScalarValue` in its place, and each stage
puts the value in when it starts, so a read can still skip shards and granules by it.

    WithScalars
    ├── Filter (id = scalar1) ── Read
    └── the plan of scalar1
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from shardjoin.plan.node import Node
from shardjoin.semantics.expr import Column, Expr
from shardjoin.semantics.types import DataType


@dataclass(frozen=True)
class ScalarValue(Expr):
    number: int
    type: DataType

    def __str__(self) -> str:
        return f"scalar{self.number}"


@dataclass(frozen=True, eq=False)
class WithScalars(Node):
    """The rows of `input`, with each of `values` taken from the one row of its subquery.

    A logical plan has one, at its root. A physical plan has one atop each stage that needs any.
    """

    input: Node
    values: tuple[ScalarValue, ...]
    subqueries: tuple[Node, ...]

    @property
    def inputs(self) -> tuple[Node, ...]:
        return (self.input, *self.subqueries)

    def with_inputs(self, inputs: tuple[Node, ...]) -> Node:
        return replace(self, input=inputs[0], subqueries=inputs[1:])

    def _columns(self) -> tuple[Column, ...]:
        return self.input.columns
