import json
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

from shardjoin.coordinator.gateway.gateway import Gateway
from shardjoin.coordinator.gateway.route import GatewayPolicy
from shardjoin.server.gateway import GatewayBackend
from shardjoin.server.listener import bind
from shardjoin.server.options import Options
from shardjoin.server.running import serving


class Answer(NamedTuple):
    status: int
    headers: object
    body: bytes

    @property
    def text(self):
        return self.body.decode()

    @property
    def lines(self):
        assert self.status == 200, self.text
        return sorted(self.text.splitlines())

    @property
    def route(self):
        return self.headers["X-Shardjoin-Route"]

    @property
    def reason(self):
        return self.headers["X-Shardjoin-Reason"]


def connection(url):
    return closing(HTTPConnection(urlsplit(url).netloc, timeout=60))


def ask(url, sql=None, *, path="/", headers=None, **options):
    """With no `sql`, it is a GET."""
    with connection(url) as link:
        body = sql.encode() if isinstance(sql, str) else sql
        link.request(
            "GET" if sql is None else "POST", f"{path}?{urlencode(options)}", body, headers or {}
        )
        response = link.getresponse()
        return Answer(response.status, response.headers, response.read())


def logged(url, **login):
    return [json.loads(line) for line in ask(url, path="/query_log", **login).text.splitlines()]


@contextmanager
def served(urls, *, loopback=True, **switches):
    """Gives the listener of a gateway in this process."""
    with (
        closing(Gateway(urls, GatewayPolicy(**switches), {}, "inline")) as gateway,
        bind(Options(port=0, tcp_port=0, has_upstream=True)) as listener,
    ):
        backend = GatewayBackend(gateway, loopback=loopback)
        with serving(backend, listener, routes=backend.routes):
            yield listener
