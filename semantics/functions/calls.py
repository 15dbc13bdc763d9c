"""Builds typed calls. NULL, LowCardinality and constant arguments are handled here, for all."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

from shardjoin.semantics.errors import Code, Error, not_implemented
from shardjoin.semantics.expr import Call, Column, Expr, Lambda, Literal, walk
from shardjoin.semantics.functions.constants import literal
from shardjoin.semantics.functions.parameters import ANY, LAMBDA, Parameter
from shardjoin.semantics.functions.registry import Function, lookup, unknown_function
from shardjoin.semantics.supertype import common_type
from shardjoin.semantics.types import (
    DATETIME,
    FLOAT64,
    INT64,
    NULL,
    STRING,
    UINT64,
    UNKNOWN,
    DataType,
    Kind,
    array_of,
)
from shardjoin.semantics.types.json_nodes import DYNAMIC

Operand: TypeAlias = "Expr | int | float | str | None"


@dataclass(frozen=True)
class Arguments:
    """What a signature is given, with the means to build other calls in the same time zone."""

    function: Function
    exprs: tuple[Expr, ...]
    zone: str

    def __getitem__(self, index: int) -> Expr:
        return self.exprs[index]

    def __iter__(self) -> Iterator[Expr]:
        return iter(self.exprs)

    def __len__(self) -> int:
        return len(self.exprs)

    @property
    def name(self) -> str:
        return self.function.name

    @cached_property
    def types(self) -> tuple[DataType, ...]:
        """Without Nullable and LowCardinality."""
        return tuple(expr.type.plain for expr in self.exprs)

    def integer(self, index: int, default: int = 0) -> int:
        """The value of an argument that must be a constant integer."""
        if index >= len(self):
            return default
        expr = self[index]
        if isinstance(expr, Literal) and expr.type.is_integer and isinstance(expr.value, int):
            return expr.value
        raise self.not_constant(index, "integer")

    def text(self, index: int, default: str = "") -> str:
        if index >= len(self):
            return default
        expr = self[index]
        if isinstance(expr, Literal) and isinstance(expr.value, bytes):
            return expr.value.decode(errors="surrogateescape")
        raise self.not_constant(index, "string")

    def call(self, name: str, *operands: Operand) -> Expr:
        exprs = (o if isinstance(o, Expr) else literal(o) for o in operands)
        return call(name, *exprs, zone=self.zone)

    def cast(self, expr: Expr, type_: DataType) -> Expr:
        return cast(expr, type_, self.zone)

    def convert(self, expr: Expr, type_: DataType) -> Expr:
        """`cast`, keeping the expression's Nullable and LowCardinality."""
        return self.cast(expr, _wrapped(type_, [expr], strict=True, low_cardinality=True))

    def unify(self, exprs: Sequence[Expr]) -> list[Expr]:
        """The expressions in their common type."""
        type_ = common_type_of(exprs)
        return [self.cast(expr, type_) for expr in exprs]

    def build(self, result: DataType, *exprs: Expr) -> Call:
        """This function's call on arguments that the signature has changed."""
        f = self.function
        type_ = _wrapped(result, exprs, f.strict, f.keeps_low_cardinality)
        return Call(f.name, exprs, type_, self.zone)

    def illegal(self, reason: str = "") -> Error:
        types = ", ".join(str(expr.type) for expr in self.exprs[:10])
        message = f"Illegal types of arguments ({types}) of function {self.name}"
        return Error(Code.ILLEGAL_TYPE_OF_ARGUMENT, f"{message}: {reason}" if reason else message)

    def not_constant(self, index: int, what: str) -> Error:
        message = f"Argument {index + 1} of function {self.name} must be a constant {what}"
        return Error(Code.ILLEGAL_COLUMN, message)


def call(name: str, *args: Expr, zone: str = "UTC") -> Expr:
    """A checked call, or a simpler expression with the same meaning."""
    function = lookup(name)
    if function is None:
        raise unknown_function(name)
    arguments = Arguments(function, args, zone)
    parameters = _match(arguments)
    if any(arg.type.is_opaque for arg in args):
        return Call(function.name, args, UNKNOWN, zone)
    if function.strict and any(a.type == NULL and not isinstance(a, Lambda) for a in args):
        return Literal(None, NULL)
    if function.strict and _needs_own_types(arguments, parameters):
        return _for_each_type(arguments)
    checked = tuple(_check(arguments, i, parameter) for i, parameter in enumerate(parameters))
    arguments = Arguments(function, checked, zone)
    result = _expand(arguments).type if function.is_formula else function.signature(arguments)
    return result if isinstance(result, Expr) else arguments.build(result, *checked)


def cast(expr: Expr, type_: DataType, zone: str = "UTC") -> Expr:
    if expr.type == type_:
        return expr
    return call("_cast", expr, Literal(None, type_), zone=zone)


def common_type_of(exprs: Sequence[Expr]) -> DataType:
    """`common_type`, where a large constant may be signed if that lets it meet signed numbers."""
    signed = any(expr.type.kind is Kind.INT for expr in exprs)
    return common_type(INT64 if signed and _fits_int64(expr) else expr.type for expr in exprs)


def nullable(type_: DataType) -> DataType:
    """For a result that must be able to be NULL."""
    if type_.elements:
        raise not_implemented(f"Nullable({type_})")
    return type_.or_null()


def expand(formula: Call) -> Expr:
    """What a formula computes, over columns that are named by its arguments' positions."""
    return _expand(Arguments(function_of(formula), formula.args, formula.zone))


def function_of(expr: Call) -> Function:
    function = lookup(expr.name)
    if function is None:
        raise unknown_function(expr.name)
    return function


def is_deterministic(expr: Expr) -> bool:
    """False as well where a function is unknown."""
    functions = (lookup(node.name) for node in walk(expr) if isinstance(node, Call))
    return all(function and function.deterministic for function in functions)


def is_constant(expr: Expr) -> bool:
    if isinstance(expr, Call):
        function = lookup(expr.name)
        return bool(function and function.deterministic) and all(map(is_constant, expr.args))
    return isinstance(expr, Literal)


def can_fail(expr: Expr) -> bool:
    """Whether some row may make it raise, so that it must see only the rows meant for it."""
    return any(call_can_fail(node) for node in walk(expr) if isinstance(node, Call))


def call_can_fail(expr: Call) -> bool:
    """`can_fail` for the call itself, whatever its arguments do."""
    function = lookup(expr.name)
    if function is None or expr.type.is_opaque:
        return True
    if function.is_formula:
        return can_fail(expand(expr))
    return function.can_fail if isinstance(function.can_fail, bool) else function.can_fail(expr)


def _expand(args: Arguments) -> Expr:
    def stand_in(index: int, expr: Expr) -> Expr:
        type_ = expr.type.plain if args.function.strict else expr.type
        if isinstance(expr, Literal) and expr.value is not None:
            return Literal(expr.value, type_)
        return Column(str(index), type_)

    body = args.function.signature(
        replace(args, exprs=tuple(map(stand_in, range(len(args)), args)))
    )
    assert isinstance(body, Expr)
    return body


def _match(args: Arguments) -> list[Parameter]:
    """The parameter that each argument stands for."""
    declared = list(args.function.parameters)
    if declared and declared[0].name == LAMBDA.name and declared[0].optional:
        declared[:1] = [LAMBDA] if args.exprs and isinstance(args[0], Lambda) else []
    repeats = bool(declared) and declared[-1].repeats
    required = sum(not parameter.optional for parameter in declared)
    if len(args) < required or (len(args) > len(declared) and not repeats):
        expected = ", ".join(map(str, args.function.parameters))
        message = f"Function {args.name}({expected}) cannot take {len(args)} arguments"
        raise Error(Code.NUMBER_OF_ARGUMENTS_DOESNT_MATCH, message)
    return declared[: len(args)] + declared[-1:] * (len(args) - len(declared))


def _check(args: Arguments, index: int, parameter: Parameter) -> Expr:
    expr = args[index]
    fits = expr.type == NULL or parameter.accepts(expr.type)
    if not fits or isinstance(expr, Lambda) != (parameter is LAMBDA):
        raise args.illegal(f"argument {index + 1} must be of the kind '{parameter.name}'")
    if parameter.constant and not is_constant(expr):
        raise args.not_constant(index, parameter.name)
    return args.convert(expr, parameter.cast_to) if parameter.cast_to else expr


def _wrapped(
    result: DataType, args: Sequence[Expr], strict: bool, low_cardinality: bool
) -> DataType:
    has_null = strict and any(_is_nullable(arg) for arg in args)
    if has_null or result.kind is Kind.NOTHING:
        result = result.or_null()
    if low_cardinality and any(arg.type.low_cardinality for arg in args):
        varying = [arg for arg in args if not is_constant(arg)]
        sole = len(varying) <= 1 and all(arg.type.low_cardinality for arg in varying)
        if sole and result.descriptor.can_be_low_cardinality:
            return replace(result, low_cardinality=True)
    return result


def _is_nullable(arg: Expr) -> bool:
    """A Dynamic's NULL does not count: a conversion gives the default for it."""
    return arg.type.nullable and not isinstance(arg, Lambda) and arg.type.kind is not Kind.DYNAMIC


def _needs_own_types(args: Arguments, parameters: Sequence[Parameter]) -> bool:
    """Whether a Dynamic argument stands for the type of each of its values."""
    converts = args.function.family == "Conversion"
    return any(
        arg.type.kind is Kind.DYNAMIC and not (isinstance(arg, Lambda) or (converts and p is ANY))
        for arg, p in zip(args, parameters, strict=True)
    )


def _for_each_type(args: Arguments) -> Expr:
    """The result has one type if all that JSON can hold give the same, and else is Dynamic."""
    results, refusal = set(), None
    for type_ in (INT64, FLOAT64, STRING, DATETIME, array_of(STRING.or_null())):
        typed = (Column("", type_) if arg.type.kind is Kind.DYNAMIC else arg for arg in args)
        try:
            results.add(args.call(args.name, *typed).type.plain)
        except Error as error:
            refusal = refusal or error
    if refusal and not results:
        raise refusal
    result = results.pop().or_null() if len(results) == 1 else DYNAMIC
    return Call("_forEachType", (literal(args.name), *args), result, args.zone)


def _fits_int64(expr: Expr) -> bool:
    value = expr.value if isinstance(expr, Literal) and expr.type == UINT64 else None
    return isinstance(value, int) and value < 1 << 63
