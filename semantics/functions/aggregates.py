"""The signatures of aggregate and window functions: names, combinators and result types."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from shardjoin.semantics.errors import Code, Error, near
from shardjoin.semantics.expr import AggregateCall, Column, Literal
from shardjoin.semantics.functions import aggregate_types as rule
from shardjoin.semantics.types import (
    FLOAT64,
    NULL,
    UINT8,
    UINT64,
    UNKNOWN,
    DataType,
    Kind,
    array_of,
)
from shardjoin.semantics.wording import counted

_MANY = 255


@dataclass(frozen=True)
class AggregateFunction:
    name: str
    result: Callable[..., DataType | None]  # from the argument types; None if they are illegal
    arguments: tuple[int, int] = (1, 1)  # the fewest and the most
    parameters: tuple[int, int] = (0, 0)
    aliases: tuple[str, ...] = ()
    any_case: bool = False  # whether the name may be written in any case, as aliases may
    approximate: bool = False  # ClickHouse approximates, and we are exact
    window_only: bool = False
    counts: bool = False  # gives 0, not NULL, for nothing but NULLs
    keeps_nulls: bool = False  # sees the rows where an argument is NULL


def _quantiles(
    suffix: str, result: Callable[[DataType], DataType | None]
) -> list[AggregateFunction]:
    def several(x: DataType) -> DataType | None:
        element = result(x)
        return element and array_of(element)

    one = AggregateFunction(f"quantile{suffix}", result, approximate=not suffix)
    return [
        replace(one, parameters=(0, 1), aliases=(f"median{suffix}",)),
        replace(one, name=f"quantiles{suffix}", result=several, parameters=(1, 10_000)),
    ]


def _window(
    name: str, result: Callable[..., DataType | None], arguments: tuple[int, int], *aliases: str
) -> AggregateFunction:
    function = AggregateFunction(name, result, arguments, aliases=aliases, any_case=True)
    return replace(function, window_only=True, keeps_nulls=True)


_F = AggregateFunction
_FUNCTIONS = (
    _F("count", rule.count, (0, 1), any_case=True, counts=True),
    _F("sum", rule.total, any_case=True),
    _F("avg", rule.average, any_case=True),
    _F("avgWeighted", rule.weighted_average, (2, 2)),
    _F("min", rule.first, any_case=True, aliases=("bool_and",)),
    _F("max", rule.first, any_case=True, aliases=("bool_or",)),
    _F("any", rule.first, aliases=("any_value", "first_value", "arbitrary")),
    _F("anyLast", rule.first, aliases=("last_value",)),
    _F(
        "any_respect_nulls",
        rule.first,
        aliases=("anyRespectNulls", "any_value_respect_nulls", "first_value_respect_nulls"),
        keeps_nulls=True,
    ),
    _F(
        "anyLast_respect_nulls",
        rule.first,
        aliases=("anyLastRespectNulls", "last_value_respect_nulls"),
        keeps_nulls=True,
    ),
    _F("argMin", rule.first, (2, 2), aliases=("min_by",)),
    _F("argMax", rule.first, (2, 2), aliases=("max_by",)),
    _F("uniqExact", rule.count, (1, _MANY), counts=True),
    _F("uniq", rule.count, (1, _MANY), approximate=True, counts=True),
    _F("uniqHLL12", rule.count, (1, _MANY), approximate=True, counts=True),
    _F("uniqCombined", rule.count, (1, _MANY), (0, 1), approximate=True),
    _F("uniqCombined64", rule.count, (1, _MANY), (0, 1), approximate=True),
    *_quantiles("", rule.interpolated),
    *_quantiles("Exact", rule.ranked),
    *_quantiles("ExactLow", rule.ranked),
    *_quantiles("ExactHigh", rule.ranked),
    _F("varPop", rule.spread, aliases=("VAR_POP",)),
    _F("varSamp", rule.spread, aliases=("VAR_SAMP",)),
    _F("stddevPop", rule.spread, aliases=("STDDEV_POP", "STD")),
    _F("stddevSamp", rule.spread, aliases=("STDDEV_SAMP", "STDDEV")),
    _F("covarPop", rule.joint_spread, (2, 2), aliases=("COVAR_POP",)),
    _F("covarSamp", rule.joint_spread, (2, 2), aliases=("COVAR_SAMP",)),
    _F("corr", rule.joint_spread, (2, 2), any_case=True),
    _F("groupArray", array_of, parameters=(0, 1), aliases=("array_agg",)),
    _F("groupUniqArray", rule.different_values, parameters=(0, 1)),
    _F("groupBitAnd", rule.bits, aliases=("BIT_AND",)),
    _F("groupBitOr", rule.bits, aliases=("BIT_OR",)),
    _F("groupBitXor", rule.bits, aliases=("BIT_XOR",)),
    _window("row_number", rule.count, (0, 0)),
    _window("rank", rule.count, (0, 0)),
    _window("dense_rank", rule.count, (0, 0), "denseRank"),
    _window("percent_rank", lambda: FLOAT64, (0, 0), "percentRank"),
    _window("cume_dist", lambda: FLOAT64, (0, 0)),
    _window("ntile", rule.tile, (1, 1)),
    _window("nth_value", rule.shifted, (2, 2)),
    *(_window(name, rule.shifted, (1, 3)) for name in ("lag", "lead", "lagInFrame", "leadInFrame")),
)
_BY_NAME = {function.name: function for function in _FUNCTIONS}
_BY_LOWER_NAME = {
    name.lower(): function
    for function in _FUNCTIONS
    for name in (*function.aliases, *[function.name] * function.any_case)
}

# ClickHouse has these and we do not. A query that uses one can be rewritten but not run.
_FOREIGN_COMBINATORS = ("SimpleState", "State", "Merge", "Array", "ForEach", "Map", "OrDefault")
_COMBINATORS = ("If", "Distinct", "OrNull", *_FOREIGN_COMBINATORS)


def all_aggregates() -> tuple[AggregateFunction, ...]:
    return _FUNCTIONS


def is_aggregate(name: str) -> bool:
    """Whether the name, with any combinators, is an aggregate or window function's."""
    return _take_apart(name) is not None


def is_window_only(name: str) -> bool:
    function = _find(name)
    return function is not None and function.window_only


def skips_nulls(call: AggregateCall) -> bool:
    """Whether the call passes over the rows where one of its arguments is NULL."""
    function = _find(call.name)
    return function is None or not function.keeps_nulls


def aggregate(
    name: str, args: Sequence[Column], parameters: Sequence[Literal] = (), distinct: bool = False
) -> AggregateCall:
    """Check a call and find its type. -OrNull shows in nothing but that type."""
    parts = _take_apart(name)
    if parts is None:
        message = f"Aggregate function with name '{name}' does not exist{near(name, _BY_NAME)}"
        raise Error(Code.UNKNOWN_FUNCTION, message)
    base, combinators = parts
    function = _find(base)
    if function is None or not _can_combine(function, combinators):
        return AggregateCall(name, tuple(args), UNKNOWN, tuple(parameters), distinct)

    condition = None
    if "If" in combinators:
        _check_count(name, "argument", len(args), (1, _MANY))
        *args, condition = args
        _check_condition(name, condition.type)
    distinct = distinct or "Distinct" in combinators
    if distinct and function.name == "count" and args:
        function, distinct = _BY_NAME["uniqExact"], False
    _check_count(name, "argument", len(args), function.arguments)
    _check_parameters(function, parameters)
    type_ = _result_type(function, [arg.type for arg in args])
    type_ = type_.or_null() if "OrNull" in combinators else type_
    return AggregateCall(function.name, tuple(args), type_, tuple(parameters), distinct, condition)


def level(parameter: Literal) -> float:
    """A quantile's level."""
    if not parameter.type.is_number or not isinstance(parameter.value, int | float):
        raise Error(Code.CANNOT_CONVERT_TYPE, f"Quantile level {parameter} is not a number")
    return float(parameter.value / 10**parameter.type.scale)


def _find(name: str) -> AggregateFunction | None:
    return _BY_NAME.get(name) or _BY_LOWER_NAME.get(name.lower())


def _take_apart(name: str) -> tuple[str, list[str]] | None:
    """The function's own name and its combinators, outermost first."""
    combinators: list[str] = []
    while (function := _find(name)) is None and name not in _in_clickhouse():
        suffix = next((suffix for suffix in _COMBINATORS if name.endswith(suffix)), None)
        if suffix is None or len(combinators) == len(_COMBINATORS):
            return None
        combinators.append(suffix)
        name = name.removesuffix(suffix)
    return None if function and function.window_only and combinators else (name, combinators)


def _can_combine(function: AggregateFunction, combinators: list[str]) -> bool:
    if "OrNull" in combinators and function.name.startswith("quantiles"):
        return False  # it would give [] for no rows, and the type cannot say so
    different = set(combinators)
    return len(different) == len(combinators) and different.isdisjoint(_FOREIGN_COMBINATORS)


@cache
def _in_clickhouse() -> frozenset[str]:
    return frozenset(Path(__file__).with_name("clickhouse_aggregates.txt").read_text().split())


def _result_type(function: AggregateFunction, types: list[DataType]) -> DataType:
    if any(type_.is_opaque for type_ in types):
        return UINT64 if function.counts else UNKNOWN
    if function.keeps_nulls:
        result = function.result(*(replace(type_, low_cardinality=False) for type_ in types))
    elif not function.counts and any(type_.kind is Kind.NOTHING for type_ in types):
        result = None if function.name.startswith("quantiles") else NULL
    else:
        result = function.result(*(type_.plain for type_ in types))
        if result and not function.counts and any(type_.nullable for type_ in types):
            return result.or_null()
    if result is None:
        raise Error(
            Code.ILLEGAL_TYPE_OF_ARGUMENT,
            f"Illegal type {', '.join(map(str, types))} of argument "
            f"for aggregate function {function.name}",
        )
    return result


def _check_count(name: str, what: str, count: int, allowed: tuple[int, int]) -> None:
    fewest, most = allowed
    if not fewest <= count <= most:
        bound = "" if fewest == most else "at least " if count < fewest else "at most "
        wanted = fewest if count < fewest else most
        raise Error(
            Code.NUMBER_OF_ARGUMENTS_DOESNT_MATCH,
            f"Function {name} takes {bound}{counted(wanted, what)}, not {count}",
        )


def _check_condition(name: str, type_: DataType) -> None:
    if not (type_.plain == UINT8 or type_.kind in (Kind.BOOL, Kind.NOTHING, Kind.OPAQUE)):
        raise Error(
            Code.ILLEGAL_TYPE_OF_ARGUMENT,
            f"Illegal type {type_} of the last argument of {name}: it must be a condition (UInt8)",
        )


def _check_parameters(function: AggregateFunction, parameters: Sequence[Literal]) -> None:
    if parameters and function.parameters == (0, 0):
        raise Error(
            Code.AGGREGATE_FUNCTION_DOESNT_ALLOW_PARAMETERS,
            f"Aggregate function {function.name} cannot have parameters",
        )
    _check_count(function.name, "parameter", len(parameters), function.parameters)
    for parameter in parameters:
        value = parameter.value
        if function.name.startswith("quantile"):
            if not 0 <= level(parameter) <= 1:
                raise Error(Code.PARAMETER_OUT_OF_BOUND, "Quantile level is out of range [0..1]")
        elif not (parameter.type.is_integer and isinstance(value, int) and value > 0):
            raise Error(
                Code.BAD_ARGUMENTS,
                f"The parameter of {function.name} must be a positive integer, not {parameter}",
            )
