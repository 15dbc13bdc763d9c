"""Aggregates over the frames of a partition on disk.

A run of frames that start in one block and end in another shares the blocks between:

    blocks   │ 0 │ 1 │ 2 │ 3 │ 4 │
    frames     ├───────────────┤        1 to 3 are read once, and kept as one state each
                ├───────────────┤       only 0 and 4 are in memory

That serves the states of a fixed size: sums, counts and choices. Any other function needs the
frame's rows. If many rows have that same frame, it is an aggregation, which spills by itself.
Moving frames that do not fit are left to spilled_ranks.py.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import pyarrow as pa

from shardjoin.semantics.expr import AggregateCall, Column
from shardjoin.shard.aggregate.aggregation import GroupedStates
from shardjoin.shard.aggregate.choice import ChosenRow
from shardjoin.shard.aggregate.combinators import recipe_for
from shardjoin.shard.aggregate.external import Workspace, aggregate_all, grouping_budget
from shardjoin.shard.aggregate.recipe import Recipe, States
from shardjoin.shard.aggregate.shelf import Shelves
from shardjoin.shard.aggregate.state import GROUP_ID, Frames, Groups, StatePart
from shardjoin.shard.aggregate.sums import ROWS, Fold, WideSum
from shardjoin.shard.batch import Batch
from shardjoin.shard.window.aggregates import Spend, part_over
from shardjoin.shard.window.functions import BOUNDS_BYTES, aggregate_over, repeated
from shardjoin.shard.window.spilled import SpilledPartition
from shardjoin.shard.window.spilled_ranks import Slide, Subset, slide_for

_FOLDS = (Fold, WideSum)  # their result is what they export
_RESULT = "result"


class SpilledFrames:
    """One call over one partition, asked for the frames of each block in turn."""

    def __init__(
        self, call: AggregateCall, partition: SpilledPartition, space: Workspace, shelves: Shelves
    ) -> None:
        self._call = call
        self._file = partition.file
        self._coming = (block.frames for block in partition.blocks())
        self._ready: deque[pa.Array] = deque()  # results for the next blocks
        self._space = space
        self._shelves = shelves
        self._last: tuple[tuple[int, int], pa.Array] | None = None  # a frame, and its result

    @cached_property
    def _recipe(self) -> Recipe:
        return recipe_for(self._call)

    @cached_property
    def _has_fixed_size(self) -> bool:
        return all(isinstance(part.start(), (*_FOLDS, ChosenRow)) for part in self._recipe.parts)

    def over(self, frames: Frames, spend: Spend) -> pa.Array:
        if self._has_fixed_size:
            return self._by_runs(frames, spend)
        if not self._ready:
            self._ready.extend(self._next_blocks(spend))
        return self._ready.popleft()

    def _next_blocks(self, spend: Spend) -> list[pa.Array]:
        """Rows that are loaded serve as many frames as they are, which keeps the time linear."""
        group = [next(self._coming)]
        is_whole = group[0].widths.min() == self._file.edges[-1]
        if not is_whole and self._is_too_wide(group[0]) and self._slide:
            return [self._slide(group[0])]
        if np.count_nonzero(np.diff(group[0].starts) | np.diff(group[0].ends)) < 2:
            return [self._by_runs(group[0], spend)]
        while sum(map(len, group)) < group[0].widths.max() and (more := next(self._coming, None)):
            group.append(more)
        starts, ends = np.hstack([(frames.starts, frames.ends) for frames in group])
        result = self._from_rows(Frames(starts, ends), spend)
        return [result[a:b] for a, b in pairwise(np.cumsum([0, *map(len, group)]))]

    def _is_too_wide(self, frames: Frames) -> bool:
        """For the rows of two such frames to be in memory."""
        return bool(2 * frames.widths.max() * self._row_bytes > self._space.budget.max_bytes)

    @cached_property
    def _row_bytes(self) -> float:
        block = self._file.block(0).select(self._call.inputs)
        return block.nbytes / block.rows + BOUNDS_BYTES

    @cached_property
    def _slide(self) -> Slide | None:
        recipe, inputs = self._recipe, self._call.inputs
        makers = {part: slide_for(part) for part in recipe.different_parts if part != ROWS}
        if not all(makers.values()):
            return None
        rows = self._shelves.new([column.type for column in inputs])
        for block in self._file:
            rows.add(np.zeros(block.rows, GROUP_ID), [block[column] for column in inputs])
        selected = Subset(rows, self._is_selected)
        args = selected.rows.converted(
            rows.types[: len(self._call.args)], lambda columns: columns[: len(self._call.args)]
        )
        slides = {part: make(args) for part, make in makers.items() if make}
        slides[ROWS] = lambda frames: pa.array(frames.widths)
        return lambda frames: recipe.finish(
            *(slides[part](selected.frames(frames)) for part in recipe.parts)
        )

    def _is_selected(self, inputs: list[pa.Array]) -> np.ndarray:
        arrays = {column.id: array for column, array in zip(self._call.inputs, inputs, strict=True)}
        mask = self._recipe.selection.mask(Batch(arrays, len(inputs[0])))
        return np.ones(len(inputs[0]), bool) if mask is None else np.asarray(mask)

    def _by_runs(self, frames: Frames, spend: Spend) -> pa.Array:
        firsts, lasts = self._file.blocks_of(frames.starts), self._file.blocks_of(frames.ends)
        apart = (firsts, lasts) if self._has_fixed_size else (frames.starts, frames.ends)
        cuts = [0, *np.flatnonzero(np.diff(apart).any(axis=0)) + 1, len(frames)]
        runs = (self._run(frames[a:b], firsts[a], lasts[a], spend) for a, b in pairwise(cuts))
        return pa.concat_arrays(list(runs))

    def _run(self, frames: Frames, first: int, last: int, spend: Spend) -> pa.Array:
        if last - first <= 1:
            return self._from_rows(frames, spend)
        if self._has_fixed_size:
            return self._around(frames, first, last, spend)
        result = self._one_frame(int(frames.starts[0]), int(frames.ends[0]))
        return repeated(result, np.zeros(len(frames), int), spend)

    def _from_rows(self, frames: Frames, spend: Spend) -> pa.Array:
        start, end = int(frames.starts[0]), int(frames.ends[-1])
        held, before = [], self._space.budget.bytes
        for batch in self._rows(start, end):
            spend(batch.nbytes + BOUNDS_BYTES * batch.rows)
            held.append(batch)
        taken = self._space.budget.bytes - before
        shifted = Frames(frames.starts - start, frames.ends - start)
        result = aggregate_over(self._call, Batch.concat(held), shifted, spend)
        spend(-taken)
        return result

    def _rows(self, start: int, end: int) -> Iterator[Batch]:
        return (batch.select(self._call.inputs) for batch in self._file.between(start, end))

    def _one_frame(self, start: int, end: int) -> pa.Array:
        if self._last is None or self._last[0] != (start, end):
            column = Column(_RESULT, self._call.type)
            groups, rows = GroupedStates((), [(column, self._call)]), self._rows(start, end)
            with grouping_budget(self._space.context) as budget:
                (result,) = aggregate_all(groups, rows, False, replace(self._space, budget=budget))
            self._last = (start, end), result[column]
        return self._last[1]

    @cached_property
    def _block_states(self) -> pa.Array:
        def state(batch: Batch) -> pa.Array:
            states = States({_RESULT: self._recipe})
            states.add(Groups.single(batch.rows), batch)
            return states.export(1)[_RESULT]

        return pa.concat_arrays(list(map(state, self._file)))

    def _around(self, frames: Frames, first: int, last: int, spend: Spend) -> pa.Array:
        between = States({_RESULT: self._recipe})
        blocks = {_RESULT: self._block_states[first + 1 : last]}
        between.merge(Groups.single(last - first - 1), blocks)
        middles = between.export(1)[_RESULT].flatten()
        head, tail = (self._file.block(n).select(self._call.inputs) for n in (first, last))
        rows, edges, seam = Batch.concat([head, tail]), self._file.edges, head.rows
        frames = Frames(frames.starts - edges[first], frames.ends - edges[last] + seam)
        if (mask := self._recipe.selection.mask(rows)) is not None:
            rows, frames, seam = (
                rows.filter(mask),
                frames.among(np.asarray(mask)),
                mask[:seam].true_count,
            )
        results = {
            part: _with_middle(part, [rows[arg] for arg in part.args], frames, middle, seam, spend)
            for part, middle in zip(self._recipe.different_parts, middles, strict=True)
        }
        return self._recipe.finish(*(results[part] for part in self._recipe.parts))


def _with_middle(
    part: StatePart, args: list[pa.Array], frames: Frames, middle: pa.Array, seam: int, spend: Spend
) -> pa.Array:
    """The part's result for frames that also hold, at the seam, the rows of an exported state."""
    state = part.start()
    if isinstance(state, ChosenRow):  # its state is the one row that it chose
        chosen = middle.drop_null()
        pairs = zip(args, chosen.flatten(), strict=True)
        args = [pa.concat_arrays([arg[:seam], row, arg[seam:]]) for arg, row in pairs]
        wider = Frames(frames.starts, frames.ends + len(chosen))
        return part_over(part, wider, args, spend)
    groups = Groups.separate(len(frames))
    state.merge(groups, middle.take(np.zeros(len(frames), int)))
    state.merge(groups, part_over(part, frames, args, spend))
    return state.result(len(frames))
