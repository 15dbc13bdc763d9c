"""The operator that writes parts."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby, pairwise
from operator import itemgetter

import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.plan.part import Part, dump_json
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.types import DataType, Value
from shardjoin.shard.batch import Batch, layout, to_array, to_values
from shardjoin.shard.context import Context
from shardjoin.shard.dispatch import operate, run
from shardjoin.shard.functions import evaluate
from shardjoin.shard.storage.runs import run_starts
from shardjoin.shard.storage.scan import store_of
from shardjoin.shard.storage.streams import Compression
from shardjoin.shard.storage.write import NEVER, WRITTEN_PART, Write
from shardjoin.shard.storage.writer import ColumnFormat

INSERT_BLOCK_ROWS = 1 << 20  # ClickHouse counts an insert's partitions in each block of so many


@operate.register
def _write(node: Write, context: Context) -> Iterator[Batch]:
    pieces, rows = _by_partition(run(node.input, context), node), 0
    for count, (_, group) in enumerate(groupby(pieces, itemgetter(0)), 1):
        if 0 < node.most_partitions * (1 + rows // INSERT_BLOCK_ROWS) < count:
            raise Error(
                Code.TOO_MANY_PARTS,
                f"This INSERT has rows for more than {node.most_partitions} partitions of "
                f"{node.table}. Partition it more coarsely, or raise the setting "
                "max_partitions_per_insert_block",
            )
        part = _written(node, map(itemgetter(1), group), context)
        rows += part.rows
        report = dump_json(part.fields()).encode()
        yield Batch({WRITTEN_PART.id: to_array([report], WRITTEN_PART.type)}, 1)


def _by_partition(batches: Iterable[Batch], node: Write) -> Iterator[tuple[str, Batch]]:
    """Each run of rows with its partition as text, in which NaN equals itself."""
    for batch in batches:
        if batch.rows and not node.partition:
            yield "", batch
        elif batch.rows:
            for start, stop in pairwise([*run_starts(batch, node.partition).tolist(), batch.rows]):
                piece = batch.slice(start, stop - start)
                yield repr(_partition_of(piece, node)), piece


def _partition_of(batch: Batch, node: Write) -> tuple[Value, ...]:
    return tuple(to_values(batch[column][:1])[0] for column in node.partition)


def _written(node: Write, batches: Iterable[Batch], context: Context) -> Part:
    formats = [
        ColumnFormat(
            name,
            layout(column.type),
            Compression.of(node.codecs.get(name, "")),
            _is_low_cardinality(column.type),
        )
        for column, name in node.fields
    ]
    schema = pa.schema([("", each.layout) for each in formats])
    partition: tuple[Value, ...] = ()
    expiries: list[int] = []
    ends: list[int] = []

    def rows() -> Iterator[pa.RecordBatch]:
        nonlocal partition
        for batch in batches:
            partition = partition or _partition_of(batch, node)
            if node.expiry is not None:
                expiries.append(pc.min(evaluate(node.expiry, batch)).as_py())
            if node.end is not None:
                ends.append(pc.max(evaluate(node.end, batch)).as_py())
            arrays = [batch[column] for column, _ in node.fields]
            yield pa.RecordBatch.from_arrays(arrays, schema=schema)

    part = store_of(context).write(node.transaction, formats, rows())
    expiry, end = min(expiries, default=NEVER), max(ends, default=NEVER)
    return replace(
        part,
        partition=partition,
        expires_at=None if expiry == NEVER else expiry,
        ends_at=None if end == NEVER else end,
    )


def _is_low_cardinality(type_: DataType) -> bool:
    """Itself, or what it is an array of."""
    inner = type_.elements
    return type_.low_cardinality or (len(inner) == 1 and _is_low_cardinality(inner[0]))
