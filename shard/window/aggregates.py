"""An aggregate's result for each of many frames that overlap, without visiting each row of each.

Sums, choices and counts slide from frame to frame by themselves. A combinator hands its frames
on to the function inside it, as frames of array elements or of stored states. Any other state is
computed once for the core that a run of wide frames shares, and merged into each of them:

    frames     ├─────────────────────┤
                 ├─────────────────────┤
                   ├─────────────────────┤
               head│      core       │tail

While frames start at one row, each core is the last one and some more rows, so time is linear.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.shard.aggregate.cardinality import SampledHashes
from shardjoin.shard.aggregate.choice import ChosenRow
from shardjoin.shard.aggregate.distinct import Distinct
from shardjoin.shard.aggregate.nested import Flattened, Resumed, Wrapper, by_position
from shardjoin.shard.aggregate.quantiles import Quantiles
from shardjoin.shard.aggregate.recipe import Recipe
from shardjoin.shard.aggregate.state import GROUP_ID, AggregateState, Frames, Groups, StatePart
from shardjoin.shard.aggregate.stored import from_bytes
from shardjoin.shard.batch import Batch
from shardjoin.shard.functions.lists import Lists

# Told of each large allocation, it may raise: arrays over frames can far outgrow their rows.
Spend: TypeAlias = Callable[[int], None]
_Feed: TypeAlias = Callable[[AggregateState, Groups, np.ndarray], None]  # gives a state these rows

_WIDE = 512  # rows; a narrower frame costs less than the calls that would share it
_RUN = 128  # frames with one core; each repeats about half as many rows
_ROWS_AT_ONCE = 1 << 20
_ROWS_IN_STATE = 64  # what a frame's own state counts for
_BYTES_AT_ONCE = 8 << 20  # of a core's copies


def recipe_over(recipe: Recipe, frames: Frames, rows: Batch, spend: Spend) -> pa.Array:
    """Of rows that have passed its selection."""
    results = {
        part: part_over(part, frames, [rows[arg] for arg in part.args], spend)
        for part in recipe.different_parts
    }
    return recipe.finish(*(results[part] for part in recipe.parts))


def part_over(part: StatePart, frames: Frames, args: Sequence[pa.Array], spend: Spend) -> pa.Array:
    if not args or frames.widths.sum() > len(args[0]):
        if (wrapped := _wrapped(part)) is not None:
            return _inside(part, wrapped, frames, args, spend)
        if (slid := part.start().slide(frames, args)) is not None:
            spend(slid.nbytes)
            return slid

    def add(state: AggregateState, groups: Groups, rows: np.ndarray) -> None:
        state.add(groups, [arg.take(rows) for arg in args])

    return _in_pieces(part, frames, add, spend)


def _wrapped(part: StatePart) -> Recipe | None:
    """The recipe whose state and result a combinator's are."""
    recipe = part.options[0] if part.state in (Wrapper, Flattened, Resumed) else None
    return recipe if isinstance(recipe, Recipe) else None


def _inside(
    part: StatePart, recipe: Recipe, frames: Frames, args: Sequence[pa.Array], spend: Spend
) -> pa.Array:
    if part.state is Resumed:
        filled = pc.greater(pc.binary_length(args[0]), 0)
        exported = from_bytes(args[0].filter(filled), recipe.exported_type)
        return _recipe_merged(recipe, frames.among(np.asarray(filled)), exported, spend)
    if part.state is Flattened:
        lists = Lists.alike(args, "an aggregate function")
        frames, args = frames.of_elements(lists[0].offsets), [each.elements for each in lists]
    rows = by_position(args, len(args[0]) if args else int(frames.ends[-1]))
    if (mask := recipe.selection.mask(rows)) is not None:
        rows, frames = rows.filter(mask), frames.among(np.asarray(mask))
    return recipe_over(recipe, frames, rows, spend)


def _recipe_merged(recipe: Recipe, frames: Frames, exported: pa.Array, spend: Spend) -> pa.Array:
    pairs = zip(recipe.different_parts, exported.flatten(), strict=True)
    results = {part: _part_merged(part, frames, states, spend) for part, states in pairs}
    return recipe.finish(*(results[part] for part in recipe.parts))


def _part_merged(part: StatePart, frames: Frames, exported: pa.Array, spend: Spend) -> pa.Array:
    """As `part_over`, for frames of exported states. Those that are rows go on as rows."""
    state = part.start()
    if (wrapped := _wrapped(part)) is not None:
        return _recipe_merged(wrapped, frames, exported, spend)
    if isinstance(state, SampledHashes):
        return state.slide_merged(frames, exported)
    if isinstance(state, ChosenRow):
        chosen = frames.among(np.asarray(exported.is_valid()))
        return part_over(part, chosen, exported.drop_null().flatten(), spend)
    if isinstance(state, Distinct | Quantiles):
        lists = Lists.of(exported)
        return part_over(part, frames.of_elements(lists.offsets), lists.elements.flatten(), spend)

    def merge(state: AggregateState, groups: Groups, rows: np.ndarray) -> None:
        state.merge(groups, exported.take(rows))

    return _in_pieces(part, frames, merge, spend)


class _Core(NamedTuple):
    start: int
    end: int
    exported: pa.Array


def _in_pieces(part: StatePart, frames: Frames, feed: _Feed, spend: Spend) -> pa.Array:
    results, core = [], _Core(-1, -1, pa.nulls(0))
    for run in _runs(frames):
        size = len(run)
        if is_wide := run.widths[0] >= _WIDE:
            core = _core(part, core, int(run.starts[-1]), int(run.ends[0]), feed)
            size = max(1, _BYTES_AT_ONCE // max(1, core.exported.nbytes))
        for at in range(0, len(run), size):
            piece, state = run[at : at + size], part.start()
            if is_wide:
                _feed_each(state, Frames(piece.starts, np.full(len(piece), core.start)), feed)
                copies = np.zeros(len(piece), int)
                state.merge(Groups.separate(len(piece)), core.exported.take(copies))
                piece = Frames(np.full(len(piece), core.end), piece.ends)
            _feed_each(state, piece, feed)
            results.append(state.result(len(piece)))
            spend(results[-1].nbytes)
    return pa.concat_arrays(results)


def _runs(frames: Frames) -> Iterator[Frames]:
    """Narrow frames with a bounded number of rows, or wide ones with that many outside a core."""
    widths, at = frames.widths, 0
    wide = np.append(np.flatnonzero(widths >= _WIDE), len(frames))
    before = np.cumsum(np.maximum(widths, _ROWS_IN_STATE))
    while at < len(frames):
        if widths[at] < _WIDE:
            full = np.searchsorted(before, before[at] + _ROWS_AT_ONCE)
            count = min(wide[np.searchsorted(wide, at)], full) - at
        else:
            near = frames[at : at + max(_RUN, math.isqrt(widths[at]))]
            if near.starts[0] == near.starts[-1]:  # if not, each core is computed anew
                near = near[:_RUN]
            outside = near.starts - near.starts[0] + near.ends - near.ends[0]
            repeated = outside * np.arange(len(near))
            count = np.count_nonzero((near.starts < near.ends[0]) & (repeated < _ROWS_AT_ONCE))
        yield frames[at : at + count]
        at += count


def _core(part: StatePart, last: _Core, start: int, end: int, feed: _Feed) -> _Core:
    state, begin = part.start(), start
    if last.start == start:
        state.merge(Groups.single(1), last.exported)
        begin = last.end
    _feed_each(state, Frames(np.array([begin]), np.array([end])), feed)
    return _Core(start, end, state.export(1))


def _feed_each(state: AggregateState, frames: Frames, feed: _Feed) -> None:
    widths = frames.widths
    if len(ids := np.repeat(np.arange(len(frames), dtype=GROUP_ID), widths)):
        rows = np.arange(len(ids)) + (frames.ends - np.cumsum(widths))[ids]
        feed(state, Groups(ids, len(frames)), rows)
