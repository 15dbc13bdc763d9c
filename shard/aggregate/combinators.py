"""The recipe of any call: its function's, inside those of its combinators."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.semantics.aggregates import aggregate, skips_nulls, unwrap
from shardjoin.semantics.errors import not_implemented
from shardjoin.semantics.expr import AggregateCall, Column
from shardjoin.semantics.types import DataType, Kind, key_and_value
from shardjoin.shard.aggregate.distinct import Distinct
from shardjoin.shard.aggregate.nested import (
    Flattened,
    Keyed,
    Positional,
    Resumed,
    Unfinished,
    Wrapper,
)
from shardjoin.shard.aggregate.recipe import Recipe, Selection
from shardjoin.shard.aggregate.recipes import RECIPES, in_type, or_default
from shardjoin.shard.aggregate.state import StatePart, as_struct
from shardjoin.shard.aggregate.sums import ROWS, as_floats
from shardjoin.shard.batch import repeat
from shardjoin.shard.functions.lists import Lists

_ALWAYS_DISTINCT = ("uniqExact", "groupUniqArray")
_WRAPPERS = {"State": Unfinished, "SimpleState": Wrapper, "Merge": Resumed, "Array": Flattened}
# Functions of an array of keys and arrays of values, and what they do with each key's values.
_BY_KEY = {
    "sumMappedArrays": "sum",
    "sumMapWithOverflow": "sum",
    "minMappedArrays": "min",
    "maxMappedArrays": "max",
}


def is_distinct(call: AggregateCall) -> bool:
    return bool(call.args) and (call.distinct or call.name in _ALWAYS_DISTINCT)


def selection_of(call: AggregateCall) -> Selection:
    typed = (arg for arg in call.args if arg.type.kind is not Kind.DYNAMIC)  # its NULL is a value
    nullable = [arg for arg in typed if arg.type.default is None and skips_nulls(call)]
    return Selection(frozenset(nullable), call.condition)


def recipe_for(call: AggregateCall, rows_differ: bool = False) -> Recipe:
    """`rows_differ` promises that no group gets the same arguments twice."""
    if call.type.is_opaque:
        raise not_implemented(f"Aggregate function {call.name}")
    if any(arg.type.kind is Kind.NOTHING for arg in call.args):
        return Recipe((ROWS,), lambda rows: repeat(call.type.default, call.type, len(rows)))
    needs_null = call.type.nullable
    if wrapped := unwrap(call):
        recipe = _around(call, *wrapped)
        needs_null &= not wrapped[1].type.nullable
    elif call.name in _BY_KEY:
        recipe = _by_key(call)
    elif call.name in RECIPES:
        recipe = RECIPES[call.name](call)
    else:
        raise not_implemented(f"Aggregate function {call.name}")
    if is_distinct(call) and not rows_differ:
        recipe = _over_distinct(recipe, call)
    if needs_null:
        recipe = _default_for_no_rows(recipe, call.type)
    return replace(recipe, selection=selection_of(call))


def _around(call: AggregateCall, combinator: str, inner: AggregateCall) -> Recipe:
    recipe = recipe_for(inner)
    if combinator == "OrDefault":
        return _default_for_no_rows(_whole(StatePart(Wrapper, call.args, (recipe,))), call.type)
    if combinator == "Map":
        return _whole(StatePart(Keyed, call.args, (key_and_value(call.type)[0], (recipe,))))
    if combinator == "ForEach":
        return Recipe((StatePart(Positional, call.args, (recipe,)),), _without_keys)
    return _whole(StatePart(_WRAPPERS[combinator], call.args, (recipe,)))


def _whole(part: StatePart) -> Recipe:
    return Recipe((part,), lambda result: result)


def _without_keys(entries: pa.Array) -> pa.Array:
    lists = Lists.of(entries)
    return lists.holding(lists.elements.flatten()[1])


def _over_distinct(recipe: Recipe, call: AggregateCall) -> Recipe:
    part = StatePart(Distinct, call.args, (recipe.parts,))
    return Recipe((part,), lambda results: recipe.finish(*results.flatten()))


def _default_for_no_rows(recipe: Recipe, type_: DataType) -> Recipe:
    def finish(rows: pa.Array, *results: pa.Array) -> pa.Array:
        finished = recipe.finish(*results)
        nulled = pc.if_else(pc.greater(rows, 0), finished, pa.scalar(None, finished.type))
        return or_default(type_, nulled)

    return Recipe((ROWS, *recipe.parts), finish)


def _by_key(call: AggregateCall) -> Recipe:
    """sumMap and its kin, over arrays. A key with no sum but zeros or NULLs is left out."""
    name, first = _BY_KEY[call.name], call.args[0].type
    arrays = first.elements if first.kind is Kind.TUPLE else [arg.type for arg in call.args]
    inputs = [Column(str(n), array.elements[0]) for n, array in enumerate(arrays[1:])]
    recipes = tuple(recipe_for(aggregate(name, [column])) for column in inputs)
    key, *results = (array.elements[0] for array in call.type.elements)

    def finish(entries: pa.Array) -> pa.Array:
        lists = Lists.of(entries)
        keys, *found = lists.elements.flatten()
        columns = [or_default(t, in_type(a, t)) for a, t in zip(found, results, strict=True)]
        lists = Lists(lists.offsets, as_struct([keys, *columns]))
        if name == "sum":
            kept = [
                np.asarray(sums.is_valid()) if column.type.nullable else as_floats(sums) != 0
                for sums, column in zip(found, inputs, strict=True)
            ]
            lists = lists.filter(np.logical_or.reduce(kept))
        return as_struct([lists.holding(column) for column in lists.elements.flatten()])

    return Recipe((StatePart(Keyed, call.args, (key, recipes)),), finish)
