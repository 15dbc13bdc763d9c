"""Turns a key of several wide numbers into one word, where the right side's values allow it."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from shardjoin.semantics.expr import Column
from shardjoin.semantics.types import INT64
from shardjoin.shard.batch import Batch
from shardjoin.shard.join.sides import CombinedKey, KeyPacking, RunningJoin
from shardjoin.shard.keys.deferred import batch_of, held_in
from shardjoin.shard.keys.digits import code_count, to_codes
from shardjoin.shard.keys.views import nulls, read_only, strings

_CODES = 2**63  # so that -1 is left for the left rows that are out of range


def compacted(join: RunningJoin, right: Batch) -> tuple[RunningJoin, Batch]:
    """The same join and right rows, perhaps under a key that is quicker to look up."""
    key = join.keys[0]
    if len(join.keys) > 1 or key.packing is not KeyPacking.WORDS:
        return join, right
    offsets, data = strings(right[key.column].drop_null())
    words = data[offsets[0] :].view(np.int64).reshape(-1, len(key.parts))
    if not len(words):
        return join, right
    lanes = [read_only(lane.copy()) for lane in words.T]
    ranges = tuple((int(lane.min()), int(lane.max())) for lane in lanes)
    if code_count(ranges) > _CODES:
        return join, right
    codes, _ = to_codes(lanes, ranges, len(words))
    if (missing := nulls(right[key.column])) is not None:
        codes = codes[np.cumsum(~missing) - 1]
    key = CombinedKey(key.parts, Column(key.column.id, INT64), KeyPacking.DIGITS, ranges)
    arrays = {**held_in(right)} | {key.column.id: pa.array(codes, mask=missing)}
    return RunningJoin(join.node, join.context, (key,)), batch_of(arrays, right.rows)
