"""Finding the table that a statement names."""

from __future__ import annotations

from shardjoin.coordinator.run import StatementRun
from shardjoin.coordinator.storage.state import StoredTable
from shardjoin.rewriter.statements import Name
from shardjoin.semantics.errors import Error


def named_table(name: Name, run: StatementRun) -> StoredTable:
    try:
        return run.snapshot.state.table(name.qualified(run.database))
    except Error as error:
        error.at(*name.place)
        raise
