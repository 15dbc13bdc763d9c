"""The steps of one SELECT, added from the leaves up."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import islice

from sqlglot import exp

from shardjoin.plan.node import Node
from shardjoin.plan.relation import ArrayJoin, Filter, Frame, Project, SortKey, Window
from shardjoin.plan.resolved import Opaque, Subquery
from shardjoin.rewriter.resolve.aggregates import call_over
from shardjoin.rewriter.resolve.builder import Builder
from shardjoin.rewriter.resolve.pending import Aggregation, Ordering, Over, PendingCalls
from shardjoin.rewriter.sql import place
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import AggregateCall, Call, Column, Expr, columns_in, transform, walk
from shardjoin.semantics.types import Kind

Calls = tuple[tuple[Column, AggregateCall], ...]


class Pipeline:
    def __init__(self, node: Node, build: Builder, pending: PendingCalls) -> None:
        self.node = node
        self.build = build
        self.pending = pending
        self.regroup: Callable[[Expr], Expr] = lambda expr: expr  # set by GROUP BY
        self._unrolled: set[Column] = set()

    def ready(self, expr: Expr) -> Expr:
        """The expression over the present step, which gains any arrayJoin( ) that it reads."""
        expr = self.regroup(expr)
        if len(self._unrolled) < len(self.pending.unrolled):
            self.unroll(columns_in(expr))
        return transform(expr, self._drawn_once) if self.pending.draws else expr

    def _drawn_once(self, expr: Expr) -> Expr:
        """`rand()` has one value for a row, wherever in the SELECT it stands."""
        return self._compute([expr], ())[0] if expr in self.pending.draws else expr

    def unroll(self, wanted: Iterable[Column]) -> None:
        elements = frozenset(wanted)
        for array, element in self.pending.unrolled.items():
            if element in elements and element not in self._unrolled:
                self._unrolled.add(element)
                (source,) = self.columns([array])
                self.node = ArrayJoin(self.node, ((element, source),))

    def columns(self, exprs: Sequence[Expr], names: Sequence[str] = ()) -> list[Column]:
        """A column for each expression, computing those that the present step lacks."""
        return self._compute([self.ready(expr) for expr in exprs], names)

    def _compute(self, exprs: Sequence[Expr], names: Sequence[str]) -> list[Column]:
        present, new, found = set(self.node.columns), [], []
        for position, expr in enumerate(exprs):
            column = expr if isinstance(expr, Column) and expr in present else None
            column = column or self.pending.computed.get(expr)
            if column is None or column not in present:
                name = names[position] if position < len(names) else _label(expr)
                column = self.pending.computed[expr] = self.build.column(name, expr.type)
                present.add(column)
                new.append((column, expr))
            found.append(column)
        if new:
            self.node = Project(self.node, (*((c, c) for c in self.node.columns), *new))
        return found

    def filter(self, condition: Expr) -> None:
        condition = self.ready(condition)
        self.node = Filter(self.node, condition)

    def sort_keys(self, order: Sequence[Ordering]) -> tuple[SortKey, ...]:
        columns = self.columns([key.expr for key in order])
        keys: dict[Column, SortKey] = {}
        for column, key in zip(columns, order, strict=True):
            keys.setdefault(column, SortKey(column, key.descending, key.nulls_first))
        return tuple(keys.values())

    def calls(self, functions: Sequence[tuple[Aggregation, Column]]) -> Calls:
        """The functions over columns, with the column that each gives."""
        args = iter(self.columns([arg for function, _ in functions for arg in function.args]))
        return tuple(
            (column, call_over(function, islice(args, len(function.args)), column.type))
            for function, column in functions
        )

    def add_windows(self) -> None:
        by_window: dict[Over, list[tuple[Aggregation, Column]]] = {}
        for (function, over), column in self.pending.windows.items():
            by_window.setdefault(over, []).append((function, column))
        for over, functions in by_window.items():
            calls = self.calls(functions)
            partition = tuple(dict.fromkeys(self.columns(over.partition)))
            order = self.sort_keys(over.order)
            self.node = Window(self.node, partition, order, over.frame or Frame(), calls)


def as_condition(expr: Expr, clause: exp.Expr, where: str, build: Builder) -> Expr:
    type_ = expr.type
    if type_.is_integer or type_.is_opaque or type_.kind in (Kind.FLOAT, Kind.NOTHING):
        return expr
    message = f"Invalid type for filter in {where}: {type_}"
    return build.excuse(
        Error(Code.ILLEGAL_TYPE_OF_COLUMN_FOR_FILTER, message, *place(clause)), expr
    )


def _label(expr: Expr) -> str:
    """For plans. A subquery or a long list would make a poor name, at some cost."""
    for count, node in enumerate(walk(expr)):
        if count > 12 or isinstance(node, Opaque | Subquery):
            return f"{expr.name}(…)" if isinstance(expr, Call) else "expression"
    return str(expr)
