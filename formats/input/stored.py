"""Values that come as ClickHouse stores them, where any bytes can stand for one."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.functions.text_values import storage_range
from shardjoin.semantics.types import DataType, Kind
from shardjoin.shard.functions import exact
from shardjoin.shard.functions.text import from_text
from shardjoin.shard.functions.vectors import numbers


def check_values(array: pa.Array, type_: DataType, column: str) -> None:
    """Raises for a number that is no value of the type, such as an Enum's that has no name."""
    if type_.elements:
        parts = [array.flatten()] if type_.is_list else array.flatten()
        for part, element in zip(parts, type_.elements, strict=True):
            check_values(part, element, column)
    elif type_.kind is Kind.AGGREGATE_FUNCTION:
        from_text(array, type_, "UTC")  # a state's text is its bytes
    elif type_.kind is Kind.ENUM:
        if not np.isin(numbers(array.drop_null()), [n for _, n in type_.members]).all():
            message = f"A value of column {column} is no element of {type_.plain}"
            raise Error(Code.UNKNOWN_ELEMENT_OF_ENUM, message)
    elif (
        _may_be_outside(type_)
        and exact.outside(numbers(array.drop_null()), *storage_range(type_)) is not None
    ):
        message = f"A value of column {column} is out of the range of {type_.plain}"
        raise Error(Code.VALUE_IS_OUT_OF_RANGE_OF_DATA_TYPE, message)


def _may_be_outside(type_: DataType) -> bool:
    return type_.is_temporal or type_.kind in (Kind.BOOL, Kind.DECIMAL)
