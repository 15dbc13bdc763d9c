"""The engine's columns as Python's values, and as pandas frames."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.formats.arrow import columns_of, export_array, export_table, list_offsets
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.types import DataType, Kind, key_and_value
from shardjoin.shard.batch import Batch, to_values

if TYPE_CHECKING:
    import pandas as pd


def python_rows(batch: Batch, types: Sequence[DataType], zone: str) -> list[tuple[Any, ...]]:
    pairs = zip(columns_of(batch, len(types)), types, strict=True)
    return list(zip(*(python_values(array, type_, zone) for array, type_ in pairs), strict=True))


def python_values(array: pa.Array, type_: DataType, zone: str) -> list[Any]:
    """Tuples are tuples and maps are dicts. A string is bytes only if it must be."""
    if type_.is_list:
        items = python_values(array.flatten(), type_.elements[0], zone)
        lists = [items[start:end] for start, end in pairwise(list_offsets(array).to_pylist())]
        is_dict = type_.kind is Kind.MAP and _is_hashable(key_and_value(type_)[0])
        return list(map(_as_dict, lists)) if is_dict else lists
    if type_.kind is Kind.TUPLE:
        pairs = zip(array.flatten(), type_.elements, strict=True)
        fields = [python_values(field, element, zone) for field, element in pairs]
        return list(zip(*fields, strict=True)) if fields else [()] * len(array)
    if type_.descriptor.has_python_value:
        make = type_.descriptor.python_value
        return [None if value is None else make(value, type_) for value in to_values(array)]
    return _exported_values(export_array(array, type_, zone))


def _as_dict(entries: list[tuple[object, object]]) -> dict[object, object]:
    """Of a key that repeats the first entry counts, as it does for `map[key]`."""
    found: dict[object, object] = {}
    for key, value in entries:
        found.setdefault(key, value)
    return found


def _is_hashable(type_: DataType) -> bool:
    return (
        not type_.is_list and type_.descriptor.is_ordered and all(map(_is_hashable, type_.elements))
    )


def _exported_values(array: pa.Array) -> list[object]:
    type_ = array.type
    if pa.types.is_binary(type_):
        return [_text_or_bytes(value) for value in array.to_pylist()]
    if pa.types.is_timestamp(type_) and type_.unit == "ns":
        array = pc.floor_temporal(array.view(pa.timestamp("ns")), unit="microsecond").view(type_)
        array = array.cast(pa.timestamp("us", type_.tz))  # as fine as `datetime` goes
    try:
        return list(array.to_pylist())
    except OverflowError:
        message = "Python has no date outside the years 1 to 9999: use toString, or to_arrow()"
        raise Error(Code.VALUE_IS_OUT_OF_RANGE_OF_DATA_TYPE, message) from None


def _text_or_bytes(value: bytes | None) -> str | bytes | None:
    try:
        return None if value is None else value.decode()
    except UnicodeDecodeError:
        return value


def to_pandas(
    batches: Sequence[Batch], names: Sequence[str], types: Sequence[DataType], zone: str
) -> pd.DataFrame:
    """Integers with NULLs stay integers."""
    import pandas as pd

    def series(position: int, column: pa.ChunkedArray) -> pd.Series:
        type_, own = column.type, types[position]
        if (
            pa.types.is_nested(type_)
            or type_ in (pa.binary(), pa.uuid())
            or own.descriptor.has_python_value
        ):
            arrays = (batch.arrays[str(position)] for batch in batches)
            return pd.Series([v for a in arrays for v in python_values(a, own, zone)], dtype=object)
        if column.null_count and (pa.types.is_integer(type_) or type_ == pa.bool_()):
            masked = pd.array(pa.array([0]).cast(type_).to_numpy(zero_copy_only=False)).dtype
            return column.to_pandas(types_mapper={type_: masked}.get)
        return column.to_pandas()

    columns = enumerate(export_table(batches, names, types, zone).columns)
    frame = pd.DataFrame({at: series(at, column) for at, column in columns}, copy=False)
    frame.columns = list(names)  # they may repeat
    return frame
