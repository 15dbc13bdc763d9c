"""Which HTTP requests are heard: those that call the server by its own name, from no other site."""

from __future__ import annotations

import base64
import socket
from collections.abc import Mapping
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers

from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.quoting import from_bytes, to_bytes
from shardjoin.server.backend import Credentials
from shardjoin.server.options import Options


class Access:
    def __init__(self, options: Options, *, loopback: bool) -> None:
        own = ["localhost", options.host] + [socket.gethostname()] * (not loopback)
        self._names = {_host_name(name) for name in (*own, *options.allowed_hosts)} - {""}
        self._loopback = loopback

    def admit(self, headers: Headers, fields: Mapping[str, str]) -> Credentials:
        """`fields` are those of the URL. The credentials are still to be checked."""
        self.require_own_host(headers)
        _require_same_origin(headers)
        user, password = _credentials(headers, fields)
        return Credentials(from_bytes(user), password)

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
