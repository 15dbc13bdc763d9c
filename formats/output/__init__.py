"""Writers. Each turns a statement's output into a stream of bytes, a batch at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from shardjoin.formats.native.write import write_native
from shardjoin.formats.output import columnar, json, lines, pretty, vertical
from shardjoin.formats.registry import Format, find_format
from shardjoin.formats.result import Output
from shardjoin.semantics.settings import Settings

_WRITERS: dict[str, Callable[[Output, Format], Iterator[bytes]]] = {
    "TabSeparated": lines.write_tsv,
    "TabSeparatedRaw": lines.write_tsv,
    "Values": lines.write_values,
    "Markdown": lines.write_markdown,
    "JSONEachRow": json.write_objects,
    "JSONCompactEachRow": json.write_arrays,
    "JSON": json.write_document,
    "JSONCompact": json.write_document,
    "Pretty": pretty.write_pretty,
    "PrettyCompact": pretty.write_pretty,
    "Vertical": vertical.write_vertical,
    "Parquet": columnar.write_columnar,
    "Arrow": columnar.write_columnar,
    "ArrowStream": columnar.write_columnar,
    "Native": write_native,
}


def write(format_name: str, output: Output, settings: Settings | None = None) -> Iterator[bytes]:
    """An unknown format is refused at once. A statement with no result gives no bytes."""
    format = find_format(format_name)
    if format.family == "Null" or not output.names:
        return _discard(output)
    if format.family == "CSV":
        delimiter = (settings or Settings()).format_csv_delimiter
        return filter(None, lines.write_csv(output, format, delimiter.encode()))
    return filter(None, _WRITERS[format.family](output, format))


def _discard(output: Output) -> Iterator[bytes]:
    for _ in output.batches:
        yield from ()
