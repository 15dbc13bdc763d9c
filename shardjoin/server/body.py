"""A request's body as a stream, and its division into a statement and the data that follows."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterator
from email.message import Message
from email.parser import BytesParser
from email.utils import collapse_rfc2231_value
from typing import Any, BinaryIO

import pyarrow as pa
from starlette.datastructures import Headers

from shardjoin.rewriter.sql.source import data_after, sources
from shardjoin.semantics.errors import Code, Error, not_implemented
from shardjoin.semantics.quoting import from_bytes, to_bytes
from shardjoin.server.compression import decompressed
from shardjoin.server.connection import Connection

MAX_TEXT_BYTES = 16 << 20  # of a form, or of a statement with its VALUES: these are read whole
MAX_FORM_FIELDS = 10_000
_CHUNK_BYTES = 1 << 18


def open_body(connection: Connection, headers: Headers, limit: int) -> BinaryIO:
    """Decompressed. `limit` holds before and after, so an endless run of empty frames ends too."""
    if int(headers.get("content-length", 0)) > limit:
        raise _too_large(limit)
    sent = _stream(_limited(iter(connection.next_chunk, None), limit))
    encoding = headers.get("content-encoding", "").strip().lower()
    if (plain := decompressed(sent, encoding)) is sent:
        return sent
    return _stream(_limited(_decoded(plain.read, encoding), limit))


def statement_and_data(start: str, body: BinaryIO, max_size: int) -> tuple[str, BinaryIO | None]:
    """As in ClickHouse, the text is the URL's `query`, a line break, and then the body."""
    most = min(max_size or MAX_TEXT_BYTES, MAX_TEXT_BYTES)
    first = body.read(most + 1)
    head = to_bytes(start) + b"\n" * bool(first and start and start[-1] != "\n") + first
    text = from_bytes(head)
    source = next(sources(text, data_to_end=True), None)
    if source is None or source.data_start is None:
        if len(first) > most:
            message = f"Max query size exceeded: the statement has more than {most} bytes"
            raise Error(Code.SYNTAX_ERROR, message)
        return text, None
    if source.text[-len("VALUES") :].upper() == "VALUES":  # they may hold expressions
        head += body.read(MAX_TEXT_BYTES) if len(first) > most else b""
        if len(head) <= MAX_TEXT_BYTES:
            return from_bytes(head), io.BytesIO()
    elif source.terminated:
        return text, io.BytesIO()
    sql = text[: source.data_start]
    data = to_bytes(data_after(from_bytes(head), source.data_start))
    return sql, _stream(_continued(data, body))


def read_text(body: BinaryIO) -> bytes:
    data = body.read(MAX_TEXT_BYTES + 1)
    if len(data) > MAX_TEXT_BYTES:
        raise Error(Code.TOO_MANY_BYTES, f"A form or script may have {MAX_TEXT_BYTES} bytes")
    return data


def form_fields(content_type: str, body: BinaryIO) -> dict[str, str]:
    """Of multipart/form-data, in which clients send parameters too long for a URL."""
    data = read_text(body)
    if data.count(b"\n--") > MAX_FORM_FIELDS:
        raise Error(Code.BAD_ARGUMENTS, f"A form may have {MAX_FORM_FIELDS} fields")
    form = BytesParser().parsebytes(f"Content-Type: {content_type}\r\n\r\n".encode() + data)
    parts = form.get_payload()
    if form.defects or not isinstance(parts, list):
        raise Error(Code.BAD_ARGUMENTS, "The body is not the form that its Content-Type promises")
    return dict(map(_form_field, parts))


def _form_field(part: Message | str) -> tuple[str, str]:
    assert isinstance(part, Message)
    if part.get_filename() is not None:
        raise not_implemented("External data, a table sent with its query,")
    name = part.get_param("name", header="content-disposition")
    value = part.get_payload(decode=True)
    if name is None or not isinstance(value, bytes):
        raise Error(Code.BAD_ARGUMENTS, "Each part of a form must be a field with a name")
    return collapse_rfc2231_value(name), from_bytes(value)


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
