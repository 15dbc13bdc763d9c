"""Content-Encoding, both ways, through Arrow's codecs."""

from __future__ import annotations

from typing import BinaryIO, cast

import pyarrow as pa

from shardjoin.formats.output.sink import Sink
from shardjoin.semantics.errors import not_implemented
from shardjoin.server.frames import framed

_CODECS = {"lz4": "lz4", "zstd": "zstd", "gzip": "gzip", "br": "brotli"}  # the quickest first
_READ_ONLY = {"deflate": "gzip", "x-gzip": "gzip", "bz2": "bz2"}  # gzip's reader takes zlib too


def decompressed(stream: BinaryIO, encoding: str) -> BinaryIO:
    """Reads every frame: clickhouse-connect makes one of each block."""
    if encoding in ("", "identity"):
        return stream
    if (codec := (_CODECS | _READ_ONLY).get(encoding)) is None:
        raise not_implemented(f"Content-Encoding {encoding[:100]!r}")
    return cast(BinaryIO, pa.CompressedInputStream(pa.PythonFile(stream, "r"), codec))


def choose_encoding(accept_encoding: str) -> str | None:
    offers = (offer.partition(";") for offer in accept_encoding.lower().replace(" ", "").split(","))
    accepted = {name for name, _, weight in offers if weight.rstrip("0.") != "q="}
    return next((name for name in _CODECS if name in accepted), None)


class Compressor:
    """Each piece can be decoded as soon as it arrives. ClickHouse's frames go inside `encoding`."""

    def __init__(self, encoding: str | None, *, in_frames: bool) -> None:
        self.encoding = encoding
        self._in_frames = in_frames
        self._sink = Sink()
        self._stream = (
            pa.CompressedOutputStream(self._sink, _CODECS[encoding]) if encoding else None
        )

    def compress(self, data: bytes) -> bytes:
        if self._in_frames:
            data = framed(data)
        if self._stream is None:
            return data
        self._stream.write(data)
        self._stream.flush()
        return self._sink.drain()

    def finish(self) -> bytes:
        if self._stream is not None:
            self._stream.close()
        return self._sink.drain()
