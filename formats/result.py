"""What a statement gives back."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from shardjoin.formats.stats import Stats
from shardjoin.semantics.expr import Column
from shardjoin.semantics.settings import Settings
from shardjoin.semantics.types import DataType, Value
from shardjoin.shard.batch import Batch, to_array


@dataclass(frozen=True)
class Output:
    """Rows to be read once, keyed by position: "0", "1"… With no names, there is no result."""

    names: tuple[str, ...] = ()
    types: tuple[DataType, ...] = ()
    batches: Iterator[Batch] = field(default_factory=lambda: iter(()))
    totals: Batch | None = None
    zone: str = "UTC"
    format: str | None = None  # the one that the statement named
    settings: Settings = field(default_factory=Settings)  # the statement's: some bear on formats
    stats: Stats = field(default_factory=Stats)
    query_id: str = ""
    # Of a SELECT that our engine runs: its plan as data, with what each step has done so far.
    profile: Callable[[], dict[str, object]] | None = None
    rows_before_limit: Callable[[], int] | None = None  # at least; once all the rows are read
    declared: tuple[DataType, ...] = ()  # for headers, where values were made text beforehand

    @property
    def header_rows(self) -> tuple[tuple[str, ...], tuple[DataType, ...]]:
        return self.names, self.declared or self.types

    @classmethod
    def of(
        cls, names: Sequence[str], types: Sequence[DataType], rows: Sequence[Sequence[Value]]
    ) -> Output:
        arrays = {
            str(i): to_array([row[i] for row in rows], type_) for i, type_ in enumerate(types)
        }
        return cls(tuple(names), tuple(types), iter([Batch(arrays, len(rows))] if rows else []))

    def close(self) -> None:
        """Give up the rows not yet read, and stop the work on them."""
        if close := getattr(self.batches, "close", None):
            close()


def by_position(batch: Batch, columns: Iterable[Column]) -> Batch:
    return Batch({str(i): batch[column] for i, column in enumerate(columns)}, batch.rows)
