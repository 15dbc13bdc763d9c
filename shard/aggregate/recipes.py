"""Each aggregate function as the states that it needs and a way to finish from them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.semantics.errors import not_implemented
from shardjoin.semantics.expr import AggregateCall, Column
from shardjoin.semantics.functions.aggregates import level, skips_nulls
from shardjoin.semantics.types import DataType, Kind
from shardjoin.shard.aggregate.choice import Extreme, Outermost
from shardjoin.shard.aggregate.distinct import Distinct
from shardjoin.shard.aggregate.kept import Collected
from shardjoin.shard.aggregate.quantiles import Method, Quantiles
from shardjoin.shard.aggregate.state import Part
from shardjoin.shard.aggregate.sums import Bits, Count, FloatSum, IntegerSum, WideSum, as_floats
from shardjoin.shard.batch import Batch, layout, repeat

_COUNT = Part(Count)


@dataclass(frozen=True)
class Recipe:
    parts: tuple[Part, ...]
    finish: Callable[..., pa.Array]  # given the parts' results


@dataclass(frozen=True)
class Selection:
    """The rows that an aggregate sees: where its -If holds and no argument is NULL."""

    present: frozenset[Column]
    condition: Column | None

    @classmethod
    def of(cls, call: AggregateCall) -> Selection:
        nullable = [arg for arg in call.args if arg.type.default is None and skips_nulls(call)]
        return cls(frozenset(nullable), call.condition)

    def mask(self, batch: Batch) -> pa.BooleanArray | None:
        """None if it selects every row."""
        masks = [batch[column].is_valid() for column in self.present if batch[column].null_count]
        if self.condition is not None:
            masks.append(batch[self.condition].cast(pa.bool_()).fill_null(False))
        return reduce(pc.and_, masks) if masks else None


def is_distinct(call: AggregateCall) -> bool:
    return bool(call.args) and (call.distinct or call.name in _ALWAYS_DISTINCT)


def recipe_for(call: AggregateCall, rows_differ: bool = False) -> Recipe:
    """`rows_differ` promises that no group gets the same arguments twice."""
    if call.name not in _RECIPES:
        raise not_implemented(f"Aggregate function {call.name}")
    if any(arg.type.kind is Kind.NOTHING for arg in call.args):
        return Recipe((_COUNT,), lambda rows: repeat(call.type.default, call.type, len(rows)))
    recipe = _RECIPES[call.name](call)
    if is_distinct(call) and not rows_differ:
        recipe = _over_distinct(recipe, call)
    return _null_for_no_rows(recipe) if call.type.nullable else recipe


def _over_distinct(recipe: Recipe, call: AggregateCall) -> Recipe:
    part = Part(Distinct, call.args, (recipe.parts,))
    return Recipe((part,), lambda results: recipe.finish(*results.flatten()))


def _null_for_no_rows(recipe: Recipe) -> Recipe:
    def finish(rows: pa.Array, *results: pa.Array) -> pa.Array:
        finished = recipe.finish(*results)
        return pc.if_else(pc.greater(rows, 0), finished, pa.scalar(None, finished.type))

    return Recipe((_COUNT, *recipe.parts), finish)


def _wrapped(call: AggregateCall, part: Part) -> Recipe:
    return Recipe((part,), lambda totals: totals.cast(layout(call.type), safe=False))


def _formula(call: AggregateCall, formula: Callable[..., np.ndarray], *parts: Part) -> Recipe:
    """A function of sums that are read as floats."""

    def finish(*sums: pa.Array) -> pa.Array:
        with np.errstate(all="ignore"):
            return pa.array(formula(*map(as_floats, sums))).cast(layout(call.type), safe=False)

    return Recipe(parts, finish)


def _total(x: Column) -> Part:
    kind = x.type.kind
    if kind in (Kind.DECIMAL, Kind.DATETIME64):
        return Part(WideSum, (x,))
    return Part(FloatSum if kind is Kind.FLOAT else IntegerSum, (x,))


def _avg(call: AggregateCall) -> Recipe:
    (x,) = call.args

    def mean(total: np.ndarray, rows: np.ndarray) -> np.ndarray:
        if x.type.is_temporal:
            return np.asarray(np.rint(total / np.maximum(rows, 1)))
        return np.asarray(total / float(10**x.type.scale) / rows)

    recipe = _formula(call, mean, _total(x), _COUNT)
    if x.type.kind is Kind.UINT:
        return Recipe(recipe.parts, lambda total, rows: recipe.finish(total.view("uint64"), rows))
    return recipe


def _product(*factors: Column) -> Part:
    return Part(FloatSum, factors)


def _covariance(call: AggregateCall, sample: bool, root: bool = False) -> Recipe:
    """With one argument, the variance."""
    x, y = call.args[0], call.args[-1]

    def formula(n: np.ndarray, sx: np.ndarray, sy: np.ndarray, sxy: np.ndarray) -> np.ndarray:
        spread = np.where(n > sample, (sxy - sx * sy / n) / (n - sample), np.nan)
        if len(call.args) == 1:
            spread = np.maximum(spread, 0)  # rounding can take it below
        return np.sqrt(spread) if root else spread

    return _formula(call, formula, _COUNT, _product(x), _product(y), _product(x, y))


def _corr(call: AggregateCall) -> Recipe:
    x, y = call.args
    return _formula(
        call,
        lambda n, sx, sy, sxy, sxx, syy: (
            (n * sxy - sx * sy) / np.sqrt((n * sxx - sx * sx) * (n * syy - sy * sy))
        ),
        *(_COUNT, _product(x), _product(y), _product(x, y), _product(x, x), _product(y, y)),
    )


def _choice(call: AggregateCall, state: type[Extreme | Outermost], from_end: bool) -> Recipe:
    return Recipe((Part(state, call.args, (from_end,)),), partial(_or_default, call.type))


def _or_default(type_: DataType, array: pa.Array) -> pa.Array:
    if type_.nullable or not array.null_count:
        return array
    return pc.if_else(array.is_valid(), array, repeat(type_.default, type_, len(array)))


def _collected(call: AggregateCall) -> Recipe:
    limit = call.parameters[0].value if call.parameters else None
    return Recipe((Part(Collected, call.args, (limit,)),), lambda lists: lists)


def _quantiles(call: AggregateCall, method: Method) -> Recipe:
    levels = tuple(map(level, call.parameters)) or (0.5,)
    type_ = call.type.elements[0] if call.type.kind is Kind.ARRAY else call.type.plain

    def finish(by_level: pa.Array) -> pa.Array:
        has_nan = method is Method.INTERPOLATED or call.type.kind is not Kind.ARRAY
        empty = np.nan if type_.kind is Kind.FLOAT and has_nan else 0
        columns = [column.fill_null(empty) for column in by_level.flatten()]
        if call.type.kind is not Kind.ARRAY:
            return columns[0]
        order = np.arange(len(levels) * len(by_level)).reshape(len(levels), -1).T.ravel()
        offsets = np.arange(len(by_level) + 1) * len(levels)
        return pa.LargeListArray.from_arrays(offsets, pa.concat_arrays(columns).take(order))

    return Recipe((Part(Quantiles, call.args, (method, levels)),), finish)


_COUNTERS = ("uniqExact", "uniq", "uniqHLL12", "uniqCombined", "uniqCombined64")
_ALWAYS_DISTINCT = (*_COUNTERS, "groupUniqArray")
_RECIPES: dict[str, Callable[[AggregateCall], Recipe]] = {
    **dict.fromkeys(("count", *_COUNTERS), partial(_wrapped, part=_COUNT)),
    "sum": lambda call: _wrapped(call, _total(*call.args)),
    "avg": _avg,
    "avgWeighted": lambda call: _formula(
        call, np.divide, _product(*call.args), _product(call.args[1])
    ),
    **dict.fromkeys(("min", "argMin"), partial(_choice, state=Extreme, from_end=False)),
    **dict.fromkeys(("max", "argMax"), partial(_choice, state=Extreme, from_end=True)),
    **dict.fromkeys(
        ("any", "any_respect_nulls"), partial(_choice, state=Outermost, from_end=False)
    ),
    **dict.fromkeys(
        ("anyLast", "anyLast_respect_nulls"), partial(_choice, state=Outermost, from_end=True)
    ),
    **{
        stem + method.value: partial(_quantiles, method=method)
        for stem in ("quantile", "quantiles")
        for method in Method
    },
    **dict.fromkeys(("varPop", "covarPop"), partial(_covariance, sample=False)),
    **dict.fromkeys(("varSamp", "covarSamp"), partial(_covariance, sample=True)),
    "stddevPop": partial(_covariance, sample=False, root=True),
    "stddevSamp": partial(_covariance, sample=True, root=True),
    "corr": _corr,
    **dict.fromkeys(("groupArray", "groupUniqArray"), _collected),
    "groupBitAnd": lambda call: _wrapped(call, Part(Bits, call.args, (np.bitwise_and,))),
    "groupBitOr": lambda call: _wrapped(call, Part(Bits, call.args, (np.bitwise_or,))),
    "groupBitXor": lambda call: _wrapped(call, Part(Bits, call.args, (np.bitwise_xor,))),
}
