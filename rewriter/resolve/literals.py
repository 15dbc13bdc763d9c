"""Literals, and `{name:Type}` parameters bound as values."""

from __future__ import annotations

import json
import math
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from itertools import cycle

from sqlglot import exp

from shardjoin.plan.resolved import Opaque
from shardjoin.rewriter.resolve.block import Block
from shardjoin.rewriter.resolve.dispatch import resolve_term
from shardjoin.rewriter.resolve.term import Term
from shardjoin.rewriter.sql.nodes import LiteralList, number
from shardjoin.semantics.errors import Code, Error, near, not_implemented
from shardjoin.semantics.expr import Literal
from shardjoin.semantics.functions import literal
from shardjoin.semantics.functions.text_values import nearest_in_range, parse_value
from shardjoin.semantics.quoting import from_bytes, quote, to_bytes, unescape
from shardjoin.semantics.type_parser import parse_type
from shardjoin.semantics.types import INT64, STRING, UINT64, DataType, Kind, Value, array_of

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_CLOCKS = (Kind.DATETIME, Kind.DATETIME64)


class Escaped(str):
    """A parameter as it comes over HTTP: text with backslash escapes, and `\\N` for NULL."""


@resolve_term.register
def _literal(node: exp.Literal, block: Block) -> Term:
    if node.is_string:
        return Term(literal(node.name), quote(node.name))
    return number_term(number(node.name))


@resolve_term.register
def _null(node: exp.Null, block: Block) -> Term:
    return Term(literal(None), "NULL")


@resolve_term.register
def _boolean(node: exp.Boolean, block: Block) -> Term:
    return Term(literal(bool(node.this)), "true" if node.this else "false")


def listed_terms(node: LiteralList) -> list[Term]:
    """One array of them all, where they have a type in common."""
    values = node.values
    if isinstance(values[0], str):
        texts = tuple(to_bytes(str(value)) for value in values)
        name = ", ".join(quote(str(value)) for value in values)
        return [Term(Literal(texts, array_of(STRING)), f"({name})")]
    numbers = tuple(map(int, values))
    type_ = UINT64 if min(numbers) >= 0 else INT64
    low, high = type_.descriptor.value_range(type_)
    if low <= min(numbers) and max(numbers) <= high:
        return [Term(Literal(numbers, array_of(type_)), str(numbers))]
    return [number_term(n if -(1 << 63) <= n < 1 << 64 else float(n)) for n in numbers]


def number_term(value: int | float) -> Term:
    constant = literal(value)
    is_float = isinstance(constant.value, float)
    return Term(constant, _float_name(float(value)) if is_float else str(value))


def _float_name(value: float) -> str:
    """`1.`, `0.5`, `1e21`: a float's name never reads as an integer."""
    if not math.isfinite(value):
        return str(value)
    digits = Decimal(repr(value)).normalize()
    if not -7 < digits.adjusted() < 21:
        return f"{digits:e}".replace("+", "")
    return f"{digits:f}" + "." * value.is_integer()


@resolve_term.register
def _parameter(node: exp.Placeholder, block: Block) -> Term:
    name, type_, given = node.name, parse_type(node.text("kind")), block.scope.parameters
    if (arguments := block.build.view_arguments) is not None:
        given = {}
        if name in arguments:
            return Term(block.build.cast(arguments[name], type_), f"{{{name}:{type_}}}")
    if name not in given or type_.is_opaque:
        message = f"Substitution {name} is not set{near(name, given)}"
        missing = Error(Code.UNKNOWN_QUERY_PARAMETER, message)
        if name not in given and not block.scope.lenient:
            raise missing
        error = not_implemented(f"Type {type_}") if name in given else missing
        return Term(Opaque((), type_, error), f"{{{name}:{type_}}}")
    try:
        bound = Literal(_value(given[name], type_, block.settings.session_timezone), type_)
    except Error as error:
        message = f"The value of parameter {name} is not a {type_}: {error.message}"
        raise Error(Code.BAD_QUERY_PARAMETER, message) from None
    is_plain = type_.plain.kind is Kind.STRING and not type_.nullable
    return Term(bound, str(bound) if is_plain else f"_CAST({bound}, {quote(str(type_))})")


def _value(given: object, type_: DataType, zone: str) -> Value:
    if isinstance(given, Escaped) and not type_.elements:
        given = None if given == "\\N" else unescape(given)
    if given is None:
        if not type_.nullable:
            raise Error(Code.BAD_QUERY_PARAMETER, "it is NULL")
        return None
    if isinstance(given, dict) and type_.kind is Kind.MAP:
        given = list(given.items())
    if isinstance(given, list | tuple | set | frozenset | range):
        return _elements(list(given), type_, zone)
    return _in_range(_scalar(given, type_, zone), type_)


def _in_range(value: Value, type_: DataType) -> Value:
    if isinstance(value, tuple):
        return tuple(map(_in_range, value, cycle(type_.elements)))
    if isinstance(value, int) and value != nearest_in_range(value, type_):
        raise Error(Code.BAD_QUERY_PARAMETER, "it is out of range")
    return value


def _scalar(given: object, type_: DataType, zone: str) -> Value:
    if isinstance(given, datetime) and given.tzinfo and type_.kind in _CLOCKS:
        return int((given - _EPOCH) // timedelta(microseconds=1) * 10**type_.scale // 10**6)
    return parse_value(to_bytes(_text(given, type_)), type_.plain, zone)


def _elements(items: list[object], type_: DataType, zone: str) -> Value:
    types = type_.elements * (len(items) if type_.is_list else 1)
    if len(types) != len(items) or not type_.elements:
        raise Error(Code.BAD_QUERY_PARAMETER, f"it has {len(items)} elements")
    return tuple(_value(item, element, zone) for item, element in zip(items, types, strict=True))


def _text(given: object, type_: DataType) -> str:
    match given:
        case bytes():
            return from_bytes(given)
        case bool():
            return str(int(given))
        case datetime() if type_.kind is Kind.DATETIME:
            return str(given.replace(microsecond=0))
        case date() if type_.kind in _CLOCKS and not isinstance(given, datetime):
            return f"{given} 00:00:00"
        case dict() if type_.kind is Kind.JSON:
            return json.dumps(given, default=str)
        case dict():
            raise Error(Code.BAD_QUERY_PARAMETER, "it is a dict")
    return str(given)
