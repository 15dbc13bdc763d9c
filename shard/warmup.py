"""Pays at start-up what would otherwise fall on a process's first query."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from shardjoin.shard.exchange.routing import partition, unsigned


def warm_up() -> None:
    """Loading any kernel, even from the cache, makes numba import and index all that it knows."""
    partition(unsigned(pa.array([0], pa.uint64())), np.zeros(1, np.int32), 1)
    # Once it has freed so large a block, glibc stops returning a batch's pages after every batch.
    np.empty(16 << 20, np.uint8)
