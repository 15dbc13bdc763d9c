"""Typed expressions: what name resolution makes of SQL, and what a shard evaluates."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from decimal import Decimal

from shardjoin.semantics.quoting import quote
from shardjoin.semantics.types import UINT8, DataType, Kind, Value
from shardjoin.semantics.zones import EPOCH

LONG_SET = 1000  # from this many constants on, those after IN are one array and not one node each


class Expr:
    """Equal expressions compare and hash equal."""

    type: DataType

    @property
    def children(self) -> tuple[Expr, ...]:
        return ()

    def with_children(self, children: tuple[Expr, ...]) -> Expr:
        return self


class Applied(Expr):
    """A dataclass whose children are its `args`."""

    args: tuple[Expr, ...]

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.args

    def with_children(self, children: tuple[Expr, ...]) -> Expr:
        return replace(self, args=children)  # type: ignore[type-var]


@dataclass(frozen=True)
class Column(Expr):
    """`id` is unique in a query and readable in a plan: `a.id`, `sum(x)`, `id#2`."""

    id: str
    type: DataType

    def __hash__(self) -> int:
        return hash(self.id)

    def __str__(self) -> str:
        return self.id


@dataclass(frozen=True, eq=False)
class Literal(Expr):
    value: Value
    type: DataType

    # By repr, because 0.0 and -0.0 are different literals and NaN is the same as NaN.
    def __eq__(self, other: object) -> bool:
        same_type = isinstance(other, Literal) and self.type == other.type
        return same_type and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self.value))

    def __str__(self) -> str:
        if isinstance(self.value, int) and self.type.kind in (Kind.DATE, Kind.DATE32):
            with suppress(OverflowError):  # Python has no year 0
                return f"'{EPOCH.date() + timedelta(self.value)}'"
        if isinstance(self.value, int) and self.type.kind is Kind.DECIMAL:
            return f"{Decimal(f'{self.value}e-{self.type.scale}'):f}"
        return _show(self.value)


@dataclass(frozen=True)
class Call(Applied):
    """A scalar function under its canonical name. Build one with `semantics.functions.call`.

    Operators are functions too (`plus`, `equals`); `and` and `or` take any number of arguments.
    """

    name: str
    args: tuple[Expr, ...]
    type: DataType
    zone: str = "UTC"  # the session's time zone, for the types that name none

    def __str__(self) -> str:
        return f"{self.name}({', '.join(map(str, self.args))})"


@dataclass(frozen=True)
class Lambda(Expr):
    """The first argument of arrayMap and its kin. `type` is the body's."""

    parameters: tuple[Column, ...]
    body: Expr
    type: DataType

    @property
    def children(self) -> tuple[Expr, ...]:
        return (self.body,)

    def with_children(self, children: tuple[Expr, ...]) -> Expr:
        return replace(self, body=children[0])

    def __str__(self) -> str:
        return f"({', '.join(map(str, self.parameters))}) -> {self.body}"


@dataclass(frozen=True)
class AggregateCall:
    """An aggregate or window function over columns, with its combinators taken off the name."""

    name: str
    args: tuple[Column, ...]
    type: DataType
    parameters: tuple[Literal, ...] = ()  # quantile(0.9)(x)
    distinct: bool = False
    condition: Column | None = None  # -If

    @property
    def inputs(self) -> tuple[Column, ...]:
        return self.args if self.condition is None else (*self.args, self.condition)

    def __str__(self) -> str:
        name = self.name + "Distinct" * self.distinct + "If" * (self.condition is not None)
        parameters = f"({', '.join(map(str, self.parameters))})" if self.parameters else ""
        return f"{name}{parameters}({', '.join(map(str, self.inputs))})"


TRUE = Literal(1, UINT8)


def walk(expr: Expr) -> Iterator[Expr]:
    stack = [expr]
    while stack:
        node = stack.pop()
        yield node
        stack.extend(reversed(node.children))


def columns_in(expr: Expr) -> frozenset[Column]:
    """The columns that the expression reads from its row."""
    if isinstance(expr, Column):
        return frozenset((expr,))
    found = frozenset[Column]().union(*map(columns_in, expr.children))
    return found.difference(expr.parameters) if isinstance(expr, Lambda) else found


def transform(expr: Expr, rule: Callable[[Expr], Expr]) -> Expr:
    """Apply `rule` to every node, from the leaves up."""
    children = tuple(transform(child, rule) for child in expr.children)
    changed = any(new is not old for new, old in zip(children, expr.children, strict=True))
    return rule(expr.with_children(children) if changed else expr)


def substitute(expr: Expr, values: Mapping[Column, Expr]) -> Expr:
    return transform(expr, lambda e: values.get(e, e) if isinstance(e, Column) else e)


def conjuncts(expr: Expr | None) -> list[Expr]:
    """The conditions that must all hold."""
    if isinstance(expr, Call) and expr.name == "and":
        return [part for arg in expr.args for part in conjuncts(arg)]
    return [] if expr is None else [expr]


def conjunction(conditions: Iterable[Expr]) -> Expr | None:
    parts = tuple(conditions)
    if len(parts) < 2:
        return parts[0] if parts else None
    nullable = any(part.type.nullable for part in parts)
    return Call("and", parts, UINT8.or_null() if nullable else UINT8)


def _show(value: Value) -> str:
    if isinstance(value, bytes):
        return quote(value.decode(errors="replace"))
    if isinstance(value, tuple):
        return f"({', '.join(map(_show, value))})"
    return "NULL" if value is None else str(value)
