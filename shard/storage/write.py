"""The plan step that stores rows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from shardjoin.plan.node import Traits, Unary
from shardjoin.semantics.expr import Column, Expr, columns_in
from shardjoin.semantics.types import STRING

WRITTEN_PART = Column("_written_part", STRING)  # as JSON
NEVER = (1 << 63) - 1  # the `expiry` of a row that no TTL will change


@dataclass(frozen=True, eq=False)
class Write(Unary):
    """Each site stores each run of rows with one `partition` as a part, and gives a row that
    describes it. The part belongs to no table until the coordinator commits it."""

    table: str  # for EXPLAIN
    fields: tuple[tuple[Column, str], ...]  # each column with its stored name
    transaction: str
    codecs: Mapping[str, str] = field(default_factory=dict)  # by stored name
    partition: tuple[Column, ...] = ()
    most_partitions: int = 0  # for each million rows; 0: any number
    expiry: Expr | None = None  # an Int64: when a TTL will next change the row
    end: Expr | None = None  # and when it will remove it

    def _columns(self) -> tuple[Column, ...]:
        return (WRITTEN_PART,)

    @property
    def traits(self) -> Traits:
        timing = (c for moment in (self.expiry, self.end) if moment for c in columns_in(moment))
        reads = (*(column for column, _ in self.fields), *self.partition, *timing)
        return Traits("INSERT", reads, uses_order=True)
