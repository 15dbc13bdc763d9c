"""The rows of a statement: all at once, or as they come."""

from __future__ import annotations

import html
import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import pyarrow as pa

from shardjoin.formats import arrow, python
from shardjoin.formats.output import write
from shardjoin.formats.result import Output
from shardjoin.formats.stats import Stats
from shardjoin.semantics.wording import counted
from shardjoin.shard.batch import Batch

if TYPE_CHECKING:
    import pandas as pd

SHOWN_ROWS = 50


class _ResultRows:
    def __init__(self, output: Output) -> None:
        self._output = output

    @property
    def columns(self) -> list[str]:
        return list(self._output.names)

    @property
    def types(self) -> list[str]:
        """ClickHouse's names for them."""
        return [str(type_) for type_ in self._output.types]

    @property
    def stats(self) -> Stats:
        return self._output.stats

    @property
    def query_id(self) -> str:
        return self._output.query_id

    @property
    def totals(self) -> tuple[Any, ...] | None:
        """The row of WITH TOTALS."""
        totals = self._output.totals
        return self._python_rows(totals)[0] if totals else None

    def _python_rows(self, batch: Batch) -> list[tuple[Any, ...]]:
        return python.python_rows(batch, self._output.types, self._output.zone)


class Result(_ResultRows):
    """A finished statement. One with no result has no columns."""

    def __init__(self, output: Output) -> None:
        super().__init__(output)
        self._batches = list(output.batches)
        warn_of_skipped_shards(self.stats)

    def rows(self) -> list[tuple[Any, ...]]:
        return [row for batch in self._batches for row in self._python_rows(batch)]

    def to_arrow(self) -> pa.Table:
        output = self._output
        return arrow.export_table(self._batches, output.names, output.types, output.zone)

    def to_pandas(self) -> pd.DataFrame:
        output = self._output
        return python.to_pandas(self._batches, output.names, output.types, output.zone)

    def format(self, name: str | None = None) -> bytes:
        """The rows in a format of ClickHouse's: by default the statement's, else TSV."""
        output = replace(self._output, batches=iter(self._batches))
        return b"".join(write(name or output.format or "TSV", output))

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def __repr__(self) -> str:
        columns = ", ".join(self.columns) or "no columns"
        return f"<Result of {counted(self._count(), 'row')}: {columns}>"

    def _repr_html_(self) -> str:
        rows: list[tuple[Any, ...]] = []
        for batch in self._batches:
            rows += self._python_rows(batch.slice(0, SHOWN_ROWS - len(rows)))
            if len(rows) == SHOWN_ROWS:
                break
        count = self._count()
        caption = counted(count, "row") + f", of which the first {len(rows)}" * (len(rows) < count)
        head = _html_row("th", self.columns) + _html_row("th", self.types)
        body = "".join(_html_row("td", row) for row in rows)
        foot = f"<tfoot>{_html_row('td', self.totals)}</tfoot>" if self.totals else ""
        return (
            f"<table><caption>{caption}</caption>"
            f"<thead>{head}</thead><tbody>{body}</tbody>{foot}</table>"
        )

    def _count(self) -> int:
        return sum(batch.rows for batch in self._batches)


class Stream(_ResultRows, Iterator[pa.RecordBatch]):
    """A running statement's rows, to be read once. Closing or dropping it stops the statement."""

    def __next__(self) -> pa.RecordBatch:
        output = self._output
        if (batch := next(output.batches, None)) is None:
            warn_of_skipped_shards(self.stats)
            raise StopIteration
        return arrow.export(batch, output.names, output.types, output.zone)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Any thread may call this. One that is reading gets QUERY_WAS_CANCELLED."""
        self._output.close()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        output = self._output
        schema = arrow.export_table([], output.names, output.types, output.zone).schema
        return pa.RecordBatchReader.from_batches(schema, self).__arrow_c_stream__(requested_schema)


def warn_of_skipped_shards(stats: Stats) -> None:
    """Not through `logging`, which is silent by default: an incomplete answer must be seen."""
    for shard in stats.shards_skipped:
        print(f"Warning: the result lacks the rows of {shard}, which is down", file=sys.stderr)


def _html_row(tag: str, values: Any) -> str:
    texts = ("NULL" if value is None else html.escape(str(value)) for value in values)
    return f"<tr>{''.join(f'<{tag}>{text}</{tag}>' for text in texts)}</tr>"
