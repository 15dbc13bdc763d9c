"""Vertical: each value on a line of its own."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TypeAlias

import pyarrow as pa

from shardjoin.formats.arrow import columns_of
from shardjoin.formats.output.display import MAX_ROWS, number_tip, shown, title
from shardjoin.formats.registry import Format
from shardjoin.formats.result import Output
from shardjoin.semantics.quoting import to_bytes
from shardjoin.semantics.types import DataType
from shardjoin.semantics.wording import width
from shardjoin.shard.batch import Batch

Show: TypeAlias = Callable[[pa.Array, DataType, str], list[str]]


def write_vertical(output: Output, _: Format) -> Iterator[bytes]:
    count = 0
    for batch in output.batches:
        yield to_bytes(numbered_rows(batch.slice(0, MAX_ROWS - count), output, count))
        count += batch.rows
    if count > MAX_ROWS:
        yield b"\nShowed first %d.\n" % MAX_ROWS
    if output.totals is not None:
        yield to_bytes("\n\nTotals:\n───────\n" + _rows(output.totals, output)[0])


def numbered_rows(batch: Batch, output: Output, before: int = 0, show: Show = shown) -> str:
    rows = enumerate(_rows(batch, output, show), before + 1)
    return "".join("\n" * (n > 1) + _heading(n) + row for n, row in rows)


def _heading(number: int) -> str:
    rule = "─" * len(f"Row {number + 1}:")  # ClickHouse's grows one row early
    return f"Row {number}:\n{rule}\n"


def _rows(batch: Batch, output: Output, show: Show = shown) -> list[str]:
    names = [title(name) for name in output.names]
    widest = max(map(width, names))
    arrays = columns_of(batch, len(names))
    columns = [
        [
            f"{name}: {' ' * (widest - width(name))}{cell}{number_tip(cell, type_)}\n"
            for cell in show(array, type_, output.zone)
        ]
        for name, type_, array in zip(names, output.types, arrays, strict=True)
    ]
    return ["".join(row) for row in zip(*columns, strict=True)]
