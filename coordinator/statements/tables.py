"""Finding the table that a statement names."""

from __future__ import annotations

from coordinator.run import StatementRun
from coordinator.storage.state import StoredTable
from rewriter.statements import Name
from semantics.errors import Error


def named_table(name: Name, run: StatementRun) -> StoredTable:
    try:
        return run.snapshot.state.table(name.qualified(run.database))
    except Error as error:
        error.at(*name.place)
        raise
