"""Arithmetic. Integers are computed in the result's width, so they wrap as ClickHouse's do."""

from __future__ import annotations

from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Call
from shardjoin.semantics.functions.text_values import value_range
from shardjoin.semantics.types import Kind
from shardjoin.shard.functions import exact
from shardjoin.shard.functions.convert import check_decimal, to_floats
from shardjoin.shard.functions.lists import comparable, paired_ranks
from shardjoin.shard.functions.registry import Result, kernel, numeric
from shardjoin.shard.functions.vectors import Vector, dtype_of, is_numeric, numbers, select

_UFUNCS = {"plus": np.add, "minus": np.subtract, "multiply": np.multiply, "divide": np.divide}


def aligned(call: Call, left: Vector, right: Vector) -> tuple[Vector, Vector]:
    """Both arguments at the greater of their scales."""
    difference = call.args[0].type.scale - call.args[1].type.scale
    return exact.rescale(left, max(-difference, 0)), exact.rescale(right, max(difference, 0))


@numeric("plus minus multiply divide")
def _arithmetic(call: Call, left: Vector, right: Vector) -> Vector:
    if call.type.kind is Kind.DECIMAL:
        return check_decimal(_decimal(call, left, right), call.type)
    if call.type.is_temporal:
        right = right.astype(np.int64) * 10**call.type.scale
    return np.asarray(_UFUNCS[call.name](left, right, dtype=dtype_of(call.type), casting="unsafe"))


def _decimal(call: Call, left: Vector, right: Vector) -> Vector:
    if call.name == "multiply":
        return exact.multiply(left, right)
    if call.name == "divide":
        digits = call.type.scale + call.args[1].type.scale - call.args[0].type.scale
        return exact.divide(exact.rescale(left, digits), _divisor(call, right))
    return (exact.add if call.name == "plus" else exact.subtract)(*aligned(call, left, right))


def _divisor(call: Call, values: Vector) -> Vector:
    if values.all():
        return values
    if not call.name.endswith("OrZero"):
        raise Error(Code.ILLEGAL_DIVISION, "Division by zero")
    return np.where(values == 0, 1, values)


def _overflows(call: Call, left: Vector, right: Vector) -> Vector | bool:
    """Where the least signed integer is divided by -1."""
    if not left.dtype.kind == right.dtype.kind == "i" or not (right == -1).any():
        return False
    found: Vector = (left == np.iinfo(left.dtype).min) & (right == -1)
    if found.any() and not call.name.endswith("OrZero"):
        raise Error(Code.ILLEGAL_DIVISION, "Division of minimal signed number by minus one")
    return found


def _or_zero(call: Call, result: Vector, failed: Vector | bool, right: Vector) -> Vector:
    return np.where(failed | (right == 0), 0, result) if call.name.endswith("OrZero") else result


def _natural(values: Vector) -> bool:
    return values.dtype.kind == "u" or (values.dtype.kind == "i" and values.min() >= 0)


def _same_width(left: Vector, right: Vector) -> tuple[Vector, Vector]:
    """Natural numbers in one unsigned dtype."""
    dtype = np.dtype(f"u{max(left.itemsize, right.itemsize)}")
    return left.view(f"u{left.itemsize}").astype(dtype, copy=False), right.astype(dtype)


@numeric("intDiv intDivOrZero")
def _quotient(call: Call, left: Vector, right: Vector) -> Vector:
    if left.dtype.kind != right.dtype.kind and all(arg.type.is_integer for arg in call.args):
        # ClickHouse reads both as signed where one is, and the divisor as at least as wide.
        left = left.view(f"i{left.itemsize}")
        right = right.astype(f"i{max(left.itemsize, right.itemsize)}")
    failed, divisor = _overflows(call, left, right), _divisor(call, right)
    if "f" in (left.dtype.kind, right.dtype.kind):
        return _or_zero(call, _float_quotient(call, left, divisor), failed, right)
    left, divisor = aligned(call, left, divisor)
    if any(arg.type.kind is Kind.DECIMAL for arg in call.args):
        quotient = check_decimal(exact.divide(left, divisor), call.type)
    elif _natural(left) and _natural(divisor):
        quotient = np.floor_divide(*_same_width(left, divisor))
    else:
        quotient = exact.divide(left, divisor)
    return _or_zero(call, quotient, failed, right)


def _float_quotient(call: Call, left: Vector, right: Vector) -> Vector:
    ratio = to_floats(left, call.args[0].type) / to_floats(right, call.args[1].type)
    lowest, highest = value_range(call.type)
    fits = (ratio > lowest - 1.0) & (ratio < highest + 1.0)
    if not fits.all() and call.name == "intDiv":
        raise Error(Code.ILLEGAL_DIVISION, "Cannot perform integer division: the result is too big")
    return exact.from_floats(np.where(fits, ratio, 0))


@numeric("modulo moduloOrZero positiveModulo")
def _remainder(call: Call, left: Vector, right: Vector) -> Vector:
    if call.type.kind is Kind.FLOAT:
        left, right = left.astype(np.float64), right.astype(np.float64)
        return np.asarray(left - np.trunc(left / right) * right)  # fmod rounds in another way
    failed = _overflows(call, left, right)
    divisor = _divisor(call, right)  # ClickHouse divides Decimals' bare digits, whatever the scales
    if _natural(left) and _natural(divisor):
        left, divisor = _same_width(left, divisor)
        # numpy divides by a constant with multiplications, but has no such way to a remainder.
        rest = left - left // divisor * divisor if len(divisor) == 1 else left % divisor
        return _or_zero(call, rest, failed, right)
    rest = exact.remainder(left, divisor)
    if call.name == "positiveModulo":
        return np.where(rest < 0, exact.add(rest, abs(exact.holding(1 << 64, divisor)[0])), rest)
    return _or_zero(call, rest, failed, right)


@numeric("negate")
def _negate(call: Call, values: Vector) -> Vector:
    if call.type.kind is Kind.DECIMAL:
        return exact.subtract(exact.constant(0), values)
    return -values.astype(dtype_of(call.type))


@numeric("abs")
def _abs(call: Call, values: Vector) -> Vector:
    return np.abs(values)


@numeric("sign")
def _sign(call: Call, values: Vector) -> Vector:
    return np.where(values < 0, -1, values != 0)


@numeric("gcd lcm")
def _common_factor(call: Call, left: Vector, right: Vector) -> Vector:
    left, right = _divisor(call, left), _divisor(call, right)
    left, right = exact.holding(max(exact.magnitude(left), exact.magnitude(right)), left, right)
    divisor: Vector = np.gcd(left, right)
    return divisor if call.name == "gcd" else exact.multiply(abs(left) // divisor, abs(right))


@kernel("least greatest")
def _extreme(call: Call, *arrays: pa.Array) -> Result:
    def pick(left: pa.Array, right: pa.Array) -> pa.Array:
        if is_numeric(left):
            first, second = numbers(left), numbers(right)
        else:
            first, second = paired_ranks(comparable(left, call.type), comparable(right, call.type))
        better = second < first if call.name == "least" else second > first
        chosen = select(better | (first != first), right, left)
        if not (left.null_count or right.null_count):
            return chosen
        return pc.if_else(
            pc.and_(left.is_valid(), right.is_valid()), chosen, pc.coalesce(left, right)
        )

    return reduce(pick, arrays)
