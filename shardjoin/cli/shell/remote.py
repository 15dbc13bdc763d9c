"""Statements on a server, through ClickHouse's HTTP interface."""

from __future__ import annotations

import base64
import json
import os
import re
import sys
import uuid
from collections.abc import Generator, Mapping
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from typing import BinaryIO
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from shardjoin.cli.common import PASSWORD_VARIABLE, UsageError
from shardjoin.cli.shell.backend import ShellRequest
from shardjoin.formats.stats import Stats
from shardjoin.rewriter.sql import StatementSource
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.quoting import to_bytes
from shardjoin.semantics.wording import counted

_BLOCK_BYTES = 1 << 16
_CONNECT_SECONDS = 10
_SESSION_SECONDS = 3600
_EXCEPTION = re.compile(
    r"Code: (\d+)\. DB::Exception: (.*?)(?: \(line (\d+), column (\d+)\))?\. \([A-Z_\d]+\)",
    re.DOTALL,
)
_EXCEPTION_MARK = b"\r\n__exception__\r\n"


class RemoteBackend:
    def __init__(
        self, url: str, settings: Mapping[str, str], parameters: Mapping[str, str]
    ) -> None:
        try:
            self._url = urlsplit(url if "://" in url else f"http://{url}")
            self._port = self._url.port
        except ValueError as error:
            raise UsageError(f"--url: {error}") from None
        if self._url.scheme not in ("http", "https") or not self._url.hostname:
            raise UsageError("--url must be like http://127.0.0.1:8123")
        if self._url.password is not None:
            raise UsageError(f"give the password in {PASSWORD_VARIABLE}: others can see a command")
        self._query = {
            **dict(parse_qsl(self._url.query)),
            **settings,
            **{f"param_{name}": value for name, value in parameters.items()},
            "session_id": str(uuid.uuid4()),
            "session_timeout": str(_SESSION_SECONDS),
        }

    def run(self, request: ShellRequest) -> Generator[bytes, None, None]:
        source = request.source
        sql = source.script[source.start : source.end]
        query = self._query | {"query_id": request.query_id, "default_format": request.format}
        if request.format.startswith("Pretty"):
            query["wait_end_of_query"] = "1"  # it comes at the end anyway, and the summary is whole
        if request.data is not None:
            query["query"] = sql
        try:
            with closing(self._connect()) as connection:
                body = request.data or to_bytes(sql)
                response = self._post(connection, query, body)
                if response.status != 200:
                    raise _error(response.read(_BLOCK_BYTES), source, f"HTTP {response.status}")
                yield from _body(response, source)
                _read_summary(response, request)
        except (OSError, HTTPException) as error:
            reason = getattr(error, "strerror", None) or repr(error)
            message = f"Cannot talk to {self._url.netloc}: {reason}"
            raise Error(Code.NETWORK_ERROR, message) from None
        except (KeyboardInterrupt, GeneratorExit):
            self._kill(request.query_id)
            raise

    def progress(self, request: ShellRequest) -> Stats | None:
        return None

    def _connect(self) -> HTTPConnection:
        kind = HTTPSConnection if self._url.scheme == "https" else HTTPConnection
        host = str(self._url.hostname)
        connection = kind(host, self._port, timeout=_CONNECT_SECONDS, blocksize=_BLOCK_BYTES)
        connection.connect()
        connection.sock.settimeout(None)  # a statement may take any time
        return connection

    def _post(
        self, connection: HTTPConnection, query: Mapping[str, str], body: bytes | BinaryIO
    ) -> HTTPResponse:
        user, password = unquote(self._url.username or "default"), os.getenv(PASSWORD_VARIABLE, "")
        headers = {"Authorization": b"Basic " + base64.b64encode(os.fsencode(f"{user}:{password}"))}
        target = f"{self._url.path or '/'}?{urlencode(query, errors='surrogateescape')}"
        with suppress(BrokenPipeError, ConnectionResetError):  # a refusal may come before the end
            connection.request("POST", target, body, headers)
        return connection.getresponse()

    def _kill(self, query_id: str) -> None:
        """Hanging up stops it too, but only this waits until the session is free again."""
        sql = f"KILL QUERY WHERE query_id = '{query_id}' SYNC".encode()
        with suppress(OSError, HTTPException), closing(self._connect()) as connection:
            connection.sock.settimeout(_CONNECT_SECONDS)
            self._post(connection, {}, sql).read()


def _body(response: HTTPResponse, source: StatementSource) -> Generator[bytes, None, None]:
    """An error after the first rows comes in the body, under a mark with the header's tag."""
    mark = _EXCEPTION_MARK + response.getheader("X-ClickHouse-Exception-Tag", "").encode()
    held = b""
    try:
        while block := response.read1(_BLOCK_BYTES):
            held += block
            if mark not in held and len(held) > len(mark):
                yield held[: -len(mark)]
                held = held[-len(mark) :]
    except (OSError, HTTPException):
        if mark not in held:
            raise
    rows, found, exception = held.partition(mark)
    yield rows
    if found:
        raise _error(exception, source, "an error")


def _error(body: bytes, source: StatementSource, what: str) -> Error:
    """The server's error, with its place moved from the statement to the whole script."""
    text = body.decode(errors="replace").strip()
    found = _EXCEPTION.search(text)
    if not found or int(found[1]) not in set(Code):
        return Error(Code.NETWORK_ERROR, f"The server answered with {what}: {text[:500]}")
    error = Error(Code(int(found[1])), found[2])
    if found[3]:
        line, column = int(found[3]), int(found[4])
        error.at(source.line + line - 1, column + (source.column - 1) * (line == 1))
    return error


def _read_summary(response: HTTPResponse, request: ShellRequest) -> None:
    with suppress(ValueError):
        summary = json.loads(response.getheader("X-ClickHouse-Summary", "{}"))
        request.stats = Stats(
            rows_read=int(summary.get("read_rows", 0)),
            rows_written=int(summary.get("written_rows", 0)),
            bytes_moved=int(summary.get("bytes_moved", 0)),
        )
        if skipped := int(summary.get("shards_skipped", 0)):
            shards = counted(skipped, "shard")
            print(f"Warning: the result lacks the rows of {shards} out of reach", file=sys.stderr)
        if response.getheader("X-ClickHouse-Format"):
            request.result_rows = int(summary.get("result_rows", 0))
