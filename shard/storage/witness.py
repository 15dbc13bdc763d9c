"""The last commit that a folder has seen, kept outside the metastore.

A metastore that has lost its newest commits is whole in itself, so only another file can tell.
It is written after the commit and is not flushed: it may fall behind, but is never ahead.
"""

from __future__ import annotations

import os
import threading
import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

WITNESS_FILE = "last_commit"


class Commit(NamedTuple):
    """Copies of a folder count alike, so a commit also names the opening that made it."""

    number: int = 0
    opening: int = 0  # drawn at random; 0 where it is not known


class Witness:
    def __init__(self, folder: Path) -> None:
        self.path = folder / WITNESS_FILE
        self.last = self._read()
        self._lock = threading.Lock()

    def advance(self, commit: Commit) -> None:
        with self._lock, suppress(OSError):  # the commit stands, whatever becomes of this
            if commit.number > self.last.number:
                self.write(commit)

    def write(self, commit: Commit) -> None:
        """In place, so that it needs no room on a full disk."""
        descriptor = os.open(self.path, os.O_WRONLY | os.O_CREAT, 0o666)
        try:
            os.write(descriptor, _line(commit))
        finally:
            os.close(descriptor)
        self.last = commit

    def _read(self) -> Commit:
        """One that is missing or torn has seen nothing."""
        with suppress(FileNotFoundError, ValueError):
            line = self.path.read_bytes()
            number, opening, _ = line.split()
            if line == _line(commit := Commit(int(number), int(opening, 16))):
                return commit
        return Commit()


def _line(commit: Commit) -> bytes:
    digits = b"%020d %016x" % commit
    return b"%s %08x\n" % (digits, zlib.crc32(digits))
