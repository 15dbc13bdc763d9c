"""Who may run SQL: clients that call the server by its own name, and know its password."""

from __future__ import annotations

import base64
import hashlib
import hmac
import socket
from collections.abc import Mapping
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers

from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.quoting import to_bytes
from shardjoin.server.options import Options

USER = b"default"


class Access:
    def __init__(self, options: Options, *, loopback: bool) -> None:
        own = ["localhost", options.host] + [socket.gethostname()] * (not loopback)
        self._names = {_host_name(name) for name in (*own, *options.allowed_hosts)} - {""}
        self._loopback = loopback
        self._password = _digest(to_bytes(options.password))

    def admit(self, headers: Headers, fields: Mapping[str, str]) -> None:
        """`fields` are those of the URL."""
        self.require_own_host(headers)
        _require_same_origin(headers)
        user, password = _credentials(headers, fields)
        # Digests have one length, so the time taken does not tell even the password's.
        if not hmac.compare_digest(_digest(password), self._password) or user not in (b"", USER):
            message = "Authentication failed: the password is incorrect, or there is no such user"
            raise Error(Code.AUTHENTICATION_FAILED, message)

    def require_own_host(self, headers: Headers) -> None:
        """A foreign site can point its name at this machine, and so pass for the same origin."""
        name = _host_name(headers.get("host", "localhost"))  # every browser sends one
        if name not in self._names and not self._is_own_address(name):
            message = (
                f"This server does not answer to the name {name[:100]!r}. "
                "If it should, start it with --allow-host"
            )
            raise Error(Code.ACCESS_DENIED, message)

    def _is_own_address(self, name: str) -> bool:
        """Beyond loopback any address may be ours, through NAT, and none can be re-pointed."""
        try:
            return ip_address(name).is_loopback or not self._loopback
        except ValueError:
            return False


def _require_same_origin(headers: Headers) -> None:
    """For an image, a script or a link a browser sends no Origin, so the other two count too."""
    host = headers.get("host", "").lower()
    pages = headers.getlist("origin") + headers.getlist("referer")
    site = headers.get("sec-fetch-site", "none")
    if site not in ("none", "same-origin") or any(_authority(page) != host for page in pages):
        raise Error(Code.ACCESS_DENIED, "A page from another origin cannot run SQL here")


def _authority(url: str) -> str | None:
    try:
        return urlsplit(url).netloc.lower() or None
    except ValueError:
        return None


def _host_name(authority: str) -> str:
    """Without its port. Empty if it is more than a host and a port."""
    try:
        url = urlsplit(f"//{authority}")
    except ValueError:
        return ""
    is_plain = url.netloc == authority and "@" not in authority
    return (url.hostname or "").removesuffix(".") if is_plain else ""


def _credentials(headers: Headers, fields: Mapping[str, str]) -> tuple[bytes, bytes]:
    if "x-clickhouse-user" in headers or "x-clickhouse-key" in headers:
        user, key = headers.get("x-clickhouse-user", ""), headers.get("x-clickhouse-key", "")
        return user.encode("latin-1"), key.encode("latin-1")
    if "authorization" not in headers:
        return to_bytes(fields.get("user", "")), to_bytes(fields.get("password", ""))
    scheme, _, token = headers["authorization"].partition(" ")
    try:
        name, colon, password = base64.b64decode(token.strip(), validate=True).partition(b":")
    except ValueError:
        colon = b""
    if scheme.lower() != "basic" or not colon:
        message = "Authentication failed: the Authorization header is not of the Basic scheme"
        raise Error(Code.AUTHENTICATION_FAILED, message)
    return name, password


def _digest(password: bytes) -> bytes:
    return hashlib.sha256(password).digest()
