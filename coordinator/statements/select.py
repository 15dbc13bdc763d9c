"""SELECT: rewrite, resolve, plan, execute."""

from __future__ import annotations

from shardjoin.coordinator.compiler import Compiler
from shardjoin.coordinator.planner import plan
from shardjoin.coordinator.runner import Runner
from shardjoin.formats.result import Output, by_position
from shardjoin.plan.relation import Node
from shardjoin.rewriter.statements import SelectStatement, Show
from shardjoin.shard.batch import Batch


def select(
    statement: SelectStatement, compiler: Compiler, runner: Runner, *, streaming: bool
) -> Output:
    with statement.placed():
        if isinstance(statement, Show) and statement.database is not None:
            compiler.snapshot.catalog.require_database(statement.database)
        query = compiler.resolve(statement.ast)
    planned = plan(query.root, compiler.environment)
    totals = _totals(query.totals, compiler, runner) if query.totals else None
    streams = streaming or statement.outfile
    batches = runner.execute(planned) if streams else runner.collect(planned)
    blocks = (block for batch in batches for block in batch.cut(runner.settings.max_block_size))
    return Output(
        query.names,
        tuple(column.type for column in query.root.columns),
        (by_position(block, planned.root.columns) for block in blocks),
        totals,
    )


def _totals(node: Node, compiler: Compiler, runner: Runner) -> Batch | None:
    planned = plan(node, compiler.environment)
    batches = runner.collect(planned)
    return by_position(batches[0], planned.root.columns) if batches else None
