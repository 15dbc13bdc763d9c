"""IN with a list. The set is prepared once, not for each batch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.semantics import functions
from shardjoin.semantics.expr import Call, Column, Expr, Literal
from shardjoin.semantics.types import DataType, Kind, Value
from shardjoin.shard.batch import Batch, to_array, to_values
from shardjoin.shard.functions import strings, substrings, vectors
from shardjoin.shard.functions.registry import Program, Result, constant_of, form
from shardjoin.shard.functions.vectors import Mask, unsigned

Test = Callable[[pa.Array], Mask]

_FEW = 8  # up to here, one comparison for each member is the quickest
_DENSE_SPAN = 1 << 22
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@form("in notIn nullIn notNullIn")
def _in(call: Call, compile_: Callable[[Expr], Program]) -> Callable[[Batch], Result]:
    needle = Column("_needle", replace(call.args[0].type, low_cardinality=False))
    matches_null = call.name in ("nullIn", "notNullIn")
    # Items that were folded since the call was built take the needle's type now.
    checked = functions.call(
        "nullIn" if matches_null else "in", needle, *call.args[1:], zone=call.zone
    )
    items = checked.children[1:]
    contains = set_of([item.value for item in items if isinstance(item, Literal)], needle.type)
    equal = "isNotDistinctFrom" if matches_null else "equals"
    varying = (item for item in items if not isinstance(item, Literal))
    others = [compile_(functions.call(equal, needle, item, zone=call.zone)) for item in varying]
    program = compile_(call.args[0])

    def run(batch: Batch) -> Result:
        values = program(batch)
        found = contains(values)
        for other in others:
            found |= vectors.truth(other(Batch(batch.arrays | {needle.id: values}, batch.rows)))
        result = vectors.from_numbers(~found if "not" in call.name else found, pa.uint8())
        if values.null_count and not matches_null:
            return vectors.with_validity(result, vectors.validity(values))
        return result

    return run


@form("_inSet")
def _in_set(call: Call, compile_: Callable[[Expr], Program]) -> Callable[[Batch], Result]:
    members, program = constant_of(call, 1), compile_(call.args[0])
    assert isinstance(members, tuple)
    contains = set_of(members, replace(call.args[0].type, low_cardinality=False))

    def run(batch: Batch) -> Result:
        values = program(batch)
        result = vectors.from_numbers(contains(values), pa.uint8())
        return (
            vectors.with_validity(result, vectors.validity(values)) if values.null_count else result
        )

    return run


def set_of(members: Sequence[Value], type_: DataType) -> Test:
    """A test of which values are among the members. NULL is a value like any other."""
    if type_.kind is Kind.TUPLE and members:
        return _tuples(members, type_)
    if type_.elements or type_.kind is Kind.NOTHING or not members:
        known = frozenset(members)
        return lambda array: np.array([value in known for value in to_values(array)], bool)
    present = pc.unique(to_array([member for member in members if member is not None], type_))
    test = _numbers(present) if vectors.is_numeric(present) and len(present) else _others(present)
    has_null = None in members

    def contains(array: pa.Array) -> Mask:
        found = test(array)
        return np.where(vectors.validity(array), found, has_null) if array.null_count else found

    return contains


def _others(members: pa.Array) -> Test:
    if members.type == strings.BYTES and 0 < len(members) <= _FEW // 2:
        texts = members.to_pylist()
        return lambda array: reduce(np.logical_or, (substrings.equals(array, t) for t in texts))
    options = pc.SetLookupOptions(members)
    return lambda array: vectors.from_bits(pc.is_in(array, options=options))


def _numbers(array: pa.Array) -> Test:
    members = np.sort(unsigned(array))  # floats match by their bits, as join keys do
    if len(members) <= _FEW:
        return lambda values: reduce(np.logical_or, map(unsigned(values).__eq__, members))
    lowest, span = members[0], int(members[-1]) - int(members[0]) + 1
    if span <= _DENSE_SPAN:
        table = np.zeros(span + 1, bool)
        table[members - lowest] = True
        beyond = np.uint64(span)
        return lambda values: table.take(
            np.minimum(unsigned(values) - lowest, beyond).view(np.int64)
        )
    # A sparse table of hashes turns most values away, and a search settles the others.
    shift = np.uint64(64 - min(len(members).bit_length() + 6, 26))
    table = np.zeros(1 << 64 - int(shift), bool)
    table[members * _GOLDEN >> shift] = True

    def contains(values: pa.Array) -> Mask:
        keys = unsigned(values)
        found: Mask = table.take((keys * _GOLDEN >> shift).view(np.int64))
        candidates = keys[found]
        found[found] = members[np.searchsorted(members[:-1], candidates)] == candidates
        return found

    return contains


def _tuples(members: Sequence[Value], type_: DataType) -> Test:
    """Each field narrows down the rows, and the few that remain are looked up whole."""
    rows = [member for member in members if isinstance(member, tuple)]
    tests = [set_of([row[i] for row in rows], field) for i, field in enumerate(type_.elements)]
    known = frozenset(rows)

    def contains(array: pa.Array) -> Mask:
        found = np.ones(len(array), bool)
        for i, test in enumerate(tests):
            found &= test(array.field(i))
        found[found] = [row in known for row in to_values(array.filter(vectors.to_bits(found)))]
        return found

    return contains
