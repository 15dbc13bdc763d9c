"""As in ClickHouse, a scalar subquery or an IN set that is written twice is computed once.

That shows in the result when it draws random numbers.
"""

from __future__ import annotations

from shardjoin.plan.node import Node
from shardjoin.plan.relation import Limit, Project, Shared, Values
from shardjoin.plan.scalars import ScalarValue, WithScalars
from shardjoin.plan.signature import Signatures
from shardjoin.semantics.expr import Expr, Literal
from shardjoin.semantics.types import DataType


class Once:
    """For logical plans that read no column of an outer query."""

    def __init__(self) -> None:
        self._signatures = Signatures()
        self._sets: dict[int, Shared] = {}
        self._scalars: dict[tuple[int, DataType], tuple[ScalarValue, Node]] = {}

    def set_of(self, rows: Node) -> Shared:
        shared = rows if isinstance(rows, Shared) else Shared(rows)
        return self._sets.setdefault(self._signatures.of(shared), shared)

    def scalar(self, rows: Node, type_: DataType) -> Expr:
        match rows:
            case Project(input=Values(rows=(_,)), items=((_, Literal(value)),)):
                return Literal(value, type_)
        new = ScalarValue(len(self._scalars) + 1, type_), Limit(rows, 2)  # a second row is an error
        return self._scalars.setdefault((self._signatures.of(rows), type_), new)[0]

    def with_scalars(self, root: Node) -> Node:
        if not self._scalars:
            return root
        values, subqueries = zip(*self._scalars.values(), strict=True)
        return WithScalars(root, values, subqueries)
