"""INSERT."""

from __future__ import annotations

from shardjoin.coordinator.insert.rows import given_columns, selected_rows, sent_rows
from shardjoin.coordinator.insert.store import store_rows
from shardjoin.coordinator.run import StatementRun
from shardjoin.coordinator.statements.dispatch import handle, placed
from shardjoin.coordinator.statements.tables import named_table
from shardjoin.formats.result import Output
from shardjoin.rewriter.statements import Insert


@handle.register
def _insert(statement: Insert, run: StatementRun) -> Output:
    table = named_table(statement.name, run)
    with placed(statement):
        local = run.snapshot.state.storage_of(table)
        local.require_rows("INSERT into")
        given = given_columns(table.definition, statement.columns)
        if statement.query is not None:
            rows = selected_rows(statement.query, table.definition, given, run)
        else:
            rows = sent_rows(statement, table.definition, given, run)
    store_rows(rows, table, local, run)
    return Output()
