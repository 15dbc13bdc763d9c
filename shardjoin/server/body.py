"""A request's body as a stream, and its division into a statement and the data that follows."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, cast

import pyarrow as pa
from starlette.datastructures import Headers

from shardjoin.formats.wire import ByteReader
from shardjoin.rewriter.sql.source import StatementSource, data_after, sources
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.quoting import from_bytes, to_bytes
from shardjoin.server import limits
from shardjoin.server.compression import decompressed
from shardjoin.server.connection import HttpConnection
from shardjoin.server.frames import FrameReader

_CHUNK_BYTES = 1 << 18
_GLANCE_BYTES = 1 << 13  # in which the end of an INSERT's text is looked for before any wait


def require_small_enough(headers: Headers, limit: int) -> None:
    if int(headers.get("content-length", 0)) > limit:
        raise _too_large(limit)


def open_body(connection: HttpConnection, headers: Headers, limit: int) -> BinaryIO:
    """Decompressed. `limit` holds before and after, so an endless run of empty frames ends too."""
    sent = _stream(_limited(iter(connection.next_chunk, None), limit))
    encoding = headers.get("content-encoding", "").strip().lower()
    if (plain := decompressed(sent, encoding)) is sent:
        return sent
    return _stream(_limited(_decoded(plain.read, encoding), limit))


def without_frames(body: BinaryIO, limit: int, *, verifies: bool) -> BinaryIO:
    """For decompress=1."""
    source = ByteReader(cast(io.BufferedReader, body).read1, "a compressed frame")
    return _stream(iter(FrameReader(source, limit, verifies=verifies).read, b""))


def begins_data(start: str, first: bytes) -> bool:
    """Whether the URL's `query` and the first of the body hold all of an INSERT but its data."""
    text = from_bytes(_joined(start, first[:_GLANCE_BYTES]))
    source = next(sources(text, data_to_end=True), None) if "FORMAT" in text.upper() else None
    if source is None or source.data_start is None or source.terminated or _is_values(source):
        return False
    return bool(text[source.data_start :].lstrip(" \t\r"))


def statement_and_data(start: str, body: BinaryIO, max_size: int) -> tuple[str, BinaryIO | None]:
    """As in ClickHouse, the text is the URL's `query`, a line break, and then the body."""
    most = min(max_size or limits.MAX_TEXT_BYTES, limits.MAX_TEXT_BYTES)
    first = b"" if begins_data(start, b"") else cast(io.BufferedReader, body).read1(_GLANCE_BYTES)
    if not begins_data(start, first):  # else the INSERT starts at once, and so can be killed
        first += body.read(max(most + 1 - len(first), 0))
    text = from_bytes(_joined(start, first))
    source = next(sources(text, data_to_end=True), None)
    if source is None or source.data_start is None:
        if len(first) > most:
            message = f"Max query size exceeded: the statement has more than {most} bytes"
            raise Error(Code.SYNTAX_ERROR, message)
        return text if first else start, None
    if len(first) <= most if _is_values(source) else source.terminated:
        return text, io.BytesIO()
    data = to_bytes(data_after(text, source.data_start))
    return text[: source.data_start], _stream(_continued(data, body))


def read_text(body: BinaryIO) -> bytes:
    data = body.read(limits.MAX_TEXT_BYTES + 1)
    if len(data) > limits.MAX_TEXT_BYTES:
        raise Error(Code.TOO_MANY_BYTES, f"A script may have {limits.MAX_TEXT_BYTES} bytes")
    return data


def _joined(start: str, first: bytes) -> bytes:
    return to_bytes(start) + b"\n" * bool(start and start[-1] != "\n") + first


def _is_values(source: StatementSource) -> bool:
    """Short ones are kept in the text, so that a mistake in them has its line and column."""
    return source.text[-len("VALUES") :].upper() == "VALUES"


def _limited(chunks: Iterator[bytes], limit: int) -> Iterator[bytes]:
    size = 0
    for chunk in chunks:
        if (size := size + len(chunk)) > limit:
            raise _too_large(limit)
        yield chunk


def _decoded(read: Callable[[int], bytes], encoding: str) -> Iterator[bytes]:
    try:
        while chunk := read(_CHUNK_BYTES):
            yield chunk
    except (OSError, pa.ArrowException) as error:
        message = f"Cannot decompress the body as {encoding}: {error}"
        raise Error(Code.CANNOT_DECOMPRESS, message) from None


def _continued(head: bytes, rest: BinaryIO) -> Iterator[bytes]:
    yield head
    while chunk := rest.read(_CHUNK_BYTES):
        yield chunk


def _too_large(limit: int) -> Error:
    message = f"The request's body has more than {limit} bytes, which is server.max_body_bytes"
    return Error(Code.TOO_MANY_BYTES, message)


def _stream(chunks: Iterator[bytes]) -> BinaryIO:
    return io.BufferedReader(_Chunks(chunks))


class _Chunks(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._rest = memoryview(b"")
        self._failure: Error | None = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._failure:  # a generator that has raised would now seem to have ended
            raise self._failure
        try:
            rest = self._rest or memoryview(next(self._chunks, b""))
        except Error as error:
            self._failure = error
            raise
        size = min(len(buffer), len(rest))
        buffer[:size], self._rest = rest[:size], rest[size:]
        return size
