"""What the statements about tables share: a table's name, ON CLUSTER and COMMENT."""

from __future__ import annotations

from shardjoin.rewriter.declarations import Name
from shardjoin.rewriter.sql.grammar.cursor import STRINGS, TokenCursor
from shardjoin.rewriter.statements import Other


def qualified_name(cursor: TokenCursor) -> Name:
    place, first = cursor.here(), cursor.name()
    return Name(first, cursor.name(), place) if cursor.take(".") else Name(None, first, place)


def on_cluster(cursor: TokenCursor) -> str | None:
    return cursor.name_or_string() if cursor.take("ON", "CLUSTER") else None


def comment(cursor: TokenCursor) -> str:
    return cursor.string() if cursor.kind(1) in STRINGS and cursor.take("COMMENT") else ""


def unsupported(cursor: TokenCursor, feature: str) -> Other:
    """The rest of the statement is not read."""
    cursor.rewind(len(cursor.tokens))
    return Other(feature)
