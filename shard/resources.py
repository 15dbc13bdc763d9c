"""A node's share of its machine, and what one query gets of it."""

from __future__ import annotations

import math
import os
import threading
import time
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from shardjoin.semantics.settings import Settings
from shardjoin.shard.context import Memory
from shardjoin.shard.cores import Cores
from shardjoin.shard.peers import in_thread

MAX_THREADS = 64
# The rest is for batches in flight, Ray's object store and the page cache.
USABLE_MEMORY = 0.6
# A plan may hold a few build sides, a grouping and a sort at once.
SPILL_AT = 0.25
# Freed memory is kept so long for the next query, which would have to fault it in again.
KEEP_SECONDS = 5
LARGE_BYTES = 16 << 20
CGROUP = Path("/sys/fs/cgroup")
# A quota and its period, under cgroup v2 and v1.
_CPU_FILES = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))


class Resources:
    def __init__(self, neighbours: int) -> None:
        """`neighbours` is the number of nodes on this machine, this one included."""
        self.share = int(_machine_memory() * USABLE_MEMORY / neighbours)
        self._memory = Memory(self.share, self.share, "the node's share of the machine")
        self._threads = max(1, cores() // neighbours)
        self._helpers = threading.Semaphore(max(1, self._threads - 1))
        self._give_back_at = math.inf

    def memory(self, settings: Settings) -> Memory:
        node = self._memory
        limit = settings.max_memory_usage or node.limit
        spill_at = int(min(limit, node.limit - node.used) * SPILL_AT)
        name = "max_memory_usage" if settings.max_memory_usage else node.name
        return Memory(limit, max(spill_at, 1), name, within=node)

    def cores(self, settings: Settings) -> Cores:
        return Cores(min(settings.max_threads or self._threads, MAX_THREADS), self._helpers)

    def note_end(self, memory: Memory, *, cancelled: bool) -> None:
        """A large query that is cancelled may have been so for its memory: that is not kept."""
        now = time.monotonic()
        if self._give_back_at > now:
            urgent = cancelled and memory.peak > LARGE_BYTES
            self._give_back_at = now if urgent else now + KEEP_SECONDS

    def give_back_when_due(self) -> None:
        """An idle allocator returns its free pages to the system only when it is told to."""
        if self._give_back_at <= time.monotonic():
            self._give_back_at = math.inf
            in_thread(_give_back)


def _give_back() -> None:
    pa.allocate_buffer(1)  # mimalloc ignores a thread that has never allocated
    pa.default_memory_pool().release_unused()
    pa.system_memory_pool().release_unused()  # numpy's too


def cores() -> int:
    """Those that the process may run on, within its container's CPU quota."""
    count = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    for names in _CPU_FILES:
        with suppress(OSError, ValueError):  # outside a container, or "max"
            quota, period = (int(n) for name in names for n in (CGROUP / name).read_text().split())
            count = min(count, math.ceil(quota / period)) if quota > 0 else count
    return count


def _machine_memory() -> int:
    total = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):  # outside a container, or "max"
            total = min(total, int((CGROUP / name).read_text()))
    return total
