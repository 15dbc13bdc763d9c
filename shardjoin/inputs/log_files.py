"""The rows of an export of system.query_log, one at a time."""

from __future__ import annotations

import csv
import gzip
import json
import sys
from collections.abc import Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO, TypeAlias

from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.quoting import unescape

Row: TypeAlias = tuple[int, Mapping[str, Any]]  # its line, and its values by lower-case name

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson", ".jsoneachrow")
SUFFIXES = (".tsv", ".tab", ".csv", ".parquet", *JSON_SUFFIXES)
_LINES_ABOVE_HEADER = 20
_USED = frozenset(
    {"query", "type", "is_initial_query", "current_database", "exception_code", "query_duration_ms"}
    | {"read_bytes", "settings", "settings.names", "settings.values"}
)


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_rows(path: Path) -> Iterator[Row]:
    try:
        if suffix_of(path) == ".parquet":
            yield from _parquet(path)
            return
        opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
        with opener(path, "rt", encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
            yield from _json(file) if suffix_of(path) in JSON_SUFFIXES else _delimited(file)
    except (OSError, EOFError, ValueError, RecursionError, csv.Error) as error:
        message = f"{path} is not an export of system.query_log: {error}"
        raise Error(Code.CANNOT_PARSE_TEXT, message) from None


def _parquet(path: Path) -> Iterator[Row]:
    import pyarrow.parquet as pq

    with pq.ParquetFile(path) as file:
        names = [name for name in file.schema_arrow.names if name.lower() in _USED]
        batches = file.iter_batches(batch_size=4096, columns=names) if names else ()
        rows = (row for batch in batches for row in batch.to_pylist())
        yield from enumerate(map(_checked, rows if names else [{}]), 1)


def _json(file: TextIO) -> Iterator[Row]:
    for number, line in enumerate(file, 1):
        if text := line.strip().strip("[],"):
            try:
                yield number, _checked(json.loads(text))
            except json.JSONDecodeError:
                raise ValueError(
                    f"line {number} is not one JSON object, as in JSONEachRow"
                ) from None


def _checked(row: object) -> Mapping[str, Any]:
    named = {str(k).lower(): v for k, v in row.items()} if isinstance(row, dict) else {}
    if "query" not in named:
        raise ValueError("it has no column named query")
    return named


def _delimited(file: TextIO) -> Iterator[Row]:
    top = list(islice(file, _LINES_ABOVE_HEADER))
    skipped, delimiter, is_csv = _header(top)
    lines = chain(top[skipped:], file)
    records = _csv(lines, delimiter) if is_csv else _tsv(lines)
    names = [name.strip().lower() for name in next(records)[1]]
    for number, cells in records:
        if any(map(str.strip, cells)):
            if len(cells) < len(names):
                raise ValueError(
                    f"line {skipped + number} has {len(cells)} of {len(names)} columns"
                )
            if (row := dict(zip(names, cells, strict=False)))["query"] != "String":  # WithTypes
                yield skipped + number, row


def _header(lines: list[str]) -> tuple[int, str, bool]:
    """How many lines lie above it, its delimiter, and whether fields are quoted as in CSV."""
    if lines and "\0" in lines[0]:
        raise ValueError("it is UTF-16 or not text; save it as UTF-8")
    for number, line in enumerate(lines):
        for delimiter in "\t,;|":
            cells = [cell.strip().lower() for cell in line.split(delimiter)]
            if "query" in cells or '"query"' in cells:
                is_quoted = any(f'{delimiter}"' in f"{delimiter}{each}" for each in lines[number:])
                is_csv = is_quoted or delimiter != "\t"
                return number, delimiter if len(cells) > 1 else ",", is_csv
    raise ValueError("no header names the column query; export it as TSVWithNames or CSVWithNames")


def _csv(lines: Iterator[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader, number = csv.reader(lines, delimiter=delimiter), 1
    limit = csv.field_size_limit(sys.maxsize)
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    finally:
        csv.field_size_limit(limit)


def _tsv(lines: Iterator[str]) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(lines, 1):
        cells = line.rstrip("\r\n").split("\t")
        # Maps and arrays are written as their literals, with no second round of escapes.
        yield number, [cell if cell.startswith(("{", "[")) else unescape(cell) for cell in cells]
