"""Runs a statement on the first of some replicas that answers, and streams its reply.

    with client.call(replicas, Request(sql, login)) as call:   # any thread may now cancel it
        call.start()                                           # raises what the server refuses
        for chunk in call.chunks(): ...                        # raises unless the reply is whole

A write goes to another replica only if no connection could be made, and so is never sent twice.
"""

from __future__ import annotations

import json
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from http.client import HTTPException
from typing import Self

from urllib3 import BaseHTTPResponse
from urllib3.exceptions import HTTPError

from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.quoting import from_bytes, quote, unescape
from shardjoin.upstream.address import Address
from shardjoin.upstream.connection import IdleConnections, ServerConnection
from shardjoin.upstream.errors import (
    MAX_ERROR_BYTES,
    TAIL_BYTES,
    Refusal,
    Unreachable,
    trailing_error,
)
from shardjoin.upstream.request import Request

LOOKUP_SECONDS = 30  # that a server gets for a question about its system tables
_CHUNK_BYTES = 1 << 20
# A server holds back its first megabyte, so an error in a shorter reply has its own status.
_SURELY_BUFFERED = 1 << 19
_SHUNNED_SECONDS = 5  # for which a server that failed is asked last
# Old servers let go of a session only after their reply, so the next request may be early.
_SESSION_PAUSES = (0.01, 0.05, 0.25, 1)
# A KILL can overtake its statement, which the server must read and parse before it can be found.
_KILL_PAUSES = (0.05, 0.2, 1, 4, 15)
_BROKEN = (OSError, HTTPException, HTTPError)
_PROXY_FAILURES = (502, 503, 504)


class Client:
    """Any number of threads may share one."""

    def __init__(self) -> None:
        self.idle = IdleConnections()
        self.failed_at: dict[Address, float] = {}
        self.killing: dict[tuple[str, str], threading.Event] = {}  # set to spare that id

    def call(self, replicas: Sequence[Address], request: Request) -> UpstreamCall:
        if spared := self.killing.get((request.login.user, request.query_id)):
            spared.set()
        recent = time.monotonic() - _SHUNNED_SECONDS
        ordered = sorted(replicas, key=lambda each: self.failed_at.get(each, recent) > recent)
        return UpstreamCall(self, ordered, request)

    def read(self, replicas: Sequence[Address], request: Request) -> bytes:
        """For a reply that is small."""
        with self.call(replicas, request) as call:
            call.start()
            return b"".join(call.chunks())

    def rows(self, replicas: Sequence[Address], request: Request) -> list[list[str]]:
        return tab_separated(self.read(replicas, request))

    def close(self) -> None:
        self.idle.close()
        for spared in list(self.killing.values()):
            spared.set()


class UpstreamCall:
    """`cancel` is for any thread, and the rest for one."""

    def __init__(self, client: Client, replicas: Sequence[Address], request: Request) -> None:
        self.request = request
        self.address: Address | None = None  # the server that it was last sent to
        self.headers: Mapping[str, str] = {}
        self.received = 0  # bytes
        self.on_progress: Callable[[Mapping[str, int]], None] = lambda counts: None
        self._client, self._replicas = client, replicas
        self._lock = threading.Lock()
        self._connection: ServerConnection | None = None  # while the server may be at work
        self._response: BaseHTTPResponse | None = None
        self._chunks = self._whole_chunks()
        self._has_progressed = self._is_cancelled = False
        self._first_kill: threading.Event | None = None  # set once it has been answered

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> None:
        """Returns once the reply's headers have come."""
        for pause in _SESSION_PAUSES if self.request.data is None else ():
            try:
                return self._start_on_any()
            except Refusal as refusal:
                if refusal.code != Code.SESSION_IS_LOCKED:  # by which nothing has run
                    raise
            time.sleep(pause)
        return self._start_on_any()

    def chunks(self) -> Iterator[bytes]:
        return self._chunks

    def read(self, _: int = -1) -> bytes:
        """The next chunk, whatever its size; at the end, nothing. It suits a `ByteReader`."""
        return next(self._chunks, b"")

    def cancel(self) -> None:
        """Returns at once. The reader gets QUERY_WAS_CANCELLED, and the server a KILL QUERY."""
        with self._lock:
            if self._connection and not self._is_cancelled:
                self._first_kill, spared = threading.Event(), threading.Event()
                self._client.killing[self.request.login.user, self.request.query_id] = spared
                threading.Thread(target=self._kill, args=[spared], name="kill", daemon=True).start()
                self._is_cancelled = True
                self._connection.interrupt()
            self._is_cancelled = True

    def close(self) -> None:
        """Stops the statement, unless its reply was read to the end."""
        self.cancel()
        self._release(reusable=False)
        if self._first_kill:  # so that the next statement with this id is not the one killed
            self._first_kill.wait(timeout=1)

    def _start_on_any(self) -> None:
        failures = []
        for address in self._replicas:
            try:
                return self._start_on(address)
            except Unreachable as failure:
                self._client.failed_at[address] = time.monotonic()
                if self.address == address and not self.request.is_read:
                    outcome = "The statement was not sent again, and may or may not have run"
                    raise failure.reworded(f"{failure.message}. {outcome}") from None
                failures.append(failure.message)
        raise Unreachable(Code.ALL_CONNECTION_TRIES_FAILED, ". ".join(failures))

    def _start_on(self, address: Address) -> None:
        if kept := self._client.idle.take(address):
            try:
                return self._send(kept)
            except Unreachable:
                if not self.request.is_read:
                    raise
        try:
            connection = ServerConnection(address)
        except _BROKEN as error:
            raise Unreachable.of(address, f"cannot be reached: {_cause(error)}") from None
        return self._send(connection)

    def _send(self, connection: ServerConnection) -> None:
        with self._lock:
            if self._is_cancelled:
                connection.reset()
                raise _cancelled()
            self._connection, self.address, self.headers = connection, connection.address, {}
        method, target, body, headers = self.request.encoded(connection.address.path)
        connection.report_progress(self._progressed)
        connection.http.timeout = self.request.timeout
        try:
            # A server that refuses an INSERT stops reading its rows, but has said why.
            with suppress(BrokenPipeError, ConnectionResetError):
                connection.http.request(
                    method, target, body, headers, preload_content=False, decode_content=False
                )
            self._response = response = connection.http.getresponse()
            self.headers = response.headers
            if response.status != 200 or "X-ClickHouse-Exception-Code" in response.headers:
                raise self._refusal(response)
        except _BROKEN as error:
            raise self._lost(f"did not answer: {_cause(error)}") from None
        self._count(response.headers.get("X-ClickHouse-Summary", "{}"))

    def _refusal(self, response: BaseHTTPResponse) -> Error:
        body = b""
        with suppress(*_BROKEN):
            body = response.read(MAX_ERROR_BYTES)
        self._release(reusable=response.isclosed() and self.request.data is None)  # type: ignore[attr-defined]
        code = response.headers.get("X-ClickHouse-Exception-Code", "")
        if self._is_cancelled:
            return _cancelled()
        if code.isdecimal() or b"Code: " in body:
            status = 500 if response.status == 200 else response.status
            return Refusal(body, status, int(code) if code.isdecimal() else 0)
        if response.status in _PROXY_FAILURES:
            return Unreachable.of(self.address, f"answered with HTTP status {response.status}")
        hint = "; redirects are not followed" * (300 <= response.status < 400)
        message = f"{self.address} answered with HTTP status {response.status}{hint}"
        return Error(Code.RECEIVED_ERROR_FROM_REMOTE_IO_SERVER, message)

    def _whole_chunks(self) -> Iterator[bytes]:
        """The end of a long reply is held back until it is known to hold no error."""
        response, held, broken = self._response, b"", None
        assert response
        tag = self.headers.get("X-ClickHouse-Exception-Tag", "")
        try:
            while (chunk := response.read1(_CHUNK_BYTES)) and not self._is_cancelled:
                self.received += len(chunk)
                if self.received < _SURELY_BUFFERED and not _may_be_error(held, chunk):
                    yield chunk
                elif len(chunk) < TAIL_BYTES and len(held) < 4 * TAIL_BYTES:
                    held += chunk
                else:
                    ready, held = held, chunk
                    if len(chunk) < TAIL_BYTES:
                        ready, held = ready[:-TAIL_BYTES], ready[-TAIL_BYTES:] + chunk
                    if ready:
                        yield ready
        except _BROKEN as error:
            broken = _cause(error)
        if self._is_cancelled:
            raise _cancelled()
        if self.request.is_read and response.length_remaining is None and not response.chunked:
            broken = broken or "it has neither a length nor chunks to show that it is whole"
        is_late = self._has_progressed or self.received >= _SURELY_BUFFERED
        may_fail = broken or tag or (is_late and "Content-Length" not in self.headers)
        tail = held[-TAIL_BYTES:] if may_fail else b""
        if found := trailing_error(tail, tag, is_cut=bool(broken)):
            self._release(reusable=False)
            raise found[1]
        if broken:
            raise self._lost(f"broke off its reply: {broken}")
        self._release(reusable=True)
        if held:
            yield held

    def _lost(self, how: str) -> Error:
        if self._is_cancelled:
            return _cancelled()
        self._release(reusable=False)
        return Unreachable.of(self.address, how)

    def _release(self, *, reusable: bool) -> None:
        with self._lock:
            connection, self._connection = self._connection, None
            reusable &= not self._is_cancelled
        if connection and reusable:
            self._client.idle.put(connection)
        elif connection:
            connection.reset()
            if self._response:
                self._response.close()

    def _progressed(self, counts: bytes) -> None:
        self._has_progressed = True
        self._count(counts)

    def _count(self, counts: bytes | str) -> None:
        with suppress(ValueError, AttributeError, TypeError):
            self.on_progress({name: int(count) for name, count in json.loads(counts).items()})

    def _kill(self, spared: threading.Event) -> None:
        """A server notices a closed connection only when it next writes to it."""
        assert self._first_kill
        has_begun = bool(self.headers) or self._has_progressed
        with suppress(Error):
            for pause in (*_KILL_PAUSES, 0):
                is_found = self._send_kill()
                self._first_kill.set()
                if is_found or has_begun or spared.wait(pause):
                    break
        self._first_kill.set()
        key = self.request.login.user, self.request.query_id
        if self._client.killing.get(key) is spared:
            self._client.killing.pop(key, None)

    def _send_kill(self) -> bool:
        """Whether the server found a statement to stop."""
        assert self.address
        request = self.request
        which = f"query_id = {quote(request.query_id)} AND user = {quote(request.login.user)}"
        kill = Request(f"KILL QUERY WHERE {which} ASYNC", request.login, timeout=LOOKUP_SECONDS)
        call = self._client.call([self.address], kill)
        try:
            call.start()
            return b"".join(call.chunks()).startswith((b"waiting", b"finished"))
        finally:
            call._release(reusable=False)  # and not `close`, which would kill the KILL


def tab_separated(data: bytes) -> list[list[str]]:
    lines = from_bytes(data).split("\n")[:-1]
    return [[unescape(c) if "\\" in c else c for c in line.split("\t")] for line in lines]


def _may_be_error(held: bytes, chunk: bytes) -> bool:
    return bool(held) or b"Code: " in chunk or b"__exception__" in chunk


def _cancelled() -> Error:
    return Error(Code.QUERY_WAS_CANCELLED, "Query was cancelled")


def _cause(error: BaseException) -> str:
    while inner := error.__cause__:
        error = inner
    words = getattr(error, "verify_message", None) or getattr(error, "strerror", None)
    return str(words or error or type(error).__name__)
