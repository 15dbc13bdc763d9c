"""What stands between the brackets of CREATE TABLE: columns, indexes, projections, constraints."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from sqlglot import exp

from shardjoin.rewriter.catalog import Constraint, Element, SkipIndex, TableProjection
from shardjoin.rewriter.declarations import ColumnDeclaration
from shardjoin.rewriter.sql.grammar.cursor import TokenCursor
from shardjoin.rewriter.sql.grammar.operators import expression, subquery
from shardjoin.rewriter.sql.grammar.verbatim import (
    bracketed_text,
    text_since,
    text_until,
    type_text,
)
from shardjoin.rewriter.sql.nodes import bare

_DEFAULT_KINDS = ("DEFAULT", "MATERIALIZED", "ALIAS", "EPHEMERAL")
_ENDS = (",", "AFTER", "FIRST", "SETTINGS", "PRIMARY", "COMMENT", "CODEC", "TTL")
_NO_TYPE = frozenset((*_DEFAULT_KINDS, *_ENDS, "REMOVE", "MODIFY", "RESET", "ADD", "STATISTICS"))
ELEMENTS: dict[str, type[Element]] = {
    "INDEX": SkipIndex,
    "PROJECTION": TableProjection,
    "CONSTRAINT": Constraint,
}


@dataclass
class ColumnList:
    columns: list[ColumnDeclaration] = field(default_factory=list)
    elements: list[Element] = field(default_factory=list)
    primary_key: list[exp.Expr] = field(default_factory=list)


def column_list(cursor: TokenCursor) -> ColumnList:
    """It is empty if no bracket opens one here."""
    found = ColumnList()
    if cursor.word() == "(" and not cursor.sees_query():
        cursor.bracketed(lambda cursor: _item(cursor, found))
    return found


def _item(cursor: TokenCursor, found: ColumnList) -> None:
    if cursor.take("PRIMARY", "KEY"):
        key = bare(expression(cursor))
        found.primary_key += key.expressions if isinstance(key, exp.Tuple) else [key]
    elif cursor.take("FOREIGN", "KEY"):  # which ClickHouse reads and forgets
        text_until(cursor, (",",))
    elif _sees_element(cursor):
        found.elements.append(element(cursor, cursor.expect_one(ELEMENTS)))
    else:
        found.columns.append(column_declaration(cursor))
        if cursor.take("PRIMARY", "KEY"):
            found.primary_key.append(exp.column(found.columns[-1].name, quoted=True))


def _sees_element(cursor: TokenCursor) -> bool:
    """A column may be called `index`, `projection` or `constraint`."""
    if cursor.word() == "INDEX":
        first = cursor.index
        text_until(cursor, (",", "TYPE"))
        has_type = cursor.word() == "TYPE"
        cursor.rewind(first)
        return has_type
    if cursor.word() == "PROJECTION":
        return cursor.sees_subquery(2) or cursor.word(2) == "INDEX"
    return cursor.word() == "CONSTRAINT" and cursor.word(2) in ("CHECK", "ASSUME")


def element(cursor: TokenCursor, word: str) -> Element:
    """What follows INDEX, PROJECTION or CONSTRAINT."""
    name = cursor.name()
    if word == "INDEX":
        return skip_index(cursor, name)
    if word == "CONSTRAINT":
        is_checked = cursor.expect_one(("CHECK", "ASSUME")) == "CHECK"
        return Constraint(name, expression(cursor), is_checked)
    first = cursor.index
    if cursor.word() == "(":
        subquery(cursor)
    text_until(cursor, (",", "AFTER", "FIRST", "SETTINGS"))
    if cursor.words[cursor.index - 1] == "WITH" and cursor.take("SETTINGS"):
        bracketed_text(cursor)
    return TableProjection(name, text_since(cursor, first))


def skip_index(cursor: TokenCursor, name: str) -> SkipIndex:
    indexed = expression(cursor)
    cursor.expect("TYPE")
    index = SkipIndex(name, indexed, type_text(cursor))
    if not cursor.take("GRANULARITY"):
        return index
    if not (cursor.word().isdecimal() and len(cursor.word()) < 20):
        cursor.fail("a number of granules")
    return replace(index, granularity=int(cursor.expect_one((cursor.word(),))))


def column_declaration(cursor: TokenCursor) -> ColumnDeclaration:
    place, name = cursor.here(), cursor.dotted_name()
    if cursor.word() == "TYPE" and cursor.sees_name(1):
        cursor.advance()  # as ALTER COLUMN says it
    has_type = cursor.sees_name() and cursor.word() not in _NO_TYPE
    column = ColumnDeclaration(name, type_text(cursor) if has_type else None, place=place)
    while cursor.word() not in (",", ")") and (changed := _column_property(cursor, column)):
        column = changed
    return column


def _column_property(cursor: TokenCursor, column: ColumnDeclaration) -> ColumnDeclaration | None:
    if kind := cursor.take_one(_DEFAULT_KINDS):
        is_bare = kind == "EPHEMERAL" and (cursor.at_end or cursor.word() in (*_ENDS, ")"))
        return replace(column, default_kind=kind, default=None if is_bare else expression(cursor))
    if column.type and cursor.take("NULL"):
        return replace(column, type=f"Nullable({column.type})")
    if cursor.take("NOT", "NULL"):
        if (column.type or "").startswith("Nullable("):
            raise cursor.error(f"Syntax error: column {column.name} is Nullable and NOT NULL")
        return column
    if cursor.take("COMMENT"):
        return replace(column, comment=cursor.string())
    if cursor.take("CODEC"):
        return replace(column, codec=bracketed_text(cursor))
    if cursor.take("TTL"):
        return replace(column, ttl=expression(cursor))
    if cursor.word() in ("STATISTICS", "SETTINGS") and cursor.word(1) == "(":
        cursor.advance()
        bracketed_text(cursor)  # these only tune how ClickHouse stores the column
        return column
    return None
