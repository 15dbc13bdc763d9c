"""Merges sorted streams, many rows at a step."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from semantics.relation import SortKey
from shard.batch import Batch
from shard.context import Context
from shard.keys.search import KeyValue, Side, position, value_at
from shard.keys.take import concat
from shard.sort.order import order_key, sorted_blocks


def merge_sorted(
    streams: Sequence[Iterable[Batch]], keys: tuple[SortKey, ...], context: Context, step: int = 0
) -> Iterator[Batch]:
    """One sorted stream from several. Of equal rows, those of an earlier stream come first.

    It looks at `step` rows in all, takes those that nothing unseen can precede, and sorts them
    together: they fit the cache, so that is quicker than a heap that moves one row at a time.
    """
    block_rows = context.settings.max_block_size
    share = max(1, (step or block_rows) // max(len(streams), 1))
    heads = [_Head(stream, keys, share) for stream in streams]
    while len(heads := [head for head in heads if head.fill()]) > 1:
        lowest = min(range(len(heads)), key=lambda number: heads[number].last)
        bound = heads[lowest].last
        pieces = [
            piece
            for number, head in enumerate(heads)
            if (piece := head.take(bound, "right" if number <= lowest else "left"))
        ]
        if len(pieces) == 1:
            yield from cut(pieces, block_rows)
        else:
            yield from sorted_blocks(concat(pieces), keys, block_rows, context.check)
    for head in heads:
        yield from cut(head.rest(), block_rows)


def cut(batches: Iterable[Batch], rows: int) -> Iterator[Batch]:
    return (batch.slice(i, rows) for batch in batches for i in range(0, batch.rows, rows))


class _Head:
    """A window on the next rows of one stream."""

    def __init__(self, stream: Iterable[Batch], keys: tuple[SortKey, ...], rows: int) -> None:
        self._stream = (batch for batch in stream if batch.rows)
        self._keys = keys
        self._rows = rows
        self._batches: list[Batch] = []
        self._start = 0  # in the first of them
        self._window: Batch | None = None

    def fill(self) -> bool:
        """Whether any row is left. The window spans batches, or each one's end would cut a step."""
        if self._window is not None:
            return True
        while self._batches and self._start >= self._batches[0].rows:
            self._start -= self._batches.pop(0).rows
        missing = self._start + self._rows - sum(batch.rows for batch in self._batches)
        while missing > 0 and (batch := next(self._stream, None)):
            self._batches.append(batch)
            missing -= batch.rows
        if not self._batches:
            return False
        pieces = [self._batches[0].slice(self._start, self._rows)]
        for batch in self._batches[1:]:
            pieces.append(batch.slice(0, self._rows - sum(piece.rows for piece in pieces)))
        self._window = Batch.concat(pieces)
        self._key = order_key(self._window, self._keys)
        self.first, self.last = value_at(self._key, 0), value_at(self._key, -1)
        return True

    def take(self, bound: KeyValue, side: Side) -> Batch | None:
        rows = 0 if bound < self.first else position(self._key, bound, side)
        if not rows or self._window is None:
            return None
        window, self._window = self._window, None
        self._start += rows
        return window.slice(0, rows)

    def rest(self) -> Iterator[Batch]:
        first, *others = self._batches
        yield first.slice(self._start, first.rows)
        yield from others
        yield from self._stream
