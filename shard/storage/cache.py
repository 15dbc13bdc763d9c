"""Decoded columns, kept up to a number of bytes so that the next scan need not decode them."""

from __future__ import annotations

import random
import threading
from collections.abc import Hashable

import pyarrow as pa

_OVERHEAD_BYTES = 1024  # of an array's objects, so that many tiny ones are bounded too


class ColumnCache:
    """Evicts at random. Scans go round in circles, so dropping the least recently used column
    would drop each just before it is needed again, once a table outgrows the cache."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.used = 0
        self._files: dict[Hashable, dict[Hashable, tuple[pa.Array, int]]] = {}
        self._lock = threading.Lock()
        self._dice = random.Random(0)

    def get(self, file: Hashable, chunk: Hashable) -> pa.Array | None:
        found = self._files.get(file, {}).get(chunk)
        return found[0] if found else None

    def put(self, file: Hashable, chunk: Hashable, array: pa.Array) -> None:
        size = array.get_total_buffer_size() + _OVERHEAD_BYTES
        with self._lock:
            if size > self.limit or self.get(file, chunk) is not None:
                return
            while self.used + size > self.limit:
                self._evict()
            self._files.setdefault(file, {})[chunk] = array, size
            self.used += size

    def discard(self, file: Hashable) -> None:
        with self._lock:
            self.used -= sum(size for _, size in self._files.pop(file, {}).values())

    def clear(self) -> None:
        with self._lock:
            self._files, self.used = {}, 0

    def _evict(self) -> None:
        [file] = self._dice.choices(list(self._files), list(map(len, self._files.values())))
        chunks = self._files[file]
        self.used -= chunks.pop(self._dice.choice(list(chunks)))[1]
        if not chunks:
            del self._files[file]
