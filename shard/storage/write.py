"""The plan step that stores rows."""

from __future__ import annotations

from dataclasses import dataclass

from semantics.expr import Column
from semantics.relation import Unary
from semantics.types import STRING, UINT32

WRITTEN_SITE = Column("_written_site", UINT32)  # a position in `Write.sites`
WRITTEN_PART = Column("_written_part", STRING.or_null())  # as JSON; NULL if there were no rows


@dataclass(frozen=True, eq=False)
class Write(Unary):
    """Each site stores its rows as one part, and gives one row that describes it.

    The part belongs to no table until the coordinator commits it.
    """

    table: str  # for EXPLAIN
    fields: tuple[tuple[Column, str], ...]  # each column with its stored name
    transaction: str
    sites: tuple[tuple[str, ...], ...]

    def _columns(self) -> tuple[Column, ...]:
        return (WRITTEN_SITE, WRITTEN_PART)
