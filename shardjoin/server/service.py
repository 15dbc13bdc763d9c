"""The way of every request that touches data: admitted, counted, and given a thread."""

from __future__ import annotations

import asyncio
import io
import sys
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import BinaryIO, TypeAlias, cast
from urllib.parse import parse_qsl

from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from shardjoin.semantics.quoting import from_bytes
from shardjoin.server.access import Access
from shardjoin.server.backend import Credentials, ExternalTable, StatementBackend
from shardjoin.server.body import begins_data, open_body, require_small_enough, without_frames
from shardjoin.server.call import Fields, HttpCall
from shardjoin.server.connection import HttpConnection
from shardjoin.server.early_headers import STATE_KEY
from shardjoin.server.errors import error_response
from shardjoin.server.form import read_form
from shardjoin.server.limits import Slots, is_kill, shutting_down
from shardjoin.server.options import Options
from shardjoin.server.sessions import Sessions

Handler: TypeAlias = Callable[[HttpCall], ASGIApp]

_KILL_THREADS = 4


@dataclass(frozen=True)
class _Admitted:
    request: Request
    url: Mapping[str, str]
    credentials: Credentials
    connection: HttpConnection


class Service:
    def __init__(
        self, backend: StatementBackend, options: Options, access: Access, slots: Slots
    ) -> None:
        self._backend, self._options, self._access, self._slots = backend, options, access, slots
        # A gateway holds none of an INSERT's data, so any amount may pass.
        self._streamed_bytes = sys.maxsize if options.has_upstream else options.max_body_bytes
        self._sessions = Sessions(backend.open, options.max_sessions)
        self._threads = ThreadPoolExecutor(options.max_concurrent_queries, "http")
        self._kill_threads = ThreadPoolExecutor(_KILL_THREADS, "http kill")
        self._running: set[HttpConnection] = set()

    def endpoint(self, handler: Handler) -> ASGIApp:
        """`handler` may block. It gives the response, or what it has not yet sent of it."""
        return _Endpoint(self, handler)

    async def serve(self, handler: Handler, request: Request, send: Send) -> None:
        connection = HttpConnection(request.receive, send, request.scope["state"][STATE_KEY])
        try:
            rest = await self._answer(handler, request, connection)
        except Exception as exception:
            rest = error_response(exception)
        try:
            connection.end_progress()
            if request.headers.get("connection", "").lower() == "close":
                await connection.drain()  # uvicorn does so only for one that is kept alive
            if not connection.is_closed:
                await rest(request.scope, request.receive, send)
        finally:
            connection.close()

    def cancel_all(self) -> None:
        for connection in self._running:
            connection.cancel(shutting_down())

    def close(self) -> None:
        for threads in (self._threads, self._kill_threads):
            threads.shutdown(wait=False, cancel_futures=True)
        self._sessions.close()

    async def _answer(
        self, handler: Handler, request: Request, connection: HttpConnection
    ) -> ASGIApp:
        url = url_fields(request)
        credentials = self._access.admit(request.headers, url)
        self._backend.authenticate(credentials)
        require_small_enough(request.headers, self._streamed_bytes)
        await connection.await_statement(partial(begins_data, url.get("query", "")))
        has_slot = self._slots.take()
        if not has_slot and connection.has_more:  # so nothing can stall on KILL's threads
            raise self._slots.refusal()
        work = partial(
            self._work, handler, _Admitted(request, url, credentials, connection), has_slot
        )
        listening = asyncio.create_task(connection.listen())
        self._running.add(connection)
        try:
            threads = self._threads if has_slot else self._kill_threads
            return await asyncio.get_running_loop().run_in_executor(threads, work)
        except asyncio.CancelledError:
            connection.close()
            raise
        finally:
            self._running.remove(connection)
            listening.cancel()
            if has_slot:
                self._slots.release()

    def _work(self, handler: Handler, admitted: _Admitted, has_slot: bool) -> ASGIApp:
        fields, body, tables = self._contents(admitted)
        if not has_slot:
            head = from_bytes(cast(io.BufferedReader, body).peek())
            if not is_kill(fields.text("query") or head):
                raise self._slots.refusal()
        request, connection = admitted.request, admitted.connection
        with self._sessions.hold(fields, admitted.credentials) as session:
            only_reads = request.method != "POST"
            return handler(
                HttpCall(connection, request.headers, fields, body, tables, session, only_reads)
            )

    def _contents(self, admitted: _Admitted) -> tuple[Fields, BinaryIO, Sequence[ExternalTable]]:
        headers, limit = admitted.request.headers, self._options.max_body_bytes
        is_form = headers.get("content-type", "").lower().startswith("multipart/form-data")
        body, fields = (
            open_body(admitted.connection, headers, limit if is_form else self._streamed_bytes),
            Fields.of(admitted.url, headers),
        )
        if is_form:
            values, tables = read_form(headers["content-type"], body, admitted.url)
            return Fields.of(values, headers), body, tables
        if fields.flag("decompress"):
            trusts = fields.flag("http_native_compression_disable_checksumming_on_decompress")
            body = without_frames(body, limit, verifies=not trusts)
        return fields, body, ()


@dataclass(frozen=True)
class _Endpoint:
    service: Service
    handler: Handler

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.service.serve(self.handler, Request(scope, receive), send)


def url_fields(request: Request) -> dict[str, str]:
    """Unlike Starlette's, these keep bytes that are not UTF-8, which a String may hold."""
    text = from_bytes(request.scope["query_string"])
    return dict(parse_qsl(text, keep_blank_values=True, errors="surrogateescape"))
