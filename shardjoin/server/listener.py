"""The socket. It is opened before the cluster starts, so that a mistake is reported at once."""

from __future__ import annotations

import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from ipaddress import ip_address

from shardjoin.semantics.errors import Code, Error
from shardjoin.server.options import Options


@dataclass(frozen=True)
class Listener:
    options: Options
    socket: socket.socket
    tls: ssl.SSLContext | None
    is_loopback: bool

    @property
    def url(self) -> str:
        host, port = self.socket.getsockname()[:2]
        return f"http{'s' * bool(self.tls)}://{f'[{host}]' if ':' in host else host}:{port}"


@contextmanager
def bind(options: Options) -> Iterator[Listener]:
    """Connections are refused until a server runs on it."""
    tls = _tls(options)
    try:
        found = socket.getaddrinfo(options.host, options.port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise _cannot_listen(options, error) from None
    family, kind, protocol, _, address = min(found, key=lambda each: each[0] != socket.AF_INET)
    is_loopback = ip_address(address[0]).is_loopback
    if not is_loopback and not options.password:
        raise Error(
            Code.BAD_ARGUMENTS,
            f"Other machines can reach {options.host}, so the server needs a password: "
            "set SHARDJOIN_PASSWORD, or server.password in the config",
        )
    # asyncio turns off Nagle's delay only on a socket that names its protocol.
    with socket.socket(family, kind, protocol) as bound:
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            bound.bind(address)
        except OSError as error:
            raise _cannot_listen(options, error) from None
        yield Listener(options, bound, tls, is_loopback)


def _cannot_listen(options: Options, error: Exception) -> Error:
    reason = getattr(error, "strerror", error)
    return Error(Code.NETWORK_ERROR, f"Cannot listen on {options.host}:{options.port}: {reason}")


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
