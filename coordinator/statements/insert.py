"""INSERT."""

from __future__ import annotations

from dataclasses import replace
from typing import BinaryIO

from shardjoin.coordinator.compiler import Compiler
from shardjoin.coordinator.insert.insertion import store_rows
from shardjoin.coordinator.insert.rows import (
    given_columns,
    statement_rows,
)
from shardjoin.coordinator.storage.transaction import Writer
from shardjoin.formats.rows import IncomingRows
from shardjoin.rewriter.statements import Insert
from shardjoin.semantics.engines import NullEngine


def insert(
    statement: Insert, data: IncomingRows | BinaryIO | None, compiler: Compiler, writer: Writer
) -> None:
    state, named = compiler.snapshot.state, compiler.table(statement.name).definition
    with statement.placed():
        table = state.table(state.catalog.behind(named.name))
        if table.definition is not named:  # a materialized view or a Buffer has its own columns
            statement = replace(statement, columns=tuple(given_columns(named, statement.columns)))
        if not isinstance((local := state.storage_of(table)).definition.engine, NullEngine):
            local.require_rows("INSERT into")
        rows = statement_rows(statement, data, table.definition, compiler, writer.runner)
    store_rows(rows, table, compiler, writer)
