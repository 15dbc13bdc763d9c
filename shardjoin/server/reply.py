"""Sending a result: whole if it is small, and otherwise as it comes."""

from __future__ import annotations

import secrets
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import IO

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from shardjoin.server.compression import Compressor
from shardjoin.server.connection import HttpConnection
from shardjoin.server.errors import error_trailer

# Until the first byte is sent an error can still have its own status, so the start is held back.
HELD_BYTES, HELD_SECONDS = 1 << 20, 0.5
MAX_SPOOLED_BYTES = 1 << 30  # under wait_end_of_query; past it the result streams after all


@dataclass
class Reply:
    connection: HttpConnection
    headers: Callable[[], Mapping[str, str]]  # asked as late as can be, for the statistics
    compressor: Compressor
    wait_for_end: bool
    _tag: str = field(default_factory=lambda: secrets.token_hex(8))

    def send(self, chunks: Iterator[bytes]) -> ASGIApp:
        """Gives what is left to send, which must wait until the client's session is free."""
        pieces = map(self.compressor.compress, chunks)
        with SpooledTemporaryFile(4 * HELD_BYTES) as held:
            is_small = self._hold(pieces, held) and held.tell() <= HELD_BYTES
            held.seek(0)
            if is_small:
                return Response(held.read() + self.compressor.finish(), headers=self._headers())
            headers = Headers(self._headers()).raw
            self.connection.send({"type": "http.response.start", "status": 200, "headers": headers})
            try:
                self._pass_on(iter(partial(held.read, HELD_BYTES), b""))
                self._pass_on(pieces)
            except Exception as exception:
                # The body is left unfinished, so a client that cannot read this still fails.
                trailer = self.compressor.compress(error_trailer(exception, self._tag))
                return _Last(_body(trailer + self.compressor.finish()))
        return _Last(_body(self.compressor.finish(), more=False))

    def _hold(self, pieces: Iterator[bytes], held: IO[bytes]) -> bool:
        """Whether that was all of them."""
        first = None
        for piece in pieces:
            held.write(piece)
            first = first or time.monotonic()
            if self.wait_for_end:
                if held.tell() > MAX_SPOOLED_BYTES:
                    return False
            elif held.tell() > HELD_BYTES or time.monotonic() - first > HELD_SECONDS:
                return False
        return True

    def _pass_on(self, pieces: Iterator[bytes]) -> None:
        for piece in pieces:
            self.connection.send(_body(piece))

    def _headers(self) -> dict[str, str]:
        name = self.compressor.encoding
        encoding = {"Content-Encoding": name} if name else {}
        return {**self.headers(), **encoding, "X-ClickHouse-Exception-Tag": self._tag}


@dataclass(frozen=True)
class _Last:
    message: Message

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send(self.message)


def _body(data: bytes, *, more: bool = True) -> Message:
    return {"type": "http.response.body", "body": data, "more_body": more}
