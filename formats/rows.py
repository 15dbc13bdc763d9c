"""Rows on their way in, whatever they come from, and the filling of what they leave out."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Protocol, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.semantics.expr import Column, Expr
from shardjoin.semantics.types import DataType
from shardjoin.shard.batch import Batch, repeat
from shardjoin.shard.functions import evaluate

Header: TypeAlias = tuple[tuple[str, DataType], ...]


@dataclass(frozen=True)
class IncomingBlock:
    """Rows as a file gives them: some of the columns, and for each the rows that left it out."""

    batch: Batch
    omitted: Mapping[str, pa.BooleanArray] = field(default_factory=dict)
    null_inside: Set[str] = frozenset()  # columns in which an element's NULL became a default


class IncomingRows(Protocol):
    """Incoming data, to be read once."""

    def read(self, columns: Sequence[Column], zone: str) -> Iterator[IncomingBlock]:
        """The data in the types of `columns`, whose ids are the names that a header gives."""
        ...


def complete_rows(
    rows: IncomingRows, columns: Sequence[Column], defaults: Mapping[Column, Expr], zone: str
) -> Iterator[Batch]:
    """Batches that have all of `columns` and `defaults`, with what the data left out filled in.

    Each of `defaults` has its column's type, and reads only columns that have no default or
    come earlier in `defaults`.
    """
    # `read` is called at once: a native client waits to be told the columns.
    return (_completed(block, columns, defaults) for block in rows.read(columns, zone))


def _completed(
    block: IncomingBlock, columns: Sequence[Column], defaults: Mapping[Column, Expr]
) -> Batch:
    batch = Batch(dict(block.batch.arrays), block.batch.rows)
    for column in columns:
        if column not in defaults and column.id not in batch.arrays:
            batch.arrays[column.id] = repeat(column.type.default, column.type, batch.rows)
    for column, default in defaults.items():
        if column.id not in batch.arrays:
            batch.arrays[column.id] = evaluate(default, batch)
        elif (omitted := block.omitted.get(column.id)) is not None:
            # Only for the rows that need it: the expression may fail on the others.
            values = evaluate(default, batch.filter(omitted))
            batch.arrays[column.id] = _replace(batch[column], omitted, values)
    return batch


def _replace(array: pa.Array, mask: pa.BooleanArray, values: pa.Array) -> pa.Array:
    """`replace_with_mask` for every layout: Arrow's own takes no lists or structs."""
    own = pa.arange(0, len(array))
    positions = pc.replace_with_mask(own, mask, pa.arange(len(array), len(array) + len(values)))
    return pa.concat_arrays([array, values]).take(positions)
