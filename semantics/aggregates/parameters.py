"""The constants in a function's first parentheses, as in `quantile(0.9)(x)`, and their checks."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import TypeAlias

from shardjoin.semantics.errors import Code, Error, not_implemented
from shardjoin.semantics.expr import Literal
from shardjoin.semantics.types import FLOAT64, INT64, STRING, UINT64, Kind

Parameters: TypeAlias = tuple[int | float | str, ...]
Check: TypeAlias = Callable[[str, Parameters], None]

FUNNEL_MODES = ("strict_deduplication", "strict_order", "strict_increase", "allow_reentry")
_STEP = re.compile(r"\.\*|\.|\(\?(?:t(?P<test><=|<|>=|>|==))?(?P<number>\d{1,18})\)")


def from_literals(literals: Iterable[Literal]) -> Parameters:
    return tuple(map(_from_literal, literals))


def _from_literal(literal: Literal) -> int | float | str:
    value = literal.value
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    if not isinstance(value, int | float):
        raise Error(Code.BAD_ARGUMENTS, f"The parameter {literal} is no number and no string")
    return float(value / 10**literal.type.scale) if literal.type.kind is Kind.DECIMAL else value


def to_literals(parameters: Parameters) -> tuple[Literal, ...]:
    return tuple(
        Literal(p.encode(errors="surrogateescape"), STRING)
        if isinstance(p, str)
        else Literal(p, FLOAT64 if isinstance(p, float) else INT64 if p < 0 else UINT64)
        for p in parameters
    )


def between(least: int, most: int, code: Code = Code.BAD_ARGUMENTS) -> Check:
    def check(name: str, parameters: Parameters) -> None:
        for value in parameters:
            if not (isinstance(value, int) and least <= value <= most):
                message = f"The parameter of {name} must be an integer from {least} to {most}"
                raise Error(code, f"{message}, not {value!r}")

    return check


positive = between(1, (1 << 64) - 1)


def levels(name: str, parameters: Parameters) -> None:
    for level in parameters:
        if isinstance(level, str):
            raise Error(Code.CANNOT_CONVERT_TYPE, f"Quantile level {level!r} is not a number")
        if not 0 <= level <= 1:
            raise Error(Code.PARAMETER_OUT_OF_BOUND, "Quantile level is out of range [0..1]")


def inner_levels(name: str, parameters: Parameters) -> None:
    levels(name, parameters)
    if 0 in parameters or 1 in parameters:
        raise Error(Code.BAD_ARGUMENTS, f"A level of {name} cannot be 0 or 1")


def accuracy_and_levels(name: str, parameters: Parameters) -> None:
    if not (isinstance(parameters[0], float) and 1e-6 <= parameters[0] < 1):
        raise Error(Code.BAD_ARGUMENTS, f"The accuracy of {name} must be from 0.000001 up to 1")
    levels(name, parameters[1:])


def top(name: str, parameters: Parameters) -> None:
    between(1, 0xFFFFFF, Code.ARGUMENT_OUT_OF_BOUND)(name, parameters[:2])
    if parameters[2:] not in ((), ("counts",)):
        raise Error(Code.BAD_ARGUMENTS, f"The third parameter of {name} can only be 'counts'")


def delimiter_and_limit(name: str, parameters: Parameters) -> None:
    if parameters and not isinstance(parameters[0], str):
        raise Error(Code.ILLEGAL_TYPE_OF_ARGUMENT, f"The delimiter of {name} must be a string")
    positive(name, parameters[1:])


def window_and_modes(name: str, parameters: Parameters) -> None:
    between(0, (1 << 63) - 1)(name, parameters[:1])
    for mode in parameters[1:]:
        if mode == "strict_once":
            raise not_implemented(f"The mode 'strict_once' of {name}")
        if mode not in FUNNEL_MODES:
            raise Error(Code.BAD_ARGUMENTS, f"Function {name} has no mode {mode!r}")
    if "allow_reentry" in parameters and "strict_order" not in parameters:
        raise Error(Code.BAD_ARGUMENTS, "The mode 'allow_reentry' needs 'strict_order'")


def event_pattern(name: str, parameters: Parameters) -> None:
    if not isinstance(parameters[0], str):
        raise Error(Code.BAD_ARGUMENTS, f"The pattern of {name} must be a string")
    pattern_steps(parameters[0])


def pattern_steps(pattern: str) -> list[tuple[str, int]]:
    """Each is `.*`, `.`, a comparison and its seconds, or `?` and the number of a condition."""
    if _STEP.sub("", pattern):
        raise Error(Code.SYNTAX_ERROR, f"Cannot parse the pattern of events {pattern[:100]!r}")
    return [
        (step["test"] or "?", int(step["number"])) if step["number"] else (step[0], 0)
        for step in _STEP.finditer(pattern)
    ]
