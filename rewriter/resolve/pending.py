"""Calls that need a step of their own, such as `sum(x)`, `rank() OVER w` and `arrayJoin(a)`.

They are found while expressions are resolved, before their step exists. Each is given a column
at once, which the expression reads and the step later makes.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from shardjoin.plan.relation import Frame
from shardjoin.rewriter.resolve.scope import label_of
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Column, Expr, Literal, walk


class Ordering(NamedTuple):
    expr: Expr
    descending: bool
    nulls_first: bool


class Aggregation(NamedTuple):
    """An aggregate or window function, before its arguments are columns."""

    name: str
    args: tuple[Expr, ...]
    parameters: tuple[Literal, ...]
    distinct: bool


class Over(NamedTuple):
    partition: tuple[Expr, ...] = ()
    order: tuple[Ordering, ...] = ()
    frame: Frame | None = None


@dataclass(frozen=True)
class PendingCalls:
    aggregates: dict[Aggregation, Column] = field(default_factory=dict)
    windows: dict[tuple[Aggregation, Over], Column] = field(default_factory=dict)
    groupings: dict[tuple[Expr, ...], Column] = field(default_factory=dict)
    call_kinds: dict[Column, str] = field(default_factory=dict)  # "Aggregate" or "Window"
    unrolled: dict[Expr, Column] = field(default_factory=dict)  # arrayJoin( )
    draws: set[Expr] = field(default_factory=set)  # rand( ) and its kin
    computed: dict[Expr, Column] = field(default_factory=dict)  # by an earlier step

    def reject_aggregates(self, expr: Expr, where: str) -> None:
        self._reject(expr, ("Aggregate", "Window"), where)

    def reject_windows(self, expr: Expr, where: str) -> None:
        self._reject(expr, ("Window",), where)

    def _reject(self, expr: Expr, kinds: tuple[str, ...], where: str) -> None:
        for node in walk(expr) if self.call_kinds else ():
            if isinstance(node, Column) and (kind := self.call_kinds.get(node)) in kinds:
                message = f"{kind} function {label_of(node)} is found {where}"
                raise Error(Code.ILLEGAL_AGGREGATION, message)
