"""The files that statements may read and write."""

from __future__ import annotations

import io
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from shardjoin.formats.input.options import ReadOptions
from shardjoin.formats.input.rows import FileRows
from shardjoin.formats.input.source import InputSource, matching, open_file
from shardjoin.formats.output import write
from shardjoin.formats.registry import Format, codec_of, find_format, format_of, input_format_of
from shardjoin.formats.result import Output
from shardjoin.formats.rows import Header, IncomingBlock, IncomingRows
from shardjoin.rewriter.disk import replacing
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Column
from shardjoin.semantics.settings import Settings


@dataclass(frozen=True)
class Files:
    """This machine's files. With a `root`, only those below it can be read, and none written.

    A format left out is told by the file's name. A path may be a glob.
    """

    root: Path | None = None

    def decode(self, data: bytes | BinaryIO, format: str, settings: Settings) -> FileRows:
        """INSERT … FORMAT."""
        stream = io.BytesIO(data) if isinstance(data, bytes) else data
        return FileRows([InputSource("", find_format(format), stream)], _options(settings))

    def open(
        self, path: str, format: str | None, settings: Settings, compression: str | None = None
    ) -> FileRows:
        """INSERT … FROM INFILE."""
        sources = [
            InputSource(name, _input_format(name, format), file, codec_of(name, compression))
            for name, file in self._find(path)
        ]
        return FileRows(sources, _options(settings))

    def describe(self, path: str, format: str | None, settings: Settings) -> Header:
        """The names and types of file()'s columns."""
        return self.open(path, format, settings).describe(always_nullable=True)

    def scan(
        self, path: str, format: str | None, settings: Settings, header: Header
    ) -> IncomingRows:
        """file(), whose columns are `header`. Any of them may be read, in any order."""
        rows = self.open(path, format, settings)
        return _FileRowsByHeader(
            replace(rows, options=replace(rows.options, skip_unknown=True)), header
        )

    def save(
        self,
        output: Output,
        path: str,
        format: str | None,
        settings: Settings,
        *,
        mode: str = "",
        compression: str | None = None,
    ) -> None:
        """INTO OUTFILE. Unless `mode` is APPEND or TRUNCATE, the file must be new."""
        if self.root is not None:
            raise Error(Code.PATH_ACCESS_DENIED, "INTO OUTFILE is not allowed here")
        chosen = find_format(format) if format else format_of(path) or find_format("TSV")
        if mode == "APPEND" and chosen.family in ("Parquet", "Arrow", "ArrowStream"):
            raise Error(
                Code.BAD_ARGUMENTS, f"A file in the {chosen.name} format cannot be added to"
            )
        chunks = write(chosen.name, replace(output, settings=settings))
        _save(_checked(path), chunks, mode, codec_of(path, compression))

    def _find(self, pattern: str) -> list[tuple[str, Path]]:
        """Each file's name for messages, and where it is."""
        _checked(pattern)
        if self.root is None:
            return [(str(file), file) for file in matching(pattern)]
        root = Path(os.path.realpath(self.root))

        def inside(path: Path) -> Path:
            real = Path(os.path.realpath(path))
            if not real.is_relative_to(root):
                message = f"{pattern} is outside the folder from which files may be read"
                raise Error(Code.PATH_ACCESS_DENIED, message)
            return real

        inside(root / pattern)  # first, so that a refusal does not tell what exists out there
        return [(os.path.relpath(file, root), inside(file)) for file in matching(pattern, root)]


@dataclass(frozen=True)
class NoFiles(Files):
    """For clients that may send data, but touch no file."""

    root: Path | None = Path()

    def _find(self, pattern: str) -> list[tuple[str, Path]]:
        raise Error(Code.PATH_ACCESS_DENIED, "No folder is set from which files may be read")


def _checked(path: str) -> Path:
    if not path or "\0" in path:
        raise Error(Code.BAD_ARGUMENTS, f"{path!r} is not a file's name")
    return Path(path)


def _input_format(path: str, name: str | None) -> Format:
    return input_format_of(path, "Name it") if name is None else find_format(name)


def _options(settings: Settings) -> ReadOptions:
    delimiter = settings.format_csv_delimiter
    return ReadOptions(
        delimiter,
        skip_unknown=settings.input_format_skip_unknown_fields,
        json_as_text=settings.input_format_binary_read_json_as_string,
    )


@dataclass(frozen=True)
class _FileRowsByHeader:
    rows: FileRows
    header: Header

    def read(self, columns: Sequence[Column], zone: str) -> Iterator[IncomingBlock]:
        whole = [Column(name, type_) for name, type_ in self.header]
        formats = {source.format.family for source in self.rows.sources}
        # The text formats need all the columns to tell which is which.
        needed = (columns or whole[:1]) if formats == {"Parquet"} else whole
        for block in self.rows.read(needed, zone):
            present = [column for column in columns if column.id in block.batch.arrays]
            yield IncomingBlock(block.batch.select(present))


def _save(path: Path, chunks: Iterable[bytes], mode: str, codec: str | None) -> None:
    """If the query fails, the file is left as it was."""
    if not mode and os.path.lexists(path):
        message = f"File {path} exists. Add APPEND to add to it, or TRUNCATE to replace it"
        raise Error(Code.FILE_ALREADY_EXISTS, message)
    try:
        if mode == "APPEND" or (path.exists() and not path.is_file()):
            _append(path, chunks, codec)
        else:
            with replacing(path) as draft:
                _write(draft.open("wb"), chunks, codec)
    except OSError as error:
        message = f"Cannot write {path}: {error.strerror or error}"
        raise Error(Code.CANNOT_WRITE_TO_FILE_DESCRIPTOR, message) from None


def _append(path: Path, chunks: Iterable[bytes], codec: str | None) -> None:
    size = path.stat().st_size if path.is_file() else None
    file = open_file(path, "ab")
    try:
        _write(file, chunks, codec)
    except BaseException:
        if size is not None:
            os.truncate(path, size)
        elif path.is_file():
            path.unlink()
        raise


def _write(file: BinaryIO, chunks: Iterable[bytes], codec: str | None) -> None:
    with file, pa.CompressedOutputStream(file, codec) if codec else file as sink:
        for chunk in chunks:
            sink.write(chunk)
