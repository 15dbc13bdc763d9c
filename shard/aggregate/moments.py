"""The recipes of statistics that are formulas over sums of products."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa

from shardjoin.semantics.expr import AggregateCall, Column
from shardjoin.shard.aggregate.recipe import Recipe
from shardjoin.shard.aggregate.state import StatePart, as_struct
from shardjoin.shard.aggregate.sums import ROWS, FloatSum, as_floats
from shardjoin.shard.batch import layout


def formula(call: AggregateCall, compute: Callable[..., np.ndarray], *parts: StatePart) -> Recipe:
    """A function of sums that are read as floats."""

    def finish(*sums: pa.Array) -> pa.Array:
        with np.errstate(all="ignore"):
            return pa.array(compute(*map(as_floats, sums))).cast(layout(call.type), safe=False)

    return Recipe(parts, finish)


def _product(*factors: Column) -> StatePart:
    return StatePart(FloatSum, factors)


def _covariance(call: AggregateCall, sample: bool, root: bool = False) -> Recipe:
    """With one argument, the variance."""
    x, y = call.args[0], call.args[-1]

    def compute(n: np.ndarray, sx: np.ndarray, sy: np.ndarray, sxy: np.ndarray) -> np.ndarray:
        spread = np.where(n > sample, (sxy - sx * sy / n) / (n - sample), np.nan)
        if len(call.args) == 1:
            spread = np.maximum(spread, 0)  # rounding can take it below
        return np.sqrt(spread) if root else spread

    return formula(call, compute, ROWS, _product(x), _product(y), _product(x, y))


def _corr(call: AggregateCall) -> Recipe:
    x, y = call.args
    return formula(
        call,
        lambda n, sx, sy, sxy, sxx, syy: (
            (n * sxy - sx * sy) / np.sqrt((n * sxx - sx * sx) * (n * syy - sy * sy))
        ),
        *(ROWS, _product(x), _product(y), _product(x, y), _product(x, x), _product(y, y)),
    )


def _standardized(call: AggregateCall, order: int, sample: bool) -> Recipe:
    """The third or fourth central moment, over the deviation to that power."""

    def compute(n: np.ndarray, *sums: np.ndarray) -> np.ndarray:
        mean, m2, m3, *m4 = (total / n for total in sums)
        if order == 3:
            central = m3 - 3 * mean * m2 + 2 * mean**3
        else:
            central = m4[0] - 4 * mean * m3 + 6 * mean**2 * m2 - 3 * mean**4
        variance = (sums[1] - sums[0] ** 2 / n) / (n - sample)
        return np.where(variance > 0, central / variance ** (order / 2), np.nan)

    powers = (_product(*call.args * power) for power in range(1, order + 1))
    return formula(call, compute, ROWS, *powers)


def _line(call: AggregateCall) -> Recipe:
    x, y = call.args

    def finish(*sums: pa.Array) -> pa.Array:
        n, sx, sy, sxx, sxy = map(as_floats, sums)
        with np.errstate(all="ignore"):
            spread = n * sxx - sx * sx
            slope = np.where(spread == 0, np.nan, (n * sxy - sx * sy) / spread)
            return as_struct([pa.array(slope), pa.array((sy - slope * sx) / n)])

    return Recipe((ROWS, _product(x), _product(y), _product(x, x), _product(x, y)), finish)


MOMENT_RECIPES: dict[str, Callable[[AggregateCall], Recipe]] = {
    "avgWeighted": lambda call: formula(
        call, np.divide, _product(*call.args), _product(call.args[1])
    ),
    **dict.fromkeys(("varPop", "covarPop"), partial(_covariance, sample=False)),
    **dict.fromkeys(("varSamp", "covarSamp"), partial(_covariance, sample=True)),
    "stddevPop": partial(_covariance, sample=False, root=True),
    "stddevSamp": partial(_covariance, sample=True, root=True),
    "corr": _corr,
    "skewPop": partial(_standardized, order=3, sample=False),
    "skewSamp": partial(_standardized, order=3, sample=True),
    "kurtPop": partial(_standardized, order=4, sample=False),
    "kurtSamp": partial(_standardized, order=4, sample=True),
    "simpleLinearRegression": _line,
}
