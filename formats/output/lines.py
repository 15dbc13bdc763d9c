"""TSV, TSKV, CSV, Markdown and Values: cells with something between them."""

from __future__ import annotations

from collections.abc import Iterator

import pyarrow as pa

from shardjoin.formats.arrow import columns_of
from shardjoin.formats.binary import concatenate, contents
from shardjoin.formats.output import cells
from shardjoin.formats.output.cells import join_cells, spell, spell_names
from shardjoin.formats.registry import Format
from shardjoin.formats.result import Output
from shardjoin.semantics.expr import Column
from shardjoin.semantics.types import DataType, Kind
from shardjoin.shard.batch import Batch
from shardjoin.shard.functions.text import to_quoted_text


def write_tsv(output: Output, format: Format) -> Iterator[bytes]:
    spelling = cells.raw if format.family == "TabSeparatedRaw" else cells.escaped

    def rows(batch: Batch) -> bytes:
        return contents(join_cells(spell(batch, output, spelling), b"", b"\t", b"\n"))

    for header in output.header_rows[: format.header_rows]:
        yield b"\t".join(spell_names(header, spelling)) + b"\n"
    yield from map(rows, output.batches)
    if output.totals is not None:
        yield b"\n" + rows(output.totals)


def write_tskv(output: Output, _: Format) -> Iterator[bytes]:
    escaped = spell_names(output.names, cells.escaped)
    keys = [name.replace(b"\\'", b"'").replace(b"=", b"\\=") + b"=" for name in escaped]
    for batch in output.batches:
        pairs = map(concatenate, keys, spell(batch, output, cells.escaped))
        yield contents(join_cells(list(pairs), b"", b"\t", b"\n"))


def write_csv(output: Output, format: Format) -> Iterator[bytes]:
    delimiter = output.settings.format_csv_delimiter.encode()

    def rows(batch: Batch) -> bytes:
        pairs = zip(columns_of(batch, len(output.types)), output.types, strict=True)
        arrays = [leaf for array, type_ in pairs for leaf in _leaf_arrays(array, type_)]
        spelled = [cells.csv(a, f.type, output.zone) for a, f in zip(arrays, fields, strict=True)]
        return contents(join_cells(spelled, b"", delimiter, b"\n"))

    columns = map(Column, output.names, output.types)
    fields = [leaf for column in columns for leaf in csv_fields(column)]
    declared = [leaf.type for c in map(Column, *output.header_rows) for leaf in csv_fields(c)]
    for header in ([field.id for field in fields], declared)[: format.header_rows]:
        yield delimiter.join(spell_names(header, cells.csv)) + b"\n"
    yield from map(rows, output.batches)
    if output.totals is not None:
        yield b"\n" + rows(output.totals)


def csv_fields(column: Column) -> list[Column]:
    """CSV gives each element of a tuple a field of its own."""
    if column.type.kind is not Kind.TUPLE or not column.type.elements:
        return [column]
    named = zip(column.type.element_names, column.type.elements, strict=True)
    return [leaf for name, type_ in named for leaf in csv_fields(Column(f"{column}.{name}", type_))]


def _leaf_arrays(array: pa.Array, type_: DataType) -> list[pa.Array]:
    if type_.kind is not Kind.TUPLE or not type_.elements:
        return [array]
    pairs = zip(array.flatten(), type_.elements, strict=True)
    return [leaf for field, element in pairs for leaf in _leaf_arrays(field, element)]


def write_markdown(output: Output, _: Format) -> Iterator[bytes]:
    names, types = output.header_rows
    yield b"| " + b" | ".join(spell_names(names, cells.escaped)) + b" |\n"
    yield b"|" + b"".join(b"-:|" if cells.aligns_right(t) else b":-|" for t in types) + b"\n"
    for batch in output.batches:
        yield contents(join_cells(spell(batch, output, cells.escaped), b"| ", b" | ", b" |\n"))


def write_values(output: Output, _: Format) -> Iterator[bytes]:
    first = True
    for batch in output.batches:
        rows = contents(join_cells(spell(batch, output, to_quoted_text), b",(", b",", b")"))
        yield rows[1:] if first else rows
        first = first and not rows
