"""Integer arithmetic that never wraps: in int64 where the values allow, else in Python's."""

from __future__ import annotations

import numpy as np

from shardjoin.shard.functions.vectors import Mask, Vector
from shardjoin.shard.keys.views import allocate, read_only

_INT64_LIMIT = 1 << 63
_MANY_ROWS = 1 << 14


def constant(value: int) -> Vector:
    return np.array([value], np.int64 if abs(value) < _INT64_LIMIT else object)


def magnitude(values: Vector) -> int:
    """A bound on the absolute values, less than twice the greatest."""
    if len(values) < 2:
        return abs(int(values[0])) if len(values) else 0
    bits = int(np.bitwise_or.reduce(values))  # one quick pass, which serves if none is negative
    return bits if bits >= 0 else max(int(values.max()), -int(values.min()))


def holding(bound: int, *vectors: Vector) -> list[Vector]:
    """The vectors in a dtype that holds every integer up to `bound`."""
    dtype = np.int64 if bound < _INT64_LIMIT else object
    return [vector.astype(dtype, copy=False) for vector in vectors]


def add(left: Vector, right: Vector) -> Vector:
    if (quick := _in_one_pass("add", left, right)) is not None:
        return quick
    return np.asarray(np.add(*holding(magnitude(left) + magnitude(right), left, right)))


def subtract(left: Vector, right: Vector) -> Vector:
    if (quick := _in_one_pass("subtract", left, right)) is not None:
        return quick
    return np.asarray(np.subtract(*holding(magnitude(left) + magnitude(right), left, right)))


def multiply(left: Vector, right: Vector) -> Vector:
    if (quick := _in_one_pass("multiply", left, right)) is not None:
        return quick
    bound = max(magnitude(left), 1) * max(magnitude(right), 1)
    return np.asarray(np.multiply(*holding(bound, left, right)))


def _in_one_pass(operation: str, left: Vector, right: Vector) -> Vector | None:
    """None for few rows, which need no kernel to be loaded, and where int64 may not do."""
    rows = max(len(left), len(right))
    if rows < _MANY_ROWS or not all(np.can_cast(side.dtype, np.int64) for side in (left, right)):
        return None
    from shardjoin.shard.functions import checked

    out = allocate(rows, np.int64)
    sides = (read_only(np.ascontiguousarray(side, np.int64).view()) for side in (left, right))
    return out if getattr(checked, operation)(*sides, out) else None


def divide(left: Vector, right: Vector) -> Vector:
    """Truncates towards zero. No divisor may be zero."""
    left, right = holding(max(magnitude(left), magnitude(right)), left, right)
    negative = (left < 0) != (right < 0)
    if not negative.any():
        return np.asarray(left // right)
    return np.asarray(abs(left) // abs(right) * (1 - 2 * negative.view(np.int8)))


def remainder(left: Vector, right: Vector) -> Vector:
    """Has the dividend's sign."""
    left, right = holding(max(magnitude(left), magnitude(right)), left, right)
    return np.asarray(left - divide(left, right) * right)


def rescale(values: Vector, digits: int) -> Vector:
    """Times ten to the power of `digits`, truncated."""
    if digits == 0:
        return values
    return (multiply if digits > 0 else divide)(values, constant(10 ** abs(digits)))


def from_floats(values: Vector) -> Vector:
    """Finite floats, truncated."""
    if not len(values) or np.abs(values).max() < _INT64_LIMIT:
        return values.astype(np.int64)
    return np.array(list(map(int, values)), object)


def outside(values: Vector, lowest: int, highest: int) -> Mask | None:
    """Where the values leave a range; None if they never do."""
    if values.dtype.kind in "iu":
        limits = np.iinfo(values.dtype)
        if lowest <= limits.min and limits.max <= highest:
            return None
    if not len(values) or lowest <= int(values.min()) <= int(values.max()) <= highest:
        return None
    return np.asarray((values < lowest) | (values > highest), bool)
