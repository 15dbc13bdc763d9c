"""SELECT: rewrite, resolve, plan, execute."""

from __future__ import annotations

from shardjoin.coordinator.explain import explain
from shardjoin.coordinator.planner import plan
from shardjoin.coordinator.run import StatementRun
from shardjoin.coordinator.statements.dispatch import handle, placed
from shardjoin.formats.result import Output, by_position
from shardjoin.plan.relation import Node
from shardjoin.rewriter.statements import Explain, SelectStatement, Show
from shardjoin.shard.batch import Batch

handle.register(Explain, explain)


@handle.register
def _select(statement: SelectStatement, run: StatementRun) -> Output:
    with placed(statement):
        if isinstance(statement, Show) and statement.database is not None:
            run.snapshot.catalog.require_database(statement.database)
        query = run.resolve(statement.ast)
    planned = plan(query.root, run.environment)
    totals = _totals(query.totals, run) if query.totals else None
    streams = run.streaming or statement.outfile
    batches = run.execute(planned) if streams else run.collect(planned)
    blocks = (block for batch in batches for block in batch.cut(run.settings.max_block_size))
    return Output(
        query.names,
        tuple(column.type for column in query.root.columns),
        (by_position(block, planned.root.columns) for block in blocks),
        totals,
    )


def _totals(node: Node, run: StatementRun) -> Batch | None:
    planned = plan(node, run.environment)
    batches = run.collect(planned)
    return by_position(batches[0], planned.root.columns) if batches else None
