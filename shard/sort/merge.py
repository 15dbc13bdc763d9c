"""Merges sorted streams, many rows at a step."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from semantics.relation import SortKey
from shard.batch import Batch
from shard.context import Context
from shard.keys.search import KeyValue, Side, position, value_at
from shard.sort.order import order_key, sorted_blocks


def merge_sorted(
    streams: Sequence[Iterable[Batch]], keys: tuple[SortKey, ...], context: Context
) -> Iterator[Batch]:
    """One sorted stream from several. Of equal rows, those of an earlier stream come first.

    Each step takes from every stream the rows that nothing unread can precede, and sorts them
    together: they fit the cache, so that is quicker than a heap that moves one row at a time.
    """
    heads = [_Head(stream, keys) for stream in streams]
    while len(heads := [head for head in heads if head.fill()]) > 1:
        lowest = min(range(len(heads)), key=lambda number: heads[number].last)
        bound = heads[lowest].last
        pieces = [
            head.take(bound, "right" if number <= lowest else "left")
            for number, head in enumerate(heads)
        ]
        giving = [taken for taken in pieces if taken]
        if len(giving) == 1:
            yield from giving[0]
        else:
            rows = Batch.concat([piece for taken in giving for piece in taken])
            yield from sorted_blocks(rows, keys, context.settings.max_block_size, context.check)
    for head in heads:
        yield from head.rest()


class _Piece:
    """The rows of a batch from `start` on."""

    def __init__(self, batch: Batch, keys: tuple[SortKey, ...]) -> None:
        self.batch = batch
        self.key = order_key(batch, keys)
        self.last = value_at(self.key, -1)
        self.start = 0

    def take(self, end: int) -> Batch:
        start, self.start = self.start, end
        return (
            self.batch if end - start == self.batch.rows else self.batch.slice(start, end - start)
        )


class _Head:
    """What has been read of one stream and not yet merged: at most a batch and a half."""

    def __init__(self, stream: Iterable[Batch], keys: tuple[SortKey, ...]) -> None:
        self._stream = (batch for batch in stream if batch.rows)
        self._keys = keys
        self._pieces: list[_Piece] = []

    @property
    def last(self) -> KeyValue:
        return self._pieces[-1].last

    def fill(self) -> bool:
        """Read on before the rows run out, or one stream's last few would make a whole step."""
        if not self._pieces or 2 * self._pieces[-1].start > self._pieces[-1].batch.rows:
            batch = next(self._stream, None)
            if batch is not None:
                self._pieces.append(_Piece(batch, self._keys))
        return bool(self._pieces)

    def take(self, bound: KeyValue, side: Side) -> list[Batch]:
        taken = []
        while self._pieces:
            piece = self._pieces[0]
            end = piece.batch.rows if piece.last < bound else position(piece.key, bound, side)
            if end > piece.start:
                taken.append(piece.take(end))
            if end < piece.batch.rows:
                break
            del self._pieces[0]
        return taken

    def rest(self) -> Iterator[Batch]:
        yield from (piece.take(piece.batch.rows) for piece in self._pieces)
        yield from self._stream
