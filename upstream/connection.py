"""Connections that are kept alive, report progress, and can be interrupted from another thread.

They are urllib3's, without its pool, which would hide the socket and may send a request twice.
A bare connection knows no proxy and follows no redirect.
"""

from __future__ import annotations

import http.client
import socket
import ssl
import struct
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any

from urllib3.connection import HTTPConnection, HTTPSConnection

from shardjoin.upstream.address import Address
from shardjoin.upstream.chunked import ChunkedBody

CONNECT_SECONDS = 3
# Servers close an idle connection after 3 seconds or more. A write sent on one that is just
# closing would fail, and could not be sent again.
_IDLE_SECONDS = 2
_PROGRESS = b"x-clickhouse-progress:"
# A statement may be silent for hours, so only the kernel can tell that its server has vanished.
_KEEP_ALIVE = {"TCP_KEEPIDLE": 10, "TCP_KEEPINTVL": 5, "TCP_KEEPCNT": 4}
_SOCKET_OPTIONS = [
    (socket.IPPROTO_TCP, socket.TCP_NODELAY, 1),
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
    *(
        (socket.IPPROTO_TCP, getattr(socket, name), value)
        for name, value in _KEEP_ALIVE.items()
        if hasattr(socket, name)
    ),
]


class ServerConnection:
    def __init__(self, address: Address) -> None:
        """Connects, so that whoever catches a failure here knows that nothing was sent."""
        kind: Any = HTTPConnection
        if address.scheme == "https":
            kind = partial(HTTPSConnection, ssl_context=_tls())
        self.address = address
        self.http: HTTPConnection = kind(
            address.host, address.port, timeout=CONNECT_SECONDS, socket_options=_SOCKET_OPTIONS
        )
        try:
            self.http.connect()
        except BaseException:
            self.http.close()
            raise
        self._socket: socket.socket = self.http.sock
        self.idle_since: float | None = None  # None: it has served no request yet

    def report_progress(self, to: Callable[[bytes], None]) -> None:
        self.http.response_class = partial(_Response, on_progress=to)  # type: ignore[assignment]

    def interrupt(self) -> None:
        """Wakes a reader. The server is told nothing, lest it take that for the end of its data."""
        with suppress(OSError):
            socket.socket.shutdown(self._socket, socket.SHUT_RD)

    def reset(self) -> None:
        """A reset, unlike a close, cannot pass for the end of an INSERT's rows."""
        with suppress(OSError):
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.http.close()


class IdleConnections:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: dict[Address, list[ServerConnection]] = defaultdict(list)  # the oldest first

    def take(self, address: Address) -> ServerConnection | None:
        with self._lock:
            idle, oldest = self._idle[address], time.monotonic() - _IDLE_SECONDS
            while idle and (idle[0].idle_since or 0) < oldest:
                idle.pop(0).http.close()
            while idle:
                if (connection := idle.pop()).http.is_connected:
                    return connection
                connection.http.close()
        return None

    def put(self, connection: ServerConnection) -> None:
        with self._lock:
            connection.idle_since = time.monotonic()
            self._idle[connection.address].append(connection)

    def close(self) -> None:
        with self._lock:
            for idle in self._idle.values():
                while idle:
                    idle.pop().http.close()


class _Response(http.client.HTTPResponse):
    """Progress comes as headers, one by one. Python would wait for the last, and take only 100."""

    def __init__(self, *args: Any, on_progress: Callable[[bytes], None], **named: Any) -> None:
        super().__init__(*args, **named)
        self._on_progress = on_progress
        self._body = ChunkedBody()

    def read1(self, n: int = -1) -> bytes:
        if not self.chunked:
            return super().read1(n)
        data = b""
        while self.fp and not data:
            data = self._body.data_in(self.fp.read1(n))
            if self._body.is_whole:
                self._close_conn()  # type: ignore[attr-defined]
        return data

    def begin(self) -> None:
        self.fp = _HeaderLines(stream := self.fp, self._on_progress)  # type: ignore[assignment]
        try:
            super().begin()
        finally:
            if self.fp:
                self.fp = stream


class _HeaderLines:
    def __init__(self, stream: Any, on_progress: Callable[[bytes], None]) -> None:
        self._stream, self._on_progress = stream, on_progress

    def readline(self, size: int = -1) -> bytes:
        line: bytes = self._stream.readline(size)
        while line[: len(_PROGRESS)].lower() == _PROGRESS:
            self._on_progress(line[len(_PROGRESS) :])
            line = self._stream.readline(size)
        if not line:  # Python would take this for the end of the headers
            raise http.client.RemoteDisconnected("it closed the connection")
        return line

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@cache
def _tls() -> ssl.SSLContext:
    """Verifies the certificate and its name, against the system's authorities or SSL_CERT_FILE."""
    return ssl.create_default_context()
