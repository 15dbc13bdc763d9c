"""Logic, conditionals and NULL. An argument fails only for the rows that reach it."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

import numpy as np
import pyarrow as pa

from shardjoin.semantics.errors import Error
from shardjoin.semantics.expr import Call, Expr, Lambda, Literal, columns_in
from shardjoin.semantics.functions import can_fail, is_deterministic
from shardjoin.shard.batch import Batch, to_array
from shardjoin.shard.functions import vectors
from shardjoin.shard.functions.compiler import on_rows
from shardjoin.shard.functions.registry import Program, Result, form, kernel, numeric
from shardjoin.shard.functions.vectors import Mask, Vector, numbers

_Compile = Callable[[Expr], Program]
# Gives a value for every row, but a meaningful one only where the mask is true; a constant
# gives one row.
_Guarded = Callable[[Batch, Mask], pa.Array]


_SPARSE = 8  # when fewer than one row in so many is wanted, costly work is done on those alone


def _guarded(expr: Expr, compile_: _Compile) -> _Guarded:
    program = compile_(expr)
    if isinstance(expr, Literal):
        value = to_array([expr.value], expr.type)
        return lambda batch, wanted: value
    costly = bool(expr.children) and any(
        c.type.is_string or c.type.elements for c in columns_in(expr)
    )
    if not (costly or can_fail(expr)):
        return lambda batch, wanted: program(batch)
    partial = on_rows(expr, program)
    hopeful = is_deterministic(expr)

    def run(batch: Batch, wanted: Mask) -> pa.Array:
        nonlocal hopeful
        count = np.count_nonzero(wanted)
        if count == batch.rows:
            return program(batch)
        if hopeful and count * _SPARSE > batch.rows:
            try:  # it is quicker to compute every row than to pick some, and few ever fail
                return program(batch)
            except Error:
                hopeful = False
        return vectors.scatter(partial(batch, wanted), wanted, expr.type)

    return run


@form("and or")
def _connective(call: Call, compile_: _Compile) -> Callable[[Batch], Result]:
    operands = [_guarded(arg, compile_) for arg in call.args]
    is_and = call.name == "and"

    def run(batch: Batch) -> Result:
        undecided = np.ones(batch.rows, bool)
        known: Mask | None = None
        for operand in operands:
            array = operand(batch, undecided)
            continues = numbers(array) != 0 if is_and else numbers(array) == 0
            if array.null_count:
                valid = vectors.validity(array)
                continues |= ~valid
                known = valid if known is None else known & valid
            undecided &= continues
            if not undecided.any():
                break
        result = vectors.from_numbers(undecided if is_and else ~undecided, pa.uint8())
        return result if known is None else vectors.with_validity(result, known | ~undecided)

    return run


@numeric("not")
def _not(call: Call, values: Vector) -> Vector:
    return np.asarray(values == 0)


@numeric("xor")
def _xor(call: Call, *conditions: Vector) -> Vector:
    return np.asarray(reduce(np.logical_xor, conditions))


@form("if multiIf")
def _choose(call: Call, compile_: _Compile) -> Callable[[Batch], Result]:
    *cases, otherwise = (_guarded(arg, compile_) for arg in call.args)

    def run(batch: Batch) -> Result:
        remaining = np.ones(batch.rows, bool)
        chosen: list[tuple[Mask, pa.Array]] = []
        for condition, branch in zip(cases[::2], cases[1::2], strict=True):
            holds = vectors.truth(condition(batch, remaining)) & remaining
            if holds.any():
                chosen.append((holds, branch(batch, holds)))
                remaining = remaining & ~holds
        result = otherwise(batch, remaining) if remaining.any() else chosen.pop()[1]
        for holds, values in chosen:
            result = vectors.select(holds, values, result)
        return result

    return run


@form("_let")
def _let(call: Call, compile_: _Compile) -> Callable[[Batch], Result]:
    function = call.args[0]
    assert isinstance(function, Lambda)
    name, value, body = function.parameters[0].id, compile_(call.args[1]), compile_(function.body)
    return lambda batch: body(Batch(batch.arrays | {name: value(batch)}, batch.rows))


@kernel("isNull isNotNull")
def _is_null(call: Call, array: pa.Array) -> Result:
    valid = vectors.validity(array)
    return valid if call.name == "isNotNull" else ~valid


@kernel("assumeNotNull")
def _assume_not_null(call: Call, array: pa.Array) -> Result:
    return vectors.fill_nulls(array, call.type)


@kernel("coalesce ifNull", broadcasts=True)
def _coalesce(call: Call, *arrays: pa.Array) -> Result:
    def first(array: pa.Array, other: pa.Array) -> pa.Array:
        if array.null_count in (0, len(array)):
            return other if array.null_count else array
        return vectors.select(vectors.validity(array), array, other)

    return reduce(first, arrays)
