"""Tuples, random values, and functions that are called for their effects."""

from __future__ import annotations

import time
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Call, Expr
from shardjoin.shard.batch import Batch, layout
from shardjoin.shard.functions import strings
from shardjoin.shard.functions.lists import as_counts
from shardjoin.shard.functions.registry import (
    Program,
    Result,
    constant_of,
    form,
    integer_of,
    kernel,
    text_of,
)
from shardjoin.shard.functions.size_limit import check_size
from shardjoin.shard.functions.vectors import numbers

MAX_SLEEP_SECONDS = 3  # for one block, as in ClickHouse


@kernel("tuple")
def _tuple(call: Call, *arrays: pa.Array) -> Result:
    return pa.StructArray.from_arrays(arrays, fields=list(layout(call.type)))


@kernel("tupleElement")
def _tuple_element(call: Call, array: pa.Array, position: pa.Array) -> Result:
    return array.field(integer_of(call, 1) - 1)


@kernel("materialize")
def _materialize(call: Call, array: pa.Array) -> Result:
    return array


@kernel("ignore", broadcasts=True)
def _ignore(call: Call, *arrays: pa.Array) -> Result:
    return np.zeros(1, np.uint8)


@kernel("_require _requireSizes")
def _require(call: Call, condition: pa.Array, message: pa.Array) -> Result:
    if not numbers(condition).all():
        is_check = call.name == "_require"
        code = Code.VIOLATED_CONSTRAINT if is_check else Code.SIZES_OF_ARRAYS_DONT_MATCH
        raise Error(code, text_of(call, 1).decode(errors="replace"))
    return np.ones(1, np.uint8)


@kernel("throwIf")
def _throw_if(call: Call, condition: pa.Array, *message: pa.Array) -> Result:
    if numbers(condition).any():
        text = text_of(call, 1, b"Value passed to 'throwIf' function is non-zero")
        raise Error(Code.FUNCTION_THROW_IF_VALUE_IS_NON_ZERO, text.decode(errors="replace"))
    return np.zeros(1, np.uint8)


def _number(call: Call, index: int) -> float:
    value = constant_of(call, index)
    return float(value) if isinstance(value, int | float) else 0.0


@form("sleep sleepEachRow")
def _sleep(call: Call, compile_: Callable[[Expr], Program]) -> Callable[[Batch], Result]:
    def run(batch: Batch) -> Result:
        seconds = _number(call, 0) * (batch.rows if call.name == "sleepEachRow" else 1)
        if not seconds >= 0:
            raise Error(Code.BAD_ARGUMENTS, "Cannot sleep for a negative or undefined time")
        if seconds > MAX_SLEEP_SECONDS:
            message = f"The longest sleep for one block is {MAX_SLEEP_SECONDS} s, not {seconds:g} s"
            raise Error(Code.TOO_SLOW, message)
        time.sleep(seconds)
        return np.zeros(1, np.uint8)

    return run


@form("rand rand64 randCanonical randUniform randNormal generateUUIDv4 generateUUIDv7")
def _random(call: Call, compile_: Callable[[Expr], Program]) -> Callable[[Batch], Result]:
    generator = np.random.default_rng()

    def run(batch: Batch) -> Result:
        match call.name:
            case "randCanonical":
                return generator.random(batch.rows)
            case "randUniform":
                lowest = _number(call, 0)
                return lowest + generator.random(batch.rows) * (_number(call, 1) - lowest)
            case "randNormal":
                return _number(call, 0) + generator.standard_normal(batch.rows) * _number(call, 1)
            case "generateUUIDv4" | "generateUUIDv7":
                return _uuids(generator, batch.rows, version=int(call.name[-1]))
        return generator.integers(0, 1 << 64, batch.rows, np.uint64)

    return run


def _uuids(generator: np.random.Generator, rows: int, version: int) -> pa.Array:
    """Those of version 7 start with the time in milliseconds, and ascend within a block."""
    uuids = generator.integers(0, 256, (rows, 16), np.uint8)
    uuids[:, 6], uuids[:, 8] = uuids[:, 6] & 0x0F | version << 4, uuids[:, 8] & 0x3F | 0x80
    if version == 7:
        uuids[:, :6] = list((time.time_ns() // 10**6).to_bytes(6))
        uuids.view("S16").sort(axis=0)
    return strings.from_matrix(uuids)


@kernel("randomString randomPrintableASCII")
def _random_text(call: Call, sizes: pa.Array, *_: pa.Array) -> Result:
    counts = np.maximum(as_counts(sizes), 0)
    check_size(counts.sum(dtype=np.float64), "Random strings", Code.TOO_LARGE_STRING_SIZE)
    bounds = (0, 256) if call.name == "randomString" else (ord(" "), ord("~") + 1)
    data = np.random.default_rng().integers(*bounds, counts.sum(), np.uint8)
    return strings.from_parts(strings.offsets_of(counts), data)
