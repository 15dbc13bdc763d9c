"""Lambdas over arrays. The body is evaluated once, on a batch with a row for each element."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from shardjoin.semantics.expr import Call, Expr, Lambda, columns_in
from shardjoin.semantics.types import DataType, Kind
from shardjoin.shard.batch import Batch, layout, to_array
from shardjoin.shard.functions import exact, vectors
from shardjoin.shard.functions.convert import to_floats
from shardjoin.shard.functions.lists import Lists, comparable, ranks
from shardjoin.shard.functions.registry import Program, Result, form
from shardjoin.shard.functions.strings import count_per_row
from shardjoin.shard.functions.vectors import Vector, indices, numbers, truth

# From the call, the first array, and what the lambda gave for each of its elements.
_Finish = Callable[[Call, Lists, pa.Array], Result]


def higher_order(names: str) -> Callable[[_Finish], _Finish]:
    def register(finish: _Finish) -> _Finish:
        form(names)(lambda call, compile_: _program(call, compile_, finish))
        return finish

    return register


def _program(
    call: Call, compile_: Callable[[Expr], Program], finish: _Finish
) -> Callable[[Batch], Result]:
    function = call.args[0] if isinstance(call.args[0], Lambda) else None
    arrays = [compile_(arg) for arg in call.args if arg is not function]
    body = compile_(function.body) if function else None
    captured = columns_in(function) if function else frozenset()

    def run(batch: Batch) -> Result:
        parts = Lists.alike([array(batch) for array in arrays], call.name)
        first = parts[0]
        if function is None or body is None:
            return finish(call, first, first.elements)
        if not len(first.elements):
            return finish(call, first, to_array([], function.type))
        columns = {column.id: vectors.expand(batch[column], first.rows) for column in captured}
        columns |= {p.id: part.elements for p, part in zip(function.parameters, parts, strict=True)}
        return finish(call, first, body(Batch(columns, len(first.elements))))

    return run


def _mapped_type(call: Call) -> DataType:
    first = call.args[0]
    return first.type if isinstance(first, Lambda) else first.type.elements[0]


@higher_order("arrayMap")
def _map(call: Call, lists: Lists, mapped: pa.Array) -> Result:
    return lists.holding(mapped)


@higher_order("arrayFilter")
def _filter(call: Call, lists: Lists, mapped: pa.Array) -> Result:
    return lists.filter(truth(mapped)).to_array()


@higher_order("arrayCount arrayExists arrayAll")
def _count(call: Call, lists: Lists, mapped: pa.Array) -> Result:
    counts = count_per_row(lists.offsets, truth(mapped))
    if call.name == "arrayCount":
        return counts
    return counts > 0 if call.name == "arrayExists" else counts == lists.sizes


@higher_order(
    "arrayFirst arrayLast arrayFirstOrNull arrayLastOrNull arrayFirstIndex arrayLastIndex"
)
def _find(call: Call, lists: Lists, mapped: pa.Array) -> Result:
    places = lists.first_marked(truth(mapped), from_end="Last" in call.name)
    if call.name.endswith("Index"):
        return places + 1
    found = lists.elements.take(indices((lists.offsets[:-1] + places)[places >= 0]))
    return vectors.scatter(found, places >= 0, call.type)


def _order(call: Call, lists: Lists, keys: pa.Array, descending: bool) -> Vector:
    return np.lexsort((ranks(comparable(keys, _mapped_type(call)), descending), lists.rows))


@higher_order("arraySort arrayReverseSort")
def _sort(call: Call, lists: Lists, mapped: pa.Array) -> Result:
    order = _order(call, lists, mapped, descending=call.name == "arrayReverseSort")
    return lists.holding(lists.elements.take(indices(order)))


@higher_order("arrayMin arrayMax")
def _extreme(call: Call, lists: Lists, mapped: pa.Array) -> Result:
    filled = lists.sizes > 0
    best = _order(call, lists, mapped, descending=call.name == "arrayMax")[
        lists.offsets[:-1][filled]
    ]
    return vectors.scatter(mapped.take(indices(best)), filled, call.type)


def summable(call: Call, mapped: pa.Array) -> Vector:
    values, kind = numbers(mapped), _mapped_type(call).kind
    if kind is Kind.DECIMAL or values.dtype == object:
        return exact.holding(exact.magnitude(values) * len(values), values)[0]
    return values.astype({Kind.FLOAT: np.float64, Kind.INT: np.int64}.get(kind, np.uint64))


@higher_order("arraySum arrayAvg arrayProduct")
def _total(call: Call, lists: Lists, mapped: pa.Array) -> Result:
    values, type_ = summable(call, mapped), _mapped_type(call)
    if call.name == "arrayProduct":
        products = np.ones(len(lists.sizes))
        np.multiply.at(products, lists.rows, to_floats(values, type_))
        return products * (lists.sizes > 0)
    totals = np.zeros(len(lists.sizes), values.dtype)
    np.add.at(totals, lists.rows, values)
    if call.name == "arraySum":
        return totals
    counts = np.maximum(lists.sizes, 1)
    if type_.kind is Kind.DECIMAL:
        return to_floats(exact.divide(totals, counts), type_)
    return np.asarray(totals / counts)


@higher_order("arrayCumSum")
def _running_total(call: Call, lists: Lists, mapped: pa.Array) -> Result:
    values = summable(call, mapped).copy()
    # Rows of one size are summed together, each on its own, so floats round as in one pass.
    for size in np.unique(lists.sizes):
        places = lists.offsets[:-1][lists.sizes == size, None] + np.arange(size)
        values[places] = np.cumsum(values[places], axis=1)
    return lists.holding(vectors.from_numbers(values, layout(call.type.elements[0])))
