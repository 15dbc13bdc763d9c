"""Rows as the page shows them, in a reply of bounded size."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

import pyarrow as pa

from shardjoin.formats.arrow import columns_of
from shardjoin.formats.output import write
from shardjoin.formats.output.times import with_times_as_text
from shardjoin.formats.registry import find_format
from shardjoin.formats.result import Output
from shardjoin.server.play.inspector import Data
from shardjoin.shard.batch import Batch
from shardjoin.shard.functions.text import to_text

CELL_BYTES, REPLY_BYTES = 2000, 2 << 20


def shown(output: Output, batches: list[Batch]) -> Data:
    """A table, or text if the statement named a format that is text."""
    if output.format and not find_format(output.format).is_binary:
        data = b"".join(write(output.format, replace(output, batches=iter(batches))))
        rows = sum(batch.rows for batch in batches)
        return {
            "text": _text(data[:REPLY_BYTES]),
            "shownRows": rows,
            "isTextCut": len(data) > REPLY_BYTES,
        }
    cells = list(rows_of(output, batches))
    totals = rows_of(output, [] if output.totals is None else [output.totals])
    return {
        "columns": header(output),
        "rows": cells,
        "shownRows": len(cells),
        "totals": next(totals, None),
    }


def header(output: Output) -> list[Data]:
    pairs = zip(output.names, output.types, strict=True)
    return [
        {"name": name, "type": str(type_), "isNumber": type_.is_number} for name, type_ in pairs
    ]


def rows_of(output: Output, batches: Iterable[Batch]) -> Iterator[list[object]]:
    """As many as fit. A cell is text, None for NULL, or the start and size of a long value."""
    output, size = replace(output, batches=iter(batches)), 0
    if (style := output.settings.date_time_output_format) != "simple":
        output = with_times_as_text(output, style)
    for batch in output.batches:
        pairs = zip(columns_of(batch, len(output.types)), output.types, strict=True)
        for row in zip(*(to_text(*pair, output.zone) for pair in pairs), strict=True):
            yield list(map(_cell, row))
            size += sum(min(cell.as_buffer().size, CELL_BYTES) for cell in row if cell.is_valid)
            if size > REPLY_BYTES:
                return


def _cell(value: pa.Scalar) -> object:
    if not value.is_valid:
        return None
    data = memoryview(value.as_buffer())
    text = _text(bytes(data[:CELL_BYTES]))
    return text if len(data) <= CELL_BYTES else {"start": text, "bytes": len(data)}


def _text(data: bytes) -> str:
    return data.decode(errors="backslashreplace")
