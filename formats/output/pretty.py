"""Pretty and PrettyCompact: a table of the first and last rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

import pyarrow as pa

from shardjoin.formats.arrow import columns_of
from shardjoin.formats.output import display
from shardjoin.formats.output.cells import aligns_right
from shardjoin.formats.output.display import MAX_ROWS
from shardjoin.formats.output.grid import Heading, footer, header, rule
from shardjoin.formats.output.json import JsonSpeller
from shardjoin.formats.output.vertical import numbered_rows
from shardjoin.formats.registry import Format
from shardjoin.formats.result import Output
from shardjoin.semantics.quoting import to_bytes
from shardjoin.semantics.types import DataType, Kind
from shardjoin.semantics.wording import width
from shardjoin.shard.batch import Batch

MAX_PADDING = 250
MAX_VALUE_WIDTH = 10_000
FOOTER_FROM_ROWS = 50
_HALF = MAX_ROWS // 2


@dataclass
class _PrettyColumn:
    heading: Heading
    type: DataType
    cells: list[list[str]] = field(default_factory=list)  # each is its lines
    start: int = 0  # where its values begin on the screen, which tabs depend on


def write_pretty(output: Output, format: Format) -> Iterator[bytes]:
    compact = format.family == "PrettyCompact"
    kept, count = _first_and_last(output.batches)
    if kept is not None:
        numbers = [*range(1, count + 1)] if count <= MAX_ROWS else _numbers_of_ends(count)
        yield to_bytes(_table(kept, numbers, output, compact))
    if count >= MAX_ROWS:
        yield b"Showed %d out of %d rows.\n" % (MAX_ROWS, count)
    if output.totals is not None:
        yield to_bytes("\nTotals:\n" + _table(output.totals, [1], output, compact))


def _first_and_last(batches: Iterator[Batch]) -> tuple[Batch | None, int]:
    kept, count = None, 0
    for batch in batches:
        if batch.rows:
            count += batch.rows
            kept = _ends(batch if kept is None else Batch.concat([kept, _ends(batch)]))
    return kept, count


def _ends(batch: Batch) -> Batch:
    if batch.rows <= MAX_ROWS:
        return batch
    return Batch.concat([batch.slice(0, _HALF), batch.slice(batch.rows - _HALF, _HALF)])


def _numbers_of_ends(count: int) -> list[int]:
    return [*range(1, _HALF + 1), *range(count - _HALF + 1, count + 1)]


def _table(batch: Batch, numbers: Sequence[int], output: Output, compact: bool) -> str:
    margin = " " * len(f"{numbers[-1]}. ")
    columns: list[_PrettyColumn] = []
    arrays = columns_of(batch, len(output.names))
    headings = [
        _add_column(columns, name, type_, array, output.zone)
        for name, type_, array in zip(output.names, output.types, arrays, strict=True)
    ]
    for heading, type_ in zip(headings, output.declared, strict=False):
        heading.right = aligns_right(type_)
    _measure(columns, headings, len(margin))
    widths = [column.heading.width for column in columns]
    if batch.rows <= 10 and len(columns) >= 5 and _reads_badly(columns):
        return numbered_rows(batch, output, show=_shown)

    lines = [margin + line for line in header(headings, compact)]
    between = [] if compact else [margin + rule("├─┼┤", widths)]
    for row, number in enumerate(numbers):
        if row and number > numbers[row - 1] + 1:
            length = len(rule("├─┼┤", widths))
            lines += [*between, margin + ("─ " * length)[:length]]
        lines += between if row else []
        lines += _row(columns, row, f"{number}. ".rjust(len(margin)))
    named = batch.rows >= FOOTER_FROM_ROWS
    end = footer(headings, compact) if named else [rule("└─┴┘", widths)]
    return "".join(line + "\n" for line in [*lines, *(margin + line for line in end)])


def _reads_badly(columns: Sequence[_PrettyColumn]) -> bool:
    wide = sum(column.heading.width for column in columns) >= MAX_PADDING
    return wide or any(len(cell) > 1 for column in columns for cell in column.cells)


def _add_column(
    columns: list[_PrettyColumn], name: str, type_: DataType, array: pa.Array, zone: str
) -> Heading:
    """A named tuple becomes a column for each element, under one heading."""
    heading = Heading(display.title(name), aligns_right(type_))
    if type_.names:
        parts = zip(type_.names, type_.elements, array.flatten(), strict=True)
        heading.parts = [_add_column(columns, *part, zone) for part in parts]
        return heading
    cells = [value.split("\n") for value in _shown(array, type_, zone)]
    columns.append(_PrettyColumn(heading, type_, cells))
    return heading


def _shown(array: pa.Array, type_: DataType, zone: str) -> list[str]:
    if not _holds_named_tuple(type_):
        return display.shown(array, type_, zone)
    values = map(display.decode, JsonSpeller(b"", b"  ")(array, type_, zone).to_pylist())
    return [_hug_brackets(value) for value in values]


def _holds_named_tuple(type_: DataType) -> bool:
    return bool(type_.names) or (type_.kind is Kind.ARRAY and _holds_named_tuple(type_.elements[0]))


def _hug_brackets(value: str) -> str:
    """An indented array of objects, with each brace beside its bracket or comma."""
    if not value.startswith("[\n"):
        return value
    lines = [line[2:] for line in value.split("\n")[1:-1]]
    return "[" + "\n".join(lines).replace("\n},\n{", "\n},{") + "]"


def _measure(columns: Sequence[_PrettyColumn], headings: Sequence[Heading], margin: int) -> None:
    start = margin + 2
    for column in columns:
        column.start = start
        widest = max(_width(line, start) for cell in column.cells for line in set(cell))
        column.heading.width = max(min(widest, MAX_PADDING), width(column.heading.name))
        start += column.heading.width + 3
    for heading in headings:
        heading.fit()


def _width(line: str, start: int) -> int:
    """No column is padded as far as a value may be long, so the rest is not measured."""
    return width(line[:MAX_VALUE_WIDTH], start)


def _row(columns: Sequence[_PrettyColumn], row: int, number: str) -> list[str]:
    whole = len(columns) == 1 and len(columns[0].cells) == 1  # a single value is never cut
    cells = [_cell(column, column.cells[row], whole) for column in columns]
    blanks = [" " * (column.heading.width + 2) for column in columns]
    lines: list[str] = []
    for parts in zip_longest(*cells):
        filled = (part or blank for part, blank in zip(parts, blanks, strict=True))
        lines.append(f"{' ' * len(number) if lines else number}│{'│'.join(filled)}│")
    lines[-1] += display.number_tip(columns[-1].cells[row][0], columns[-1].type)
    return lines


def _cell(column: _PrettyColumn, lines: Sequence[str], whole: bool) -> list[str]:
    parts = []
    for index, line in enumerate(lines):
        before, after = "↳" if index else " ", "↴" if index + 1 < len(lines) else " "
        if index and not line and index + 1 == len(lines):
            break  # a last newline starts no line
        if len(line) > MAX_VALUE_WIDTH and not whole:
            line, after = line[:MAX_VALUE_WIDTH], "⋯"
        padding = " " * (column.heading.width - _width(line, column.start))
        parts.append(before + (padding + line if column.heading.right else line + padding) + after)
    return parts
