"""Files and streams as the rows of one insert."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import BinaryIO, TypeAlias

import pyarrow as pa

from shardjoin.formats.input.blocks import to_blocks
from shardjoin.formats.input.columnar import read_arrow
from shardjoin.formats.input.delimited import read_delimited
from shardjoin.formats.input.infer import Inference
from shardjoin.formats.input.json import read_json
from shardjoin.formats.input.json_shapes import read_json_arrays, read_json_document
from shardjoin.formats.input.options import Piece, ReadOptions
from shardjoin.formats.input.parquet import read_parquet
from shardjoin.formats.input.source import InputSource, transcoded
from shardjoin.formats.input.text import Spelling
from shardjoin.formats.input.values import read_values
from shardjoin.formats.native.read import read_native
from shardjoin.formats.registry import Format
from shardjoin.formats.rows import Header, IncomingBlock
from shardjoin.semantics.errors import Code, Error, not_implemented
from shardjoin.semantics.expr import Column

# With no columns given, a reader gives all that the file has, under the file's own names.
Reader: TypeAlias = Callable[
    [BinaryIO, Format, Sequence[Column] | None, ReadOptions], Iterator[Piece]
]


def _read_row_binary(
    stream: BinaryIO, format: Format, columns: Sequence[Column] | None, options: ReadOptions
) -> Iterator[Piece]:
    from shardjoin.formats.row_binary.read import read_row_binary  # which loads numba

    return read_row_binary(stream, format, columns, options)


_TEXT: dict[str, Reader] = {
    "CSV": read_delimited,
    "TabSeparated": read_delimited,
    "TabSeparatedRaw": read_delimited,
    "JSONEachRow": read_json,
    "JSONCompactEachRow": read_json_arrays,
    **dict.fromkeys(("JSON", "JSONColumns", "JSONObjectEachRow"), read_json_document),
    "Values": read_values,
}
_BINARY: dict[str, Reader] = {
    "Parquet": read_parquet,
    "Arrow": read_arrow,
    "ArrowStream": read_arrow,
    "Native": read_native,
    "RowBinary": _read_row_binary,
}


def is_readable(format: Format) -> bool:
    return format.family in _TEXT | _BINARY


@dataclass(frozen=True)
class FileRows:
    sources: Sequence[InputSource]
    options: ReadOptions
    on_rows: Callable[[int], None] = lambda _: None

    def __post_init__(self) -> None:
        for source in self.sources:
            if not is_readable(source.format):
                raise not_implemented(f"Reading the format {source.format.name}")

    def read(self, columns: Sequence[Column], zone: str) -> Iterator[IncomingBlock]:
        for source in self.sources:
            rows, missing, null_inside = 0, Counter[str](), set[str]()
            with self._pieces(source, columns, zone) as pieces:
                for block in to_blocks(pieces, columns, Spelling.of(self.options, zone)):
                    rows += block.batch.rows
                    missing.update({id_: mask.true_count for id_, mask in block.omitted.items()})
                    null_inside |= block.null_inside
                    self.on_rows(block.batch.rows)
                    yield block
            if not rows:
                self.options.notify(f"{source.name}: no rows")
            for column in columns:
                # A missing number that turns into 0 looks like any other.
                if missing[column.id] and not (column.type.nullable or column.type.is_string):
                    count = f"{missing[column.id]:,} of {rows:,} rows"
                    self.options.notify(
                        f"{source.name}: {column} is empty in {count}; the default is stored"
                    )
                if column.id in null_inside:
                    self.options.notify(
                        f"{source.name}: {column} has NULL inside; the default is stored for it"
                    )

    def describe(self, always_nullable: bool) -> Header:
        inference = Inference(always_nullable)
        for source in self.sources:
            with self._pieces(source, None, "UTC") as pieces:
                inference.add_file(pieces, Spelling.of(self.options, "UTC"))
        if not inference.header:
            names = ", ".join(source.name for source in self.sources)
            raise Error(Code.CANNOT_EXTRACT_TABLE_STRUCTURE, f"Found no columns in {names}")
        return inference.header

    @contextmanager
    def _pieces(
        self, source: InputSource, columns: Sequence[Column] | None, zone: str
    ) -> Iterator[Iterator[Piece]]:
        """Whatever goes wrong while they are in use is reported with the file's name."""
        family, options = source.format.family, self.options
        prefix = f"{source.name}: " if source.name else ""
        named = replace(options, zone=zone, notify=lambda message: options.notify(prefix + message))
        with source.open() as stream:
            try:
                if options.encoding and family in _TEXT:
                    stream = transcoded(stream, options.encoding)
                reader = (_TEXT | _BINARY)[family]
                yield reader(stream, source.format, columns, named)
            except Error as error:
                error.message = prefix + error.message
                raise
            except UnicodeError as error:
                message = f"The text is not {options.encoding or 'UTF-8'}: {error}"
                raise Error(Code.INCORRECT_DATA, prefix + message) from None
            except (pa.ArrowException, OSError) as error:
                packed = f"{source.codec}-compressed " if source.codec else ""
                message = f"Cannot read the data as {packed}{source.format.name}: {error}"
                raise Error(Code.INCORRECT_DATA, prefix + message.rstrip(". \n")) from None
