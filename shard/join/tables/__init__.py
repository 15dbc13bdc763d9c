"""Ways to find, for a key, the first right row that has it: its *leader*."""

from __future__ import annotations

from typing import Protocol

import pyarrow as pa

from shardjoin.shard.cores import ONE_CORE, Cores
from shardjoin.shard.join.tables.direct import direct_table
from shardjoin.shard.join.tables.hashed import HashTable
from shardjoin.shard.join.tables.ranked import RankedKeyTable
from shardjoin.shard.join.tables.text import TextTable
from shardjoin.shard.keys.search import is_text
from shardjoin.shard.keys.views import Rows, null_flags, strings, values


class KeyTable(Protocol):
    leaders: Rows | None  # of each right row, -1 for a NULL; None if no key comes twice

    @property
    def method(self) -> str: ...

    def find(self, key: pa.Array) -> Rows:
        """The leader for each value, or -1. For a NULL the answer is arbitrary."""


def build_table(key: pa.Array, cores: Cores = ONE_CORE) -> KeyTable:
    if is_text(key):
        return TextTable(strings(key), null_flags(key), cores)
    words, absent = values(key), null_flags(key)
    present = words[~absent] if len(absent) else words
    low, high = (int(present.min()), int(present.max())) if len(present) else (0, 0)
    if table := direct_table(words, absent, low, high):
        return table
    if RankedKeyTable.suits(len(words), low, high):
        return RankedKeyTable(words, absent, low, high)
    return HashTable(words, absent, cores)
