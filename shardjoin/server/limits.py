"""The limits that the two servers share."""

from __future__ import annotations

import threading

from shardjoin.rewriter.sql.strings import skip_blank, word_end
from shardjoin.semantics.errors import Code, Error

MAX_TEXT_BYTES = 16 << 20  # of a statement with its inline data, or of a form's fields
MAX_ID_LENGTH = 1024
IDLE_SECONDS = 300  # that a client may keep its statement waiting, to send or to read
WAKE_SECONDS = 0.2  # how often such a wait looks whether the statement was cancelled
CANCELLED_SECONDS = 2  # that a client then has to read on, and so learn why


class Slots:
    """A running statement holds one. KILL needs none, so that it gets through to a full server."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._free = threading.BoundedSemaphore(count)

    def take(self) -> bool:
        return self._free.acquire(blocking=False)

    def release(self) -> None:
        self._free.release()

    def refusal(self) -> Error:
        message = f"Too many simultaneous queries: server.max_concurrent_queries is {self._count}"
        return Error(Code.TOO_MANY_SIMULTANEOUS_QUERIES, message)


def is_kill(sql: str) -> bool:
    start = skip_blank(sql, 0)
    return sql[start : word_end(sql, start)].upper() == "KILL"


def checked_id(name: str, text: str) -> str:
    if len(text) > MAX_ID_LENGTH or not text.isprintable():
        message = f"{name} must be printable text of at most {MAX_ID_LENGTH} characters"
        raise Error(Code.BAD_ARGUMENTS, message)
    return text


def gone(how: str) -> Error:
    return Error(Code.QUERY_WAS_CANCELLED, f"Query was cancelled: the client {how}")


def shutting_down() -> Error:
    return Error(Code.QUERY_WAS_CANCELLED, "The server is shutting down")
