"""A node's share of its machine, and what one query gets of it."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from semantics.settings import Settings
from shard.context import Memory

MAX_THREADS = 64
# The rest is for batches in flight, Ray's object store and the page cache.
USABLE_MEMORY = 0.6
# A plan may hold a few build sides, a grouping and a sort at once.
SPILL_AT = 0.25


class Resources:
    def __init__(self, neighbours: int) -> None:
        """`neighbours` is the number of nodes on this machine, this one included."""
        self.share = int(_machine_memory() * USABLE_MEMORY / neighbours)
        self._memory = Memory(self.share, self.share, "the node's share of the machine")
        self._threads = max(1, cores() // neighbours)

    def memory(self, settings: Settings) -> Memory:
        node = self._memory
        limit = settings.max_memory_usage or node.limit
        spill_at = int(min(limit, node.limit - node.used) * SPILL_AT)
        name = "max_memory_usage" if settings.max_memory_usage else node.name
        return Memory(limit, max(spill_at, 1), name, within=node)

    def threads(self, settings: Settings) -> int:
        return min(settings.max_threads or self._threads, MAX_THREADS)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _machine_memory() -> int:
    total = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    with suppress(OSError, ValueError):  # outside a container, or "max"
        total = min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return total
