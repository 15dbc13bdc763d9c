"""Runs of rows with equal keys, in sorted batches."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from shardjoin.plan.relation import SortKey
from shardjoin.semantics.expr import Column
from shardjoin.shard.batch import Batch
from shardjoin.shard.keys.search import is_text
from shardjoin.shard.keys.views import Rows, values
from shardjoin.shard.sort.order import order_key


def run_starts(batch: Batch, key: Sequence[Column]) -> Rows:
    """The first row of each run. Two keys are equal if a sort would not tell them apart."""
    starts = np.zeros(batch.rows, np.bool_)
    starts[:1] = True
    for column in key if batch.rows > 1 else ():
        ranks = order_key(batch, [SortKey(column)])
        if is_text(ranks):
            starts[1:] |= pc.not_equal(ranks[1:], ranks[:-1]).to_numpy(zero_copy_only=False)
        else:
            words = values(ranks)
            starts[1:] |= words[1:] != words[:-1]
    return np.flatnonzero(starts).astype(np.int32)
