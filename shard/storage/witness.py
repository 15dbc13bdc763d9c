"""The number of the last commit that a folder has seen, kept outside the metastore.

A metastore that has lost its newest commits is whole in itself, so only another file can tell.
The number is written after the commit and is not flushed: it may fall behind, but is never ahead.
"""

from __future__ import annotations

import os
import threading
import zlib
from contextlib import suppress
from pathlib import Path

WITNESS_FILE = "last_commit"


class Witness:
    def __init__(self, folder: Path) -> None:
        self.path = folder / WITNESS_FILE
        self.number = self._read()
        self._lock = threading.Lock()

    def advance(self, number: int) -> None:
        with self._lock, suppress(OSError):  # the commit stands, whatever becomes of this
            if number > self.number:
                self.write(number)

    def write(self, number: int) -> None:
        """In place, so that it needs no room on a full disk."""
        descriptor = os.open(self.path, os.O_WRONLY | os.O_CREAT, 0o666)
        try:
            os.write(descriptor, _line(number))
        finally:
            os.close(descriptor)
        self.number = number

    def _read(self) -> int:
        """One that is missing or torn has seen nothing."""
        with suppress(FileNotFoundError, ValueError):
            line = self.path.read_bytes()
            if line == _line(number := int(line.partition(b" ")[0])):
                return number
        return 0


def _line(number: int) -> bytes:
    digits = b"%020d" % number
    return b"%s %08x\n" % (digits, zlib.crc32(digits))
