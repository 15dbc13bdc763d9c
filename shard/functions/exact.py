"""Integer arithmetic that never wraps: in int64 where the values allow, else in Python's."""

from __future__ import annotations

import numpy as np

from shardjoin.shard.functions.vectors import Mask, Vector
from shardjoin.shard.keys.views import allocate

_INT64_LIMIT = 1 << 63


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


def _applied(operation: np.ufunc, left: Vector, right: Vector) -> Vector:
    rows = max(len(left), len(right))
    out = None if left.dtype == object or rows < 2 else allocate(rows, np.int64)
    return np.asarray(operation(left, right, out=out))


def add(left: Vector, right: Vector) -> Vector:
    left, right = holding(magnitude(left) + magnitude(right), left, right)
    return _applied(np.add, left, right)


def subtract(left: Vector, right: Vector) -> Vector:
    left, right = holding(magnitude(left) + magnitude(right), left, right)
    return _applied(np.subtract, left, right)


def multiply(left: Vector, right: Vector) -> Vector:
    left, right = holding(max(magnitude(left), 1) * max(magnitude(right), 1), left, right)
    return _applied(np.multiply, left, right)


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
