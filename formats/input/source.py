"""Where bytes come from: files by name or glob, and streams that can be read only once."""

from __future__ import annotations

import glob
import io
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, cast

import pyarrow as pa

from shardjoin.formats.registry import Format
from shardjoin.rewriter.disk import missing_file
from shardjoin.semantics.errors import Code, Error


@dataclass(frozen=True)
class InputSource:
    name: str  # for messages; empty for data that came with the statement
    format: Format
    data: Path | BinaryIO
    codec: str | None = None
    on_read: Callable[[int], None] = lambda _: None  # is told of bytes, before decompression

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """A buffered stream: a read is short only at the end."""
        with ExitStack() as stack:
            raw = self.data
            if isinstance(raw, Path):
                raw = stack.enter_context(open_file(raw, "rb"))
            can_seek = isinstance(self.data, Path) and raw.seekable()
            stream: BinaryIO = io.BufferedReader(_Watched(raw, self.on_read, can_seek))
            if self.codec:
                inflated = pa.CompressedInputStream(pa.PythonFile(stream, "r"), self.codec)
                stream = _buffered(inflated)
            yield stream


def transcoded(stream: BinaryIO, encoding: str) -> BinaryIO:
    """The same text as UTF-8."""
    return _buffered(pa.transcoding_input_stream(pa.PythonFile(stream, "r"), encoding, "utf-8"))


def _buffered(stream: BinaryIO) -> BinaryIO:
    return io.BufferedReader(_Watched(stream, lambda _: None, seekable=False))


class _Watched(io.RawIOBase):
    """Reports what is read, and leaves the closing of the stream to its owner."""

    def __init__(self, stream: BinaryIO, on_read: Callable[[int], None], seekable: bool) -> None:
        self._stream = stream
        self._on_read = on_read
        self._seekable = seekable

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._stream.read(len(buffer))
        buffer[: len(data)] = data
        self._on_read(len(data))
        return len(data)

    def seekable(self) -> bool:
        return self._seekable

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._stream.seek(offset, whence)


@contextmanager
def seekable(stream: BinaryIO) -> Iterator[BinaryIO]:
    """For formats whose index is at the end: a stream that cannot seek goes to disk first."""
    if stream.seekable():
        yield stream
        return
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        copy.seek(0)
        yield copy


def open_file(path: Path, mode: str) -> BinaryIO:
    try:
        return cast(BinaryIO, path.open(mode))
    except OSError as error:
        raise Error(Code.CANNOT_OPEN_FILE, f"Cannot open {path}: {error.strerror}") from None


def matching(pattern: str, folder: Path = Path()) -> list[Path]:
    """The file of that name, or else those that the glob matches, in order of name."""
    path = folder / pattern
    if os.path.lexists(path):
        return [path]
    names = glob.glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207 (may be absolute)
    if found := sorted(folder / name for name in names if not (folder / name).is_dir()):
        return found
    if any(character in pattern for character in "*?["):
        raise Error(Code.FILE_DOESNT_EXIST, f"No file matches {pattern}")
    raise missing_file(pattern, path)
