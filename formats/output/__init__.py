"""Writers. Each turns a statement's output into a stream of bytes, a batch at a time.

Clients parse what ClickHouse would have sent, so the bytes must be its own. A Python call for each
value would cost more than most queries, so the text formats spell a whole column at once (cells.py)
and then join the columns into lines.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

from shardjoin.formats.native.write import write_native
from shardjoin.formats.output import columnar, json_rows, lines, pretty, vertical
from shardjoin.formats.output.times import with_times_as_text
from shardjoin.formats.registry import Format, find_format
from shardjoin.formats.result import Output
from shardjoin.formats.row_binary.write import write_row_binary
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.types import DataType, Kind
from shardjoin.shard.functions.text.writing import PADDED

_WRITERS: dict[str, Callable[[Output, Format], Iterator[bytes]]] = {
    "TabSeparated": lines.write_tsv,
    "TabSeparatedRaw": lines.write_tsv,
    "TSKV": lines.write_tskv,
    "Values": lines.write_values,
    "Markdown": lines.write_markdown,
    "JSONEachRow": json_rows.write_lines,
    "JSONCompactEachRow": json_rows.write_lines,
    "JSONWithProgress": json_rows.write_events,
    "JSONObjectEachRow": json_rows.write_named_rows,
    "JSONColumns": json_rows.write_columns,
    "JSON": json_rows.write_document,
    "CSV": lines.write_csv,
    "RowBinary": write_row_binary,
    "Pretty": pretty.write_pretty,
    "PrettyCompact": pretty.write_pretty,
    "Vertical": vertical.write_vertical,
    "Parquet": columnar.write_columnar,
    "Arrow": columnar.write_columnar,
    "ArrowStream": columnar.write_columnar,
}


def write(format_name: str, output: Output, revision: int = 0) -> Iterator[bytes]:
    """An unknown format is refused at once. A statement with no result gives no bytes.

    `revision` is that of the native protocol, whose blocks a client may ask of Native.
    """
    format = find_format(format_name)
    if format.family == "Null" or not output.names:
        return _discard(output)
    if not format.is_written:
        raise Error(Code.UNKNOWN_FORMAT, f"Format {format.name} is for input only")
    if format.family == "Native":
        return write_native(output, revision)
    if output.settings.output_format_decimal_trailing_zeros and not format.is_binary:
        padded = tuple(map(_with_padded_decimals, output.types))
        output = replace(output, types=padded, declared=output.types)
    if (style := output.settings.date_time_output_format) != "simple" and not format.is_binary:
        output = with_times_as_text(output, style)
    return filter(None, _WRITERS[format.family](output, format))


def _with_padded_decimals(type_: DataType) -> DataType:
    if type_.kind is Kind.DECIMAL:
        return replace(type_, label=PADDED)
    return replace(type_, elements=tuple(map(_with_padded_decimals, type_.elements)))


def _discard(output: Output) -> Iterator[bytes]:
    for _ in output.batches:
        yield from ()
