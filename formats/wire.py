"""The numbers and strings of which ClickHouse's binary formats and its native protocol are made."""

from __future__ import annotations

import sys
from collections.abc import Callable

import pyarrow as pa

from shardjoin.formats.input.options import CHUNK_BYTES
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.quoting import from_bytes, to_bytes

MAX_NAME_BYTES = 1 << 20  # of a column or a type: an Enum's may be long


def varint(number: int) -> bytes:
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*encoded, number])


def varints(numbers: pa.Array) -> pa.Array:
    """For lengths, of which few are distinct."""
    encoded = numbers.dictionary_encode()
    distinct = pa.array(map(varint, encoded.dictionary.to_pylist()), pa.large_binary())
    return distinct.take(encoded.indices)


def string(text: str) -> bytes:
    encoded = to_bytes(text)
    return varint(len(encoded)) + encoded


class ByteReader:
    """Memory follows the bytes that arrive, never the sizes that they claim.

    It never waits for more than was asked of it, so `read` may be a socket's.
    """

    def __init__(self, read: Callable[[int], bytes], subject: str) -> None:
        self.held = memoryview(b"")  # read, but not yet taken
        self._read = read
        self._subject = subject  # what the data may end in the middle of
        self._allowed = sys.maxsize
        self._limit = ""

    def allow(self, size: int, limit: str) -> None:
        """From here on, refuse to take more than `size` bytes in all. `limit` says whose it is."""
        self._allowed, self._limit = size, limit

    def require(self, size: int) -> None:
        """For a size that the data claims, before any of it is waited for."""
        if size > self._allowed:
            raise Error(Code.TOO_MANY_BYTES, f"Too many bytes in {self._subject}{self._limit}")

    def fill(self, size: int) -> bool:
        """Try to hold at least `size` bytes."""
        parts, held = [self.held] if self.held else [], len(self.held)
        if held >= size:
            return True
        while held < size and (more := self._read(CHUNK_BYTES)):
            parts.append(memoryview(more))
            held += len(more)
        self.held = parts[0] if len(parts) == 1 else memoryview(b"".join(parts))
        return held >= size

    def skip(self, size: int) -> memoryview:
        self.require(size)
        if not self.fill(size):
            raise self.cut_short()
        self._allowed -= size
        taken, self.held = self.held[:size], self.held[size:]
        return taken

    def take(self, size: int) -> bytes:
        return self.skip(size).tobytes()  # a copy, which is also aligned

    def unsigned(self, size: int) -> int:
        return int.from_bytes(self.skip(size), "little")

    def varint(self) -> int:
        number = 0
        for shift in range(0, 64, 7):
            byte = self.skip(1)[0]
            number |= (byte & 0x7F) << shift
            if byte < 0x80:
                return number
        raise Error(Code.INCORRECT_DATA, f"A number in {self._subject} never ends")

    def text(self, most: int = MAX_NAME_BYTES) -> str:
        if (size := self.varint()) > most:
            message = f"A string in {self._subject} has {size} bytes, and may have {most}"
            raise Error(Code.TOO_LARGE_STRING_SIZE, message)
        return from_bytes(self.take(size))

    def cut_short(self) -> Error:
        return Error(Code.CANNOT_READ_ALL_DATA, f"The data ends in the middle of {self._subject}")
