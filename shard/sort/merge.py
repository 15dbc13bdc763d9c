"""Merges sorted streams, many rows at a step."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from shardjoin.plan.relation import SortKey
from shardjoin.shard.batch import Batch
from shardjoin.shard.context import MOST_BATCH_BYTES, Context
from shardjoin.shard.keys.search import SEARCHES, KeyValue, Side, searchable
from shardjoin.shard.keys.take import concat
from shardjoin.shard.sort.order import order_key, sorted_blocks

_STEPS_IN_WINDOW = 4


def merge_sorted(
    streams: Sequence[Iterable[Batch]], keys: tuple[SortKey, ...], context: Context, step: int = 0
) -> Iterator[Batch]:
    """One sorted stream from several. Of equal rows, those of an earlier stream come first.

    It looks at `step` rows in all, takes those that nothing unseen can precede, and sorts them
    together: they fit the cache, so that is quicker than a heap that moves one row at a time.
    """
    block_rows = context.settings.max_block_size
    step, step_bytes = step or block_rows, context.memory.batch_bytes
    heads = [_Head(stream, keys, step, len(streams), step_bytes) for stream in streams]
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


class Ranges:
    """Sorted streams, read a range of keys at a time by one who needs no order within a range."""

    def __init__(
        self, streams: Sequence[Iterable[Batch]], keys: tuple[SortKey, ...], step: int
    ) -> None:
        self._step = step
        self._heads = [_Head(stream, keys, step, len(streams)) for stream in streams]

    def next_bound(self) -> KeyValue | None:
        """A key that fewer than a step of rows precede. None if no row is left."""
        self._heads = [head for head in self._heads if head.fill()]
        return min((head.last for head in self._heads), default=None)

    def until(self, bound: KeyValue, side: Side) -> Iterator[Batch]:
        """The rows before `bound`; with side "right", its own too. Equal rows keep their order."""
        pieces: list[Batch] = []
        rows = 0
        for head in self._heads:
            for piece in cut(head.until(bound, side), self._step):
                if pieces and rows + piece.rows > self._step:
                    yield concat(pieces)
                    pieces, rows = [], 0
                pieces.append(piece)
                rows += piece.rows
        if pieces:
            yield concat(pieces)

    def rest(self) -> Iterator[Batch]:
        return cut((b for head in self._heads if head.fill() for b in head.rest()), self._step)


def cut(batches: Iterable[Batch], rows: int) -> Iterator[Batch]:
    return (piece for batch in batches for piece in batch.cut(rows))


class _Head:
    """A window on the next rows of one stream, which offers its share of each step."""

    def __init__(
        self,
        stream: Iterable[Batch],
        keys: tuple[SortKey, ...],
        step: int,
        streams: int,
        step_bytes: int = MOST_BATCH_BYTES,
    ) -> None:
        self._stream = (batch for batch in stream if batch.rows)
        self._keys = keys
        self._step, self._streams = step, streams
        self._step_bytes = step_bytes  # a step of wide rows has fewer
        self._rows = 1  # that it offers
        self._batches: list[Batch] = []
        self._start = 0  # in the first of them
        self._window = Batch({}, 0)
        self._at = 0  # the same place, in the window

    def fill(self) -> bool:
        """Whether any row is left."""
        if self._at + self._rows > self._window.rows and not self._move_window():
            return False
        self.last = self._key[min(self._at + self._rows, self._window.rows) - 1]
        return True

    def take(self, bound: KeyValue, side: Side) -> Batch | None:
        rows = SEARCHES[side](self._key, bound, self._at, self._window.rows) - self._at
        self._start, self._at = self._start + rows, self._at + rows
        return self._window.slice(self._at - rows, rows) if rows else None

    def until(self, bound: KeyValue, side: Side) -> Iterator[Batch]:
        while self.fill() and (piece := self.take(bound, side)):
            yield piece
            if self._at < self._window.rows:
                return

    def rest(self) -> Iterator[Batch]:
        first, *others = self._batches
        yield first.slice(self._start)
        yield from others
        yield from self._stream

    def _move_window(self) -> bool:
        """It spans batches where it must, or each one's end would cut a step short."""
        while self._batches and self._start >= self._batches[0].rows:
            self._start -= self._batches.pop(0).rows
        held = sum(batch.rows for batch in self._batches) - self._start
        while held < self._rows and (batch := next(self._stream, None)):
            self._batches.append(batch)
            held += batch.rows
            step = min(self._step, self._step_bytes * batch.rows // (batch.nbytes + 1))
            self._rows = max(1, step // self._streams)
        if not self._batches:
            return False
        pieces = [self._batches[0].slice(self._start, _STEPS_IN_WINDOW * self._rows)]
        for batch in self._batches[1:]:
            pieces.append(batch.slice(0, self._rows - sum(piece.rows for piece in pieces)))
        self._window, self._at = Batch.concat(pieces), 0
        self._key = searchable(order_key(self._window, self._keys))
        return True
