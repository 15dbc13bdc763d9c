"""How one answer differs from another, whatever the order of their rows."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

FLOAT_TOLERANCE = 1e-9  # a sum's last digits depend on the order of its terms

Row: TypeAlias = tuple[Any, ...]


@dataclass(frozen=True)
class RowDifference:
    """False if there is none. Its rows are in their `hashable` form."""

    lost: Counter[Row]
    repeated: Counter[Row]  # copies too many of rows that are expected
    foreign: Counter[Row]  # not expected at all

    @classmethod
    def of(cls, got: Iterable[Row], expected: Iterable[Row]) -> RowDifference:
        ours, theirs = Counter(map(hashable, got)), Counter(map(hashable, expected))
        lost, surplus = _without_near_pairs(theirs - ours, ours - theirs)
        repeated = Counter({row: count for row, count in surplus.items() if row in theirs})
        return cls(lost, repeated, surplus - repeated)

    def __bool__(self) -> bool:
        return bool(self.lost or self.repeated or self.foreign)


def hashable(value: Any) -> Any:
    """Every NaN becomes one object, which a tuple takes to equal itself."""
    if isinstance(value, dict):
        return tuple(map(hashable, value.items()))
    if isinstance(value, list | tuple):
        return tuple(map(hashable, value))
    return math.nan if isinstance(value, float) and math.isnan(value) else value


def _without_near_pairs(
    left: Counter[Row], right: Counter[Row]
) -> tuple[Counter[Row], Counter[Row]]:
    """Takes out of both the rows that differ only in the last digits of their floats."""
    left, right, others = left.copy(), right.copy(), _by_shape(right)
    for shape, ours in _by_shape(left).items():
        theirs = others[shape]
        while ours and theirs:
            (floats, row), (other_floats, other) = ours[-1], theirs[-1]
            if all(map(_is_near, floats, other_floats)):
                left[row] -= 1
                right[other] -= 1
                del ours[-1], theirs[-1]
            else:
                (ours if floats > other_floats else theirs).pop()
    return +left, +right


def _by_shape(rows: Counter[Row]) -> defaultdict[Hashable, list[tuple[list[float], Row]]]:
    """The rows that are equal but for their finite floats, in the order of those."""
    groups = defaultdict(list)
    for row in rows.elements():
        floats: list[float] = []
        groups[_shape(row, floats)].append((floats, row))
    for group in groups.values():
        group.sort(key=lambda item: item[0])
    return groups


def _shape(value: Hashable, floats: list[float]) -> Hashable:
    if isinstance(value, tuple):
        return tuple(_shape(item, floats) for item in value)
    if isinstance(value, float) and math.isfinite(value):
        floats.append(value)
        return float
    return value


def _is_near(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=FLOAT_TOLERANCE)
