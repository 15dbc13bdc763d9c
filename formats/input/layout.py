"""Finding, in the first rows of a CSV or TSV file, its delimiter, its header and its data."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from shardjoin.formats.input.names import ColumnNames
from shardjoin.formats.input.options import ReadOptions
from shardjoin.formats.input.records import NEWLINE, Dialect, TextRecord, count_lines
from shardjoin.formats.input.text import NULL_WORDS
from shardjoin.formats.registry import Format
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Column
from shardjoin.semantics.type_parser import parse_type
from shardjoin.semantics.types import DataType

_SAMPLE_RECORDS = 200
_EXCEL_HINT = re.compile(rb'"?sep=(.)"?(?:\r\n|\n|\r)')
# A number, a date, a time or a truth value: not what a column is usually called.
_DATUM = re.compile(r"[-+]?\.?\d[-+\d.,:/ TZeE]*|true|false", re.IGNORECASE)


@dataclass(frozen=True)
class FileLayout:
    dialect: Dialect
    start: int  # of the data
    width: int
    names: list[str] | None = None
    types: list[DataType] | None = None
    header: bytes = b""  # as it is written


@dataclass(frozen=True)
class _Sample:
    """The first records, as one dialect reads them."""

    dialect: Dialect
    records: list[TextRecord]
    rows: list[list[str]]

    @classmethod
    def of(cls, head: bytes, start: int, dialect: Dialect, tidy: bool) -> _Sample:
        found = (r for r in dialect.records(head, start) if not (tidy and r.is_blank))
        records = list(islice(found, _SAMPLE_RECORDS))
        rows = [
            [dialect.text(f).decode(errors="replace").strip() for f in r.fields] for r in records
        ]
        return cls(dialect, records, rows)

    @property
    def regularity(self) -> int:
        """How many records have the usual number of fields, if that is two or more."""
        usual = Counter(len(row) for row in self.rows).most_common(1)
        return usual[0][1] if usual and usual[0][0] > 1 else 0


def find_layout(
    head: bytes, format: Format, columns: Sequence[Column] | None, options: ReadOptions
) -> FileLayout:
    """`head` is the start of the file, and ends with a line break."""
    start = _after_lines(head, options.skip_rows or 0)
    delimiter = options.delimiter
    if options.tidy and (hint := _EXCEL_HINT.match(head, start)):
        start, delimiter = hint.end(), delimiter or hint[1].decode(errors="replace")
    dialects = _dialects(head[start:], format, delimiter, options)
    samples = [_Sample.of(head, start, dialect, options.tidy) for dialect in dialects]
    sample, header = _by_names(samples, columns, options) if columns else (samples[0], None)
    if header is None:
        sample = _most_regular(samples)
    if not sample.rows:
        return FileLayout(sample.dialect, start, len(columns or ()))
    if header is None:
        header = _by_looks(sample, format, columns, options)
    if header is None:
        return FileLayout(sample.dialect, start, len(columns or sample.rows[0]))
    if header:
        lines = count_lines(head[: sample.records[header].start])
        _check_titles(sample.rows[:header], sample.rows[header], lines)
        options.notify(f"skipped what stands above the header, which is on line {lines + 1}")
    names = sample.rows[header]
    types = _types(sample.rows[header + 1 : header + 2], format)
    end = sample.records[header + (types is not None)].end
    written = head[sample.records[header].start : sample.records[header].end]
    return FileLayout(sample.dialect, end, len(names), names, types, written)


def _ambiguous(message: str) -> Error:
    return Error(Code.INCORRECT_DATA, message)


def _after_lines(head: bytes, count: int) -> int:
    ends = [found.end() for found in islice(NEWLINE.finditer(head), count)]
    if len(ends) < count:
        raise Error(Code.BAD_ARGUMENTS, f"Cannot skip {count} rows: found only {len(ends)}")
    return ends[-1] if ends else 0


def _dialects(
    head: bytes, format: Format, delimiter: str | None, options: ReadOptions
) -> list[Dialect]:
    """Those that the file may have, the likeliest first."""
    others = ",;\t|" if options.tidy else ","
    csv = [Dialect(mark.encode(), quotes=True) for mark in delimiter or others]
    if format.family == "CSV":
        return csv
    tabs = Dialect(b"\t", escapes=format.family == "TabSeparated")
    if not options.guess_format:
        return [tabs]
    if (delimiter or "\t") != "\t":
        return csv
    # A spreadsheet's TSV has CSV's quotes. In ClickHouse's, a quote is a character like any other.
    quoted = re.search(rb'(?:^|[\t\r\n])"[^"]*+(?:""[^"]*+)*+"[\t\r\n]', head)
    if quoted and quoted.start() and NEWLINE.search(head, 0, quoted.start() + 1):
        raise _ambiguous(
            "A value is in quotes, which TSV keeps and spreadsheets do not. "
            "Give --format TSV to keep them, or --format CSV --delimiter tab"
        )
    first = Dialect(b"\t", quotes=True) if quoted else tabs
    return [first, *(dialect for dialect in csv if dialect.delimiter != b"\t")]


def _by_names(
    samples: Sequence[_Sample], columns: Sequence[Column], options: ReadOptions
) -> tuple[_Sample, int | None]:
    """The record that names the most columns, if at least half of its fields do."""
    names = ColumnNames(columns)
    best: tuple[_Sample, int | None] = (samples[0], None)
    most = 0
    depth = _SAMPLE_RECORDS if options.tidy and options.skip_rows is None else 1
    for sample in samples:
        for index, row in enumerate(sample.rows[:depth]):
            count = len({names.find(field) for field in row if field} - {None})
            enough = count == _filled(row) or (options.tidy and (index == 0 or count > 1))
            if enough and count > most:
                best, most = (sample, index), count
    return best


def _filled(row: Sequence[str]) -> int:
    return sum(map(bool, row))


def _most_regular(samples: Sequence[_Sample]) -> _Sample:
    ranked = sorted(samples, key=lambda sample: -sample.regularity)
    if len(ranked) > 1 and ranked[0].regularity == ranked[1].regularity > 0:
        marks = " or ".join(repr(sample.dialect.delimiter.decode()) for sample in ranked[:2])
        raise _ambiguous(f"The delimiter may be {marks}. Give --delimiter")
    return ranked[0]


def _by_looks(
    sample: _Sample, format: Format, columns: Sequence[Column] | None, options: ReadOptions
) -> int | None:
    """Which record is the header, when no table's names can show it."""
    rows = sample.rows
    index = _after_titles(rows) if options.tidy and options.skip_rows is None else 0
    if format.header_rows:
        return index
    if not options.tidy:
        headed = columns is None and (_heads(rows[0], rows[1:]) or _types(rows[1:2], format))
        return 0 if headed else None
    if not options.guess_format:
        return None
    if columns is not None:
        _require_data(rows[0], format, columns)
        return None
    _require_header(rows[index], format)
    if options.skip_rows is None and not _types(rows[index + 1 : index + 2], format):
        _require_only_header(sample, index)
    return index


def _require_data(row: Sequence[str], format: Format, columns: Sequence[Column]) -> None:
    if not any(map(_DATUM.fullmatch, row)):
        raise _ambiguous(
            f"The first row ({', '.join(row)[:200]}) names none of the columns "
            f"({', '.join(column.id for column in columns[:20])}). To take the columns in "
            f"order, give --format {format.family}, and --skip-rows for any rows above the data"
        )


def _require_header(row: Sequence[str], format: Format) -> None:
    if any(map(_DATUM.fullmatch, row)):
        raise _ambiguous(
            f"This may be a header or not: {', '.join(row)[:200]}. Give --format "
            f"{format.family}WithNames if it is, --format {format.family} if it is data, "
            "or --skip-rows if it is a title"
        )


def _require_only_header(sample: _Sample, index: int) -> None:
    """What stands above it may be the header of one column, and so may the row under it."""
    rows, records = sample.rows, sample.records
    set_apart = not index or records[index - 1].end < records[index].start
    sure = set_apart or _heads(rows[index], rows[index + 1 :])
    if not sure or (len(rows) > index + 2 and _heads(rows[index + 1], rows[index + 2 :])):
        raise _ambiguous(
            "More than one of the first rows may be the header. "
            "Give --skip-rows with the number of lines above it"
        )


def _after_titles(rows: Sequence[Sequence[str]]) -> int:
    """Titles are much shorter than the rows under them."""
    counts = Counter(map(_filled, rows))
    usual = max(counts, key=lambda filled: (counts[filled], filled))
    full = (n for n, row in enumerate(rows) if len(row) >= usual and _filled(row) * 2 > usual)
    return next(full, 0)


def _heads(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether a row is all words, and one of them stands over a column of numbers or dates."""
    if any(_DATUM.fullmatch(field) or field in (*NULL_WORDS[1:], "\\N") for field in row):
        return False
    for position, name in enumerate(row):
        values = [r[position] for r in below if position < len(r)]
        values = [value for value in values if value not in (*NULL_WORDS, "\\N")]
        if name and values and all(map(_DATUM.fullmatch, values)):
            return True
    return False


def _check_titles(titles: Sequence[Sequence[str]], header: Sequence[str], lines: int) -> None:
    if any(_filled(title) >= _filled(header) for title in titles):
        raise _ambiguous(
            f"The header is on line {lines + 1}, under rows that may be data. "
            f"Give --skip-rows {lines} to leave them out"
        )


def _types(rows: Sequence[Sequence[str]], format: Format) -> list[DataType] | None:
    """The row of types under a header. Where the format does not say, it is known by its looks."""
    if not rows or format.header_rows == 1:
        return None
    try:
        types = [parse_type(field) for field in rows[0]]
    except Error:
        if format.header_rows:
            raise
        return None
    return types if format.header_rows or list(map(str, types)) == list(rows[0]) else None
