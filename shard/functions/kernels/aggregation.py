"""Aggregates within one row: each row is a group."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from shardjoin.semantics.aggregates.calls import aggregator_of, over_types
from shardjoin.semantics.aggregates.parameters import to_literals
from shardjoin.semantics.expr import AggregateCall, Call
from shardjoin.semantics.functions.families.aggregation import named_call
from shardjoin.shard.functions.lists import Lists
from shardjoin.shard.functions.registry import Compute, prepared, text_of
from shardjoin.shard.functions.vectors import Vector


@prepared("finalizeAggregation")
def _finalize(call: Call) -> Compute:
    stored = aggregator_of(call.args[0].type)
    merge = over_types(f"{stored.name}Merge", [call.args[0].type], to_literals(stored.parameters))
    return lambda states: _aggregate(merge, [states], np.arange(len(states)), len(states))


@prepared("initializeAggregation")
def _initialize(call: Call) -> Compute:
    named = named_call(text_of(call, 0).decode(), [arg.type for arg in call.args[1:]])
    return lambda _, *args: _aggregate(named, args, np.arange(len(args[0])), len(args[0]))


@prepared("arrayReduce")
def _reduce(call: Call) -> Compute:
    named = named_call(text_of(call, 0).decode(), [arg.type.elements[0] for arg in call.args[1:]])

    def compute(_: pa.Array, *arrays: pa.Array) -> pa.Array:
        lists = Lists.alike(arrays, call.name)
        return _aggregate(named, [each.elements for each in lists], lists[0].rows, len(arrays[0]))

    return compute


def _aggregate(call: AggregateCall, args: Sequence[pa.Array], ids: Vector, count: int) -> pa.Array:
    from shardjoin.shard.aggregate.merging import aggregate_columns  # numba is slow to import

    return aggregate_columns(call, args, ids, count)
