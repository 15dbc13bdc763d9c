"""Aggregates over whole columns whose groups are known, as merges of parts and arrayReduce need."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa

from shardjoin.semantics.aggregates import aggregate, merging_call
from shardjoin.semantics.expr import AggregateCall, Column
from shardjoin.semantics.types import DataType
from shardjoin.shard.aggregate.combinators import recipe_for
from shardjoin.shard.aggregate.recipe import States
from shardjoin.shard.aggregate.state import GROUP_ID, Groups
from shardjoin.shard.batch import Batch

_recipe = lru_cache(maxsize=256)(recipe_for)


def aggregate_columns(
    call: AggregateCall, inputs: Sequence[pa.Array], group_ids: np.ndarray, group_count: int
) -> pa.Array:
    """The call's result for each group. Rows are taken in their order."""
    arrays = {column.id: array for column, array in zip(call.inputs, inputs, strict=True)}
    states = States({call.name: _recipe(call)})
    groups = Groups(np.array(group_ids, GROUP_ID), group_count)
    states.add(groups, Batch(arrays, len(group_ids)))
    return states.finish(group_count)[call.name]


def merge_column(
    array: pa.Array, type_: DataType, group_ids: np.ndarray, group_count: int
) -> pa.Array:
    """One value for each group, by the function in the type. A type with none keeps the first."""
    return aggregate_columns(merging_call(Column("0", type_)), [array], group_ids, group_count)


def sum_column(
    array: pa.Array, type_: DataType, group_ids: np.ndarray, group_count: int
) -> pa.Array:
    """Each group's sum, wrapped to the column's own type."""
    call = aggregate("sumWithOverflow", [Column("0", type_)])
    return aggregate_columns(call, [array], group_ids, group_count)


def check_states(array: pa.Array, type_: DataType) -> pa.Array:
    """Bytes from outside, once they are seen to be states of an AggregateFunction."""
    call = merging_call(Column("0", type_))
    present = array.drop_null()
    states = States({call.name: _recipe(call)})
    states.add(Groups.separate(len(present)), Batch({"0": present}, len(present)))
    return array
