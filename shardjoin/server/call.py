"""What a request asks for, from its URL, headers and form."""

from __future__ import annotations

import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from typing import BinaryIO

from starlette.datastructures import Headers

from shardjoin.coordinator.readonly import changed_settings
from shardjoin.coordinator.session import Session
from shardjoin.coordinator.session_state import PARAMETER_PREFIX
from shardjoin.formats.result import Output
from shardjoin.rewriter.resolve.literals import Escaped
from shardjoin.semantics.errors import Code, Error, not_implemented
from shardjoin.semantics.settings import Settings
from shardjoin.semantics.settings.values import read
from shardjoin.server.connection import Connection

# Any other field is a parameter or a setting.
_PROTOCOL_FIELDS = frozenset(
    {"query", "query_id", "database", "default_format", "user", "password", "quota_key"}
    | {"session_id", "session_timeout", "session_check", "close_session", "stacktrace"}
    | {"wait_end_of_query", "buffer_size", "compress", "decompress", "client_protocol_version"}
)
_HEADER_OF = {
    "query_id": "x-clickhouse-query-id",
    "database": "x-clickhouse-database",
    "default_format": "x-clickhouse-format",
}
MAX_ID_LENGTH = 1024


@dataclass(frozen=True)
class Fields:
    values: Mapping[str, str]

    @classmethod
    def of(cls, values: Mapping[str, str], headers: Headers) -> Fields:
        named = {
            name: headers[header].encode("latin-1").decode(errors="replace")
            for name, header in _HEADER_OF.items()
            if headers.get(header)
        }
        fields = cls({**values, **named})
        for name in ("compress", "decompress"):
            if fields.flag(name):
                raise not_implemented(f"Compression by {name}=1, unlike by Content-Encoding,")
        return fields

    def text(self, name: str) -> str:
        return self.values.get(name, "")

    def flag(self, name: str, default: bool = False) -> bool:
        return bool(read(name, self.values[name], bool)) if self.text(name) else default

    def id(self, name: str) -> str:
        text = self.text(name)
        if len(text) > MAX_ID_LENGTH or not text.isprintable():
            message = f"{name} must be printable text of at most {MAX_ID_LENGTH} characters"
            raise Error(Code.BAD_ARGUMENTS, message)
        return text

    @property
    def parameters(self) -> dict[str, object]:
        return {
            name.removeprefix(PARAMETER_PREFIX): Escaped(value)
            for name, value in self.values.items()
            if name.startswith(PARAMETER_PREFIX)
        }

    @property
    def settings(self) -> dict[str, object]:
        return {
            name: value
            for name, value in self.values.items()
            if name not in _PROTOCOL_FIELDS and not name.startswith(PARAMETER_PREFIX)
        }


@dataclass
class Call:
    """An admitted request, which has its session to itself."""

    connection: Connection
    headers: Headers
    fields: Fields
    body: BinaryIO
    session: Session
    only_reads: bool
    crowding: Error | None  # the refusal of any statement but KILL, if the server is full

    def __post_init__(self) -> None:
        self.query_id = self.fields.id("query_id") or str(uuid.uuid4())
        self._changes = self.fields.settings
        self.settings: Settings = changed_settings(self.session.state.settings, self._changes)
        if self.only_reads and not self.settings.readonly:
            self._changes["readonly"] = 2  # which no statement can take back

    def execute(self, sql: str, data: BinaryIO | None = None) -> Output:
        try:
            return self.session.execute(
                sql,
                self._changes,
                self.fields.parameters,
                self.query_id,
                data,
                database=self.fields.text("database") or None,
                on_start=self.connection.attach,
            )
        except Error as error:
            if self.only_reads and error.code == Code.READONLY:
                error.message += ". Over HTTP, GET is read-only: use POST"
            raise
