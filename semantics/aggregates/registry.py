"""Every aggregate and window function, by name."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path

from shardjoin.semantics.aggregates import parameters as checks
from shardjoin.semantics.aggregates import result_types as rule
from shardjoin.semantics.errors import Code
from shardjoin.semantics.types import FLOAT32, FLOAT64, array_of

_MANY = 255
_MOST_COMBINATORS = 16
COMBINATORS = (
    *("If", "Distinct", "OrNull", "OrDefault", "SimpleState", "State", "Merge"),
    *("Array", "ForEach", "Map", "Resample", "ArgMin", "ArgMax"),
)


@dataclass(frozen=True)
class AggregateFunction:
    name: str
    result: rule.Rule  # from the argument types
    arguments: tuple[int, int] = (1, 1)  # the fewest and the most
    parameters: tuple[int, int] = (0, 0)
    check: checks.Check = checks.positive  # of the parameters
    aliases: tuple[str, ...] = ()
    any_case: bool = False  # whether the name may be written in any case, as aliases may
    approximate: bool = False  # holds bounded memory, and estimates what does not fit it
    window_only: bool = False
    counts: bool = False  # gives 0, not NULL, for nothing but NULLs
    keeps_nulls: bool = False  # sees the rows where an argument is NULL
    first_level: int | None = None  # where a quantile's levels start among its parameters


def _quantiles(
    suffix: str,
    result: rule.Rule,
    arguments: int = 1,
    approximate: bool = False,
    check: checks.Check = checks.levels,
) -> list[AggregateFunction]:
    first = int(check is checks.accuracy_and_levels)
    one = AggregateFunction(
        f"quantile{suffix}", result, (arguments, arguments), (first, first + 1), check
    )
    one = replace(one, approximate=approximate, first_level=first)
    several = replace(one, name=f"quantiles{suffix}", result=rule.listed(result))
    return [
        replace(one, aliases=() if suffix.endswith("clusive") else (f"median{suffix}",)),
        replace(several, parameters=(first + 1, 10_000)),
    ]


def _plain_and_weighted(suffix: str, result: rule.Rule) -> list[AggregateFunction]:
    plain = _quantiles(suffix, result, approximate=True)
    return plain + _quantiles(f"{suffix}Weighted", rule.weighted(result), 2, approximate=True)


def _top(name: str, result: rule.Rule, arguments: int, *aliases: str) -> AggregateFunction:
    counts = (arguments, arguments)
    return AggregateFunction(name, result, counts, (0, 3), checks.top, aliases, approximate=True)


def _weighted_top(result: rule.Rule) -> rule.Rule:
    return lambda x, weight: result(x) if weight.is_integer else None


def _window(
    name: str, result: rule.Rule, arguments: tuple[int, int], *aliases: str
) -> AggregateFunction:
    function = AggregateFunction(name, result, arguments, aliases=aliases, any_case=True)
    return replace(function, window_only=True, keeps_nulls=True)


_PRECISION = checks.between(12, 20, Code.ARGUMENT_OUT_OF_BOUND)
_UP_TO = checks.between(0, 100, Code.ARGUMENT_OUT_OF_BOUND)
_BINS = checks.between(1, 250, Code.PARAMETER_OUT_OF_BOUND)
_F = AggregateFunction
_FUNCTIONS = (
    _F("count", rule.count, (0, 1), any_case=True, counts=True),
    _F("sum", rule.total, any_case=True),
    _F("avg", rule.average, any_case=True),
    _F("avgWeighted", rule.weighted_average, (2, 2)),
    _F("min", rule.least, any_case=True, aliases=("bool_and",)),
    _F("max", rule.least, any_case=True, aliases=("bool_or",)),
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
    _F("argMin", rule.least, (2, 2), aliases=("min_by",)),
    _F("argMax", rule.least, (2, 2), aliases=("max_by",)),
    _F("uniqExact", rule.count, (1, _MANY), counts=True),
    _F("uniq", rule.count, (1, _MANY), approximate=True, counts=True),
    _F("uniqHLL12", rule.count, (1, _MANY), approximate=True, counts=True),
    *(
        _F(name, rule.count, (1, _MANY), (0, 1), _PRECISION, approximate=True)
        for name in ("uniqCombined", "uniqCombined64")
    ),
    _F("uniqUpTo", rule.count, (1, _MANY), (0, 1), _UP_TO, counts=True),
    *_quantiles("", rule.interpolated, approximate=True),
    *_quantiles("Deterministic", rule.weighted(rule.rounded(FLOAT64)), 2, approximate=True),
    *_quantiles("Exact", rule.ranked),
    *_quantiles("ExactLow", rule.ranked),
    *_quantiles("ExactHigh", rule.ranked),
    *_quantiles("ExactInclusive", rule.as_number(FLOAT64)),
    *_quantiles("ExactExclusive", rule.as_number(FLOAT64), check=checks.inner_levels),
    *_quantiles("ExactWeighted", rule.weighted(rule.ranked), 2),
    *_plain_and_weighted("TDigest", rule.rounded(FLOAT32)),
    *_plain_and_weighted("BFloat16", rule.rounded(FLOAT64)),
    *_plain_and_weighted("Timing", rule.as_number(FLOAT32)),
    *_quantiles("DD", rule.rounded(FLOAT64), 1, True, checks.accuracy_and_levels),
    _F("histogram", rule.histogram, parameters=(1, 1), check=_BINS, approximate=True),
    _top("topK", array_of, 1),
    _top("topKWeighted", _weighted_top(array_of), 2),
    _top("approx_top_k", rule.counted_items, 1, "approx_top_count"),
    _top("approx_top_sum", _weighted_top(rule.counted_items), 2),
    _F("anyHeavy", rule.first, approximate=True),
    _F("singleValueOrNull", rule.or_null),
    _F("entropy", rule.real),
    _F("retention", rule.retention, (2, _MANY)),
    _F("windowFunnel", rule.funnel, (2, _MANY), (1, 5), checks.window_and_modes),
    _F("sequenceMatch", rule.funnel, (3, _MANY), (1, 1), checks.event_pattern),
    _F("sequenceCount", rule.matches, (3, _MANY), (1, 1), checks.event_pattern),
    _F("deltaSum", rule.rises, counts=True),
    _F("deltaSumTimestamp", rule.rises, (2, 2), counts=True),
    _F("groupArrayMovingSum", rule.listed(rule.native_total), parameters=(0, 1)),
    _F("groupArrayMovingAvg", rule.listed(rule.native_mean), parameters=(0, 1)),
    _F("sumWithOverflow", rule.same),
    _F("sumCount", rule.total_and_count),
    _F("sumMappedArrays", rule.by_key(rule.keyed_total), (1, _MANY)),
    _F("sumMapWithOverflow", rule.by_key(rule.same), (1, _MANY)),
    _F("minMappedArrays", rule.by_key(rule.first), (1, _MANY)),
    _F("maxMappedArrays", rule.by_key(rule.first), (1, _MANY)),
    *(_F(name, rule.spread) for name in ("skewPop", "skewSamp", "kurtPop", "kurtSamp")),
    _F("simpleLinearRegression", rule.line, (2, 2)),
    _F("varPop", rule.spread, aliases=("VAR_POP",)),
    _F("varSamp", rule.spread, aliases=("VAR_SAMP",)),
    _F("stddevPop", rule.spread, aliases=("STDDEV_POP", "STD")),
    _F("stddevSamp", rule.spread, aliases=("STDDEV_SAMP", "STDDEV")),
    _F("covarPop", rule.joint_spread, (2, 2), aliases=("COVAR_POP",)),
    _F("covarSamp", rule.joint_spread, (2, 2), aliases=("COVAR_SAMP",)),
    _F("corr", rule.joint_spread, (2, 2), any_case=True),
    _F("groupArray", array_of, parameters=(0, 1), aliases=("array_agg",)),
    _F("groupUniqArray", rule.different_values, parameters=(0, 1)),
    _F("groupArrayLast", array_of, parameters=(1, 1)),
    _F("groupArraySorted", array_of, parameters=(1, 1)),
    _F(
        "groupConcat",
        rule.joined,
        (1, 2),
        (0, 2),
        checks.delimiter_and_limit,
        aliases=("group_concat", "string_agg"),
    ),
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


def all_aggregates() -> tuple[AggregateFunction, ...]:
    return _FUNCTIONS


def find(name: str) -> AggregateFunction | None:
    """By a name that has no combinators."""
    return _BY_NAME.get(name) or _BY_LOWER_NAME.get(name.lower())


def is_aggregate(name: str) -> bool:
    """Whether the name, with any combinators, is an aggregate or window function's."""
    return take_apart(name) is not None


def is_window_only(name: str) -> bool:
    function = find(name)
    return function is not None and function.window_only


@lru_cache(maxsize=1024)
def take_apart(name: str) -> tuple[str, ...] | None:
    """The function's canonical name, then its combinators. We may lack the function."""
    combinators: list[str] = []
    while (function := find(name)) is None and name not in _in_clickhouse():
        suffix = next((suffix for suffix in COMBINATORS if name.endswith(suffix)), None)
        if suffix is None or len(combinators) == _MOST_COMBINATORS:
            return None
        combinators.insert(0, suffix)
        name = name.removesuffix(suffix)
    if function and function.window_only and combinators:
        return None
    return function.name if function else name, *combinators


@cache
def _in_clickhouse() -> frozenset[str]:
    return frozenset(Path(__file__).with_name("clickhouse.txt").read_text().split())
