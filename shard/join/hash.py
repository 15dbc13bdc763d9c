"""The hash join: all the right rows are one block, and threads share the left batches."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from itertools import chain, islice

from shard.batch import Batch
from shard.join.hints import narrowed
from shard.join.probe import Probe
from shard.join.sides import Join


def hash_join(join: Join, right: Batch) -> Iterator[Batch]:
    probe = Probe(join, right)
    join.stats.method = probe.method

    def start(left: Batch) -> Iterator[Batch]:
        batches = probe.run(left)
        if join.rules.right_once:  # who is first for a right row must be settled in order
            return batches
        return chain(list(islice(batches, 1)), batches)

    with closing(join.left.read(*narrowed(join, right))) as lefts:
        for batches in _map_in_order(start, lefts, join.context.threads):
            join.stats.method = probe.method
            yield from batches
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
