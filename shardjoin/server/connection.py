"""One ASGI request, for a thread that blocks."""

from __future__ import annotations

import asyncio
import json
import queue
import time
from collections.abc import Callable
from concurrent import futures
from contextlib import suppress
from dataclasses import replace

from starlette.types import Message, Receive, Send

from shardjoin.formats.stats import Stats
from shardjoin.semantics.errors import Code, Error
from shardjoin.server import limits
from shardjoin.server.backend import RunningStatement
from shardjoin.server.early_headers import EarlyHeaders
from shardjoin.server.limits import gone

_HEAD_BYTES = 1 << 20  # as much as a statement has by default
_DRAIN_SECONDS = 2
_CHUNKS_AHEAD = 8


class HttpConnection:
    """The coroutines, `cancel` and `close` are the event loop's, and the rest other threads'."""

    def __init__(self, receive: Receive, send: Send, early: EarlyHeaders) -> None:
        self.has_more = True  # of the body
        self._receive, self._send = receive, send
        self._early: EarlyHeaders | None = early  # None once the response may start
        self._next_report: asyncio.TimerHandle | None = None
        self._loop = asyncio.get_running_loop()
        self._chunks: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()  # None: no more
        self._credit = asyncio.Semaphore(_CHUNKS_AHEAD)
        self._closed: futures.Future[None] = futures.Future()
        self._statement: RunningStatement | None = None
        self._reason: Error | None = None

    async def await_statement(self, begins_data: Callable[[bytes], bool]) -> None:
        """Until a statement can start. A client that stalls before then holds no thread."""
        head = bytearray()
        is_ready = begins_data(b"")
        while self.has_more and not is_ready:
            try:
                async with asyncio.timeout(limits.IDLE_SECONDS):
                    message = await self._receive()
            except TimeoutError:
                raise gone(f"sent nothing for {limits.IDLE_SECONDS} seconds") from None
            if message["type"] != "http.request":
                self.close()
                raise gone("hung up")
            self.has_more, is_first = message["more_body"], not head
            head += message["body"]
            is_ready = len(head) > _HEAD_BYTES or (
                is_first and self.has_more and begins_data(message["body"])
            )
        await self._pass_on(bytes(head))

    async def listen(self) -> None:
        """Pass on the body as fast as it is read, then wait for the client to hang up."""
        while (message := await self._receive())["type"] == "http.request":
            self.has_more = message["more_body"]
            await self._pass_on(message["body"])
        self.close()

    async def drain(self) -> None:
        """Discard the rest of the body: closing on unread data would reset the connection."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_DRAIN_SECONDS):
                while self.has_more:
                    self.has_more = (await self._receive()).get("more_body", False)

    def end_progress(self) -> None:
        self._early = None
        if self._next_report:
            self._next_report.cancel()

    def cancel(self, reason: Error) -> None:
        self._reason = self._reason or reason
        self._chunks.put(None)
        if self._statement:
            self._statement.cancel(self._reason)

    def close(self) -> None:
        if not self._closed.done():
            self.end_progress()
            self.cancel(gone("hung up"))
            self._closed.set_result(None)

    def attach(self, statement: RunningStatement) -> None:
        """The statement that `cancel` stops."""
        self._statement = statement
        if self._reason:
            statement.cancel(self._reason)

    def report_progress(self, seconds: float) -> None:
        """In a header every so often, until the response starts."""
        started = time.monotonic()

        def schedule(last: Stats | None) -> None:
            if self._early:
                self._next_report = self._loop.call_later(seconds, report, last)

        def report(last: Stats | None) -> None:
            now = replace(self._statement.stats, elapsed=0) if self._statement else None
            # Clients take only so many headers, so one that tells nothing new must be rare.
            if self._early and now and (now != last or seconds >= 1):
                progress = replace(now, elapsed=time.monotonic() - started).progress
                self._early.send(
                    "X-ClickHouse-Progress", json.dumps(progress, separators=(",", ":"))
                )
            schedule(now)

        self._loop.call_soon_threadsafe(schedule, None)

    def next_chunk(self) -> bytes | None:
        """A body that was cut short raises, so that it never passes for a whole one."""
        deadline = time.monotonic() + limits.IDLE_SECONDS
        while True:
            with suppress(queue.Empty):
                chunk = self._chunks.get(timeout=limits.WAKE_SECONDS)
                break
            if self._is_cancelled or time.monotonic() > deadline:
                raise gone(f"sent nothing for {limits.IDLE_SECONDS} seconds")
        if self._reason:
            raise Error(Code(self._reason.code), self._reason.message)
        with suppress(RuntimeError):  # the loop has stopped
            self._loop.call_soon_threadsafe(self._credit.release)
        return chunk

    def send(self, message: Message) -> None:
        """Waits while the client is behind."""
        if self._closed.done():
            raise gone("hung up")
        sent = asyncio.run_coroutine_threadsafe(self._deliver(message), self._loop)
        deadline = time.monotonic() + limits.IDLE_SECONDS
        while not futures.wait([sent, self._closed], limits.WAKE_SECONDS, "FIRST_COMPLETED").done:
            if self._is_cancelled:
                deadline = min(deadline, time.monotonic() + limits.CANCELLED_SECONDS)
            if time.monotonic() > deadline:
                break
        if sent.cancel():
            self._loop.call_soon_threadsafe(self.close)
            raise gone("has stopped reading")
        sent.result()

    @property
    def is_closed(self) -> bool:
        return self._closed.done()

    @property
    def _is_cancelled(self) -> bool:
        return self._statement is not None and self._statement.cancelled.is_set()

    async def _pass_on(self, chunk: bytes) -> None:
        if chunk:
            await self._credit.acquire()
            self._chunks.put(chunk)
        if not self.has_more:
            self._chunks.put(None)

    async def _deliver(self, message: Message) -> None:
        self.end_progress()
        await self._send(message)
