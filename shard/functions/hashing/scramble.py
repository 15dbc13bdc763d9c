"""The step of the hash that sends rows to shards."""

from __future__ import annotations

import numpy as np

from shardjoin.shard.functions.vectors import Vector
from shardjoin.shard.keys.jit import kernel

U = np.uint64


@kernel
def absorb(states: Vector, keys: Vector) -> None:
    """Mixes a key into each state, with SplitMix64's finaliser."""
    for row in range(len(states)):
        state = states[row] + keys[row]
        state = (state ^ state >> U(30)) * U(0xBF58476D1CE4E5B9)
        state = (state ^ state >> U(27)) * U(0x94D049BB133111EB)
        states[row] = state ^ state >> U(31)
