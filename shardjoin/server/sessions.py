"""Sessions that clients name with `session_id`, and that end when they go unused."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from shardjoin.coordinator.session import Session
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.settings.values import read
from shardjoin.server.call import Fields

DEFAULT_TIMEOUT, MAX_TIMEOUT = 60, 3600
# A client that has just hung up may be back before its last statement has wound down.
_LOCK_SECONDS = 1.0


@dataclass
class _Kept:
    session: Session
    expires: float | None = None  # None: in use


class Sessions:
    def __init__(self, create: Callable[[], Session], limit: int) -> None:
        self._create = create
        self._limit = limit
        self._kept: dict[str, _Kept] = {}
        self._released = threading.Condition()

    @contextmanager
    def hold(self, fields: Fields) -> Iterator[Session]:
        """As in ClickHouse, a session serves one request at a time."""
        if not (name := fields.id("session_id")):
            yield self._create()
            return
        timeout = 0 if fields.flag("close_session") else _timeout(fields)
        kept = self._acquire(name, must_exist=fields.flag("session_check"))
        try:
            yield kept.session
        finally:
            with self._released:
                kept.expires = time.monotonic() + timeout
                self._released.notify_all()

    def _acquire(self, name: str, *, must_exist: bool) -> _Kept:
        with self._released:
            if not self._released.wait_for(lambda: not self._in_use(name), _LOCK_SECONDS):
                message = f"Session {name} is locked by a concurrent client"
                raise Error(Code.SESSION_IS_LOCKED, message)
            if name not in self._kept or _has_expired(self._kept[name]):
                if must_exist:
                    raise Error(Code.SESSION_NOT_FOUND, f"Session {name} not found")
                self._make_room()
                self._kept[name] = _Kept(self._create())
            self._kept[name].expires = None
            return self._kept[name]

    def _in_use(self, name: str) -> bool:
        return name in self._kept and self._kept[name].expires is None

    def _make_room(self) -> None:
        self._kept = {name: kept for name, kept in self._kept.items() if not _has_expired(kept)}
        if len(self._kept) >= self._limit:
            message = (
                f"Too many sessions: server.max_sessions is {self._limit}. "
                "Leave out session_id, or wait for one to time out"
            )
            raise Error(Code.TOO_MANY_SIMULTANEOUS_QUERIES, message)


def _has_expired(kept: _Kept) -> bool:
    return kept.expires is not None and kept.expires <= time.monotonic()


def _timeout(fields: Fields) -> float:
    seconds = read("session_timeout", fields.text("session_timeout") or DEFAULT_TIMEOUT, float)
    if not isinstance(seconds, float) or seconds > MAX_TIMEOUT:
        raise Error(Code.BAD_ARGUMENTS, f"session_timeout may be at most {MAX_TIMEOUT} seconds")
    return seconds
