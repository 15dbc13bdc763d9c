"""DESCRIBE, EXISTS and SHOW CREATE. The other SHOW statements are SELECTs from system tables."""

from __future__ import annotations

from collections.abc import Sequence

from shardjoin.coordinator.run import StatementRun
from shardjoin.coordinator.statements.dispatch import handle, placed
from shardjoin.coordinator.statements.tables import named_table
from shardjoin.coordinator.system_tables.schema import default_text
from shardjoin.formats.result import Output
from shardjoin.rewriter.catalog import ColumnDefinition
from shardjoin.rewriter.sql import quote_identifier
from shardjoin.rewriter.statements import (
    Describe,
    Exists,
    ExistsDatabase,
    Name,
    ShowCreate,
    ShowCreateDatabase,
)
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


@handle.register
def _describe(statement: Describe, run: StatementRun) -> Output:
    if isinstance(statement.subject, Name):
        columns = named_table(statement.subject, run).definition.columns
    else:
        with placed(statement):
            query = run.resolve(statement.subject)
        named = zip(query.names, query.root.columns, strict=True)
        columns = tuple(ColumnDefinition(name, column.type) for name, column in named)
    rows = [
        (c.name, str(c.type), c.default_kind, default_text(c), c.comment, c.codec, "")
        for c in columns
    ]
    return _text(DESCRIPTION, rows)


@handle.register
def _exists(statement: Exists, run: StatementRun) -> Output:
    table = run.snapshot.catalog.tables.get(statement.name.qualified(run.database))
    kinds = ("TABLE", table.engine.upper()) if table else ()
    return _answer(statement.kind in kinds)


@handle.register
def _exists_database(statement: ExistsDatabase, run: StatementRun) -> Output:
    return _answer(statement.name in run.snapshot.catalog.databases)


@handle.register
def _show_create(statement: ShowCreate, run: StatementRun) -> Output:
    return _text(["statement"], [[named_table(statement.name, run).definition.ddl]])


@handle.register
def _show_create_database(statement: ShowCreateDatabase, run: StatementRun) -> Output:
    with placed(statement):
        run.snapshot.catalog.require_database(statement.name)
    ddl = f"CREATE DATABASE {quote_identifier(statement.name)}\nENGINE = Atomic"
    return _text(["statement"], [[ddl]])


def _text(names: Sequence[str], rows: Sequence[Sequence[str]]) -> Output:
    return Output.of(names, [STRING] * len(names), [list(map(to_bytes, row)) for row in rows])


def _answer(yes: bool) -> Output:
    return Output.of(["result"], [UINT8], [[int(yes)]])
