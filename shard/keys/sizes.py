"""Cuts batches by their bytes, since a block's count of rows says little when rows are wide."""

from __future__ import annotations

from collections.abc import Iterator

from shardjoin.shard.batch import Batch
from shardjoin.shard.keys.deferred import gathered_bytes, held_in


def within_bytes(batch: Batch, most: int) -> Iterator[Batch]:
    """In slices that take at most so much once gathered, or are one row. It gathers nothing."""
    nbytes = sum(map(gathered_bytes, list(held_in(batch).values())))
    if nbytes <= most or batch.rows <= 1:
        yield batch
        return
    pieces = nbytes // most + 1
    for piece in batch.cut(-(-batch.rows // pieces)):
        yield from within_bytes(piece, most)  # its rows may be the wider ones
