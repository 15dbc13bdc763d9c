"""What `check` reports."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from sqlglot import exp

from shardjoin.rewriter.catalog import TableName
from shardjoin.rewriter.modes.changes import Link
from shardjoin.semantics.errors import Error
from shardjoin.semantics.releases import Span


class FindingKind(StrEnum):
    """The names are public: comments, scripts and dashboards rely on them."""

    REFUSED = "refused"
    MAY_LOSE_ROWS = "may-lose-rows"
    REPEATS_ROWS = "repeats-rows"
    UNMERGED_ROWS = "unmerged-rows"
    MISPLACES_ROWS = "misplaces-rows"
    UNCHECKED = "unchecked"
    READS_EVERY_SHARD = "reads-every-shard"
    COULD_BE_LOCAL = "could-be-local"
    ASSUMES_COPIES = "assumes-copies"

    @property
    def is_warning(self) -> bool:
        return self in (
            FindingKind.READS_EVERY_SHARD,
            FindingKind.COULD_BE_LOCAL,
            FindingKind.ASSUMES_COPIES,
        )


@dataclass(frozen=True)
class Fault:
    """What goes wrong, as a place in a query's tree. A `Finding` puts it in the user's text."""

    kind: FindingKind
    link: Link
    node: exp.Expr  # the table at fault, or else the JOIN
    reason: str
    remedy: str = ""  # none: whatever the fix does about the link
    releases: tuple[Span, ...] = ()  # none: all that were asked about


@dataclass(frozen=True)
class Finding:
    kind: FindingKind
    line: int
    column: int
    length: int  # of what is underlined
    reason: str
    remedy: str
    trusts: tuple[TableName, ...] = ()  # the remedy is right only if their keys placed their rows
    releases: str = ""  # on which it goes wrong, if not on all that were asked about

    def on(self, spans: Sequence[Span]) -> Finding:
        releases = " and ".join(map(str, spans))
        reason = f"on ClickHouse {releases}, {self.reason}"
        return replace(self, reason=reason, releases=releases) if spans else self

    @classmethod
    def unchecked(cls, error: Error) -> Finding:
        reason = f"{error.message} ({error.name})"
        remedy = "correct the statement or the schema, or check it yourself and silence this"
        return cls(FindingKind.UNCHECKED, error.line or 1, error.column or 1, 1, reason, remedy)
