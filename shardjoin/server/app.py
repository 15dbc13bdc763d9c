"""The routes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from shardjoin.server.access import Access
from shardjoin.server.play import Example, play_routes
from shardjoin.server.service import Service, url_fields
from shardjoin.server.statement import run_statement

_OK = PlainTextResponse("Ok.\n")
_POLICY = (
    b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    b"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    b"require-trusted-types-for 'script'"
)
_GUARDS = [
    (b"content-security-policy", _POLICY),
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]


def application(
    service: Service, access: Access, examples: Sequence[Example], more: Sequence[Route] = ()
) -> ASGIApp:
    routes = [
        Route("/", _RootEndpoint(service.endpoint(run_statement)), methods=["GET", "POST"]),
        Route("/ping", _OK, methods=["GET"]),
        Route("/replicas_status", _OK, methods=["GET"]),
        *play_routes(service, access, examples),
        *more,
    ]
    hint = "There is nothing here. Use / for statements, /ping for health, or /play in a browser.\n"
    return _Guarded(Router(routes, redirect_slashes=False, default=PlainTextResponse(hint, 404)))


@dataclass(frozen=True)
class _RootEndpoint:
    """A GET with no statement is a health check."""

    statements: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_check = scope["method"] != "POST" and "query" not in url_fields(Request(scope))
        await (_OK if is_check else self.statements)(scope, receive, send)


@dataclass(frozen=True)
class _Guarded:
    """No browser takes a result for markup or a script, or lets another site's page load it."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                message = {**message, "headers": [*message["headers"], *_GUARDS]}
            await send(message)

        await self.app(scope, receive, guarded)
