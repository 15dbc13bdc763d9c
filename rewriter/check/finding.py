"""What `check` reports."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum

from shardjoin.rewriter.catalog import TableName
from shardjoin.semantics.errors import Error


class Kind(StrEnum):
    """The names are public: comments, scripts and dashboards rely on them."""

    REFUSED = "refused"
    MAY_LOSE_ROWS = "may-lose-rows"
    REPEATS_ROWS = "repeats-rows"
    UNCHECKED = "unchecked"
    READS_EVERY_SHARD = "reads-every-shard"
    COULD_BE_LOCAL = "could-be-local"
    ASSUMES_COPIES = "assumes-copies"

    @property
    def is_warning(self) -> bool:
        return self in (Kind.READS_EVERY_SHARD, Kind.COULD_BE_LOCAL, Kind.ASSUMES_COPIES)


@dataclass(frozen=True)
class Finding:
    kind: Kind
    line: int
    column: int
    length: int  # of what is underlined
    reason: str
    remedy: str
    trusts: tuple[TableName, ...] = ()  # the remedy is right only if their keys placed their rows

    @classmethod
    def unchecked(cls, error: Error) -> Finding:
        reason = f"{error.message} ({error.name})"
        remedy = "correct the statement or the schema, or check it yourself and silence this"
        return cls(Kind.UNCHECKED, error.line or 1, error.column or 1, 1, reason, remedy)
