"""What a client hands to the gateway, and what comes back of a server's reply."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import BinaryIO, NamedTuple

from shardjoin.coordinator.processes import Delivery
from shardjoin.formats.rows import IncomingRows
from shardjoin.formats.stats import Stats
from shardjoin.rewriter.resolve import Escaped
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.quoting import from_bytes, quote
from shardjoin.semantics.settings.values import as_text

# In a URL these are not settings, so no setting may pose as one.
_PROTOCOL = frozenset(
    {"query", "query_id", "database", "user", "password", "default_format", "compress"}
    | {"decompress", "session_id", "session_timeout", "session_check", "close_session"}
    | {"client_protocol_version"}
)


class ExternalData(NamedTuple):
    name: str
    structure: str
    format: str
    data: bytes


@dataclass(frozen=True)
class ClientStatement:
    sql: str = field(repr=False)
    query_id: str
    database: str | None = None
    settings: Mapping[str, object] = field(default_factory=dict)
    parameters: Mapping[str, object] = field(default_factory=dict)
    data: IncomingRows | BinaryIO | None = None
    tables: Sequence[ExternalData] = ()
    only_reads: bool = False


@dataclass(frozen=True)
class ReplyForm:
    """How an HTTP client wants its result."""

    options: Mapping[str, str]
    headers: Mapping[str, str]


@dataclass(frozen=True)
class RelayedReply:
    query_id: str
    stats: Stats
    zone: str
    headers: Mapping[str, str]  # the server's
    chunks: Delivery[bytes]


def setting_options(settings: Mapping[str, object]) -> dict[str, str | None]:
    """None restores a default."""
    if posing := settings.keys() & _PROTOCOL:
        raise Error(Code.UNKNOWN_SETTING, f"Unknown setting {min(posing)}")
    return {name: None if value is None else as_text(value) for name, value in settings.items()}


def parameter_options(parameters: Mapping[str, object]) -> dict[str, str]:
    return {f"param_{name}": _parameter(value) for name, value in parameters.items()}


def _parameter(value: object) -> str:
    """A server reads it as a cell of TabSeparated."""
    if isinstance(value, Escaped):
        return value
    if value is None:
        return "\\N"
    text = _nested(value)
    return text[1:-1] if text.startswith("'") else text


def _nested(value: object) -> str:
    match value:
        case None:
            return "NULL"
        case bool():
            return str(int(value))
        case int() | float():
            return str(value)
        case bytes():
            return quote(from_bytes(value))
        case datetime() if value.tzinfo:
            return quote(f"{value.timestamp():.6f}".removesuffix(".000000"))
        case tuple():
            return f"({','.join(map(_nested, value))})"
        case list() | set() | frozenset() | range():
            return f"[{','.join(map(_nested, value))}]"
        case dict():
            return f"{{{','.join(f'{_nested(k)}:{_nested(v)}' for k, v in value.items())}}}"
    return quote(str(value))
