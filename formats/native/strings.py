"""Reading strings whose lengths lie between them, which no vector operation can do."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from shardjoin.shard.keys.jit import kernel


@kernel
def unpack_strings(
    source: NDArray[np.uint8], ends: NDArray[np.int64], target: NDArray[np.uint8]
) -> tuple[int, int]:
    """Copy whole strings while they last. Gives their number, and the bytes used up."""
    position = filled = 0
    for row in range(len(ends)):
        at, length, shift, more = position, 0, 0, True
        while more and at < len(source) and shift < 56:
            length |= (int(source[at]) & 0x7F) << shift
            more = source[at] >= 0x80
            at, shift = at + 1, shift + 7
        if more or at + length > len(source):
            return row, position
        for offset in range(length):
            target[filled + offset] = source[at + offset]
        position, filled = at + length, filled + length
        ends[row] = filled
    return len(ends), position
