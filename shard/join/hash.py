"""The hash join: all the right rows are one block, and threads share the left batches."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from itertools import chain, islice

from shardjoin.shard.batch import Batch, coalesced
from shardjoin.shard.join.compact import compacted
from shardjoin.shard.join.key_filter import probe_side
from shardjoin.shard.join.probe import Probe
from shardjoin.shard.join.sides import RunningJoin

_MOST_BUNDLED = 8


def hash_join(join: RunningJoin, right: Batch) -> Iterator[Batch]:
    source = probe_side(join, right)
    join, right = compacted(join, right)
    probe = Probe(join, right)
    join.stats.method = probe.method
    sizes, block_rows = _Bundling(), join.context.settings.max_block_size

    def start(lefts: list[Batch]) -> Iterator[Batch]:
        kept = [rows for left in lefts if (rows := probe.screened(left)).rows]
        sizes.note(lefts, kept)
        batches = chain.from_iterable([*map(probe.run, coalesced(kept, block_rows))])
        if join.rules.right_once:  # who is first for a right row must be settled in order
            return batches
        return chain(list(islice(batches, 1)), batches)

    with closing(join.left.read(source)) as lefts:
        for batches in _map_in_order(start, sizes.bundles(lefts), join.context.threads):
            join.stats.method = probe.method
            yield from batches
    yield from probe.unmatched_right()


class _Bundling:
    """Where screening leaves few rows of a batch, several go on as one: each has a fixed cost."""

    def __init__(self) -> None:
        self._size = 1

    def note(self, read: list[Batch], kept: list[Batch]) -> None:
        before, after = (sum(batch.rows for batch in batches) for batches in (read, kept))
        self._size = max(1, min(_MOST_BUNDLED, before // (2 * after + 1)))

    def bundles(self, batches: Iterator[Batch]) -> Iterator[list[Batch]]:
        while bundle := list(islice(batches, self._size)):
            yield bundle


def _map_in_order(
    function: Callable[[list[Batch]], Iterator[Batch]], batches: Iterator[list[Batch]], threads: int
) -> Iterator[Iterator[Batch]]:
    # An input of one batch is not worth starting threads for.
    yield from map(function, islice(batches, 1 if threads > 1 else None))
    pending: deque[Future[Iterator[Batch]]] = deque()
    with ThreadPoolExecutor(threads, "probe") as pool:
        for batch in batches:
            pending.append(pool.submit(function, batch))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
