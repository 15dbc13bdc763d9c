"""The hash join: all the right rows are one block, and threads share the left batches."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from functools import partial

from shardjoin.shard.batch import Batch
from shardjoin.shard.cores import begun
from shardjoin.shard.dispatch import run
from shardjoin.shard.join.compact import compacted
from shardjoin.shard.join.key_filter import probe_side
from shardjoin.shard.join.probe import Probe
from shardjoin.shard.join.screen import Screen
from shardjoin.shard.join.sides import RunningJoin
from shardjoin.shard.join.tables import build_table


def hash_join(join: RunningJoin, right: Batch) -> Iterator[Batch]:
    source, context = probe_side(join, right), join.context
    join, right = compacted(join, right)
    probe = Probe(join, right, partial(build_table, cores=context.cores))
    screen = Screen(join, right, probe.indexes[0]) if Screen.suits(join) else None
    cores = context.cores_over(join.node.left)

    def start(left: Batch) -> Iterator[Batch]:
        batches = probe.run(join.left.keyed(left))
        # Who is first for a right row must be settled in order.
        return batches if join.rules.right_once else begun(batches)

    join.stats.method = probe.method(is_screened=False)
    with closing(run(source, context)) as read:
        lefts = context.bundled(join.node.left, cores.map(screen.passing, read)) if screen else read
        for batches in cores.map(start, (left for left in lefts if left.rows)):
            yield from batches
    join.stats.method = probe.method(is_screened=bool(screen and screen.was_used))
    yield from probe.unmatched_right()
