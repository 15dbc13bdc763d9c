"""A comparison of a column with a constant, as an interval of the integers that it stores."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from shardjoin.semantics.expr import Call, Column, Expr, Literal
from shardjoin.semantics.types import FLOAT64, Kind
from shardjoin.shard.batch import layout
from shardjoin.shard.functions.kernels.comparison import digits_equal_to
from shardjoin.shard.functions.vectors import dtype_of
from shardjoin.shard.storage.pruning import MIRRORED, compares_as_stored


@dataclass(frozen=True)
class StoredInterval:
    column: Column
    start: int
    stop: int  # excluded; both lie within the column's type, or the interval is empty

    @classmethod
    def of(cls, condition: Expr) -> StoredInterval | None:
        match condition:
            case Call(name, (Column() as column, Literal() as constant)):
                return _compared(name, column, constant)
            case Call(name, (Literal() as constant, Column() as column)):
                return _compared(MIRRORED.get(name, name), column, constant)
        return None

    def __and__(self, other: StoredInterval) -> StoredInterval:
        return replace(self, start=max(self.start, other.start), stop=min(self.stop, other.stop))


def is_stored_as_integer(column: Column) -> bool:
    return bool(pa.types.is_integer(layout(column.type)))


def _compared(name: str, column: Column, constant: Literal) -> StoredInterval | None:
    if not is_stored_as_integer(column) or (equal := _equal_to(column, constant)) is None:
        return None
    limits = np.iinfo(dtype_of(column.type))
    whole = StoredInterval(column, limits.min, limits.max + 1)
    ends = {
        "equals": equal,
        "less": (whole.start, equal[0]),
        "lessOrEquals": (whole.start, equal[1]),
        "greater": (equal[1], whole.stop),
        "greaterOrEquals": (equal[0], whole.stop),
    }.get(name)
    return whole & StoredInterval(column, *ends) if ends else None


def _equal_to(column: Column, constant: Literal) -> tuple[int, int] | None:
    value = constant.value
    if isinstance(value, int) and compares_as_stored(column, constant):
        return value, value + 1
    is_double = constant.type.plain == FLOAT64
    if column.type.kind is Kind.DECIMAL and is_double and isinstance(value, float):
        return digits_equal_to(value, column.type.scale) if math.isfinite(value) else None
    return None
