"""Where a server is, and who asks it. Both can be sent to another process."""

from __future__ import annotations

import base64
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from urllib.parse import unquote_to_bytes, urlsplit

from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.quoting import from_bytes, to_bytes

USER_VARIABLE, PASSWORD_VARIABLE = "SHARDJOIN_UPSTREAM_USER", "SHARDJOIN_UPSTREAM_PASSWORD"
DEFAULT_USER = "default"
_PORTS = {"http": 8123, "https": 8443}


@dataclass(frozen=True)
class Login:
    user: str = DEFAULT_USER
    password: bytes = field(default=b"", repr=False)

    @property
    def authorization(self) -> str:
        if ":" in self.user:  # the rest would be taken for the password
            raise Error(Code.AUTHENTICATION_FAILED, "A user's name cannot hold a colon")
        return "Basic " + base64.b64encode(to_bytes(self.user) + b":" + self.password).decode()


@dataclass(frozen=True)
class Address:
    """It holds no password, so it may be shown anywhere."""

    scheme: str
    host: str
    port: int
    path: str = "/"

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}://{host}:{self.port}{self.path.rstrip('/')}"


def read_urls(urls: object) -> tuple[tuple[Address, ...], Login]:
    """The servers, and the gateway's own user: the one in the URLs, else the environment's."""
    listed = [urls] if isinstance(urls, str) else urls
    if not (listed and isinstance(listed, Sequence) and all(isinstance(u, str) for u in listed)):
        raise Error(Code.BAD_ARGUMENTS, "upstream must be a URL, or a list of them")
    found = [_read_url(url, number) for number, url in enumerate(listed, 1)]
    logins = {login for _, login in found if login}
    if len(logins) > 1:
        raise Error(Code.BAD_ARGUMENTS, "The upstream URLs name different users or passwords")
    login = logins.pop() if logins else Login(os.environ.get(USER_VARIABLE) or DEFAULT_USER)
    password = login.password or to_bytes(os.environ.get(PASSWORD_VARIABLE, ""))
    return tuple(dict.fromkeys(address for address, _ in found)), Login(login.user, password)


def _read_url(text: str, number: int) -> tuple[Address, Login | None]:
    """A mistaken URL is not quoted, since a password may be anywhere in it."""
    mistake = Error(
        Code.BAD_ARGUMENTS,
        f"Upstream URL {number} must be like http://host:8123 or https://user:password@host:8443, "
        "with no parameters; write / ? # and @ in a password as %2F %3F %23 and %40",
    )
    try:
        url = urlsplit(text.strip())
        port = url.port
    except ValueError:
        raise mistake from None
    if url.scheme not in _PORTS or not url.hostname or url.query or url.fragment or "@" in url.path:
        raise mistake
    address = Address(url.scheme, url.hostname, port or _PORTS[url.scheme], url.path or "/")
    if url.username is None:
        return address, None
    user = from_bytes(unquote_to_bytes(url.username)) or DEFAULT_USER
    return address, Login(user, unquote_to_bytes(url.password or ""))
