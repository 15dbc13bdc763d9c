"""The operator that merges rows: it brings those of each key together, and folds them.

Parts are sorted already, so a few of them are merged as streams, in bounded memory and with no
spill. Rows from anywhere else are sorted first.
"""

from __future__ import annotations

import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from shardjoin.plan.merging import MergeGoal, MergeRows, NumberInserted
from shardjoin.plan.node import Node
from shardjoin.plan.part import Part
from shardjoin.plan.physical import Read
from shardjoin.plan.relation import Filter, Project, Sort, SortKey
from shardjoin.semantics.engines import Merging
from shardjoin.semantics.expr import Column
from shardjoin.shard.batch import Batch
from shardjoin.shard.context import Context
from shardjoin.shard.dispatch import operate, run
from shardjoin.shard.keys.bundles import bundled
from shardjoin.shard.keys.views import from_values
from shardjoin.shard.sort.merge import merge_sorted
from shardjoin.shard.storage.folding import folded, require_valid, without_zero_sums
from shardjoin.shard.storage.runs import run_starts

MOST_STREAMS = 32  # each holds a batch, and each step of the merge looks at them all
_OFFSET_BITS = 40


@operate.register
def _merge_rows(node: MergeRows, context: Context) -> Iterator[Batch]:
    rule = node.rule
    for batches in _in_order(node, context):
        if node.goal is not MergeGoal.FINAL:
            batches = _validated(batches, node)
        if node.goal is not MergeGoal.SORT and rule.merging is not Merging.KEEP_ALL:
            # To these two engines of ClickHouse's, rows with no sorting key are all different.
            if node.key or rule.merging not in (Merging.SUMMING, Merging.AGGREGATING):
                batches = bundled(_fold_runs(batches, node, context), context.wide_rows)
            if rule.drops_zero_sums:
                batches = (without_zero_sums(batch, rule.summed) for batch in batches)
        yield from (batch.select(node.columns) for batch in batches)


@operate.register
def _number_inserted(node: NumberInserted, context: Context) -> Iterator[Batch]:
    """Shards' rows have no order among them, so each shard counts from a number of its own."""
    start = zlib.crc32(" ".join(context.site).encode()) >> 8 << _OFFSET_BITS
    for batch in run(node.input, context):
        offsets = from_values(np.arange(start, start + batch.rows, dtype=np.uint64))
        start += batch.rows
        yield Batch(batch.arrays | {node.offset.id: offsets}, batch.rows)


def _in_order(node: MergeRows, context: Context) -> Iterator[Iterable[Batch]]:
    """Streams sorted by partition, key and age. No partition is in two of them."""
    steps = _steps_from_read(node.input) if node.of_own_parts else None
    if not steps:
        yield _sorted(node, node.input, (*node.partition, *node.key, *node.age), context)
        return
    read = steps[-1]
    assert isinstance(read, Read)
    by_partition = defaultdict(list)
    for part in read.parts.get(context.site, ()):
        by_partition[repr(part.partition) if node.partition else ""].append(part)
    for parts in by_partition.values():
        parts.sort(key=lambda part: part.first_block)
        in_turn = all(a.last_block < b.first_block for a, b in pairwise(parts))
        order = node.key if in_turn else (*node.key, *node.age)
        is_mixed = bool(node.partition) and parts[0].partition is None
        unread = node.age if in_turn and not node.keeps_age else ()
        if is_mixed or len(parts) > MOST_STREAMS or not order:
            rows = _only(parts, steps, unread, context)
            yield _sorted(node, rows, (*node.partition, *order) if is_mixed else order, context)
            continue
        context.stats[node].method = "merge of sorted parts"
        streams = [run(_only([part], steps, unread, context), context) for part in parts]
        yield merge_sorted(streams, tuple(map(SortKey, order)), context, context.wide_rows)


def _steps_from_read(node: Node) -> list[Node] | None:
    """From this step down to a Read, if each takes every row by itself."""
    steps = [node]
    while isinstance(node, Filter | Project):
        steps.append(node := node.input)
    return steps if isinstance(node, Read) else None


def _only(
    parts: Sequence[Part], steps: Sequence[Node], unread: Sequence[Column], context: Context
) -> Node:
    """A copy of the steps that reads these parts alone, and none of the `unread` columns."""
    read = steps[-1]
    assert isinstance(read, Read)
    fields = tuple(field for field in read.fields if field[0] not in unread)
    copy = context.stats.count_as(
        replace(read, parts={context.site: tuple(parts)}, fields=fields), read
    )
    for step in reversed(steps[:-1]):
        copy = step.with_inputs((copy,))
        if isinstance(copy, Project):
            copy = replace(copy, items=tuple(item for item in copy.items if item[0] not in unread))
        context.stats.count_as(copy, step)
    return copy


def _sorted(
    node: MergeRows, rows: Node, order: Sequence[Column], context: Context
) -> Iterator[Batch]:
    sort = Sort(rows, tuple(map(SortKey, dict.fromkeys(order))))
    return operate(context.stats.count_as(sort, node), context)


def _validated(batches: Iterable[Batch], node: MergeRows) -> Iterator[Batch]:
    for batch in batches:
        require_valid(batch, node.rule)
        yield batch


def _fold_runs(batches: Iterable[Batch], node: MergeRows, context: Context) -> Iterator[Batch]:
    """The last run of a batch may go on in the next, so it waits for that."""
    key, rule, final = (*node.partition, *node.key), node.rule, node.goal is MergeGoal.FINAL
    waiting: list[Batch] = []
    for batch in batches:
        waiting.append(batch)
        if len(waiting) > 1 and sum(each.rows for each in waiting[1:]) < waiting[0].rows:
            continue  # or a long run would be copied once for each of its batches
        rows = Batch.concat(waiting)
        starts = run_starts(rows, key)
        if last := int(starts[-1]):
            yield folded(rows.slice(0, last), starts[:-1], rule, final=final)
        rest = rows.slice(last)
        # Only plain collapsing, which counts signs, cannot fold a run a piece at a time.
        if rest.rows > context.settings.max_block_size and rule.merging is not Merging.COLLAPSING:
            rest = folded(rest, starts[:1], rule, final=False)
        waiting = [rest] if rest.rows else []
    if waiting:
        rows = Batch.concat(waiting)
        yield folded(rows, run_starts(rows, key), rule, final=final)
