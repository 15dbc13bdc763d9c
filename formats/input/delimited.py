"""CSV and TSV: Arrow splits the fields, and every one stays text until its type is known."""

from __future__ import annotations

import codecs
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import islice
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from shardjoin.formats.binary import contents, scalar
from shardjoin.formats.input import misreading
from shardjoin.formats.input.layout import FileLayout, find_layout
from shardjoin.formats.input.names import ColumnNames, match
from shardjoin.formats.input.options import CHUNK_BYTES, Piece, ReadOptions
from shardjoin.formats.input.records import TextRecord, chunks, count_lines, unescape
from shardjoin.formats.output.lines import csv_fields
from shardjoin.formats.registry import Format
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Column
from shardjoin.semantics.types import DataType, Kind

_NULL = b"\\N"


def read_delimited(
    stream: BinaryIO, format: Format, columns: Sequence[Column] | None, options: ReadOptions
) -> Iterator[Piece]:
    head = (stream.read(CHUNK_BYTES) + stream.readline(CHUNK_BYTES)).removeprefix(codecs.BOM_UTF8)
    if options.tidy:
        misreading.require_text(head)
    last_break = b"\n" if head and not head.endswith(b"\n") else b""
    layout = find_layout(head + last_break, format, _fields(columns, format, ()), options)
    parser = _Parser.of(layout, _fields(columns, format, layout.names or ()), options)
    if columns is None:
        declared = dict(zip(parser.positions, layout.types, strict=False)) if layout.types else None
        empty = {name: pa.array([], pa.large_binary()) for name in parser.positions}
        yield Piece(empty, 0, types=declared, delimiter=layout.dialect.delimiter.decode())
    with_names = format.name + "WithNames" * bool(layout.names)
    last, line = None, count_lines(head[: layout.start]) + 1
    for chunk, first_line in chunks(head[layout.start :], stream, layout.dialect, line):
        if not layout.width:
            continue  # nothing but empty rows
        if options.guess_format and layout.width > 1:
            misreading.require_one_header(chunk, first_line, layout.header, with_names)
        piece = parser.parse(chunk, first_line)
        last = piece if piece.rows else last
        yield replace(piece, values=_with_tuples(piece.values, columns or ()))
    if options.guess_format and last:
        misreading.require_no_total(last, with_names)


def _fields(
    columns: Sequence[Column] | None, format: Format, header: Sequence[str]
) -> Sequence[Column] | None:
    """In CSV a tuple has a field for each element, unless the header names it as a whole."""
    if columns is None or format.family != "CSV":
        return columns
    whole = set(map(ColumnNames(columns).find, header))
    return [field for c in columns for field in ([c] if c.id in whole else csv_fields(c))]


def _with_tuples(values: Mapping[str, pa.Array], columns: Sequence[Column]) -> dict[str, pa.Array]:
    """Put together the tuples whose elements came as fields of their own."""

    def assemble(name: str, type_: DataType) -> pa.Array | None:
        if name in values or type_.kind is not Kind.TUPLE:
            return values.get(name)
        names = type_.element_names
        parts = [assemble(f"{name}.{n}", t) for n, t in zip(names, type_.elements, strict=True)]
        if all(part is None for part in parts):
            return None
        rows = len(next(iter(values.values())))
        return pa.StructArray.from_arrays(
            [pa.nulls(rows) if p is None else p for p in parts], names
        )

    tuples = {c.id: assemble(c.id, c.type) for c in columns if c.type.kind is Kind.TUPLE}
    return {**values, **{id_: array for id_, array in tuples.items() if array is not None}}


@dataclass(frozen=True)
class _Parser:
    layout: FileLayout
    positions: Mapping[str, int]
    types: Mapping[str, DataType]  # empty when the file is only being described
    options: ReadOptions

    @classmethod
    def of(
        cls, layout: FileLayout, fields: Sequence[Column] | None, options: ReadOptions
    ) -> _Parser:
        numbered = [f"c{position + 1}" for position in range(layout.width)]
        if layout.names is None:
            names = numbered if fields is None else [field.id for field in fields]
            positions = {name: position for position, name in enumerate(names)}
        else:
            known = {field.id for field in fields or ()}
            pairs = zip(layout.names, numbered, strict=True)
            names = [name or (c if fields is None or c in known else "") for name, c in pairs]
            while len(names) > 1 and not layout.names[len(names) - 1]:
                names.pop()  # lines that end with the delimiter
            positions = match(names, fields, options)
        return cls(layout, positions, {field.id: field.type for field in fields or ()}, options)

    @property
    def _drops_empty_lines(self) -> bool:
        """To ClickHouse, an empty line in a file of one column is a row."""
        return self.options.tidy or self.layout.width > 1

    def parse(self, chunk: bytes, line: int) -> Piece:
        if self.options.tidy:
            misreading.require_utf8(chunk, line)
        if self.options.guess_format and self.layout.dialect.escapes:
            misreading.require_clickhouse_escapes(chunk, line)
        try:
            arrays, nulls = self._split(chunk)
        except pa.ArrowInvalid:
            arrays, nulls = self._split(self._evened(chunk, line))
        if self.options.tidy and all(array.null_count for array in arrays):
            filled = reduce(pc.or_, (array.is_valid() for array in arrays))
            arrays, nulls = ([a.filter(filled) for a in each] for each in (arrays, nulls))
        line_of = partial(self._line_of, chunk, line)
        self._check_unnamed(arrays, line_of)
        values, omitted = {}, {}
        for name, position in self.positions.items():
            texts = self._unescaped(arrays[position], self.types.get(name))
            if texts.null_count:
                omitted[name] = texts.is_null()
            values[name] = pc.if_else(nulls[position], None, texts) if nulls else texts
        delimiter = self.layout.dialect.delimiter.decode()
        return Piece(values, len(arrays[0]), omitted, delimiter=delimiter, line_of=line_of)

    def _split(self, chunk: bytes) -> tuple[list[pa.Array], list[pa.Array]]:
        """Each field's text, NULL where it is empty; and where it says NULL, if any does."""
        arrays = self._read(chunk, null="")
        if _NULL not in chunk:
            return arrays, []
        if self.layout.dialect.quotes and b'"\\N"' in chunk:  # in quotes it is a string
            return arrays, [array.is_null() for array in self._read(chunk, null="\\N")]
        return arrays, [pc.equal(array, scalar(_NULL)).fill_null(False) for array in arrays]

    def _read(self, chunk: bytes, null: str) -> list[pa.Array]:
        dialect, names = self.layout.dialect, [str(n) for n in range(self.layout.width)]
        table = pyarrow.csv.read_csv(
            pa.BufferReader(chunk),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(chunk) + 1, column_names=names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.delimiter.decode(),
                quote_char='"' if dialect.quotes else False,
                newlines_in_values=dialect.quotes,
                ignore_empty_lines=self._drops_empty_lines,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_binary()),
                null_values=[null],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
        return [column.combine_chunks() for column in table.columns]

    def _evened(self, chunk: bytes, line: int) -> bytes:
        """Without the empty fields that stick out. Any other ragged row is refused."""
        width, lines = self.layout.width, []
        for record in self.layout.dialect.records(chunk):
            if self._is_dropped(record):
                continue
            if len(record.fields) < width or any(record.fields[width:]):
                helps = self.options.tidy or len(record.fields) == 1
                hint = self.options.layout_advice if helps else ""
                raise Error(
                    Code.CANNOT_PARSE_INPUT_ASSERTION_FAILED,
                    f"Line {line + count_lines(chunk[: record.start])}: Expected {width} fields, "
                    f"found {len(record.fields)}{hint}",
                )
            lines.append(self.layout.dialect.delimiter.join(record.fields[:width]))
        return b"\n".join(lines) + b"\n"

    def _is_dropped(self, record: TextRecord) -> bool:
        empty_line = len(record.fields) == 1 and self._drops_empty_lines
        return record.is_blank and (self.options.tidy or empty_line)

    def _line_of(self, chunk: bytes, line: int, row: int) -> int:
        kept = (r for r in self.layout.dialect.records(chunk) if not self._is_dropped(r))
        return line + sum(count_lines(chunk[: r.start]) for r in islice(kept, row, row + 1))

    def _check_unnamed(self, arrays: Sequence[pa.Array], line_of: Callable[[int], int]) -> None:
        if self.options.skip_unknown:
            return
        for position in sorted(set(range(len(arrays))) - set(self.positions.values())):
            row = pc.index(pc.greater(pc.binary_length(arrays[position]), 0), True).as_py()
            if row >= 0:
                raise Error(
                    Code.NO_SUCH_COLUMN_IN_TABLE,
                    f"Line {line_of(row)}: Field {position + 1} has a value, but no name in the "
                    "header. --skip-unknown-columns leaves it out",
                )

    def _unescaped(self, texts: pa.Array, type_: DataType | None) -> pa.Array:
        """An empty field is a missing value, but for a string in TSV; and so is "" for a number."""
        dialect = self.layout.dialect
        if type_ is not None and not type_.descriptor.is_escaped:
            empty = pc.equal(pc.binary_length(texts), 0)
            return pc.if_else(empty, None, texts) if empty.true_count else texts
        if not dialect.quotes:
            texts = texts.fill_null(scalar(b""))
        if not dialect.escapes or b"\\" not in contents(texts):
            return texts
        marked = pc.match_substring(texts, b"\\")
        plain = pa.array(map(unescape, texts.filter(marked).to_pylist()), texts.type)
        return pc.replace_with_mask(texts, marked, plain)
