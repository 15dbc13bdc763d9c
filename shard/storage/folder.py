"""Taking a folder for our use: its format version, its lock, and writes that last."""

from __future__ import annotations

import errno
import fcntl
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from shardjoin.semantics.errors import Code, Error

FORMAT_VERSION = 2
VERSION_FILE = "format_version"


@dataclass(frozen=True)
class NodeFolder:
    """Where a node keeps its parts, on its own machine."""

    path: Path
    node: str
    owner: str  # the id of the metastore that lists them
    durable: bool


def claim(folder: Path, entries: Iterable[str], *, durable: bool, wait: float = 0) -> BinaryIO:
    """Make or open a folder in which we keep `entries`. It is ours until the result is closed.

    It may be of an older format: call `mark_current` before writing anything to it.
    """
    marker = folder / VERSION_FILE
    with disk_errors(f"open the folder {folder}"), ExitStack() as on_failure:
        make_folder(folder, durable=durable)
        taken = [name for name in entries if (folder / name).exists()]
        if taken and not marker.exists():
            raise Error(
                Code.BAD_ARGUMENTS,
                f"{folder} is not a shardjoin folder: it has {taken[0]} but no {VERSION_FILE}",
            )
        lock = on_failure.enter_context(marker.open("a+b", buffering=0))
        _lock(lock, folder, wait)
        if version := marker.read_bytes().strip():
            _check_version(version, marker)
        else:
            lock.write(b"%d\n" % FORMAT_VERSION)
            if durable:
                sync(marker, folder)
        on_failure.pop_all()
    return lock


def mark_current(folder: Path) -> None:
    """From now on an older release refuses the folder. One byte changes: no kill can tear it."""
    marker, current = folder / VERSION_FILE, b"%d\n" % FORMAT_VERSION
    if marker.read_bytes() != current:
        with marker.open("r+b") as file:
            file.write(current)
            file.truncate()
        sync(marker)


def make_folder(folder: Path, *, durable: bool) -> None:
    if not folder.exists():
        make_folder(folder.parent, durable=durable)
        folder.mkdir(exist_ok=True)
        if durable:
            sync(folder.parent)


def sync(*paths: Path) -> None:
    """Flush files to the disk. A new file's name lasts only once its folder is flushed too."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def disk_errors(action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        code = Code.NOT_ENOUGH_SPACE if full else Code.CANNOT_OPEN_FILE
        raise Error(code, f"Cannot {action}: {reason_of(error)}") from error


def reason_of(error: OSError) -> str:
    """Arrow puts a message of its own where Python has the system's."""
    return os.strerror(error.errno) if error.errno else str(error)


def _lock(file: BinaryIO, folder: Path, wait: float) -> None:
    # The kernel drops the lock with its process, so a kill leaves none behind.
    deadline = time.monotonic() + wait
    while True:
        try:
            return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() >= deadline:
                message = f"The folder {folder} is in use by another shardjoin: close that first"
                raise Error(Code.CANNOT_OPEN_FILE, message) from None
            time.sleep(0.05)


def _check_version(version: bytes, marker: Path) -> None:
    if version in (b"%d" % known for known in range(1, FORMAT_VERSION + 1)):
        return
    found = version[:20].decode(errors="replace")
    advice = "a newer shardjoin wrote it" if version.isdigit() else "that is no version of ours"
    raise Error(
        Code.UNKNOWN_FORMAT_VERSION,
        f"{marker} gives format version {found}, and this release reads up to {FORMAT_VERSION}: "
        + advice,
    )
