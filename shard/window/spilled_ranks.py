"""Counts of different values and quantiles, over moving frames too wide for memory.

In memory these slide a table from frame to frame, which each row enters and leaves under a number:
that of its value, or its place among all the values. Here a sort on disk gives the numbers, and
they and the table lie in mapped files, so a frame's rows are never read.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from shardjoin.semantics.expr import Column
from shardjoin.semantics.types import STRING, UINT32
from shardjoin.shard.aggregate.bins import BinnedQuantiles
from shardjoin.shard.aggregate.cardinality import SampledHashes, first_small_sample
from shardjoin.shard.aggregate.distinct import Distinct, SlidingCounts
from shardjoin.shard.aggregate.quantiles import Quantiles, SlidingRanks, not_nan
from shardjoin.shard.aggregate.shelf import Shelf
from shardjoin.shard.aggregate.state import AggregateState, Frames, StatePart
from shardjoin.shard.aggregate.value_hashes import sampling_hash
from shardjoin.shard.batch import Batch
from shardjoin.shard.keys.encode import encode
from shardjoin.shard.keys.views import from_strings, values
from shardjoin.shard.operators.ties import changes

Slide: TypeAlias = Callable[[Frames], pa.Array]  # for the frames of each block in turn
_Counts: TypeAlias = Callable[[Frames], np.ndarray]


def slide_for(part: StatePart) -> Callable[[Shelf], Slide] | None:
    """None if the part cannot slide on disk. The shelf holds its arguments."""
    match state := part.start():
        case Distinct() if state.only_counts:
            return partial(_exact_counts, state)
        case SampledHashes():
            return partial(_estimates, state)
        case Quantiles():
            return partial(_quantiles, state)
        case BinnedQuantiles() if len(part.args) == 1:
            return partial(_quantiles, state.exact())
    return None


class Subset:
    """Some rows of a shelf, and frames as they fall on those."""

    def __init__(self, rows: Shelf, is_kept: Callable[[list[pa.Array]], np.ndarray]) -> None:
        self.rows = rows.shelves.new(rows.types)
        self._before, done = rows.shelves.zeros(rows.rows + 1), 1
        for ids, columns in rows:
            kept = is_kept(columns)
            self._before[done : done + len(ids)] = self.rows.rows + np.cumsum(kept)
            self.rows.add(ids[kept], [column.filter(kept) for column in columns])
            done += len(ids)

    def frames(self, frames: Frames) -> Frames:
        return Frames(self._before[frames.starts], self._before[frames.ends])


def _exact_counts(state: Distinct, rows: Shelf) -> Slide:
    counts = _counts(rows.converted([STRING], lambda args: [from_strings(encode(args))]))
    return lambda frames: state.from_counts(counts(frames))


def _estimates(state: AggregateState, rows: Shelf) -> Slide:
    hashes = rows.converted([UINT32], lambda args: [pa.array(sampling_hash(args, state.types))])
    samples: list[tuple[Subset, _Counts]] = []  # for each number of bits that is skipped

    def counts(frames: Frames) -> Iterator[np.ndarray]:
        for bits in count():
            if bits == len(samples):
                larger = samples[-1][0].rows if samples else hashes
                sample = Subset(larger, partial(_ends_in_zeros, bits))
                samples.append((sample, _counts(sample.rows)))
            frames = samples[bits][0].frames(frames)
            yield samples[bits][1](frames)

    return lambda frames: first_small_sample(counts(frames), np.zeros(len(frames)))


def _ends_in_zeros(bits: int, hashes: list[pa.Array]) -> np.ndarray:
    return np.asarray(values(hashes[0]) & (1 << bits) - 1 == 0)


def _counts(keys: Shelf) -> _Counts:
    ids, different, last = keys.shelves.zeros(keys.rows), 0, None
    column = Column("key", keys.types[0])
    for _, (array, rows) in keys.numbered().ascending([0]):
        batch = Batch({column.id: array}, len(array))
        numbers = different + np.cumsum(changes(batch, [column], last))
        ids[values(rows)], different, last = numbers - 1, int(numbers[-1]), batch
    return SlidingCounts(ids, keys.shelves.zeros(different)).of


def _quantiles(state: Quantiles, rows: Shelf) -> Slide:
    numbers = Subset(rows, lambda args: not_nan(args[0]))
    ordered, done = numbers.rows.numbered().ascending([0]), 0
    places = rows.shelves.zeros(ordered.rows)
    for ids, (_, sources) in ordered:
        places[values(sources)] = np.arange(done, done + len(ids))
        done += len(ids)
    ranks = SlidingRanks(places, rows.shelves.zeros)

    def slide(frames: Frames) -> pa.Array:
        frames = numbers.frames(frames)
        return state.at_levels(frames.widths, lambda at: ordered.take(0, ranks.places(frames, at)))

    return slide
