"""The way of every request that touches data: admitted, counted, and given a thread."""

from __future__ import annotations

import asyncio
import io
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias
from urllib.parse import parse_qsl

from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from shardjoin.coordinator.coordinator import Coordinator
from shardjoin.coordinator.session import open_session
from shardjoin.formats.files import Files, NoFiles
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.quoting import from_bytes
from shardjoin.server.access import Access
from shardjoin.server.body import form_fields, open_body
from shardjoin.server.call import Call, Fields
from shardjoin.server.connection import Connection
from shardjoin.server.errors import error_response
from shardjoin.server.options import Options
from shardjoin.server.sessions import Sessions

Handler: TypeAlias = Callable[[Call], ASGIApp]

_SPARE_THREADS = 4  # so that KILL QUERY gets through to a full server


class Service:
    def __init__(self, coordinator: Coordinator, options: Options, access: Access) -> None:
        self._options = options
        self._access = access
        files = Files(options.files) if options.files else NoFiles()
        self._sessions = Sessions(partial(open_session, coordinator, files), options.max_sessions)
        self._threads = ThreadPoolExecutor(options.max_concurrent_queries + _SPARE_THREADS, "http")
        self._running: set[Connection] = set()
        self._spare: set[Connection] = set()

    def endpoint(self, handler: Handler) -> ASGIApp:
        """`handler` may block. It gives the response, or what it has not yet sent of it."""
        return _Endpoint(self, handler)

    async def serve(self, handler: Handler, request: Request, send: Send) -> None:
        connection = Connection(request.receive, send)
        try:
            rest = await self._answer(handler, request, connection)
        except Exception as exception:
            rest = error_response(exception)
        try:
            if request.headers.get("connection", "").lower() == "close":
                await connection.drain()  # uvicorn does so only for one that is kept alive
            if not connection.is_closed:
                await rest(request.scope, request.receive, send)
        finally:
            connection.close()

    def cancel_all(self) -> None:
        for connection in self._running | self._spare:
            connection.cancel(Error(Code.QUERY_WAS_CANCELLED, "The server is shutting down"))

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    async def _answer(self, handler: Handler, request: Request, connection: Connection) -> ASGIApp:
        url = url_fields(request)
        self._access.admit(request.headers, url)
        is_full = len(self._running) >= self._options.max_concurrent_queries
        if is_full and len(self._spare) >= _SPARE_THREADS:
            raise self._crowding()
        group = self._spare if is_full else self._running
        work = partial(self._work, handler, request, url, connection, is_full)
        listening = asyncio.create_task(connection.listen())
        group.add(connection)
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, work)
        except asyncio.CancelledError:
            connection.close()
            raise
        finally:
            group.remove(connection)
            listening.cancel()

    def _work(
        self,
        handler: Handler,
        request: Request,
        url: dict[str, str],
        connection: Connection,
        is_full: bool,
    ) -> ASGIApp:
        headers = request.headers
        body = open_body(connection, headers, self._options.max_body_bytes)
        if headers.get("content-type", "").lower().startswith("multipart/form-data"):
            url, body = url | form_fields(headers["content-type"], body), io.BytesIO()
        fields, crowding = Fields.of(url, headers), self._crowding() if is_full else None
        with self._sessions.hold(fields) as session:
            only_reads = request.method != "POST"
            return handler(Call(connection, headers, fields, body, session, only_reads, crowding))

    def _crowding(self) -> Error:
        limit = self._options.max_concurrent_queries
        message = f"Too many simultaneous queries: server.max_concurrent_queries is {limit}"
        return Error(Code.TOO_MANY_SIMULTANEOUS_QUERIES, message)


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
