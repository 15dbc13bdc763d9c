"""Aggregating to the end within a budget.

States that outgrow it go to disk in buckets by key, and each bucket is aggregated the same way.
That ends at a bucket of one group, whose states then put their own rows on disk:

    groups ──too large──▶ 32 buckets ──▶ … ──▶ one group ──too large──▶ its values, on a shelf
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from shardjoin.semantics.expr import Column
from shardjoin.shard.aggregate.aggregation import GroupedStates
from shardjoin.shard.aggregate.kept import by_group
from shardjoin.shard.aggregate.shelf import Calls, Shelves
from shardjoin.shard.aggregate.state import GROUP_ID
from shardjoin.shard.batch import Batch
from shardjoin.shard.context import Context, StepStats
from shardjoin.shard.keys.compare import hash_rows
from shardjoin.shard.keys.encode import encode
from shardjoin.shard.keys.views import from_values
from shardjoin.shard.operators.sources import in_blocks
from shardjoin.shard.spill import LEAST_BYTES, Budget, SpillFile

_BUCKET_BITS = 5
_FEW_GROUPS = 256
_JOINED_BYTES = 512 << 10


def grouping_budget(context: Context) -> Budget:
    return Budget(context, "grouping", context.settings.max_bytes_before_external_group_by)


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

    def let_go(self) -> None:
        """Freed pages are worth keeping for the next groups, unless the limit is tight."""
        (self.budget.start_over if self.context.memory.is_tight else self.budget.release)()


@dataclass
class _Bucket:
    pieces: list[int] = field(default_factory=list)  # in the spill file
    hashes: set[int] = field(default_factory=set)  # each piece's least and greatest


def aggregate_all(
    groups: GroupedStates, batches: Iterable[Batch], merging: bool, space: Workspace, depth: int = 0
) -> Iterator[Batch]:
    """The finished groups of rows or, if `merging`, of states."""
    if not groups.keys:
        yield from _one_group(groups, batches, merging, space)
        return
    # A small bucket is merged whatever the budget, or a tiny one would part it to single groups.
    few = max(space.context.settings.max_block_size, _FEW_GROUPS)
    share = max(space.context.memory.spill_at, LEAST_BYTES)  # which a few long keys may pass
    with SpillFile(space.context, space.stats) as file:
        buckets = [_Bucket() for _ in range(1 << _BUCKET_BITS)]
        for batch in batches:
            (groups.merge if merging else groups.add)(batch)
            space.stats.method = groups.method
            is_large = groups.state_bytes > LEAST_BYTES or groups.nbytes > share
            can_part = not depth or groups.count > few or is_large
            if not space.hold(groups.nbytes, can_part and groups.rows > batch.rows) and can_part:
                _spill(groups, file, buckets, space, depth)
        if not len(file):
            yield from in_blocks(groups.take_results(), space.context)
            return
        _spill(groups, file, buckets, space, depth)
        for bucket in buckets:
            states = _joined(file.read(bucket.pieces))
            if len(bucket.hashes) == 1:
                yield from _one_group(groups, states, True, space)
            elif bucket.pieces:
                yield from aggregate_all(groups, states, True, space, depth + 1)


def _one_group(
    groups: GroupedStates, batches: Iterable[Batch], merging: bool, space: Workspace
) -> Iterator[Batch]:
    with shelves_in(space) as shelves:
        for batch in batches:
            (groups.merge if merging else groups.add)(batch)
            if groups.nbytes > max(space.budget.max_bytes, LEAST_BYTES):
                groups.shelve(shelves)
            space.hold(groups.nbytes, can_shed=False)
        if shelves.are_used:
            groups.shelve(shelves)
            space.hold(groups.nbytes, can_shed=False)
        yield from in_blocks(groups.take_results(), space.context)


def shelves_in(space: Workspace) -> Shelves:
    def group_by(keys: Sequence[Column], calls: Calls, rows: Iterable[Batch]) -> Iterator[Batch]:
        with grouping_budget(space.context) as budget:
            own = replace(space, budget=budget)
            yield from aggregate_all(GroupedStates(keys, calls), rows, False, own)

    return Shelves(space.context, space.stats, group_by)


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
    groups: GroupedStates, file: SpillFile, buckets: list[_Bucket], space: Workspace, depth: int
) -> None:
    states = groups.take_states()
    if states.rows:
        hashes = hash_rows(encode([states[key] for key in groups.keys]), seed=depth + 1)
        chosen = (hashes >> np.uint64(64 - _BUCKET_BITS)).astype(GROUP_ID)
        offsets, order = by_group(chosen, len(buckets))
        for bucket, (start, end) in zip(buckets, pairwise(offsets), strict=True):
            if start < end:
                rows = order[start:end]
                bucket.pieces += file.extend(
                    in_blocks(states.take(from_values(rows)), space.context)
                )
                bucket.hashes |= {hashes[rows].min(), hashes[rows].max()}
    space.let_go()
