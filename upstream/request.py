"""One statement as a server's HTTP interface takes it."""

from __future__ import annotations

import uuid
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain
from urllib.parse import urlencode

from shardjoin.semantics.quoting import to_bytes
from shardjoin.upstream.address import Login


@dataclass(frozen=True)
class Request:
    sql: str = field(repr=False)
    login: Login
    options: Mapping[str, str] = field(default_factory=dict)  # database, settings, param_…
    query_id: str = field(default_factory=lambda: str(uuid.uuid4()))
    is_read: bool = True  # so that it may be sent again
    data: Iterable[bytes] | None = None  # what follows an INSERT's text
    # External tables' rows, by name. Their structures and formats are among the options.
    tables: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict)
    as_get: bool = False  # for which the server allows no write
    timeout: float | None = None  # of silence, in seconds

    def encoded(self, path: str) -> tuple[str, str, bytes | Iterator[bytes] | None, dict[str, str]]:
        """The method, the target, the body and the headers."""
        options = {**self.options, "query_id": self.query_id}
        headers = {**self.headers, "Authorization": self.login.authorization}
        text = to_bytes(self.sql)
        body: bytes | Iterator[bytes] | None = text
        if self.tables or self.as_get:
            options["query"], body = self.sql, None
        if self.tables:
            boundary = uuid.uuid4().hex
            headers["Content-Type"] = f"multipart/form-data; boundary={boundary}"
            body = b"".join(self._form(boundary))
        elif self.data is not None and not self.as_get:
            body = chain([text + b"\n"], self.data)
        target = f"{path}?{urlencode(options, errors='surrogateescape')}"
        return "GET" if self.as_get else "POST", target, body, headers

    def _form(self, boundary: str) -> Iterator[bytes]:
        for name, rows in self.tables.items():
            safe = (
                name.replace("\\", "\\\\").replace('"', '\\"').replace("\r", "").replace("\n", "")
            )
            part = f'Content-Disposition: form-data; name="{safe}"; filename="{safe}"'
            yield from (to_bytes(f"--{boundary}\r\n{part}\r\n\r\n"), rows, b"\r\n")
        yield f"--{boundary}--\r\n".encode()
