"""A block nested loop, for right rows that may not fit in memory and that no key can divide."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from shardjoin.shard.batch import Batch
from shardjoin.shard.join import index
from shardjoin.shard.join.probe import Probe
from shardjoin.shard.join.sides import RunningJoin
from shardjoin.shard.join.tables import hashed
from shardjoin.shard.keys.views import Bytes, Flags
from shardjoin.shard.spill import Budget, SpillFile, least_rows

TABLE_BYTES_PER_ROW = hashed.BYTES_PER_ROW + index.BYTES_PER_ROW


def row_bytes(join: RunningJoin, batch: Batch) -> float:
    """What a right row costs at most: itself, a copy, and its place in each index."""
    return 2 * batch.nbytes / batch.rows + TABLE_BYTES_PER_ROW * len(join.keys)


def join_in_blocks(
    join: RunningJoin, lefts: Iterable[Batch], rights: Iterable[Batch]
) -> Iterator[Batch]:
    """Joins the rows of one key, or of a join with none. There must be a right row.

    If the right rows make more than one block, the left rows go to disk to be read once for each.
    """
    interchangeable = join.key_decides and not join.node.asof  # so only a first row can count
    if interchangeable and join.rules.left_once:
        rights = _first_row(rights)
    if interchangeable and join.rules.right_once:
        lefts = _first_row(lefts)
    with join.budget("the right side of a join") as budget:
        blocks = _Blocks(join, iter(rights), budget)
        if blocks.remain:
            yield from _join_each_block(join, lefts, blocks)
            return
        probe = Probe(join, blocks.take())
        for left in lefts:
            yield from probe.run(left)
        yield from probe.unmatched_right()


class _Blocks:
    """The right rows, with one block of them held at a time."""

    def __init__(self, join: RunningJoin, rights: Iterator[Batch], budget: Budget) -> None:
        self._join = join
        self._rights = rights
        self._budget = budget
        self._held: list[Batch] = []
        self._next = next(rights, None)
        self.fill()

    @property
    def remain(self) -> bool:
        """Whether there are rows beyond the block that was last filled."""
        return self._next is not None

    def fill(self) -> None:
        self._budget.start_over()
        while (batch := self._next) is not None:
            size = row_bytes(self._join, batch)
            least = least_rows(self._join.context, size) - self._budget.rows
            rows = min(batch.rows, max(self._budget.rows_that_fit(size), least))
            self._budget.reserve(int(rows * size), rows)
            self._held.append(batch.slice(0, rows))
            if rows < batch.rows:
                self._next = batch.slice(rows, batch.rows)
                return
            self._next = next(self._rights, None)

    def take(self) -> Batch:
        held, self._held = self._held, []
        return Batch.concat(held)


def _join_each_block(join: RunningJoin, lefts: Iterable[Batch], blocks: _Blocks) -> Iterator[Batch]:
    with SpillFile(join.context, join.stats) as file:
        matched = [_pack(np.zeros(left.rows, np.bool_)) for left in _written(lefts, file)]
        yield from _join_block(Probe(join, blocks.take()), file, matched)
        while blocks.remain:
            blocks.fill()
            yield from _join_block(Probe(join, blocks.take()), file, matched)
        if join.rules.keep_left:
            for left, bits in zip(file, matched, strict=True):
                yield join.unmatched_left(left, _unpack(bits, left.rows))


def _join_block(probe: Probe, lefts: SpillFile, matched: list[Bytes]) -> Iterator[Batch]:
    for number, left in enumerate(lefts):
        flags = _unpack(matched[number], left.rows)
        yield from probe.run(left, flags)
        matched[number] = _pack(flags)
    yield from probe.unmatched_right()


def _written(batches: Iterable[Batch], file: SpillFile) -> Iterator[Batch]:
    for batch in batches:
        file.append(batch)
        yield batch


def _first_row(batches: Iterable[Batch]) -> list[Batch]:
    """Reads the rest too: in a merge join, the next key lies behind it."""
    return [batch.slice(0, 1) for number, batch in enumerate(batches) if number == 0]


def _pack(flags: Flags) -> Bytes:
    return np.packbits(flags)


def _unpack(bits: Bytes, rows: int) -> Flags:
    return np.unpackbits(bits, count=rows).view(np.bool_)
