"""The sockets. They are opened before the cluster starts, so that a mistake is reported at once."""

from __future__ import annotations

import socket
import ssl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from ipaddress import ip_address

from shardjoin.semantics.errors import Code, Error
from shardjoin.server.options import Options


@dataclass(frozen=True)
class Listener:
    options: Options
    http_socket: socket.socket
    tls: ssl.SSLContext | None
    is_loopback: bool
    tcp_socket: socket.socket | None = None
    tcp_failure: Error | None = None  # why there is none, where one was wanted but not needed

    @property
    def port(self) -> int:
        return int(self.http_socket.getsockname()[1])

    @property
    def url(self) -> str:
        return f"http{'s' * bool(self.tls)}://{_address(self.http_socket)}"

    @property
    def tcp_address(self) -> str | None:
        return _address(self.tcp_socket) if self.tcp_socket else None


@contextmanager
def bind(options: Options) -> Iterator[Listener]:
    """HTTP connections are refused until a server runs on it, and native ones wait."""
    tls = _tls(options)
    try:
        found = socket.getaddrinfo(options.host, options.port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise _cannot_listen(options.host, options.port, error) from None
    family, kind, protocol, _, address = min(found, key=lambda each: each[0] != socket.AF_INET)
    is_loopback = ip_address(address[0]).is_loopback
    if not is_loopback and not (options.password or options.has_upstream):
        raise Error(
            Code.BAD_ARGUMENTS,
            f"Other machines can reach {options.host}, so the server needs a password: "
            "set SHARDJOIN_PASSWORD, or server.password in the config",
        )
    with ExitStack() as opened:

        def bound(port: int, *, listens: bool) -> socket.socket:
            # asyncio turns off Nagle's delay only on a socket that names its protocol.
            own = opened.enter_context(socket.socket(family, kind, protocol))
            own.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            try:
                own.bind((address[0], port, *address[2:]))
                if listens:  # only then is the port sure to be ours
                    own.listen(socket.SOMAXCONN)
            except OSError as error:
                raise _cannot_listen(options.host, port, error) from None
            return own

        listener = Listener(options, bound(options.port, listens=False), tls, is_loopback)
        try:
            if options.tcp_port == options.port != 0:
                raise _cannot_listen(options.host, options.port, "HTTP has that port")
            if options.tcp_port is not None:
                listener = replace(listener, tcp_socket=bound(options.tcp_port, listens=True))
        except Error as error:
            if options.needs_tcp:
                raise
            listener = replace(listener, tcp_failure=error)
        yield listener


def _address(bound: socket.socket) -> str:
    host, port = bound.getsockname()[:2]
    return f"{f'[{host}]' if ':' in host else host}:{port}"


def _cannot_listen(host: str, port: int, cause: Exception | str) -> Error:
    reason = getattr(cause, "strerror", cause)
    return Error(Code.NETWORK_ERROR, f"Cannot listen on {host}:{port}: {reason}")


def _tls(options: Options) -> ssl.SSLContext | None:
    if options.tls_certificate is None:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(options.tls_certificate, options.tls_key, password="")
    except OSError as error:
        is_content = isinstance(error, ssl.SSLError)
        reason = "they must be PEM, match, and have no passphrase" if is_content else error.strerror
        key = options.tls_key or options.tls_certificate
        message = f"Cannot use the certificate {options.tls_certificate} with key {key}: {reason}"
        raise Error(Code.INVALID_CONFIG_PARAMETER, message) from None
    return context
