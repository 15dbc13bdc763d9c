"""The statements that are running, and the last few that have run."""

from __future__ import annotations

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from shardjoin.formats.stats import Stats
from shardjoin.semantics.cancellation import cancellable
from shardjoin.semantics.errors import Code, Error
from shardjoin.shard.failure import as_error, cancelled, closed

log = logging.getLogger("shardjoin.query")

T = TypeVar("T")

LOGGED_QUERIES = 1000
LOGGED_CHARACTERS = 10_000


@dataclass
class Record:
    """A row of system.processes or system.query_log."""

    query_id: str
    query: str
    user: str
    database: str = ""
    started_at: float = field(default_factory=time.time)
    stats: Stats = field(default_factory=Stats)
    error: Error | None = None
    cancelled: bool = False


class Process:
    """The life of one statement. Any thread may cancel it."""

    def __init__(self, record: Record, on_end: Callable[[Process], None]) -> None:
        self.record = record
        self.query_id = record.query_id
        self.stats = record.stats
        self.cancelled = threading.Event()
        self.ended = threading.Event()
        self.resources = ExitStack()  # closed when it ends
        self._on_end = on_end
        self._started = time.perf_counter()
        self._busy = threading.RLock()
        self._reason: Error | None = None

    def check(self) -> None:
        self.stats.elapsed = time.perf_counter() - self._started
        if self._reason:
            raise _copy(self._reason)

    def limit_time(self, seconds: float) -> None:
        error = Error(Code.TIMEOUT_EXCEEDED, f"Timeout exceeded: max_execution_time is {seconds:g}")
        left = min(seconds - (time.perf_counter() - self._started), threading.TIMEOUT_MAX)
        timer = threading.Timer(left, self.cancel, [error])
        timer.daemon = True
        timer.start()
        self.resources.callback(timer.cancel)

    def cancel(self, reason: Error | None = None) -> None:
        """Returns at once. The statement ends soon after, whether or not its client is reading."""
        if self._mark_cancelled(reason):
            threading.Thread(target=self.close, name="cancel", daemon=True).start()

    def close(self) -> None:
        """Cancel, and wait for the end."""
        self._mark_cancelled(None)
        self.end(self._reason)

    @contextmanager
    def working(self) -> Iterator[None]:
        """Around all work on the statement: a failure ends it, and comes out as an `Error`."""
        with self._busy:
            try:
                self.check()
                with cancellable(self.check):
                    yield
            except BaseException as exception:
                error = _copy(self._reason) if self._reason else as_error(exception)
                self.cancelled.set()
                self.end(error)
                if error is exception or not isinstance(exception, Exception):
                    raise
                raise error from (None if self._reason else exception)

    def end(self, error: Error | None = None) -> None:
        with self._busy:
            if self.ended.is_set():
                return
            try:
                self.resources.close()
            finally:
                self.stats.elapsed = time.perf_counter() - self._started
                self.record.error = error and _copy(error)
                self._on_end(self)
                self.ended.set()

    def _mark_cancelled(self, reason: Error | None) -> bool:
        if self._reason or self.ended.is_set():
            return False
        self._reason = reason or cancelled()
        self.record.cancelled = True
        self.cancelled.set()
        return True


class Delivery(Iterator[T], Generic[T]):
    """The client's hold on a running statement. Letting go of it cancels the statement."""

    def __init__(self, items: Iterator[T], process: Process) -> None:
        self._items, self._process = items, process
        self._is_finished = False

    def __next__(self) -> T:
        if not self._is_finished:
            with self._process.working():
                if (item := next(self._items, None)) is not None:
                    return item
                self._is_finished = True
                self._process.end()
        raise StopIteration

    def close(self) -> None:
        self._process.close()

    def __del__(self) -> None:
        self._process.cancel()


class Processes:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: dict[str, Process] = {}
        self._log: deque[Record] = deque(maxlen=LOGGED_QUERIES)
        self._closed = False

    def start(self, query_id: str, query: str, user: str, database: str) -> Process:
        process = Process(Record(query_id, query[:LOGGED_CHARACTERS], user, database), self.retire)
        with self._lock:
            if self._closed:
                raise closed()
            if self._running.setdefault(query_id, process) is not process:
                message = f"Query with id = {query_id} is already running"
                raise Error(Code.QUERY_WITH_SAME_ID_IS_ALREADY_RUNNING, message)
        return process

    def retire(self, process: Process) -> None:
        record = process.record
        with self._lock:
            del self._running[record.query_id]
            self._log.append(record)
        log.debug("%s took %.3f s: %s", record.query_id, record.stats.elapsed, record.error or "ok")

    def find(self, query_id: str) -> Process | None:
        return self._running.get(query_id)

    def running(self) -> list[Record]:
        now = time.time()
        with self._lock:
            records = [process.record for process in self._running.values()]
            for record in records:
                record.stats.elapsed = max(record.stats.elapsed, now - record.started_at)
        return records

    def log(self) -> list[Record]:
        with self._lock:
            return list(self._log)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            processes = list(self._running.values())
        cancel_all(processes)


def cancel_all(processes: Sequence[Process]) -> None:
    for process in processes:
        process.cancel(Error(Code.QUERY_WAS_CANCELLED, "The cluster was closed"))
    for process in processes:
        process.ended.wait(timeout=5)


def _copy(error: Error) -> Error:
    """Without a traceback, which would keep the statement's data alive."""
    return error.reworded(error.message)
