"""Turns an expression into a function of a batch, once. NULLs and constants are handled here."""

from __future__ import annotations

import copy
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import reduce

import numpy as np
import pyarrow as pa

from shardjoin.plan.dictionary import DictionaryLookup
from shardjoin.semantics.errors import Error, not_implemented
from shardjoin.semantics.expr import Call, Column, Expr, Lambda, Literal, columns_in
from shardjoin.semantics.functions.calls import call_can_fail, expand, function_of, is_deterministic
from shardjoin.semantics.types import Kind
from shardjoin.shard.batch import Batch, layout, to_array, to_values
from shardjoin.shard.functions import vectors
from shardjoin.shard.functions.registry import FORMS, KERNELS, Compute, Program, Result
from shardjoin.shard.functions.size_limit import check_held
from shardjoin.shard.functions.vectors import Mask, broadcast

_ONE_ROW = Batch({}, 1)
_PYTHON_BYTES = 10  # that a literal takes for each byte of an array
# By identity, for as long as the expression lives: to hash it would walk the tree for each batch.
_PROGRAMS: dict[int, Program] = {}
_ARRAYS: dict[int, pa.Array] = {}  # of literals, likewise


def evaluate(expr: Expr, batch: Batch) -> pa.Array:
    """The expression's value for each row, in the layout of its type."""
    if isinstance(expr, Column):
        return batch[expr]
    if not batch.rows:
        return to_array([], expr.type)
    with np.errstate(all="ignore"):  # SQL's floats overflow and divide by zero quietly
        program = _PROGRAMS.get(id(expr))
        if program is None:
            program = _PROGRAMS[id(expr)] = compile_expr(copy.copy(expr))
            weakref.finalize(expr, _PROGRAMS.pop, id(expr), None)
        return program(batch)


def evaluate_mask(expr: Expr, batch: Batch) -> pa.BooleanArray:
    """Where a condition holds. It has no NULL."""
    values = evaluate(expr, batch)
    is_plain = isinstance(values, pa.UInt8Array) and not values.null_count  # packs as it is
    return vectors.to_bits(vectors.numbers(values) if is_plain else vectors.truth(values))


def compile_expr(expr: Expr) -> Program:
    """The program must not be given an empty batch."""
    return _compile(folded(expr))


def on_rows(expr: Expr, program: Program) -> Callable[[Batch, Mask], pa.Array]:
    """The program, run only on the rows where a mask is true."""
    columns = columns_in(expr)

    def run(batch: Batch, mask: Mask) -> pa.Array:
        rows = batch.select(columns).filter(vectors.to_bits(mask))
        return program(rows) if rows.rows else to_array([], expr.type)

    return run


def folded(expr: Expr) -> Expr:
    """With each constant part as a literal, as far as those fit in memory together."""
    done: dict[int, Expr] = {}  # by identity: an alias puts one part in many places
    held = 0

    def fold(part: Expr) -> Expr:
        nonlocal held
        if not part.children or id(part) in done:
            return done.get(id(part), part)
        done[id(part)] = new = part.with_children(tuple(map(fold, part.children)))
        if isinstance(new, Call) and all(map(_is_known, new.args)) and is_deterministic(new):
            with suppress(Error):  # it is raised again if a row gets as far as this
                value = _compile(new)(_ONE_ROW)
                nbytes = value.nbytes * (_PYTHON_BYTES if new.type.elements else 1)
                check_held(held + nbytes, "The constants of an expression")
                held += nbytes
                done[id(part)] = Literal(to_values(value)[0], new.type)
        return done[id(part)]

    return fold(expr)


def _array_of(literal: Literal) -> pa.Array:
    """A large one is made once, wherever the literal stands."""
    if (array := _ARRAYS.get(id(literal))) is None:
        array = to_array([literal.value], literal.type)
        if may_be_large(literal):
            _ARRAYS[id(literal)] = array
            weakref.finalize(literal, _ARRAYS.pop, id(literal), None)
    return array


def _is_known(expr: Expr) -> bool:
    return isinstance(expr, Literal) or (isinstance(expr, Lambda) and not columns_in(expr))


def _compile(expr: Expr) -> Program:
    if expr.type.is_opaque:
        if isinstance(expr, Call):
            function_of(expr)
        raise not_implemented(f"Type {expr.type}")
    if isinstance(expr, Column):
        return lambda batch: batch[expr]
    if isinstance(expr, Literal):
        value = _array_of(expr)
        return lambda batch: broadcast(value, batch.rows)
    if isinstance(expr, DictionaryLookup):
        if expr.rows is None:
            raise not_implemented(f"Reading the dictionary {expr.dictionary} here")
        look_up, keys = expr.rows.prepare(expr), [_compile(arg) for arg in expr.args]
        return lambda batch: look_up([key(batch) for key in keys])
    assert isinstance(expr, Call)
    return _once_for_each_word(expr, _compile_function(expr))


def _once_for_each_word(call: Call, program: Program) -> Program:
    """A number that comes of one text column alone is computed on that column's dictionary."""
    column, *others = [arg for arg in call.args if not isinstance(arg, Literal)] or [call]
    if others or not (isinstance(column, Column) and column.type.is_string and call.type.is_number):
        return program
    if call_can_fail(call) or not is_deterministic(call):  # a word may be in none of the rows
        return program
    return lambda batch: batch.by_word(column, program)


def _compile_function(expr: Call) -> Program:
    if expr.name in FORMS:
        constants = (arg for arg in expr.args if isinstance(arg, Literal) and may_be_large(arg))
        check_held(sum(_array_of(arg).nbytes for arg in constants), f"The arguments of {expr.name}")
        run, arrow_type = FORMS[expr.name](expr, _compile), layout(expr.type)
        return lambda batch: _as_array(run(batch), arrow_type, batch.rows)
    return _compile_call(expr)


def _compile_call(call: Call) -> Program:
    function = function_of(call)
    constants = [i for i, p in enumerate(function.parameters[: len(call.args)]) if p.constant]
    if function.strict and any(_is_null(arg, call.type.nullable) for arg in call.args):
        return _compile(Literal(call.type.default, call.type))
    if function.is_formula:
        apply, broadcasts = _formula(call), True
    else:
        apply, broadcasts = _kernel(call, constants), KERNELS[call.name].broadcasts
    if function.strict and any(arg.type.nullable for arg in call.args):
        apply = _skipping_nulls(call, apply)
    operands = [_operand(arg, broadcasts or i in constants) for i, arg in enumerate(call.args)]
    if not any(may_be_large(arg) for arg in call.args):
        return lambda batch: apply([operand(batch) for operand in operands], batch.rows)
    return lambda batch: apply(list(_within_limit(call, operands, batch)), batch.rows)


def may_be_large(expr: Expr) -> bool:
    return not isinstance(expr, Column) and (expr.type.is_string or bool(expr.type.elements))


def _within_limit(call: Call, operands: Sequence[Program], batch: Batch) -> Iterator[pa.Array]:
    """Stops strings and arrays that grow from call to call, or that add up over many arguments."""
    total = 0
    for arg, operand in zip(call.args, operands, strict=True):
        array = operand(batch)
        total += array.nbytes if may_be_large(arg) else 0
        check_held(total, f"The arguments of {call.name}")
        yield array


_Apply = Callable[[Sequence[pa.Array], int], pa.Array]


def _is_null(expr: Expr, typed_too: bool) -> bool:
    is_typed_null = isinstance(expr, Literal) and expr.value is None
    return expr.type.kind is Kind.NOTHING or (typed_too and is_typed_null)


def _operand(expr: Expr, one_row: bool) -> Program:
    program = _compile(expr)
    if one_row and isinstance(expr, Literal):
        value = program(_ONE_ROW)
        return lambda batch: value
    return program


def _kernel(call: Call, constants: Sequence[int]) -> _Apply:
    for index in constants:
        if not isinstance(call.args[index], Literal):
            _compile(call.args[index])(_ONE_ROW)  # raises what kept it from being folded
    compute: Compute = KERNELS[call.name].prepare(call)
    arrow_type = layout(call.type)
    return lambda arrays, rows: _as_array(compute(*arrays), arrow_type, rows)


def _formula(call: Call) -> _Apply:
    body = compile_expr(expand(call))
    ids = [column.id for column in columns_in(expand(call))]
    return lambda arrays, rows: body(Batch({i: broadcast(arrays[int(i)], rows) for i in ids}, rows))


def _skipping_nulls(call: Call, apply: _Apply) -> _Apply:
    types = [arg.type.plain for arg in call.args]
    if not call.type.nullable:  # an array or a tuple: ClickHouse computes it from the default
        return lambda arrays, rows: apply(list(map(vectors.fill_nulls, arrays, types)), rows)
    harmless = not call_can_fail(call)  # then what lies under a NULL may be computed with

    def run(arrays: Sequence[pa.Array], rows: int) -> pa.Array:
        masks = [vectors.validity(array) for array in arrays if array.null_count]
        if not masks:
            return apply(arrays, rows)
        valid = reduce(np.logical_and, masks)
        if harmless:
            result = apply(list(map(vectors.with_stand_ins, arrays, types)), rows)
            return vectors.with_validity(result, valid)
        bits = vectors.to_bits(valid)
        kept = [array.filter(bits) if len(array) == rows else array for array in arrays]
        result = apply(kept, bits.true_count) if bits.true_count else to_array([], call.type)
        return vectors.scatter(result, valid, call.type)

    return run


def _as_array(result: Result, arrow_type: pa.DataType, rows: int) -> pa.Array:
    return broadcast(vectors.in_layout(result, arrow_type), rows)
