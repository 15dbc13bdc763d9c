"""The page at /play, which shows what a mode does to a query and when its answer is wrong.

static/*.js ─► views, comparison ─► the client's session   runs statements
                       └──────────► an `Inspector`         lists tables, and asks `check`
                                     ├ own                 on a cluster of ours
                                     └ upstream            through the gateway
"""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from importlib.resources import files
from pathlib import PurePath
from typing import TypeAlias

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from shardjoin.semantics.errors import Error
from shardjoin.semantics.quoting import from_bytes
from shardjoin.semantics.recursion import deep_recursion
from shardjoin.server.access import Access
from shardjoin.server.body import read_text
from shardjoin.server.call import HttpCall
from shardjoin.server.connection import HttpConnection
from shardjoin.server.errors import error_response
from shardjoin.server.gateway import UpstreamSession
from shardjoin.server.local import ClusterSession
from shardjoin.server.play import comparison, views
from shardjoin.server.play.inspector import Data, Inspector
from shardjoin.server.play.own import ClusterInspector
from shardjoin.server.play.upstream import GatewayInspector
from shardjoin.server.service import Service
from shardjoin.shard.failure import cancelled

_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
    ".txt": "text/plain",
}
_RUN_HEADER = "x-shardjoin-run"

View: TypeAlias = Callable[[HttpCall, Inspector, str], Data]


@dataclass(frozen=True)
class Example:
    """A query that the page offers. It opens on the first, and runs it."""

    title: str
    sql: str
    mode: str = "auto"
    release: str = ""  # none: the server's


def play_routes(service: Service, access: Access, examples: Sequence[Example]) -> list[Route]:
    def overview(call: HttpCall, inspector: Inspector, _: str) -> Data:
        return {**views.overview(inspector), "examples": [asdict(example) for example in examples]}

    runs: dict[str, HttpConnection] = {}  # by a secret that the page made up
    routes = [
        Route("/play/", RedirectResponse("../play"), methods=["GET"]),
        Route("/play/stop", partial(_stop, access, runs), methods=["POST"]),
    ]
    for file in files(__package__).joinpath("static").iterdir():
        if media_type := _MEDIA_TYPES.get(PurePath(file.name).suffix):
            path = "/play" if file.name == "index.html" else f"/play/{file.name}"
            response = Response(file.read_bytes(), media_type=media_type)
            routes.append(Route(path, partial(_asset, access, response)))
    for view in (overview, views.statements, views.run, comparison.compare):
        endpoint = service.endpoint(partial(_as_json, view, runs))
        routes.append(Route(f"/play/{view.__name__}", endpoint, methods=["POST"]))
    return routes


async def _asset(access: Access, response: Response, request: Request) -> Response:
    """These hold no data, so they need no password: the page asks for it."""
    try:
        access.require_own_host(request.headers)
    except Error as error:
        return error_response(error)
    return response


async def _stop(access: Access, runs: dict[str, HttpConnection], request: Request) -> Response:
    """Unlike a hang-up, this leaves the run its reply, which tells whether a write was made.

    It needs no password and no place among the statements, since only the run's page has its name.
    """
    try:
        access.admit(request.headers, {})
    except Error as error:
        return error_response(error)
    if connection := runs.get(request.headers.get(_RUN_HEADER, "")):
        connection.cancel(cancelled())
    return Response(status_code=204)


def _as_json(view: View, runs: dict[str, HttpConnection], call: HttpCall) -> Response:
    text, name = from_bytes(read_text(call.body)), call.headers.get(_RUN_HEADER)
    if name:
        runs[name] = call.connection
    try:
        with deep_recursion():
            data = json.dumps(view(call, _inspector(call), text))
    finally:
        runs.pop(name or "", None)
    return Response(data, media_type="application/json")


def _inspector(call: HttpCall) -> Inspector:
    if isinstance(call.session, ClusterSession):
        return ClusterInspector(call, call.session.session)
    assert isinstance(call.session, UpstreamSession)
    return GatewayInspector(call, call.session.session)
