"""A test's cluster behind both of ClickHouse's interfaces."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from shardjoin.client import Cluster
from shardjoin.server.listener import bind
from shardjoin.server.local import ClusterBackend
from shardjoin.server.options import Options
from shardjoin.server.running import serving


@dataclass(frozen=True)
class Addresses:
    """The user is `default`, with no password."""

    host: str
    http_port: int
    tcp_port: int

    @property
    def http_url(self) -> str:
        return f"http://{self.host}:{self.http_port}"

    @property
    def tcp_url(self) -> str:
        return f"clickhouse://{self.host}:{self.tcp_port}"


@contextmanager
def served(cluster: Cluster) -> Iterator[Addresses]:
    options = Options(port=0, tcp_port=0)
    with (
        bind(options) as listener,
        serving(ClusterBackend(cluster._coordinator, options), listener),
    ):
        assert listener.tcp_socket
        yield Addresses(options.host, listener.port, listener.tcp_socket.getsockname()[1])
