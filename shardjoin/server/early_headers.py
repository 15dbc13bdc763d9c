"""Headers that are sent ahead of their response, which ASGI has no way to say.

ClickHouse reports progress by sending `200 OK` and then a header at a time, and so keeps a client's
read from timing out. We write those to the transport, and leave out uvicorn's status line later.
"""

from __future__ import annotations

import asyncio
from typing import Any, cast

from uvicorn.protocols.http.h11_impl import H11Protocol

STATE_KEY = "early_headers"  # in a request's scope["state"]


class EarlyHeaders:
    """Stands in for one connection's transport."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._has_begun = False

    def send(self, name: str, value: str) -> None:
        """Only before the response has started."""
        status = "" if self._has_begun else "HTTP/1.1 200 OK\r\n"
        self._transport.write(f"{status}{name}: {value}\r\n".encode())
        self._has_begun = True

    def write(self, data: bytes) -> None:
        if self._has_begun:
            data, self._has_begun = data.partition(b"\r\n")[2], False
        self._transport.write(data)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)


class HttpProtocol(H11Protocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        early = EarlyHeaders(transport)
        self.app_state = {**self.app_state, STATE_KEY: early}
        super().connection_made(cast(asyncio.Transport, early))
