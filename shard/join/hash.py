"""The hash join: all the right rows are one block, and threads share the left batches."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from itertools import chain, islice

from shardjoin.shard.batch import Batch
from shardjoin.shard.dispatch import run
from shardjoin.shard.join.compact import compacted
from shardjoin.shard.join.key_filter import probe_side
from shardjoin.shard.join.probe import Probe
from shardjoin.shard.join.screen import Screen
from shardjoin.shard.join.sides import RunningJoin


def hash_join(join: RunningJoin, right: Batch) -> Iterator[Batch]:
    source, context = probe_side(join, right), join.context
    join, right = compacted(join, right)
    probe = Probe(join, right)
    screen = Screen(join, right, probe.indexes[0]) if Screen.suits(join) else None

    def start(left: Batch) -> Iterator[Batch]:
        batches = probe.run(join.left.keyed(left))
        if join.rules.right_once:  # who is first for a right row must be settled in order
            return batches
        return chain(list(islice(batches, 1)), batches)

    join.stats.method = probe.method(is_screened=False)
    with closing(run(source, context)) as read:
        lefts = context.bundled(join.node.left, map(screen.passing, read)) if screen else read
        for batches in _map_in_order(start, (left for left in lefts if left.rows), context.threads):
            yield from batches
    join.stats.method = probe.method(is_screened=bool(screen and screen.was_used))
    yield from probe.unmatched_right()


def _map_in_order(
    function: Callable[[Batch], Iterator[Batch]], batches: Iterator[Batch], threads: int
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
