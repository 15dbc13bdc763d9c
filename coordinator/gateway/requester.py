"""The client behind a statement, and the small questions that are asked upstream in its name."""

from __future__ import annotations

import threading
import time
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import NamedTuple

from shardjoin.coordinator.gateway.flight import Flight
from shardjoin.rewriter.catalog import TableName
from shardjoin.rewriter.sql import qualified_name, quote_identifier
from shardjoin.semantics.quoting import from_bytes
from shardjoin.upstream.address import Address, Login
from shardjoin.upstream.client import Client, UpstreamCall, tab_separated
from shardjoin.upstream.errors import Refusal
from shardjoin.upstream.request import Request

# These say who asks. Other settings, such as `limit`, could spoil the answer to our questions.
_IDENTITY = ("role", "profile", "quota_key", "session_id", "session_timeout", "session_check")
# One row, which a limit on results lets pass.
_PROFILE = (
    "SELECT currentDatabase(), arrayStringConcat(groupArray(concat(name, '=', hex(value))), ' ') "
    "FROM system.settings WHERE changed"
)
_MOST_PROFILES = 1000


class StaleRoute(Exception):
    """The route was chosen from a catalog that has changed since. The client has seen nothing."""


class Profile(NamedTuple):
    database: str
    settings: Mapping[str, str]  # those that differ from ClickHouse's defaults


@dataclass(frozen=True)
class Requester:
    client: Client
    replicas: tuple[Address, ...]  # any of which may be the initiator
    login: Login
    options: Mapping[str, str]  # the database, settings and parameters, as a URL has them
    flight: Flight
    external: Mapping[str, str] = field(default_factory=dict)  # tables' structures, by name
    premise: Future[bool] | None = None  # of its route, which is being tested meanwhile
    id_suffix: str = ""

    @property
    def query_id(self) -> str:
        """Of the statement itself, upstream."""
        return self.flight.query_id + self.id_suffix

    @property
    def identity(self) -> dict[str, str]:
        return {name: self.options[name] for name in _IDENTITY if name in self.options}

    @property
    def context(self) -> dict[str, str]:
        """With what a part of its statement needs in order to mean the same."""
        own = (name for name in self.options if name == "database" or name.startswith("param_"))
        return self.identity | {name: self.options[name] for name in own}

    @property
    def has_session(self) -> bool:
        """One that the server keeps, and that may hold temporary tables."""
        return "session_id" in self.options

    def started(self, request: Request) -> UpstreamCall:
        """It is cancelled with the statement, and closed when that ends."""
        call = self.flight.resources.enter_context(self.client.call(self.replicas, request))
        self.flight.on_cancel(call.cancel)
        if request.query_id == self.query_id:
            call.on_progress = self.flight.progress
        with _given(self.premise, call) if self.premise else nullcontext():
            call.start()
        return call

    def rows(self, sql: str, options: Mapping[str, str] | None = None) -> list[list[str]]:
        """`options` are by default only those that say who asks."""
        request = Request(sql, self.login, self.identity if options is None else options)
        return tab_separated(b"".join(self.started(request).chunks()))

    def may_read(self, names: Collection[TableName]) -> bool:
        """All their columns. It is asked each time, so that a revoked right is gone at once."""
        try:
            return not any(self.rows(f"SELECT * FROM {qualified_name(n)} WHERE 0") for n in names)
        except Refusal:
            return False

    def temporary_tables(self, names: Collection[str]) -> dict[str, str]:
        """The structures of those among `names`, external ones too."""
        found = dict(self.external)
        for name, *_ in self.rows("SHOW TEMPORARY TABLES") if self.has_session else ():
            if name in names:
                columns = self.rows(f"DESCRIBE TABLE {quote_identifier(name)}")
                found[name] = ", ".join(f"{quote_identifier(row[0])} {row[1]}" for row in columns)
        return found


@contextmanager
def _given(premise: Future[bool], call: UpstreamCall) -> Iterator[None]:
    """Neither a result nor an error counts until the premise is known to hold."""

    def stop_if_false(_: object) -> None:
        if premise.exception() or not premise.result():
            call.cancel()

    premise.add_done_callback(stop_if_false)
    try:
        yield
    finally:
        if not premise.result():
            call.close()
            raise StaleRoute


class Profiles:
    """Asking for one proves a password. It is kept under that password, so for nobody else."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: dict[object, tuple[float, Profile]] = {}

    def of(self, requester: Requester, max_age: float) -> Profile:
        key, now = (requester.login, *requester.identity.items()), time.monotonic()
        if (kept := self._kept.get(key)) and now - kept[0] < max_age:
            return kept[1]
        [(database, changed)] = requester.rows(_PROFILE)
        pairs = (pair.split("=") for pair in changed.split())
        profile = Profile(database, {n: from_bytes(bytes.fromhex(value)) for n, value in pairs})
        if not requester.has_session:
            with self._lock:
                if len(self._kept) >= _MOST_PROFILES:
                    self._kept.clear()
                self._kept[key] = now, profile
        return profile
