"""DESCRIBE, EXISTS and SHOW CREATE. The other SHOW statements are SELECTs from system tables."""

from __future__ import annotations

from collections.abc import Sequence

from shardjoin.coordinator.compiler import Compiler
from shardjoin.coordinator.system_tables.tables import default_text
from shardjoin.formats.result import Output
from shardjoin.rewriter.catalog import ColumnDefinition
from shardjoin.rewriter.ddl.text import create_sql
from shardjoin.rewriter.declarations import Name
from shardjoin.rewriter.resolve import Scope
from shardjoin.rewriter.sql import quote_identifier, to_sql
from shardjoin.rewriter.statements import (
    Describe,
    ExistsDatabase,
    ExistsTable,
    ShowCreate,
    ShowCreateDatabase,
)
from shardjoin.rewriter.temporary import TEMPORARY
from shardjoin.semantics.quoting import to_bytes
from shardjoin.semantics.types import STRING, UINT8

DESCRIPTION = (
    "name",
    "type",
    "default_type",
    "default_expression",
    "comment",
    "codec_expression",
    "ttl_expression",
)


def describe(statement: Describe, compiler: Compiler) -> Output:
    if isinstance(statement.subject, Name):
        columns = compiler.definition(statement.subject).columns
    else:
        with statement.placed():
            query = compiler.resolve(statement.subject)
        named = zip(query.names, query.root.columns, strict=True)
        columns = tuple(ColumnDefinition(name, column.type) for name, column in named)
    rows = [
        (
            c.name,
            str(c.type),
            c.default_kind,
            default_text(c),
            c.comment,
            c.codec,
            to_sql(c.ttl) if c.ttl else "",
        )
        for c in columns
    ]
    return _text(DESCRIPTION, rows)


def exists(statement: ExistsTable, scope: Scope) -> Output:
    table = scope.catalog.tables.get(statement.name.qualified(scope.database))
    return _answer(bool(table and table.is_a(statement.kind)))


def exists_database(statement: ExistsDatabase, scope: Scope) -> Output:
    return _answer(statement.name in scope.catalog.databases)


def show_create(statement: ShowCreate, compiler: Compiler) -> Output:
    table = compiler.definition(statement.name)
    text = table.ddl
    if table.name.database == TEMPORARY:
        text = text.replace(f"TABLE {TEMPORARY}.", "TEMPORARY TABLE ", 1)
    elif table.target == table.name.inner:
        text = create_sql(table, compiler.scope.catalog.tables.get(table.name.inner))
    return _text(["statement"], [[text]])


def show_create_database(statement: ShowCreateDatabase, scope: Scope) -> Output:
    with statement.placed():
        scope.catalog.require_database(statement.name)
    ddl = f"CREATE DATABASE {quote_identifier(statement.name)}\nENGINE = Atomic"
    return _text(["statement"], [[ddl]])


def _text(names: Sequence[str], rows: Sequence[Sequence[str]]) -> Output:
    return Output.of(names, [STRING] * len(names), [list(map(to_bytes, row)) for row in rows])


def _answer(yes: bool) -> Output:
    return Output.of(["result"], [UINT8], [[int(yes)]])
