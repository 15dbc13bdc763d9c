"""Sessions that clients name with `session_id`, and that end when they go unused."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.settings.values import read
from shardjoin.server.backend import ClientSession, Credentials
from shardjoin.server.call import Fields

DEFAULT_TIMEOUT, MAX_TIMEOUT = 60, 3600
# A client that has just hung up may be back before its last statement has wound down.
_LOCK_SECONDS = 1.0


class _SessionKey(NamedTuple):
    """No user can reach another's session by its name."""

    user: str
    password: bytes
    name: str


@dataclass
class _Kept:
    session: ClientSession | None = None  # opened outside the lock, since that may block
    expires: float | None = None  # None: in use


class Sessions:
    def __init__(self, create: Callable[[Credentials], ClientSession], limit: int) -> None:
        self._create = create
        self._limit = limit
        self._kept: dict[_SessionKey, _Kept] = {}
        self._next_expiry = math.inf
        self._released = threading.Condition()

    @contextmanager
    def hold(self, fields: Fields, credentials: Credentials) -> Iterator[ClientSession]:
        """As in ClickHouse, a session serves one request at a time."""
        self._close_expired()
        if not (name := fields.id("session_id")):
            with closing(self._create(credentials)) as session:
                yield session
            return
        timeout = 0 if fields.flag("close_session") else _timeout(fields)
        key = _SessionKey(credentials.user or "default", credentials.password, name)
        kept = self._acquire(key, must_exist=fields.flag("session_check"))
        try:
            kept.session = kept.session or self._create(credentials)
            yield kept.session
        finally:
            with self._released:
                kept.expires = time.monotonic() + timeout * bool(kept.session)
                self._next_expiry = min(self._next_expiry, kept.expires)
                self._released.notify_all()
            self._close_expired()

    def close(self) -> None:
        self._close_expired(now=math.inf)

    def _acquire(self, key: _SessionKey, *, must_exist: bool) -> _Kept:
        with self._released:
            if not self._released.wait_for(lambda: not self._in_use(key), _LOCK_SECONDS):
                message = f"Session {key.name} is locked by a concurrent client"
                raise Error(Code.SESSION_IS_LOCKED, message)
            if key not in self._kept and must_exist:
                raise Error(Code.SESSION_NOT_FOUND, f"Session {key.name} not found")
            if key not in self._kept and len(self._kept) >= self._limit:
                message = (
                    f"Too many sessions: server.max_sessions is {self._limit}. "
                    "Leave out session_id, or wait for one to time out"
                )
                raise Error(Code.TOO_MANY_SIMULTANEOUS_QUERIES, message)
            kept = self._kept.setdefault(key, _Kept())
            kept.expires = None
            return kept

    def _in_use(self, key: _SessionKey) -> bool:
        return key in self._kept and self._kept[key].expires is None

    def _close_expired(self, now: float | None = None) -> None:
        now = now or time.monotonic()
        with self._released:
            if now < self._next_expiry:
                return
            ends = {key: kept.expires for key, kept in self._kept.items() if kept.expires}
            expired = [self._kept.pop(key).session for key, end in ends.items() if end <= now]
            self._next_expiry = min((end for end in ends.values() if end > now), default=math.inf)
        for session in filter(None, expired):
            session.close()


def _timeout(fields: Fields) -> float:
    seconds = read("session_timeout", fields.text("session_timeout") or DEFAULT_TIMEOUT, float)
    if not isinstance(seconds, float) or seconds > MAX_TIMEOUT:
        raise Error(Code.BAD_ARGUMENTS, f"session_timeout may be at most {MAX_TIMEOUT} seconds")
    return seconds
