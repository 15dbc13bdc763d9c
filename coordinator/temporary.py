"""The rows of temporary and external tables, which the coordinator holds in its memory."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from shardjoin.rewriter.catalog import ColumnDefinition, Table, TableName
from shardjoin.rewriter.ddl.text import with_ddl
from shardjoin.rewriter.temporary import TEMPORARY
from shardjoin.semantics.engines import PlainEngine
from shardjoin.semantics.types import DataType
from shardjoin.shard.batch import Batch


@dataclass(frozen=True)
class TemporaryTable:
    definition: Table
    batches: tuple[Batch, ...] = ()  # their arrays go by the names of the columns

    @classmethod
    def external(
        cls, name: str, header: Sequence[tuple[str, DataType]], batches: Iterable[Batch]
    ) -> TemporaryTable:
        """One that a client sends with a statement, and that lasts as long as it does."""
        columns = tuple(ColumnDefinition(column, type_) for column, type_ in header)
        table = Table(TableName(TEMPORARY, name), columns, PlainEngine())
        return cls(with_ddl(table), tuple(batches))

    @property
    def rows(self) -> int:
        return sum(batch.rows for batch in self.batches)
