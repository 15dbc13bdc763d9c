"""The byte streams that an encoded column consists of, each compressed if that pays."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any, TypeAlias

import pyarrow as pa

Stream: TypeAlias = list[Any]  # start, size, and if it is compressed the method and the full size

_ALIGNMENT = 8
_FEWEST_COMPRESSED_BYTES = 256
_WORTHWHILE = 0.875  # of its size; above that, decompressing costs more than it saves
_GENERAL_CODEC = re.compile(r"\b(NONE|ZSTD|LZ4HC|LZ4)\w*(?:\s*\(\s*(\d+))?", re.IGNORECASE)


@dataclass(frozen=True)
class Compression:
    method: str  # Arrow's name for it; empty for none
    level: int | None = None

    @classmethod
    def of(cls, codec: str) -> Compression | None:
        """What a column's CODEC asks for, if anything.

        Delta, Gorilla and their kin only prepare numbers for it, as our own encodings do unasked.
        """
        if not (found := _GENERAL_CODEC.findall(codec)):
            return None
        name, level = found[-1][0].upper(), int(found[-1][1] or 0)
        return {
            "NONE": UNCOMPRESSED,
            "LZ4": LZ4,
            "LZ4HC": cls(LZ4.method, min(level or 9, 12)),
            "ZSTD": cls(ZSTD.method, min(level or 1, 22)),
        }[name]


UNCOMPRESSED, LZ4, ZSTD = Compression(""), Compression("lz4_raw"), Compression("zstd", 1)


class StreamWriter:
    """Collects the streams of one column of one batch."""

    def __init__(self, asked: Compression | None) -> None:
        self.asked = asked
        self.pieces: list[pa.Buffer | bytes] = []
        self.size = 0

    def add(self, data: Any, usual: Compression) -> Stream:
        """`data` is any contiguous buffer. `usual` serves unless the column has a CODEC."""
        buffer, compression = pa.py_buffer(data), self.asked or usual
        stream: Stream = [self.size, buffer.size]
        if compression.method and buffer.size >= _FEWEST_COMPRESSED_BYTES:
            small = pa.Codec(compression.method, compression.level).compress(buffer)
            if small.size <= buffer.size * _WORTHWHILE:
                stream, buffer = [self.size, small.size, compression.method, buffer.size], small
        padding = bytes(-buffer.size % _ALIGNMENT)
        self.pieces += (buffer, padding)
        self.size += buffer.size + len(padding)
        return stream


def read_stream(stream: Stream, column: pa.Buffer) -> pa.Buffer:
    start, size, *compressed = stream
    data = column.slice(start, size)
    return pa.Codec(compressed[0]).decompress(data, compressed[1]) if compressed else data


def compressed_size(data: Any) -> int:
    """For choosing between encodings, on a sample."""
    return int(pa.Codec(ZSTD.method, ZSTD.level).compress(pa.py_buffer(data)).size)
