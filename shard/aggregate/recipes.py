"""The recipe of each aggregate function, with no combinators.

A recipe's parts, and their order, are the layout of the function's stored state.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.semantics.aggregates.parameters import from_literals
from shardjoin.semantics.expr import AggregateCall, Column
from shardjoin.semantics.types import DataType, Kind
from shardjoin.shard import wide_integers
from shardjoin.shard.aggregate import value_hashes
from shardjoin.shard.aggregate.cardinality import SampledHashes
from shardjoin.shard.aggregate.centroids import Histogram
from shardjoin.shard.aggregate.choice import Extreme, Outermost, pick
from shardjoin.shard.aggregate.collected import Collected, Keep
from shardjoin.shard.aggregate.events import Funnel, SeenEvents, retention
from shardjoin.shard.aggregate.hyperloglog import HyperLogLog, SketchSize
from shardjoin.shard.aggregate.moments import MOMENT_RECIPES, formula
from shardjoin.shard.aggregate.patterns import EventMatches
from shardjoin.shard.aggregate.quantile_recipes import QUANTILE_RECIPES
from shardjoin.shard.aggregate.recipe import Recipe
from shardjoin.shard.aggregate.series import SERIES_RECIPES
from shardjoin.shard.aggregate.state import StatePart, as_struct
from shardjoin.shard.aggregate.sums import ROWS, Bits, FloatSum, IntegerSum, WideSum
from shardjoin.shard.aggregate.top import Entropy, Frequent
from shardjoin.shard.aggregate.wide_sums import WideIntegerFold
from shardjoin.shard.batch import layout, repeat
from shardjoin.shard.functions import strings
from shardjoin.shard.functions.lists import Lists
from shardjoin.shard.functions.text.writing import to_text


def in_type(array: pa.Array, type_: DataType) -> pa.Array:
    """Numbers, wrapped to the width of a type."""
    return array.cast(layout(type_), safe=False)


def or_default(type_: DataType, array: pa.Array) -> pa.Array:
    if type_.nullable or not array.null_count:
        return array
    return pc.if_else(array.is_valid(), array, repeat(type_.default, type_, len(array)))


def _integer(call: AggregateCall, position: int, default: int) -> int:
    parameters = from_literals(call.parameters)
    return int(parameters[position]) if position < len(parameters) else default


def _wrapped(call: AggregateCall, part: StatePart) -> Recipe:
    return Recipe((part,), lambda totals: in_type(totals, call.type))


def _total(x: Column) -> StatePart:
    kind = x.type.kind
    if wide_integers.is_wide(layout(x.type)):
        return StatePart(WideIntegerFold, (x,), (np.add,))
    if kind in (Kind.DECIMAL, Kind.DATETIME64):
        return StatePart(WideSum, (x,))
    return StatePart(FloatSum if kind is Kind.FLOAT else IntegerSum, (x,))


def _bits(call: AggregateCall, operation: np.ufunc) -> Recipe:
    state = WideIntegerFold if call.type.is_wide_integer else Bits
    return _wrapped(call, StatePart(state, call.args, (operation,)))


def _sum_and_count(call: AggregateCall) -> Recipe:
    return Recipe(
        (_total(*call.args), ROWS),
        lambda *both: as_struct(list(map(in_type, both, call.type.elements))),
    )


def _avg(call: AggregateCall) -> Recipe:
    (x,) = call.args

    def mean(total: np.ndarray, rows: np.ndarray) -> np.ndarray:
        if x.type.is_temporal:
            return np.asarray(np.rint(total / np.maximum(rows, 1)))
        return np.asarray(total / float(10**x.type.scale) / rows)

    recipe = formula(call, mean, _total(x), ROWS)
    if x.type.kind is Kind.UINT:
        return Recipe(recipe.parts, lambda total, rows: recipe.finish(total.view("uint64"), rows))
    return recipe


def _choice(call: AggregateCall, state: type[Extreme | Outermost], from_end: bool) -> Recipe:
    return Recipe((StatePart(state, call.args, (from_end,)),), partial(or_default, call.type))


def _single_value(call: AggregateCall) -> Recipe:
    def finish(least: pa.Array, greatest: pa.Array) -> pa.Array:
        return pc.if_else(pc.equal(least, greatest), least, pa.scalar(None, least.type))

    return Recipe(tuple(StatePart(Extreme, call.args, (end,)) for end in (False, True)), finish)


def _first_fields(rows: pa.Array) -> pa.Array:
    lists = Lists.of(rows)
    return lists.holding(lists.elements.flatten()[0])


def _collected(call: AggregateCall, keep: Keep = Keep.FIRST) -> Recipe:
    return Recipe(
        (StatePart(Collected, call.args, (_integer(call, 0, 0) or None, keep)),), _first_fields
    )


def _latest(call: AggregateCall) -> Recipe:
    """In the order of ClickHouse's ring buffer, where row n has the place n modulo the size."""
    (kept,) = _collected(call, Keep.LAST).parts

    def finish(counts: pa.Array, rows: pa.Array) -> pa.Array:
        lists = Lists.of(_first_fields(rows))
        turned = (lists.positions - np.asarray(counts)[lists.rows]) % lists.sizes[lists.rows]
        return lists.holding(lists.elements.take(lists.offsets[lists.rows] + turned))

    return Recipe((ROWS, kept), finish)


def _concatenated(call: AggregateCall) -> Recipe:
    parameter = str(from_literals(call.parameters)[0]) if call.parameters else ""

    def finish(rows: pa.Array) -> pa.Array:
        lists = Lists.of(rows)
        values, *delimiters = lists.elements.flatten()
        type_ = call.args[0].type.plain
        texts = to_text(values, type_, "UTC") if len(values) else pa.array([], strings.BYTES)
        delimiter = pa.scalar(parameter.encode(errors="surrogateescape"), strings.BYTES)
        if delimiters and len(values):
            delimiter = delimiters[0][0]  # a constant
        return pc.binary_join(lists.holding(texts), delimiter)

    part = StatePart(Collected, call.args, (_integer(call, 1, 0) or None, Keep.FIRST))
    return Recipe((part,), finish)


def _uniq_up_to(call: AggregateCall) -> Recipe:
    most = _integer(call, 0, 5) + 1
    part = StatePart(SampledHashes, call.args)
    return Recipe((part,), lambda counts: in_type(pc.min_element_wise(counts, most), call.type))


def _hll12(call: AggregateCall) -> Recipe:
    options = SketchSize(12, 32, 16), value_hashes.hll12_hash
    return _wrapped(call, StatePart(HyperLogLog, call.args, options))


def _combined(call: AggregateCall) -> Recipe:
    types, precision = [arg.type for arg in call.args], _integer(call, 0, 17)
    is_narrow = call.name == "uniqCombined" and value_hashes.is_number(types)
    size = SketchSize(precision, 32 if is_narrow else 64, 1 << precision - 5 + is_narrow)
    return _wrapped(call, StatePart(HyperLogLog, call.args, (size, value_hashes.combined_hash)))


def _top(call: AggregateCall) -> Recipe:
    wanted, is_approx = _integer(call, 0, 10), call.name.startswith("approx")
    counters = _integer(call, 1, 0) if is_approx else wanted * _integer(call, 1, 3)
    part = StatePart(Frequent, call.args, (wanted, counters))
    has_counts = is_approx or len(call.parameters) == 3
    return Recipe((part,), (lambda items: items) if has_counts else _first_fields)


def _heaviest(call: AggregateCall) -> Recipe:
    def finish(items: pa.Array) -> pa.Array:
        lists = Lists.of(_first_fields(items))
        firsts = np.where(lists.sizes > 0, lists.offsets[:-1], -1)
        return or_default(call.type, pick(lists.elements, firsts))

    return Recipe((StatePart(Frequent, call.args, (1, 0)),), finish)


def _funnel(call: AggregateCall) -> Recipe:
    window, *modes = from_literals(call.parameters)
    return _wrapped(call, StatePart(Funnel, call.args, (window, frozenset(modes))))


def _sequence(call: AggregateCall) -> Recipe:
    most = 1 if call.name == "sequenceMatch" else sys.maxsize
    return _wrapped(
        call, StatePart(EventMatches, call.args, (*from_literals(call.parameters), most))
    )


RECIPES: dict[str, Callable[[AggregateCall], Recipe]] = {
    **dict.fromkeys(("count", "uniqExact"), partial(_wrapped, part=ROWS)),
    "uniq": lambda call: _wrapped(call, StatePart(SampledHashes, call.args)),
    "uniqUpTo": _uniq_up_to,
    "uniqHLL12": _hll12,
    **dict.fromkeys(("uniqCombined", "uniqCombined64"), _combined),
    **dict.fromkeys(("sum", "sumWithOverflow"), lambda call: _wrapped(call, _total(*call.args))),
    "sumCount": _sum_and_count,
    "avg": _avg,
    **dict.fromkeys(("min", "argMin"), partial(_choice, state=Extreme, from_end=False)),
    **dict.fromkeys(("max", "argMax"), partial(_choice, state=Extreme, from_end=True)),
    **dict.fromkeys(
        ("any", "any_respect_nulls"), partial(_choice, state=Outermost, from_end=False)
    ),
    **dict.fromkeys(
        ("anyLast", "anyLast_respect_nulls"), partial(_choice, state=Outermost, from_end=True)
    ),
    "singleValueOrNull": _single_value,
    **dict.fromkeys(("groupArray", "groupUniqArray"), _collected),
    "groupArrayLast": _latest,
    "groupArraySorted": partial(_collected, keep=Keep.LEAST),
    "groupConcat": _concatenated,
    "groupBitAnd": partial(_bits, operation=np.bitwise_and),
    "groupBitOr": partial(_bits, operation=np.bitwise_or),
    "groupBitXor": partial(_bits, operation=np.bitwise_xor),
    **dict.fromkeys(("topK", "topKWeighted", "approx_top_k", "approx_top_sum"), _top),
    "anyHeavy": _heaviest,
    "entropy": lambda call: _wrapped(call, StatePart(Entropy, call.args)),
    "histogram": lambda call: _wrapped(
        call, StatePart(Histogram, call.args, (_integer(call, 0, 0),))
    ),
    "retention": lambda call: Recipe(
        (StatePart(SeenEvents, call.args),), partial(retention, events=len(call.args))
    ),
    "windowFunnel": _funnel,
    **dict.fromkeys(("sequenceMatch", "sequenceCount"), _sequence),
    **SERIES_RECIPES,
    **MOMENT_RECIPES,
    **QUANTILE_RECIPES,
}
