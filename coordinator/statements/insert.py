"""INSERT."""

from __future__ import annotations

from coordinator.insert.rows import given_columns, selected_rows, sent_rows
from coordinator.insert.store import store_rows
from coordinator.output import Output
from coordinator.run import StatementRun
from coordinator.statements.dispatch import handle, placed
from coordinator.statements.tables import named_table
from rewriter.statements import Insert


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
