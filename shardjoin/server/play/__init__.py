"""The page at /play. It runs statements as any client does, and asks `views` for the rest."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from importlib.resources import files
from pathlib import PurePath

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from shardjoin.semantics.errors import Error
from shardjoin.semantics.quoting import from_bytes
from shardjoin.server.access import Access
from shardjoin.server.body import read_text
from shardjoin.server.call import HttpCall
from shardjoin.server.errors import error_response
from shardjoin.server.play import views
from shardjoin.server.play.call import PageCall
from shardjoin.server.service import Service

_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


@dataclass(frozen=True)
class Example:
    """A query that the page offers. It opens on the first, and runs it."""

    title: str
    sql: str
    mode: str = "auto"


def play_routes(service: Service, access: Access, examples: Sequence[Example]) -> list[Route]:
    def overview(call: PageCall, _: str) -> object:
        return {**views.overview(call), "examples": [asdict(example) for example in examples]}

    routes = [Route("/play/", RedirectResponse("../play"), methods=["GET"])]
    for file in files(__package__).joinpath("static").iterdir():
        if media_type := _MEDIA_TYPES.get(PurePath(file.name).suffix):
            path = "/play" if file.name == "index.html" else f"/play/{file.name}"
            response = Response(file.read_bytes(), media_type=media_type)
            routes.append(Route(path, partial(_asset, access, response)))
    for view in (overview, views.statements, views.rewrite, views.plan, views.measured_plan):
        endpoint = service.endpoint(partial(_as_json, view))
        routes.append(Route(f"/play/{view.__name__}", endpoint, methods=["POST"]))
    return routes


async def _asset(access: Access, response: Response, request: Request) -> Response:
    """These hold no data, so they need no password: the page asks for it."""
    try:
        access.require_own_host(request.headers)
    except Error as error:
        return error_response(error)
    return response


def _as_json(view: Callable[[PageCall, str], object], call: HttpCall) -> Response:
    data = view(PageCall(call), from_bytes(read_text(call.body)))
    return Response(json.dumps(data), media_type="application/json")
