"""What packets hold. The lower of the two sides' revisions decides which fields they have."""

from __future__ import annotations

import re
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cache

from shardjoin.formats.wire import ByteReader, string, varint
from shardjoin.rewriter.resolve.constants import PROTOCOL_REVISION
from shardjoin.semantics.errors import Code, Error, not_implemented
from shardjoin.semantics.quoting import to_bytes
from shardjoin.semantics.settings import Settings, describe
from shardjoin.server import limits
from shardjoin.server.backend import Credentials

MAX_HELLO_BYTES = 1 << 16
_MAX_SETTINGS = 10_000
_WHOLE_QUERY = 2  # the other stages are for a server that merges the results of others


class FromClient(IntEnum):
    HELLO = 0
    QUERY = 1
    DATA = 2
    CANCEL = 3
    PING = 4


class FromServer(IntEnum):
    HELLO = 0
    DATA = 1
    EXCEPTION = 2
    PROGRESS = 3
    PONG = 4
    END_OF_STREAM = 5
    PROFILE_INFO = 6
    TOTALS = 7
    TABLE_COLUMNS = 11
    PROFILE_EVENTS = 14


class Since(IntEnum):
    """The revision that brought each."""

    OLDEST_SPOKEN = 54060
    DISPLAY_NAME = 54372
    VERSION_PATCH = 54401
    TABLE_COLUMNS = 54410
    WRITTEN_IN_PROGRESS = 54420
    SETTINGS_AS_TEXT = 54429
    INTERSERVER_SECRET = 54441
    TRACE_CONTEXT = 54442
    DISTRIBUTED_DEPTH = 54448
    QUERY_START_TIME = 54449
    PARALLEL_REPLICAS = 54453
    EVENTS_IN_INSERT = 54456
    ADDENDUM = 54458
    PARAMETERS = 54459
    ELAPSED_IN_PROGRESS = 54460


@dataclass(frozen=True)
class Hello:
    client: str
    revision: int  # that both sides speak
    database: str
    credentials: Credentials


@dataclass(frozen=True)
class QueryPacket:
    query_id: str
    settings: Mapping[str, str]
    is_compressed: bool
    sql: str
    parameters: Mapping[str, str]  # as SQL literals


def unexpected(kind: int, expected: str) -> Error:
    known = kind in tuple(FromClient)
    code = Code.UNEXPECTED_PACKET_FROM_CLIENT if known else Code.UNKNOWN_PACKET_FROM_CLIENT
    return Error(code, f"Unexpected packet {kind} from the client: expected {expected}")


def read_hello(reader: ByteReader) -> Hello:
    client, _, _, revision = reader.text(), reader.varint(), reader.varint(), reader.varint()
    if revision < Since.OLDEST_SPOKEN:
        raise not_implemented(f"Revision {revision} of the native protocol")
    database, user, password = reader.text(), reader.text(), reader.text()
    credentials = Credentials(user, to_bytes(password))
    return Hello(client, min(revision, PROTOCOL_REVISION), database, credentials)


def read_query(reader: ByteReader, revision: int) -> QueryPacket:
    query_id = reader.text()
    _skip_client_info(reader, revision)
    as_text = revision >= Since.SETTINGS_AS_TEXT
    settings = _settings(reader, drops_unknown=True) if as_text else _binary_settings(reader)
    if revision >= Since.INTERSERVER_SECRET:
        reader.text()
    if reader.varint() != _WHOLE_QUERY:
        raise not_implemented("Running part of a query for another server")
    is_compressed, sql = bool(reader.varint()), reader.text(limits.MAX_TEXT_BYTES)
    parameters = _settings(reader, drops_unknown=False) if revision >= Since.PARAMETERS else {}
    return QueryPacket(query_id, settings, is_compressed, sql, parameters)


def _skip_client_info(reader: ByteReader, revision: int) -> None:
    if not reader.unsigned(1):  # the kind of query: none
        return
    for _ in ("initial user", "initial query", "initial address"):
        reader.text()
    reader.skip(8 * (revision >= Since.QUERY_START_TIME))
    if reader.unsigned(1) != 1:  # the interface by which the query first came
        raise not_implemented("Running part of a query for another server")
    for _ in ("user of the system", "host", "client"):
        reader.text()
    for _ in ("major", "minor", "revision"):
        reader.varint()
    reader.text()  # the quota key
    for since in (Since.DISTRIBUTED_DEPTH, Since.VERSION_PATCH):
        if revision >= since:
            reader.varint()
    if revision >= Since.TRACE_CONTEXT and reader.unsigned(1):
        reader.skip(16 + 8)
        reader.text()
        reader.skip(1)
    for _ in range(3 * (revision >= Since.PARALLEL_REPLICAS)):
        reader.varint()


def _settings(reader: ByteReader, *, drops_unknown: bool) -> dict[str, str]:
    """As in ClickHouse, a name that it never had may be dropped, unless flagged as important."""
    settings: dict[str, str] = {}
    for _ in range(_MAX_SETTINGS):
        if not (name := reader.text()):
            return settings
        is_important, value = reader.varint() & 1, reader.text(limits.MAX_TEXT_BYTES)
        if is_important or not drops_unknown or name in _defaults():
            settings[name] = value
    raise Error(Code.BAD_ARGUMENTS, f"A query may have {_MAX_SETTINGS} settings or parameters")


def _binary_settings(reader: ByteReader) -> dict[str, str]:
    """Old clients send a whole number as a varint and all else as text, and do not say which."""
    settings: dict[str, str] = {}
    while name := reader.text():
        if name not in _defaults() or name in settings:
            raise Error(Code.UNKNOWN_SETTING, f"Unknown or repeated setting {name[:100]}")
        is_number = re.fullmatch(
            r"\d+|'?auto\(\d+\)'?", _defaults()[name]
        ) and "ratio" not in name.split("_")
        settings[name] = str(reader.varint()) if is_number else reader.text()
    return settings


@cache
def _defaults() -> dict[str, str]:
    return {setting.name: setting.default for setting in describe(Settings())}


def hello(revision: int, version: str, zone: str) -> bytes:
    """A client reads and writes a DateTime that names no time zone in this one."""
    major, minor, patch = map(int, re.findall(r"\d+", version)[:3])
    parts = [varint(FromServer.HELLO), string("ClickHouse"), varint(major), varint(minor)]
    parts += [varint(PROTOCOL_REVISION), string(zone)]
    parts += [string("shardjoin")] * (revision >= Since.DISPLAY_NAME)
    parts += [varint(patch)] * (revision >= Since.VERSION_PATCH)
    return b"".join(parts)


def exception(error: Error) -> bytes:
    message = str(error).partition(". ")[2].encode(errors="backslashreplace")  # less its code
    head = varint(FromServer.EXCEPTION) + struct.pack("<i", error.code) + string("DB::Exception")
    return head + varint(len(message)) + message + string("") + b"\0"  # no trace, and no cause


def progress(gains: Sequence[int], revision: int) -> bytes:
    """Rows and bytes read, rows to read, rows and bytes written, and nanoseconds."""
    count = (
        3 + 2 * (revision >= Since.WRITTEN_IN_PROGRESS) + (revision >= Since.ELAPSED_IN_PROGRESS)
    )
    return b"".join(map(varint, (FromServer.PROGRESS, *gains[:count])))


def profile_info(rows: int, blocks: int, size: int, before_limit: int | None) -> bytes:
    """The last flag says that the LIMIT's figures are known: old clients crash without it."""
    limit = (0, 0) if before_limit is None else (1, max(before_limit, rows))
    return b"".join(map(varint, (FromServer.PROFILE_INFO, rows, blocks, size, *limit, 1)))


def table_columns(description: str) -> bytes:
    return varint(FromServer.TABLE_COLUMNS) + string("") + string(description)
