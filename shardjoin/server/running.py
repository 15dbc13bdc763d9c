"""The servers on threads of their own, so that signals stay the caller's."""

from __future__ import annotations

import asyncio
import socket
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager

import uvicorn
from starlette.routing import Route

from shardjoin.server.access import Access
from shardjoin.server.app import application
from shardjoin.server.backend import StatementBackend
from shardjoin.server.early_headers import HttpProtocol
from shardjoin.server.limits import Slots
from shardjoin.server.listener import Listener
from shardjoin.server.play import Example
from shardjoin.server.service import Service
from shardjoin.server.tcp.server import NativeServer

GRACE_SECONDS = 2  # that running statements get to finish, once the server is told to stop
MAX_HEAD_BYTES = 1 << 20  # of a URL and headers
KEEP_ALIVE_SECONDS = 30


@contextmanager
def serving(
    backend: StatementBackend,
    listener: Listener,
    examples: Sequence[Example] = (),
    routes: Callable[[Service, Access], Sequence[Route]] = lambda *_: (),
) -> Iterator[Future[None]]:
    """Answers requests during the block. The future is done only if the server has failed."""
    access = Access(listener.options, loopback=listener.is_loopback)
    slots = Slots(listener.options.max_concurrent_queries)
    service, tls = Service(backend, listener.options, access, slots), listener.tls
    config = uvicorn.Config(
        application(service, access, examples, routes(service, access)),
        interface="asgi3",
        loop="asyncio",
        http=HttpProtocol,
        ws="none",
        lifespan="off",
        proxy_headers=False,
        server_header=False,
        # A URL may hold a password. Faults are logged where they are caught, without it.
        access_log=False,
        log_config=None,
        log_level="critical",
        h11_max_incomplete_event_size=MAX_HEAD_BYTES,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=GRACE_SECONDS + 1,
        ssl_context_factory=None if tls is None else lambda *_: tls,
    )
    server = _HttpServer(config, service)
    with closing(service), ThreadPoolExecutor(1, "uvicorn") as thread:
        stopped = thread.submit(server.run, [listener.http_socket])
        native = NativeServer(backend, listener, slots) if listener.tcp_socket else None
        try:
            wait([server.ready, stopped], return_when=FIRST_COMPLETED)
            if stopped.done():
                stopped.result()
            yield stopped
        finally:
            server.should_exit = True
            if native:
                native.stop(GRACE_SECONDS)


class _HttpServer(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, service: Service) -> None:
        super().__init__(config)
        self.ready: Future[None] = Future()
        self._service = service

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self.ready.set_result(None)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().call_later(GRACE_SECONDS, self._service.cancel_all)
        await super().shutdown(sockets)
