"""Cuts batches by their bytes, since a block's count of rows says little when rows are wide."""

from __future__ import annotations

from collections.abc import Iterator

from shardjoin.shard.batch import Batch
from shardjoin.shard.keys.deferred import Held, Picked, held_in
from shardjoin.shard.keys.search import is_text
from shardjoin.shard.keys.take import text_bytes
from shardjoin.shard.keys.views import size_of, strings


def within_bytes(batch: Batch, most: int) -> Iterator[Batch]:
    """In slices that take at most so much once gathered, or are one row. It gathers nothing."""
    nbytes = sum(map(_gathered_bytes, list(held_in(batch).values())))
    if nbytes <= most or batch.rows <= 1:
        yield batch
        return
    pieces = nbytes // most + 1
    for piece in batch.cut(-(-batch.rows // pieces)):
        yield from within_bytes(piece, most)  # its rows may be the wider ones


def _gathered_bytes(column: Held) -> int:
    if not isinstance(column, Picked):
        return size_of(column)
    if is_text(column.source):
        return text_bytes(strings(column.source).offsets, column.rows)
    return size_of(column.source) * len(column.rows) // max(len(column.source), 1)
