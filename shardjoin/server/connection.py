"""One ASGI request, for a thread that blocks."""

from __future__ import annotations

import asyncio
import queue
from concurrent import futures
from contextlib import suppress

from starlette.types import Message, Receive, Send

from shardjoin.coordinator.processes import Process
from shardjoin.semantics.errors import Code, Error

IDLE_SECONDS = 300  # that a client may keep its statement waiting, to send or to read
_DRAIN_SECONDS = 2
_CHUNKS_AHEAD = 8


class Connection:
    """The coroutines, `cancel` and `close` are the event loop's, and the rest other threads'."""

    def __init__(self, receive: Receive, send: Send) -> None:
        self._receive, self._send = receive, send
        self._loop = asyncio.get_running_loop()
        self._chunks: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()  # None: no more
        self._room = asyncio.Semaphore(_CHUNKS_AHEAD)
        self._closed: futures.Future[None] = futures.Future()
        self._process: Process | None = None
        self._reason: Error | None = None
        self._has_more = True

    async def listen(self) -> None:
        """Pass on the body as fast as it is read, then wait for the client to hang up."""
        while (message := await self._receive())["type"] == "http.request":
            self._has_more = message["more_body"]
            if message["body"]:
                await self._room.acquire()
                self._chunks.put(message["body"])
            if not self._has_more:
                self._chunks.put(None)
        self.close()

    async def drain(self) -> None:
        """Discard the rest of the body: closing on unread data would reset the connection."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_DRAIN_SECONDS):
                while self._has_more:
                    self._has_more = (await self._receive()).get("more_body", False)

    def cancel(self, reason: Error) -> None:
        self._reason = self._reason or reason
        self._chunks.put(None)
        if self._process:
            self._process.cancel(self._reason)

    def close(self) -> None:
        if not self._closed.done():
            self.cancel(_gone("hung up"))
            self._closed.set_result(None)

    def attach(self, process: Process) -> None:
        """The statement that `cancel` stops."""
        self._process = process
        if self._reason:
            process.cancel(self._reason)

    def next_chunk(self) -> bytes | None:
        """A body that was cut short raises, so that it never passes for a whole one."""
        try:
            chunk = self._chunks.get(timeout=IDLE_SECONDS)
        except queue.Empty:
            raise _gone(f"sent nothing for {IDLE_SECONDS} seconds") from None
        if self._reason:
            raise Error(Code(self._reason.code), self._reason.message)
        with suppress(RuntimeError):  # the loop has stopped
            self._loop.call_soon_threadsafe(self._room.release)
        return chunk

    def send(self, message: Message) -> None:
        """Waits while the client is behind."""
        if self._closed.done():
            raise _gone("hung up")
        sent = asyncio.run_coroutine_threadsafe(self._deliver(message), self._loop)
        futures.wait([sent, self._closed], IDLE_SECONDS, futures.FIRST_COMPLETED)
        if sent.cancel():
            self._loop.call_soon_threadsafe(self.close)
            raise _gone("has stopped reading")
        sent.result()

    @property
    def is_closed(self) -> bool:
        return self._closed.done()

    async def _deliver(self, message: Message) -> None:
        await self._send(message)


def _gone(how: str) -> Error:
    return Error(Code.QUERY_WAS_CANCELLED, f"Query was cancelled: the client {how}")
