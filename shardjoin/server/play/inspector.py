"""What the page asks of a backend, besides running statements."""

from __future__ import annotations

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol, TypeAlias

from shardjoin.rewriter.catalog import TableName
from shardjoin.rewriter.check.statement import StatementReview
from shardjoin.rewriter.sql import quote_identifier
from shardjoin.server.backend import RunningStatement
from shardjoin.server.play.text import StatementText

Data: TypeAlias = dict[str, object]  # sent as JSON


@dataclass(frozen=True)
class SessionView:
    """What SET and USE have left."""

    mode: str
    release: str
    database: str | None  # None: the user's default one


class Inspector(Protocol):
    """Made for one request."""

    is_gateway: bool

    def overview(self) -> Data:
        """The tables that the user may see, the shards, and the releases to choose from."""
        ...

    def session(self) -> SessionView: ...

    def release_for(self, sql: str) -> str:
        """The one whose behaviour the statement gets, by the request and its own SETTINGS."""
        ...

    def review(self, sql: str, mode: str) -> AbstractContextManager[StatementReview | None]:
        """By the rows stored now: a key that some went past is not trusted. None if no need."""
        ...

    def may_skip_silently(self, text: StatementText) -> bool:
        """Whether the statement lets a server leave out a shard, which it would not tell."""
        ...

    def edited_sql(self, statement: RunningStatement) -> str:
        """What a gateway forwarded in its place, if anything."""
        ...


def table_entry(name: TableName, engine: str, columns: list[list[str]]) -> Data:
    database, table = map(quote_identifier, name)
    return {
        "database": name.database,
        "name": table,
        "fullName": f"{database}.{table}",
        "engine": engine,
        "columns": columns,
    }
