"""The value of a window function, or of an aggregate over a frame, for each row."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import AggregateCall
from shardjoin.semantics.functions import cast
from shardjoin.shard.aggregate.combinators import is_distinct, recipe_for, selection_of
from shardjoin.shard.aggregate.distinct import first_in_frames
from shardjoin.shard.aggregate.state import Frames
from shardjoin.shard.batch import Batch, layout, repeat
from shardjoin.shard.functions import evaluate
from shardjoin.shard.keys.views import values
from shardjoin.shard.keys.words import HIGHEST
from shardjoin.shard.window.aggregates import Spend, recipe_over
from shardjoin.shard.window.frames import Partitions

BOUNDS_BYTES = 64  # for each row: its number, and where its partition, peers and frame lie


def compute(
    call: AggregateCall,
    partitions: Partitions,
    aggregate: Callable[[Frames, Spend], pa.Array],
    spend: Spend,
) -> pa.Array:
    """`aggregate` answers for a call that is no window function."""
    if call.name in _RANKINGS:
        result = pa.array(_RANKINGS[call.name](partitions)).cast(layout(call.type))
    elif call.name in _READERS:
        result = _READERS[call.name](call, partitions)
    else:
        result = aggregate(partitions.frames, spend)
    spend(result.nbytes)
    return result


_RANKINGS: dict[str, Callable[[Partitions], np.ndarray]] = {
    "row_number": lambda p: p.rows - p.whole.starts + 1,
    "rank": lambda p: p.peers.starts - p.whole.starts + 1,
    "dense_rank": lambda p: p.dense_ranks,
    "percent_rank": lambda p: (p.peers.starts - p.whole.starts) / np.maximum(p.whole.widths - 1, 1),
    "cume_dist": lambda p: (p.peers.ends - p.whole.starts) / p.whole.widths,
}


def _ntile(call: AggregateCall, partitions: Partitions) -> pa.Array:
    buckets = _counts(call, 0, 1, partitions)
    if np.any(buckets != buckets[0]):
        raise Error(Code.BAD_ARGUMENTS, "The argument of ntile must be a constant")
    size, larger = np.divmod(partitions.whole.widths, buckets)  # so many buckets have a row more
    row = partitions.rows - partitions.whole.starts
    tile = np.maximum(row // (size + 1), (row - larger) // np.maximum(size, 1))
    return pa.array((tile + 1).view(np.uint64))


def _neighbour(call: AggregateCall, partitions: Partitions, sign: int, in_frame: bool) -> pa.Array:
    offsets = _counts(call, 1, 0, partitions) if len(call.args) > 1 else 1
    bounds = partitions.frames if in_frame else partitions.whole
    return _value_at(call, partitions, partitions.rows + sign * offsets, bounds)


def _nth_value(call: AggregateCall, partitions: Partitions) -> pa.Array:
    rows = partitions.frames.starts + _counts(call, 1, 1, partitions) - 1
    return _value_at(call, partitions, rows, partitions.frames)


def _counts(call: AggregateCall, position: int, least: int, partitions: Partitions) -> np.ndarray:
    """An argument that counts rows, cut down to just more than there are."""
    counts = values(partitions.batch[call.args[position]])
    for count in (int(counts.min()), int(counts.max())):
        if not least <= count <= HIGHEST:
            raise Error(
                Code.BAD_ARGUMENTS,
                f"Argument {position + 1} of {call.name} must be in [{least}, {HIGHEST}], "
                f"{count} given",
            )
    return np.minimum(counts.astype(np.int64), partitions.size + 1)


def _value_at(
    call: AggregateCall, partitions: Partitions, rows: np.ndarray, bounds: Frames
) -> pa.Array:
    """The first argument at `rows` or, where that is out of bounds, the default."""
    inside, (value, *given) = (bounds.starts <= rows) & (rows < bounds.ends), call.args[::2]
    found = partitions.values_at(value, rows[inside])
    found = evaluate(cast(value, call.type), Batch({value.id: found}, len(found)))
    defaults = repeat(call.type.default, call.type, 1)
    if given:
        defaults = evaluate(cast(given[0], call.type), partitions.batch)
    fallbacks = len(found) + np.arange(len(defaults))
    return pa.concat_arrays([found, defaults]).take(
        np.where(inside, np.cumsum(inside) - 1, fallbacks)
    )


def aggregate_over(call: AggregateCall, batch: Batch, frames: Frames, spend: Spend) -> pa.Array:
    rows, mask = batch.select(call.args), selection_of(call).mask(batch)
    if mask is not None:
        rows, frames = rows.filter(mask), frames.among(np.asarray(mask))
    rows_differ = is_distinct(call) and rows.rows > 0 and frames.only_grow
    if rows_differ:
        firsts = first_in_frames(frames, [rows[a] for a in call.args], [a.type for a in call.args])
        rows, frames = rows.filter(pa.array(firsts)), frames.among(firsts)
    recipe = recipe_for(call, rows_differ)
    # Peers, and whole partitions, share a frame: each is computed once.
    is_new = (np.diff(frames.starts, prepend=-1) | np.diff(frames.ends, prepend=-1)) != 0
    if is_new.all():
        return recipe_over(recipe, frames, rows, spend)
    return repeated(recipe_over(recipe, frames[is_new], rows, spend), np.cumsum(is_new) - 1, spend)


def repeated(finished: pa.Array, copies: np.ndarray, spend: Spend) -> pa.Array:
    if pa.types.is_large_list(finished.type):
        lengths = np.asarray(pc.list_value_length(finished))
        spend(int(lengths[copies].sum()) * finished.nbytes // max(int(lengths.sum()), len(lengths)))
    return finished.take(copies)


_READERS: dict[str, Callable[[AggregateCall, Partitions], pa.Array]] = {
    "ntile": _ntile,
    "nth_value": _nth_value,
    "lag": partial(_neighbour, sign=-1, in_frame=False),
    "lead": partial(_neighbour, sign=1, in_frame=False),
    "lagInFrame": partial(_neighbour, sign=-1, in_frame=True),
    "leadInFrame": partial(_neighbour, sign=1, in_frame=True),
}
