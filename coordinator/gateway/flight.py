"""One statement on its way through the gateway."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from shardjoin.coordinator.processes import Process, Record
from shardjoin.semantics.errors import Error

_COUNTS = {
    "read_rows": "rows_read",
    "read_bytes": "bytes_read",
    "written_rows": "rows_written",
    "total_rows_to_read": "total_rows",
    "total_rows": "total_rows",
    "memory_usage": "peak_memory",
}


class Flight(Process):
    """It waits on servers, which cannot poll for a cancellation, so they are told of it."""

    def __init__(self, record: Record, on_end: Callable[[Flight], None]) -> None:
        super().__init__(record, lambda _: on_end(self))
        self.bytes_returned = 0
        self.is_rewritten = False
        self.edited_sql = ""  # what was forwarded, if it was rewritten and is not long
        self.is_notable = False  # its route took more than a glance
        self._stoppers: list[Callable[[], None]] = []
        self.resources.callback(self._stoppers.clear)

    def progress(self, counts: Mapping[str, int]) -> None:
        for name in counts.keys() & _COUNTS.keys():
            setattr(self.stats, _COUNTS[name], counts[name])

    def on_cancel(self, stop: Callable[[], None]) -> None:
        """`stop` must return at once, and may be called twice."""
        self._stoppers.append(stop)
        if self._reason:
            stop()

    def _mark_cancelled(self, reason: Error | None) -> bool:
        is_first = super()._mark_cancelled(reason)
        for stop in list(self._stoppers) if is_first else ():
            stop()
        return is_first
