"""The Aggregate step in its three phases, and DISTINCT."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import islice

import numpy as np
import pyarrow as pa

from shardjoin.plan.relation import Aggregate, Phase, SortKey
from shardjoin.semantics.expr import AggregateCall, Column
from shardjoin.semantics.types import UINT64
from shardjoin.shard.aggregate.aggregation import GroupedStates
from shardjoin.shard.aggregate.external import Workspace, aggregate_all, grouping_budget
from shardjoin.shard.aggregate.grouper import Grouper
from shardjoin.shard.aggregate.threaded import ThreadedStates
from shardjoin.shard.batch import Batch, repeat
from shardjoin.shard.context import Context
from shardjoin.shard.dispatch import operate, run
from shardjoin.shard.operators.sources import in_blocks
from shardjoin.shard.sort.sorter import Sorter

_PARTIAL_BYTES = 64 << 20  # a partial table passes its groups on once it is this large
_BATCHES_IN_STATE = 4  # or once one group's is: that travels as one row, which cannot be cut
_POOR_REDUCTION = 0.8  # groups for each row, past which a full table was not worth filling
_PASSED_BATCHES = 128  # how many batches then go ungrouped before it is tried again
_RUNS_IN_BUDGET = 32  # of batches that wait for a thread
_ROW_NUMBER = Column("#row", UINT64)


@operate.register
def _aggregate(node: Aggregate, context: Context) -> Iterator[Batch]:
    with grouping_budget(context) as budget, closing(run(node.input, context)) as read:
        space = Workspace(context, budget, context.stats[node])
        if node.keys and not node.calls:
            yield from _distinct(node, read, space)
            return
        groups, batches = _grouping(node, read, context)
        if node.phase is Phase.PARTIAL:
            yield from _partial(groups, batches, space)
        else:
            yield from aggregate_all(groups, batches, node.phase is Phase.FINAL, space)


def _grouping(
    node: Aggregate, batches: Iterator[Batch], context: Context
) -> tuple[GroupedStates, Iterator[Batch]]:
    if context.cores.count == 1:
        return GroupedStates(node.keys, node.calls), batches
    groups = ThreadedStates(node.keys, node.calls, context.cores)
    if node.phase is Phase.FINAL:
        return groups, batches
    return groups, groups.prepared(batches, context.memory.spill_at / _RUNS_IN_BUDGET)


def _partial(groups: GroupedStates, batches: Iterator[Batch], space: Workspace) -> Iterator[Batch]:
    most = _BATCHES_IN_STATE * space.context.memory.batch_bytes
    for batch in batches:
        groups.add(batch)
        space.stats.method = groups.method
        is_small = groups.nbytes < _PARTIAL_BYTES and groups.state_bytes <= most * groups.count
        if space.hold(groups.nbytes, groups.rows > batch.rows) and is_small:
            continue
        futile = groups.keys and groups.count > _POOR_REDUCTION * groups.rows
        yield from in_blocks(groups.take_states(), space.context)
        space.let_go()
        if futile:
            yield from map(groups.as_states, islice(batches, _PASSED_BATCHES))
    yield from in_blocks(groups.take_states(), space.context)


def _distinct(node: Aggregate, batches: Iterator[Batch], space: Workspace) -> Iterator[Batch]:
    """Gives each key as soon as it is first seen, so a LIMIT above can stop the reading."""
    ids, types = [key.id for key in node.keys], [key.type for key in node.keys]
    seen = Grouper(types)
    for batch in batches:
        unseen = seen.unseen([batch[key] for key in node.keys])
        space.stats.method = seen.method
        fits = space.hold(seen.nbytes, can_shed=space.budget.bytes > 0)
        if unseen is not None:
            yield Batch(dict(zip(ids, unseen, strict=True)), len(unseen[0]))
        if node.phase is Phase.PARTIAL:
            if not fits or seen.nbytes >= _PARTIAL_BYTES:
                seen = Grouper(types)
                space.let_go()
        elif not fits:
            given = Batch(dict(zip(ids, seen.keys(), strict=True)), seen.count)
            rows = _numbered(in_blocks(given, space.context), batches)
            del seen, given
            yield from _distinct_on_disk(node.keys, rows, space)


def _numbered(given: Iterable[Batch], batches: Iterable[Batch]) -> Iterator[Batch]:
    """The keys already given under the number 0, then the other rows counted from 1."""
    for batch in given:
        yield Batch(batch.arrays | {_ROW_NUMBER.id: repeat(0, UINT64, batch.rows)}, batch.rows)
    start = 1
    for batch in batches:
        numbers = pa.array(np.arange(start, start + batch.rows, dtype=np.uint64))
        yield Batch(batch.arrays | {_ROW_NUMBER.id: numbers}, batch.rows)
        start += batch.rows


def _distinct_on_disk(
    keys: tuple[Column, ...], rows: Iterator[Batch], space: Workspace
) -> Iterator[Batch]:
    """Spilling scatters the keys, so they are sorted back by the first row that had each."""
    groups = GroupedStates(keys, [(_ROW_NUMBER, AggregateCall("any", (_ROW_NUMBER,), UINT64))])
    with (
        grouping_budget(space.context) as budget,
        closing(Sorter((SortKey(_ROW_NUMBER),), budget, space.context, space.stats)) as sorter,
    ):
        for batch in aggregate_all(groups, rows, False, space):
            sorter.add(batch.filter(batch[_ROW_NUMBER].cast(pa.bool_())))
        space.let_go()
        yield from (batch.select(keys) for batch in sorter.finish())
