"""The recipes of the quantile functions, which differ in their state and share their finish."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.semantics.aggregates.parameters import from_literals
from shardjoin.semantics.expr import AggregateCall
from shardjoin.semantics.types import DataType, Kind
from shardjoin.shard.aggregate.bins import BinnedQuantiles
from shardjoin.shard.aggregate.centroids import DigestQuantiles
from shardjoin.shard.aggregate.quantiles import Method, Quantiles
from shardjoin.shard.aggregate.recipe import Recipe
from shardjoin.shard.aggregate.state import AggregateState, StatePart
from shardjoin.shard.aggregate.sums import ROWS
from shardjoin.shard.aggregate.weighted import (
    BFloat16Quantiles,
    LogarithmicQuantiles,
    TimingQuantiles,
    WeightedQuantiles,
)
from shardjoin.shard.batch import layout, repeat, to_array
from shardjoin.shard.keys.words import fits_word

# By the ending of the functions' names.
_STATES: dict[str, Callable[..., AggregateState]] = {
    **dict.fromkeys(("", "Deterministic", "TDigest", "TDigestWeighted"), BinnedQuantiles),
    **{method.value: partial(Quantiles, method=method) for method in Method},
    "ExactWeighted": WeightedQuantiles,
    **dict.fromkeys(("BFloat16", "BFloat16Weighted"), BFloat16Quantiles),
    **dict.fromkeys(("Timing", "TimingWeighted"), TimingQuantiles),
    "DD": LogarithmicQuantiles,
}
_ZERO_FOR_NO_ROWS = ("Exact", "ExactLow", "ExactHigh", "ExactWeighted")  # in an array


def _quantiles(ending: str, call: AggregateCall) -> Recipe:
    parameters = tuple(map(float, from_literals(call.parameters)))
    accuracy, levels = (parameters[:1], parameters[1:]) if ending == "DD" else ((), parameters)
    levels, several = levels or (0.5,), call.type.kind is Kind.ARRAY
    type_ = call.type.elements[0] if several else call.type.plain
    has_nan = type_.kind is Kind.FLOAT and not (several and ending in _ZERO_FOR_NO_ROWS)

    def finish(rows: pa.Array, *estimates: pa.Array) -> pa.Array:
        """At each level, the first estimate that there is."""
        empty = repeat(np.nan if has_nan else type_.default, type_, len(rows))
        by_level = zip(*(estimate.flatten() for estimate in estimates), strict=True)
        columns = [pc.coalesce(*(_cut_to(type_, e) for e in found), empty) for found in by_level]
        if not several:
            return columns[0]
        order = np.arange(len(levels) * len(rows)).reshape(len(levels), -1).T.ravel()
        offsets = np.arange(len(rows) + 1) * len(levels)
        return pa.LargeListArray.from_arrays(offsets, pa.concat_arrays(columns).take(order))

    args = call.args[:1] if ending == "Deterministic" else call.args  # it needs no seed here
    states = [DigestQuantiles] * ending.startswith("TDigest") + [_STATES[ending]]
    # Only a Nullable result needs the rows, but quantile and quantiles must store the same state.
    return Recipe(
        (ROWS, *(StatePart(state, args, (levels, *accuracy)) for state in states)), finish
    )


def _cut_to(type_: DataType, column: pa.Array) -> pa.Array:
    """An estimate as a time or a decimal is cut towards zero."""
    if not fits_word(layout(type_)) and pa.types.is_floating(column.type):
        return to_array(
            [None if value is None else int(value) for value in column.to_pylist()], type_
        )
    return column.cast(layout(type_), safe=False)


QUANTILE_RECIPES = {
    stem + ending: partial(_quantiles, ending)
    for stem in ("quantile", "quantiles")
    for ending in _STATES
}
