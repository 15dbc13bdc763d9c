"""Runs a recursive CTE: one plan for each round, until a round gives no rows.

The rounds run as their rows are read, so a LIMIT above ends a recursion that has no end.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from shardjoin.plan.node import Node
from shardjoin.rewriter.resolve import RecursiveTable
from shardjoin.semantics.errors import Code, Error
from shardjoin.shard.batch import Batch

# Runs a query in which the working table has these rows.
Round = Callable[[Node, Sequence[Batch]], list[Batch]]


def rounds(table: RecursiveTable, run: Round) -> Iterator[Batch]:
    """The rows, under the names of the table's columns."""
    query, done = table.seed, 0
    working: list[Batch] = []
    while working := [_named(batch, query, table) for batch in run(query, working) if batch.rows]:
        if done >= table.most_rounds:
            message = (
                f"The recursive CTE {table.name.table} goes deeper than "
                f"max_recursive_cte_evaluation_depth = {table.most_rounds}"
            )
            raise Error(Code.TOO_DEEP_RECURSION, message)
        yield from working
        query, done = table.step, done + 1


def _named(batch: Batch, query: Node, table: RecursiveTable) -> Batch:
    pairs = zip(table.columns, query.columns, strict=True)
    return Batch({declared.name: batch[column] for declared, column in pairs}, batch.rows)
