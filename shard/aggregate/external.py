"""Aggregating to the end within a budget: states that outgrow it go to disk, parted by key."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from shardjoin.shard.aggregate.aggregation import Aggregation
from shardjoin.shard.aggregate.kept import by_group
from shardjoin.shard.aggregate.state import GROUP_ID
from shardjoin.shard.batch import Batch
from shardjoin.shard.context import Context, StepStats
from shardjoin.shard.keys.compare import hash_rows
from shardjoin.shard.keys.encode import encode
from shardjoin.shard.keys.views import from_values
from shardjoin.shard.operators.sources import in_blocks
from shardjoin.shard.spill import Budget, SpillFile

_BUCKET_BITS = 5
_FEW_GROUPS = 256
_JOINED_BYTES = 512 << 10


@dataclass(frozen=True)
class Workspace:
    context: Context
    budget: Budget
    stats: StepStats

    def hold(self, nbytes: int, can_shed: bool) -> bool:
        """Account for holding so much in all, and say whether that is within the budget.

        What is past it is not reserved if the caller `can_shed` it at once, since a table that
        has just doubled would otherwise fail a query that only needs to spill.
        """
        fits = nbytes <= self.budget.max_bytes
        if fits or not can_shed:
            self.budget.reserve(nbytes - self.budget.bytes)
        return fits


def aggregate_all(
    groups: Aggregation, batches: Iterable[Batch], merging: bool, space: Workspace, depth: int = 0
) -> Iterator[Batch]:
    """The finished groups of rows or, if `merging`, of states."""
    # A bucket that is no larger than a batch is merged whatever the budget, so that parting ends.
    few = max(space.context.settings.max_block_size, _FEW_GROUPS)
    with SpillFile(space.context, space.stats) as file:
        buckets: list[list[int]] = [[] for _ in range(1 << _BUCKET_BITS)]
        for batch in batches:
            (groups.merge if merging else groups.add)(batch)
            space.stats.method = groups.method
            can_part = bool(groups.keys) and (not depth or groups.count > few)
            if not space.hold(groups.nbytes, can_part and groups.rows > batch.rows) and can_part:
                _spill(groups, file, buckets, space, depth)
        if not len(file):
            yield from in_blocks(groups.take_results(), space.context)
            return
        _spill(groups, file, buckets, space, depth)
        for bucket in filter(None, buckets):
            yield from aggregate_all(groups, _joined(file.read(bucket)), True, space, depth + 1)


def _joined(pieces: Iterable[Batch]) -> Iterator[Batch]:
    """Each spill leaves a bucket a small piece, and parting those one by one would be slow."""
    held, nbytes = [], 0
    for piece in pieces:
        held.append(piece)
        nbytes += piece.nbytes
        if nbytes >= _JOINED_BYTES:
            yield Batch.concat(held)
            held, nbytes = [], 0
    if held:
        yield Batch.concat(held)


def _spill(
    groups: Aggregation, file: SpillFile, buckets: list[list[int]], space: Workspace, depth: int
) -> None:
    states = groups.take_states()
    if states.rows:
        hashes = hash_rows(encode([states[key] for key in groups.keys]), seed=depth + 1)
        chosen = (hashes >> np.uint64(64 - _BUCKET_BITS)).astype(GROUP_ID)
        offsets, order = by_group(chosen, len(buckets))
        for bucket, (start, end) in zip(buckets, pairwise(offsets), strict=True):
            if start < end:
                piece = states.take(from_values(order[start:end]))
                bucket += file.extend(in_blocks(piece, space.context))
    space.budget.release()
