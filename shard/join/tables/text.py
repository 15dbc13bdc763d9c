"""Byte strings, found by their hashes and then compared.

The seed is one under which no two right keys share a hash, so a lookup has one row to compare.
"""

from __future__ import annotations

from itertools import count

import numpy as np
import pyarrow as pa

from shardjoin.shard.cores import Cores
from shardjoin.shard.join.tables.hashed import HashTable
from shardjoin.shard.keys.compare import compare_rows, hash_rows
from shardjoin.shard.keys.jit import kernel, prefetch
from shardjoin.shard.keys.views import Bytes, Flags, Rows, Strings, Words, read_only, strings

_AHEAD = 16
_FEWEST_SHARED = 1 << 16


class TextTable:
    def __init__(self, rows: Strings, absent: Flags, cores: Cores) -> None:
        self._rows = rows
        for self._seed in count():
            self._table = HashTable(self._all_hashes(cores), absent, cores)
            self.leaders = self._table.leaders
            if self.leaders is None or not _drop_unequal(*rows, *rows, self.leaders):
                break

    @property
    def method(self) -> str:
        return self._table.method

    def find(self, key: pa.Array) -> Rows:
        rows = strings(key)
        found = self._table.find_words(self._hashes(rows))
        _drop_unequal(*rows, *self._rows, found)
        return found

    def _all_hashes(self, cores: Cores) -> Words:
        offsets, data = self._rows
        shares = cores.shares(len(offsets) - 1, _FEWEST_SHARED)
        pieces = (Strings(offsets[share.start : share.stop + 1], data) for share in shares)
        hashes = cores.each(self._hashes, pieces)
        return read_only(np.concatenate(hashes)) if len(hashes) > 1 else hashes[0]

    def _hashes(self, rows: Strings) -> Words:
        return read_only(hash_rows(rows, self._seed).view(np.int64))


@kernel
def _drop_unequal(
    offsets: Words, data: Bytes, right_offsets: Words, right_data: Bytes, found: Rows
) -> int:
    """Sets to -1 each of `found` whose string differs, and gives their number."""
    dropped, last = 0, len(found) - 1
    for i in range(len(found)):
        prefetch(right_offsets, found[np.uint64(min(i + 2 * _AHEAD, last))])
        prefetch(right_offsets, found[np.uint64(min(i + 2 * _AHEAD, last))] + 1)
        ahead = found[np.uint64(min(i + _AHEAD, last))]
        prefetch(right_data, right_offsets[np.uint32(max(ahead, 0))])
        prefetch(right_data, right_offsets[np.uint32(ahead + 1)] - 1)
        if found[i] >= 0 and compare_rows(offsets, data, i, right_offsets, right_data, found[i]):
            found[i] = -1
            dropped += 1
    return dropped
