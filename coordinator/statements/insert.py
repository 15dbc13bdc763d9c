"""INSERT."""

from __future__ import annotations

from typing import BinaryIO

from shardjoin.coordinator.compiler import Compiler
from shardjoin.coordinator.insert.rows import data_of, given_columns, selected_rows, sent_rows
from shardjoin.coordinator.insert.store import store_rows
from shardjoin.coordinator.storage.transaction import Writer
from shardjoin.formats.rows import Rows
from shardjoin.rewriter.statements import Insert


def insert(
    statement: Insert, data: Rows | BinaryIO | None, compiler: Compiler, writer: Writer
) -> None:
    table = compiler.table(statement.name)
    with statement.placed():
        local = compiler.snapshot.state.storage_of(table)
        local.require_rows("INSERT into")
        given = given_columns(table.definition, statement.columns)
        if statement.query is not None:
            rows = selected_rows(statement.query, table.definition, given, compiler)
        else:
            rows = sent_rows(
                data_of(statement, data, compiler, writer.runner),
                table.definition,
                given,
                compiler.scope,
            )
    store_rows(rows, table, local, compiler, writer)
