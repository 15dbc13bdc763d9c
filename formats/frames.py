"""Rows from Python: Arrow tables and streams, pandas and Polars frames, dicts of columns."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import pyarrow as pa

from shardjoin.formats.input.blocks import to_blocks
from shardjoin.formats.input.columnar import arrow_pieces
from shardjoin.formats.input.names import match
from shardjoin.formats.input.options import BATCH_ROWS, Piece, ReadOptions, Values
from shardjoin.formats.input.rows import FileRows
from shardjoin.formats.input.text import Spelling
from shardjoin.formats.rows import IncomingBlock, IncomingRows
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Column
from shardjoin.semantics.types import DataType, Kind


def as_rows(data: object) -> IncomingRows:
    if isinstance(data, FileRows):
        return data
    if isinstance(data, Mapping) or _is_pandas(data, "DataFrame"):
        return _ColumnRows([(str(name), values) for name, values in cast(Any, data).items()])
    if hasattr(data, "__arrow_c_stream__"):
        return _StreamRows(data)
    expected = "an Arrow table or stream, a pandas or Polars frame, or a dict of columns"
    raise Error(Code.BAD_ARGUMENTS, f"Cannot insert a {type(data).__name__}: give {expected}")


def _is_pandas(data: object, *classes: str) -> bool:
    """Without importing pandas: if nobody has, the data is not its."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, tuple(getattr(pandas, c) for c in classes))


@dataclass(frozen=True)
class _StreamRows:
    data: Any

    def read(self, columns: Sequence[Column], zone: str) -> Iterator[IncomingBlock]:
        try:
            # Passing a reader through the C interface would turn its own errors into Arrow's.
            own = isinstance(self.data, pa.RecordBatchReader)
            reader = self.data if own else pa.RecordBatchReader.from_stream(self.data)
            pieces = arrow_pieces(reader.schema, reader, columns, ReadOptions())
            yield from to_blocks(pieces, columns, Spelling(zone))
        except pa.ArrowException as error:
            raise Error(Code.INCORRECT_DATA, f"Cannot read the data: {error}") from None


@dataclass(frozen=True)
class _ColumnRows:
    named: Sequence[tuple[str, Any]]

    def read(self, columns: Sequence[Column], zone: str) -> Iterator[IncomingBlock]:
        return to_blocks(self._pieces(columns), columns, Spelling(zone))

    def _pieces(self, columns: Sequence[Column]) -> Iterator[Piece]:
        types = {column.id: column.type for column in columns}
        positions = match([name for name, _ in self.named], columns, ReadOptions())
        whole = {id_: _values(*self.named[at], types[id_]) for id_, at in positions.items()}
        lengths = {id_: len(values) for id_, values in whole.items()}
        if len(set(lengths.values())) > 1:
            counts = ", ".join(f"{id_} has {length}" for id_, length in lengths.items())
            raise Error(Code.SIZES_OF_ARRAYS_DONT_MATCH, f"The columns differ in length: {counts}")
        total = max(lengths.values(), default=0)
        for start in range(0, total, BATCH_ROWS):
            part = {id_: _combined(v[start : start + BATCH_ROWS]) for id_, v in whole.items()}
            yield Piece(part, min(BATCH_ROWS, total - start))


def _combined(values: Any) -> Values:
    return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values


def _values(name: str, column: Any, type_: DataType) -> Values:
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return column
    if _is_pandas(column, "Series", "Index"):
        return _pandas_values(column, type_)
    if hasattr(column, "__arrow_c_stream__"):
        return pa.chunked_array(column)
    if isinstance(column, str | bytes | Mapping | Set) or not isinstance(column, Iterable):
        message = f"Column {name} must be a sequence of values, not {type(column).__name__}"
        raise Error(Code.BAD_ARGUMENTS, message)
    if isinstance(column, np.ndarray) and column.dtype.kind in "biufM":
        with suppress(pa.ArrowException):
            return pa.array(column)
    return list(column)


def _pandas_values(series: Any, type_: DataType) -> Values:
    """NaN is pandas' mark for a missing value, unless the column can hold NaN but not NULL."""
    keep_nan = type_.kind is Kind.FLOAT and not type_.nullable
    if series.dtype != object:
        with suppress(pa.ArrowException):
            return pa.array(series, from_pandas=not keep_nan)
    pairs = zip(series.tolist(), series.isna().tolist(), strict=True)
    return [None if na and not (keep_nan and isinstance(v, float)) else v for v, na in pairs]
