"""From the text of one statement to its value."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from itertools import islice

from sqlglot import exp

from shardjoin.rewriter.declarations import ColumnDeclaration
from shardjoin.rewriter.sql.grammar.columns import column_declaration
from shardjoin.rewriter.sql.grammar.statements import cursor_over, whole_expression, whole_statement
from shardjoin.rewriter.sql.source import StatementSource, data_after, sources
from shardjoin.rewriter.sql.values import read_rows
from shardjoin.rewriter.statements import Insert, Statement
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.quoting import to_bytes
from shardjoin.semantics.settings import Settings


def parse(
    source: StatementSource | str,
    settings: Settings | None = None,
    parameters: Mapping[str, object] | None = None,
) -> Statement:
    """`parameters` gives the names for `{name:Identifier}`; values are bound in resolution."""
    source = _only_statement(source) if isinstance(source, str) else source
    try:
        _check_size(source, (settings or Settings()).max_query_size)
        statement = whole_statement(cursor_over(source, parameters or {}))
        if isinstance(statement, Insert) and source.data_start is not None:
            return _with_data(statement, source, source.data_start, parameters or {})
    except Error as error:
        raise error.at(source.line, source.column) from None
    return statement


def parse_expression(text: str) -> exp.Expr:
    return whole_expression(cursor_over(StatementSource(text, 0, len(text)), {}))


def parse_columns(text: str) -> list[ColumnDeclaration]:
    """A structure as table functions take it: `id UInt64, name String`."""
    cursor = cursor_over(StatementSource(text, 0, len(text)), {})
    columns = cursor.listed(column_declaration)
    cursor.expect_end()
    return columns


def _only_statement(text: str) -> StatementSource:
    found = list(islice(sources(text, data_to_end=True), 2))
    if not found:
        raise Error(Code.SYNTAX_ERROR, "Empty query", 1, 1)
    if len(found) > 1:
        message = "Syntax error: several statements where one was expected; run them as a script"
        raise Error(Code.SYNTAX_ERROR, message, found[1].line, found[1].column)
    return found[0]


def _check_size(source: StatementSource, limit: int) -> None:
    size = len(to_bytes(source.text))
    if limit and size > limit:
        message = f"Max query size exceeded: {size} bytes, and max_query_size is {limit}"
        raise Error(Code.SYNTAX_ERROR, message)


def _with_data(
    insert: Insert, source: StatementSource, start: int, parameters: Mapping[str, object]
) -> Insert:
    if (insert.format or "").upper() == "VALUES":
        rows = list(read_rows(source.part(start, source.end), parameters))
        if not rows:
            return insert
        cells = [row.cells for row in rows]
        return replace(
            insert, rows=cells, row_place=lambda n: source.place(rows[n].start), format=None
        )
    return replace(insert, data=data_after(source.script, start, source.end) or None)
