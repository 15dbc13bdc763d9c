"""One statement on its way through the gateway."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Generic, TypeVar

from shardjoin.formats.stats import Stats
from shardjoin.semantics.cancellation import cancellable
from shardjoin.semantics.errors import Error
from shardjoin.shard.failure import as_error, cancelled

T = TypeVar("T")

_COUNTS = {
    "read_rows": "rows_read",
    "read_bytes": "bytes_read",
    "written_rows": "rows_written",
    "total_rows_to_read": "total_rows",
    "total_rows": "total_rows",
    "memory_usage": "peak_memory",
}


class Flight:
    """Any thread may watch it or cancel it."""

    def __init__(
        self, query_id: str, user: str, sql: str, on_end: Callable[[Flight], None]
    ) -> None:
        self.query_id, self.user, self.sql = query_id, user, sql
        self.stats = Stats()
        self.started_at = time.time()
        self.bytes_returned = 0
        self.is_rewritten = False
        self.edited_sql = ""  # what was forwarded, if it was rewritten and is not long
        self.is_notable = False  # its route took more than a glance
        self.error: Error | None = None
        self.cancelled = threading.Event()
        self.resources = ExitStack()  # closed when it ends
        self._on_end: Callable[[Flight], None] | None = on_end
        self._reason: Error | None = None
        self._stoppers: list[Callable[[], None]] = []
        self._busy = threading.RLock()

    def progress(self, counts: Mapping[str, int]) -> None:
        for name in counts.keys() & _COUNTS.keys():
            setattr(self.stats, _COUNTS[name], counts[name])

    def on_cancel(self, stop: Callable[[], None]) -> None:
        """`stop` must return at once, and may be called twice."""
        self._stoppers.append(stop)
        if self._reason:
            stop()

    def cancel(self, reason: Error | None = None) -> None:
        if self._on_end:
            self._reason = self._reason or reason or cancelled()
            self.cancelled.set()
            for stop in list(self._stoppers):
                stop()

    def check(self) -> None:
        if self._reason:
            raise self._reason.reworded(self._reason.message)

    @contextmanager
    def working(self) -> Iterator[None]:
        """Around all work on the statement: a failure ends it, and comes out as an `Error`."""
        with self._busy:
            try:
                self.check()
                with cancellable(self.check):
                    yield
            except BaseException as exception:
                error = self._reason or as_error(exception)
                self.end(error)
                if error is exception or not isinstance(exception, Exception):
                    raise
                raise error.reworded(error.message) if self._reason else error from None

    def end(self, error: Error | None = None) -> None:
        with self._busy:
            on_end, self._on_end = self._on_end, None
            if on_end is None:
                return
            try:
                self.resources.close()
            finally:
                self.stats.elapsed = time.time() - self.started_at
                self.error = error and error.reworded(error.message)
                self._stoppers.clear()
                on_end(self)

    def abandon(self) -> None:
        """Cancel it, unless it has ended, and wait for the end."""
        self.cancel()
        self.end(self._reason)


class Delivery(Iterator[T], Generic[T]):
    """The client's hold on a result. Letting go of it stops the statement."""

    def __init__(self, items: Iterator[T], flight: Flight) -> None:
        self._items, self._flight = items, flight
        self._is_finished = False

    def __next__(self) -> T:
        if not self._is_finished:
            with self._flight.working():
                if (item := next(self._items, None)) is not None:
                    return item
                self._is_finished = True
                self._flight.end()
        raise StopIteration

    def close(self) -> None:
        self._flight.abandon()

    def __del__(self) -> None:
        if not self._is_finished and not self._flight.cancelled.is_set() and not self._flight.error:
            threading.Thread(target=self._flight.abandon, name="abandon", daemon=True).start()
