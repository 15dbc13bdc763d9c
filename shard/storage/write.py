"""The plan step that stores rows."""

from __future__ import annotations

from dataclasses import dataclass

from shardjoin.plan.node import Traits, Unary
from shardjoin.semantics.expr import Column
from shardjoin.semantics.types import STRING

WRITTEN_PART = Column("_written_part", STRING)  # as JSON


@dataclass(frozen=True, eq=False)
class Write(Unary):
    """Each site that has rows stores them as one part, and gives one row that describes it.

    The part belongs to no table until the coordinator commits it.
    """

    table: str  # for EXPLAIN
    fields: tuple[tuple[Column, str], ...]  # each column with its stored name
    transaction: str

    def _columns(self) -> tuple[Column, ...]:
        return (WRITTEN_PART,)

    @property
    def traits(self) -> Traits:
        return Traits("INSERT", [column for column, _ in self.fields], uses_order=True)
