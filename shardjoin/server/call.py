"""What a request asks for, from its URL, headers and form."""

from __future__ import annotations

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import BinaryIO, cast

from starlette.datastructures import Headers

from shardjoin.coordinator.session_state import PARAMETER_PREFIX
from shardjoin.rewriter.resolve.literals import Escaped
from shardjoin.semantics.settings import Settings
from shardjoin.semantics.settings.values import read
from shardjoin.server.backend import ClientSession, ExternalTable, FormatChoice, Submission
from shardjoin.server.connection import HttpConnection
from shardjoin.server.limits import checked_id

# Any other field is a parameter or a setting.
_PROTOCOL_FIELDS = frozenset(
    {"query", "query_id", "database", "user", "password", "quota_key", "stacktrace"}
    | {"session_id", "session_timeout", "session_check", "close_session"}
    | {"wait_end_of_query", "buffer_size", "compress", "decompress", "client_protocol_version"}
    | {"default_format", "output_format", "http_x_clickhouse_format_overrides_output_format"}
)
_HEADER_OF = {"query_id": "x-clickhouse-query-id", "database": "x-clickhouse-database"}


@dataclass(frozen=True)
class Fields:
    values: Mapping[str, str]

    @classmethod
    def of(cls, values: Mapping[str, str], headers: Headers) -> Fields:
        overrides = cls(values).flag("http_x_clickhouse_format_overrides_output_format", True)
        format = {"output_format" if overrides else "default_format": "x-clickhouse-format"}
        named = {
            name: headers[header].encode("latin-1").decode(errors="replace")
            for name, header in (_HEADER_OF | format).items()
            if headers.get(header)
        }
        return cls({**values, **named})

    def text(self, name: str) -> str:
        return self.values.get(name, "")

    def flag(self, name: str, default: bool = False) -> bool:
        return bool(read(name, self.values[name], bool)) if self.text(name) else default

    def count(self, name: str, default: int = 0) -> int:
        return cast(int, read(name, self.values[name], int)) if self.text(name) else default

    def id(self, name: str) -> str:
        return checked_id(name, self.text(name))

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
class HttpCall:
    """An admitted request, which has its session to itself."""

    connection: HttpConnection
    headers: Headers
    fields: Fields
    body: BinaryIO
    tables: Sequence[ExternalTable]
    session: ClientSession
    only_reads: bool

    @cached_property
    def settings(self) -> Settings:
        return self.session.settings(self.fields.settings)

    @property
    def format_choice(self) -> FormatChoice:
        fields = self.fields
        default = fields.text("default_format") or FormatChoice.default
        revision = fields.count("client_protocol_version")
        return FormatChoice(fields.text("output_format"), default, revision)

    def submission(self, sql: str, data: BinaryIO | None = None) -> Submission:
        fields = self.fields
        return Submission(
            sql,
            fields.id("query_id") or str(uuid.uuid4()),
            fields.text("database") or None,
            fields.settings,
            fields.parameters,
            data,
            self.tables,
            self.only_reads,
            self.headers.get("x-clickhouse-quota") or fields.text("quota_key"),
        )
