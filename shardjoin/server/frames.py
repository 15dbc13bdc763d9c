"""ClickHouse's own compression, in the native protocol and under HTTP's compress and decompress.

checksum (16) │ method (1) │ size of all but the checksum (4) │ plain size (4) │ data
"""

from __future__ import annotations

import struct

import lz4.block
import pyarrow as pa
from clickhouse_cityhash.cityhash import CityHash128

from shardjoin.formats.wire import ByteReader
from shardjoin.semantics.errors import Code, Error

NONE, LZ4, ZSTD = 0x02, 0x82, 0x90
_HEAD = struct.Struct("<BII")
_PLAIN_BYTES = 1 << 20  # in a frame that we write
_MAX_LZ4_RATIO = 255


def framed(data: bytes, method: int = LZ4) -> bytes:
    parts, view = [], memoryview(data)
    for start in range(0, len(data), _PLAIN_BYTES):
        plain = view[start : start + _PLAIN_BYTES]
        packed = _compressed(plain, method)
        frame = _HEAD.pack(method, _HEAD.size + len(packed), len(plain)) + packed
        parts += [_checksum(frame), frame]
    return b"".join(parts)


class FrameReader:
    """Gives a frame's plain bytes at each read, and at most `limit` of them in all."""

    def __init__(self, source: ByteReader, limit: int, *, verifies: bool = True) -> None:
        self.method = LZ4  # that of the last frame
        self._source = source
        self._left = limit
        self._verifies = verifies

    def read(self, _: int = -1) -> bytes:
        while self._source.fill(1):
            if plain := self._frame():
                return plain
        return b""

    def _frame(self) -> bytes:
        checksum, head = self._source.take(16), self._source.take(_HEAD.size)
        method, size, plain_size = _HEAD.unpack(head)
        if method not in (NONE, LZ4, ZSTD) or size < _HEAD.size:
            raise _damaged("it does not start as one of LZ4, ZSTD or NONE")
        if plain_size > self._left:
            message = "The data has more bytes, when decompressed, than server.max_body_bytes"
            raise Error(Code.TOO_MANY_BYTES, message)
        packed = self._source.take(size - _HEAD.size)
        if self._verifies and _checksum(head + packed) != checksum:
            raise Error(Code.CHECKSUM_DOESNT_MATCH, "A compressed frame fails its checksum")
        self.method, self._left = method, self._left - plain_size
        if len(plain := _decompressed(packed, method, plain_size)) != plain_size:
            raise _damaged("it is not of the size that it gives")
        return plain


def _compressed(plain: memoryview, method: int) -> bytes:
    if method == LZ4:
        return bytes(lz4.block.compress(plain, store_size=False))
    return bytes(pa.compress(plain, "zstd", asbytes=True) if method == ZSTD else plain)


def _decompressed(packed: bytes, method: int, size: int) -> bytes:
    try:
        if method == LZ4:  # Arrow's codec would not tell a short result from a whole one
            most = min(size, _MAX_LZ4_RATIO * len(packed))
            return bytes(lz4.block.decompress(packed, uncompressed_size=most))
        return bytes(
            pa.decompress(packed, size, "zstd", asbytes=True) if method == ZSTD else packed
        )
    except (lz4.block.LZ4BlockError, pa.ArrowException, OSError, OverflowError) as error:
        raise _damaged(str(error)) from None


def _checksum(frame: bytes) -> bytes:
    return struct.pack("<QQ", *divmod(CityHash128(frame), 1 << 64))


def _damaged(reason: str) -> Error:
    return Error(Code.CANNOT_DECOMPRESS, f"Cannot decompress a frame: {reason}")
