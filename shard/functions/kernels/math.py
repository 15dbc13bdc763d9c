"""Mathematics, rounding and bits."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Call
from shardjoin.semantics.types import Kind
from shardjoin.shard import wide_integers
from shardjoin.shard.functions import exact
from shardjoin.shard.functions.convert import check_decimal
from shardjoin.shard.functions.lists import Lists
from shardjoin.shard.functions.registry import Result, kernel, numeric
from shardjoin.shard.functions.vectors import Vector, dtype_of, numbers, unsigned

_UFUNCS: dict[str, Callable[..., Vector]] = {
    **{
        name: getattr(np, name)
        for name in ["exp", "exp2", "log", "log2", "log10", "log1p", "sqrt", "cbrt", "hypot"]
    },
    **{
        name: getattr(np, name)
        for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh", "degrees", "radians"]
    },
    **{
        name: getattr(np, name)
        for name in ["asin", "acos", "atan", "atan2", "asinh", "acosh", "atanh", "pow"]
    },
    "exp10": lambda values: np.power(10.0, values),
    "erf": np.vectorize(math.erf),
    "erfc": np.vectorize(math.erfc),
    "lgamma": np.vectorize(lambda x: _or_else(math.lgamma, x, abs(_gamma_limit(x))), [float]),
    "tgamma": np.vectorize(lambda x: _or_else(math.gamma, x, _gamma_limit(x)), [float]),
    "isNaN": np.isnan,
    "isFinite": np.isfinite,
    "isInfinite": np.isinf,
    "bitNot": np.invert,
}
_BITWISE = {"bitAnd": np.bitwise_and, "bitOr": np.bitwise_or, "bitXor": np.bitwise_xor}
_FLOAT_ROUNDING = {"floor": np.floor, "ceil": np.ceil, "trunc": np.trunc}
_FACTORIALS = np.array([math.factorial(n) for n in range(21)], np.uint64)


def _or_else(compute: Callable[[float], float], x: float, limit: float) -> float:
    """Python raises at a pole and on overflow."""
    try:
        return compute(x)
    except (ValueError, OverflowError):
        return limit


def _gamma_limit(x: float) -> float:
    return math.copysign(math.inf, x) if x > -1 else math.nan


@numeric(" ".join(_UFUNCS))
def _ufunc(call: Call, *operands: Vector) -> Vector:
    return _UFUNCS[call.name](*operands)


@numeric("factorial")
def _factorial(call: Call, values: Vector) -> Vector:
    if values.max() >= len(_FACTORIALS):
        raise Error(Code.BAD_ARGUMENTS, "The greatest argument of factorial is 20")
    return np.asarray(_FACTORIALS[np.maximum(values, 0)])


@numeric("intExp2 intExp10")
def _integer_power(call: Call, exponents: Vector) -> Vector:
    base = int(call.name.removeprefix("intExp"))
    powers = np.array([min(base**n, (1 << 64) - 1) for n in range(65)], np.uint64)
    return np.where(exponents < 0, np.uint64(0), powers[np.clip(exponents, 0, 64)])


@numeric("roundToExp2")
def _power_of_two(call: Call, values: Vector) -> Vector:
    powers = np.array([0, *(1 << n for n in range(64))], np.uint64)
    return powers[np.searchsorted(powers[1:], np.maximum(values, 0).astype(np.uint64), "right")]


@numeric("round roundBankers floor ceil trunc")
def _round(call: Call, values: Vector, places: Vector | None = None) -> Vector:
    round_to = _round_floats if call.type.kind is Kind.FLOAT else _round_integers
    if places is None or len(places) == 1:
        return round_to(call, values, 0 if places is None else int(places[0]))
    values, places = np.broadcast_arrays(values, np.clip(places.astype(np.float64), -400, 400))
    result = np.empty(len(values), values.dtype if call.type.kind is Kind.FLOAT else object)
    for count in np.unique(places):
        result[places == count] = round_to(call, values[places == count], int(count))
    return result


def _round_floats(call: Call, values: Vector, places: int) -> Vector:
    to_whole = _FLOAT_ROUNDING.get(call.name, np.rint)
    if places == 0:
        return np.asarray(to_whole(values))
    factor = values.dtype.type(10 ** min(abs(places), 19))
    if places < 0:
        return np.asarray(to_whole(values / factor) * factor)
    return np.asarray(to_whole(values * factor) / factor)


def _round_integers(call: Call, values: Vector, places: int) -> Vector:
    if places >= call.type.scale:
        return values
    unit = 10 ** min(call.type.scale - places, 80)
    (values,) = exact.holding(exact.magnitude(values) + 2 * unit, values)
    below = values // unit
    twice = 2 * (values - below * unit)
    ups: dict[str, Callable[[], object]] = {
        "floor": lambda: False,
        "ceil": lambda: twice > 0,
        "trunc": lambda: (twice > 0) & (values < 0),
        "round": lambda: (twice > unit) | ((twice == unit) & (values > 0)),
        "roundBankers": lambda: (twice > unit) | ((twice == unit) & (below % 2 == 1)),
    }
    rounded: Vector = (below + ups[call.name]()) * unit
    return check_decimal(rounded, call.type) if call.type.kind is Kind.DECIMAL else rounded


@kernel("roundDown")
def _round_down(call: Call, array: pa.Array, bounds: pa.Array) -> Result:
    steps = np.sort(numbers(Lists.of(bounds).elements))
    if not len(steps):
        raise Error(Code.ILLEGAL_COLUMN, "The array of roundDown must not be empty")
    return steps[np.searchsorted(steps[1:], numbers(array), "right")]


@numeric(" ".join(_BITWISE))
def _bitwise(call: Call, left: Vector, right: Vector) -> Vector:
    dtype = dtype_of(call.type)
    return np.asarray(_BITWISE[call.name](left.astype(dtype), right.astype(dtype)))


@numeric("bitShiftLeft bitShiftRight")
def _shift(call: Call, values: Vector, counts: Vector) -> Vector:
    if counts.min() < 0:
        raise Error(Code.ARGUMENT_OUT_OF_BOUND, "The number of shift positions is negative")
    dtype = dtype_of(call.type)
    shift = np.left_shift if call.name == "bitShiftLeft" else np.right_shift
    is_gone = counts >= call.args[0].type.bits
    return np.where(is_gone, 0, shift(values.astype(dtype), (counts * ~is_gone).astype(dtype)))


@kernel("bitCount")
def _bit_count(call: Call, array: pa.Array) -> Vector:
    if wide_integers.is_wide(array.type):
        return np.asarray(np.bitwise_count(wide_integers.to_words(array)).sum(axis=1))
    return np.asarray(np.bitwise_count(unsigned(array)))


@numeric("bitTest")
def _bit_test(call: Call, values: Vector, positions: Vector) -> Vector:
    if exact.outside(positions, 0, call.args[0].type.bits - 1) is not None:
        raise Error(Code.ARGUMENT_OUT_OF_BOUND, "The position of the bit is outside the number")
    return np.asarray(values >> positions.astype(values.dtype) & 1)
