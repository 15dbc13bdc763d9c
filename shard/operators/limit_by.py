"""LIMIT BY: a counter for each key or, once those outgrow memory, two sorts on disk."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain

import numpy as np
import pyarrow as pa

from shardjoin.plan.relation import LimitBy, SortKey
from shardjoin.semantics.expr import Column
from shardjoin.semantics.types import INT64, STRING
from shardjoin.shard.aggregate.grouper import Grouper
from shardjoin.shard.aggregate.state import Groups, grown
from shardjoin.shard.batch import Batch, repeat
from shardjoin.shard.context import Context, StepStats
from shardjoin.shard.dispatch import operate, run
from shardjoin.shard.keys.encode import encode
from shardjoin.shard.keys.jit import kernel
from shardjoin.shard.keys.views import from_strings, values
from shardjoin.shard.operators.sources import in_blocks
from shardjoin.shard.operators.ties import changes
from shardjoin.shard.sort.sorter import Sorter
from shardjoin.shard.spill import Budget

_KEY = Column("#key", STRING)
_PLACE = Column("#place", INT64)  # a row's number; a counter's is its count, negated


@operate.register
def _limit_by(node: LimitBy, context: Context) -> Iterator[Batch]:
    grouper = Grouper([key.type for key in node.keys])
    seen = np.zeros(0, np.int64)  # how many rows each group has had
    with closing(run(node.input, context)) as batches:
        with _budget(context) as budget:
            for batch in batches:
                keys = [batch[key] for key in node.keys]
                groups = grouper.assign(keys) if keys else Groups.single(batch.rows)
                seen = grown(seen, groups.count)
                fits = not keys or grouper.nbytes + seen.nbytes <= budget.max_bytes
                if fits:
                    budget.reserve(grouper.nbytes + seen.nbytes - budget.bytes)
                yield batch.filter(pa.array(_is_kept(node, _take_turns(groups.ids, seen))))
                if not fits:
                    break
            else:
                return
        counters = _counters(node, grouper.keys(), seen[: grouper.count], context)
        del grouper, seen
        rows, stats = chain(counters, _placed(node, batches)), context.stats[node]
        kept = _kept(node, _sorted(rows, _KEY, context, stats))
        yield from (batch.select(node.columns) for batch in _sorted(kept, _PLACE, context, stats))


def _budget(context: Context) -> Budget:
    return Budget(context, "LIMIT BY", context.settings.max_bytes_before_external_group_by)


def _is_kept(node: LimitBy, turns: np.ndarray) -> np.ndarray:
    return np.asarray((turns >= node.offset) & (turns < node.offset + node.count))


def _counters(
    node: LimitBy, keys: list[pa.Array], seen: np.ndarray, context: Context
) -> Iterator[Batch]:
    """Each as a row that stands for all those that its key has had."""
    whole = Batch({_KEY.id: from_strings(encode(keys)), _PLACE.id: pa.array(-seen)}, len(seen))
    for batch in in_blocks(whole, context):
        fillers = {c.id: repeat(c.type.default, c.type, batch.rows) for c in node.columns}
        yield Batch(fillers | batch.arrays, batch.rows)


def _placed(node: LimitBy, batches: Iterable[Batch]) -> Iterator[Batch]:
    start = 0
    for batch in batches:
        key = from_strings(encode([batch[key] for key in node.keys]))
        places = pa.array(np.arange(start, start := start + batch.rows))
        yield Batch(batch.arrays | {_KEY.id: key, _PLACE.id: places}, batch.rows)


def _sorted(
    batches: Iterable[Batch], by: Column, context: Context, stats: StepStats
) -> Iterator[Batch]:
    with (
        _budget(context) as budget,
        closing(Sorter((SortKey(by),), budget, context, stats)) as sorter,
    ):
        for batch in batches:
            sorter.add(batch)
        yield from sorter.finish()


def _kept(node: LimitBy, by_key: Iterable[Batch]) -> Iterator[Batch]:
    """The sort is stable, so each key's counter comes first, and then its rows in their order."""
    before, carried = None, 0
    for batch in by_key:
        places, opens = values(batch[_PLACE]), changes(batch, [_KEY], before)
        weights = np.maximum(-places, 1)
        earlier = carried + np.cumsum(weights) - weights
        turns = earlier - np.maximum.accumulate(earlier * opens)
        before, carried = batch, turns[-1] + weights[-1]
        rows = batch.select([*node.columns, _PLACE])
        yield rows.filter(pa.array(_is_kept(node, turns) & (places >= 0)))


@kernel
def _take_turns(ids: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """For each row, how many of its group came before it."""
    turns = np.empty(len(ids), np.int64)
    for row in range(len(ids)):
        turns[row] = seen[ids[row]]
        seen[ids[row]] += 1
    return turns
