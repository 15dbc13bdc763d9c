"""The runtime filters that an exchange's targets send to one source, with their first fetch."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait

from shardjoin.plan.topology import Site
from shardjoin.shard.join.key_filter import KeyFilter

# A target may itself be waiting for this stage's rows to reach another, so the wait is bounded.
PATIENCE_SECONDS = 1


class SentFilters:
    def __init__(self, targets: Sequence[Site]) -> None:
        self._silent = set(targets)
        self._sent: list[Sequence[KeyFilter]] = []
        self._settled: Future[None] = Future()
        self._lock = threading.Lock()

    def note(self, target: Site, filters: Sequence[KeyFilter] | None) -> None:
        """None: the target wants no rows at all."""
        with self._lock:
            if target not in self._silent or self._settled.done():
                return
            self._silent.remove(target)
            if filters is not None:
                self._sent.append(filters)
            if not self._silent or (filters is not None and not filters):
                self._settled.set_result(None)

    def awaited(self, stopping: Future[None]) -> list[Sequence[KeyFilter]]:
        """Each target's filters; or none, if some target has none or is late."""
        if not self._settled.done():
            wait([self._settled, stopping], PATIENCE_SECONDS, FIRST_COMPLETED)
        with self._lock:
            sent, self._sent = self._sent, []
            return [] if self._silent else sent
