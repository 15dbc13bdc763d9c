"""Typed expressions as SQL for a shard's server. Each is said exactly, or not at all."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from shardjoin.semantics.expr import Applied, Call, Column, Expr, Literal
from shardjoin.semantics.functions import literal
from shardjoin.semantics.quoting import from_bytes, quote
from shardjoin.semantics.types import DataType, Kind, Value

# What the optimizer makes conditions of. Every release has these, under these names.
_PORTABLE = frozenset(
    ("and", "or", "not", "isNull", "isNotNull", "like", "notLike", "equals", "notEquals")
) | {"less", "greater", "lessOrEquals", "greaterOrEquals"}
_MEMBERSHIP = {"in": "IN", "notIn": "NOT IN", "_inSet": "IN"}
_CAST_FROM_NUMBER = (Kind.INT, Kind.UINT, Kind.DATE, Kind.DATETIME, Kind.ENUM)
_WORD = re.compile(r"\w+")


class Unprintable(Exception):
    """The expression is left to our operators."""


@dataclass(frozen=True)
class Worded(Applied):
    """An expression in the user's words: `pieces`, with one of `args` between each two."""

    pieces: tuple[str, ...]
    args: tuple[Expr, ...]
    type: DataType
    parameters: frozenset[str] = frozenset()  # of the lambdas in it

    def __str__(self) -> str:
        return self.filled([str(arg) for arg in self.args])

    def filled(self, args: list[str]) -> str:
        return "".join(piece + arg for piece, arg in zip(self.pieces, [*args, ""], strict=True))


@dataclass(frozen=True)
class ReadPrinter:
    names: Mapping[Column, str]  # the SQL for each column
    wording: Callable[[Call], Worded | None] = lambda _: None

    def sql(self, expr: Expr) -> str:
        """Fit to stand as an operand."""
        match expr:
            case Column() if expr in self.names:
                return self.names[expr]
            case Literal():
                return _constant(expr.value, expr.type.plain)
            case Worded():
                return self._worded(expr)
            case Call():
                worded = self.wording(expr)
                return self._worded(worded) if worded else self._call(expr)
        raise Unprintable

    def if_possible(self, expr: Expr) -> str | None:
        try:
            return self.sql(expr)
        except Unprintable:
            return None

    def _worded(self, expr: Worded) -> str:
        args = [self.sql(arg) for arg in expr.args]
        if any(expr.parameters.intersection(_WORD.findall(arg)) for arg in args):
            raise Unprintable  # a lambda's parameter would hide the column
        return f"({expr.filled(args)})"

    def _call(self, call: Call) -> str:
        if call.name in _PORTABLE:
            return f"{call.name}({', '.join(map(self.sql, call.args))})"
        if call.name == "CAST" and call.type == call.args[0].type.or_null():  # join_use_nulls
            return f"toNullable({self.sql(call.args[0])})"
        if call.name not in _MEMBERSHIP:
            raise Unprintable
        tested, *items = call.args
        members = ", ".join(_members(tested.type.plain, items))
        if not members:
            raise Unprintable
        return f"({self.sql(tested)} {_MEMBERSHIP[call.name]} ({members}))"


def _members(type_: DataType, items: list[Expr]) -> list[str]:
    """A number that the tested type cannot hold matches nothing, and old releases wrap it."""
    values: list[tuple[Value, DataType]] = []
    for item in items:
        if not isinstance(item, Literal) or type_.elements:
            raise Unprintable
        if item.type.kind is Kind.ARRAY and isinstance(item.value, tuple):
            values += [(value, item.type.elements[0].plain) for value in item.value]
        else:
            values.append((item.value, item.type.plain))
    if type_.is_integer and all(isinstance(v, int) and own.is_integer for v, own in values):
        return [str(value) for value, _ in values if _is_in_range(value, type_)]
    return [_constant(value, own) for value, own in values]


def _constant(value: Value, type_: DataType) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, bytes) and type_.kind is Kind.STRING:
        return quote(from_bytes(value))
    if isinstance(value, float):
        return f"({value!r})" if type_.bits == 64 else f"toFloat32({value!r})"
    if isinstance(value, int) and type_.kind is Kind.BOOL:
        return "true" if value else "false"
    if isinstance(value, int) and type_.kind in _CAST_FROM_NUMBER and _is_in_range(value, type_):
        digits = str(value) if value >= 0 else f"({value})"
        return digits if literal(value).type == type_ else f"CAST({digits} AS {type_})"
    if isinstance(value, tuple) and value and type_.kind is Kind.ARRAY:
        return f"[{', '.join(_constant(item, type_.elements[0].plain) for item in value)}]"
    raise Unprintable


def _is_in_range(value: Value, type_: DataType) -> bool:
    if type_.kind is Kind.ENUM:
        return any(number == value for _, number in type_.members)
    bits = {Kind.DATE: 16, Kind.DATETIME: 32}.get(type_.kind, type_.bits)
    low = -(1 << bits - 1) if type_.kind is Kind.INT else 0
    return isinstance(value, int) and low <= value < low + (1 << bits)
