"""The byte streams that an encoded column consists of, each compressed if that pays."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any, TypeAlias

import pyarrow as pa

Stream: TypeAlias = list[Any]  # start, size, and if it is compressed the method and the full size

_ALIGNMENT = 8
_FEWEST_COMPRESSED_BYTES = 256
_WORTHWHILE = 0.75  # of its size; above that, the time both ways costs more than the bytes save
_PROBED_FROM_BYTES, _PROBED_SHARE, _PROMISING = 128 << 10, 16, 0.8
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

    def apply(self, data: pa.Buffer) -> pa.Buffer:
        return pa.Codec(self.method, self.level).compress(data)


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
        if compression.method and _may_shrink(buffer, compression):
            small = compression.apply(buffer)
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
    return int(ZSTD.apply(pa.py_buffer(data)).size)


def _may_shrink(data: pa.Buffer, compression: Compression) -> bool:
    """Noise is told from a piece of it, at a fraction of the cost of compressing it in vain."""
    if data.size < _PROBED_FROM_BYTES:
        return bool(data.size >= _FEWEST_COMPRESSED_BYTES)
    piece = data.slice(data.size // 2, data.size // _PROBED_SHARE)
    return bool(compression.apply(piece).size < piece.size * _PROMISING)
