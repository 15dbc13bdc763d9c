"""SELECT: rewrite, resolve, plan, execute."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import chain, islice

from shardjoin.coordinator.compiler import Compiler
from shardjoin.coordinator.explain.trees import profile
from shardjoin.coordinator.planner import Plan
from shardjoin.coordinator.runner import Runner
from shardjoin.coordinator.shapes import ShapedSelect
from shardjoin.coordinator.statements.before_limit import rows_before_limit
from shardjoin.formats.result import Output, by_position
from shardjoin.plan.logical import IS_TOTALS
from shardjoin.plan.resolved import Query
from shardjoin.rewriter.statements import SelectStatement, Show
from shardjoin.semantics.errors import Code, Error
from shardjoin.shard.batch import Batch


def select(
    statement: SelectStatement | ShapedSelect,
    text: str,
    compiler: Compiler,
    runner: Runner,
    *,
    streaming: bool,
) -> Output:
    with statement.placed():
        if isinstance(statement, Show) and statement.database is not None:
            compiler.snapshot.catalog.require_database(statement.database)
        compiled = compiler.select(statement, text)
    streams = streaming or statement.outfile is not None
    return result_of(compiled.query, compiled.plan, runner, streams=streams)


def result_of(query: Query, planned: Plan, runner: Runner, *, streams: bool) -> Output:
    columns = query.root.columns
    batches = runner.execute(planned) if streams else iter(runner.collect(planned))
    totals, batches = _without_totals(batches) if query.totals else (None, batches)
    if runner.settings.max_result_rows and runner.settings.result_overflow_mode == "throw":
        batches = _counted(batches, runner.settings.max_result_rows)
        batches = batches if streams else iter(list(batches))
    blocks = (block for batch in batches for block in batch.cut(runner.settings.max_block_size))
    return Output(
        query.names,
        tuple(column.type for column in columns),
        (by_position(block, columns) for block in blocks),
        totals and by_position(totals, columns),
        profile=partial(profile, planned.root, runner.steps),
        rows_before_limit=rows_before_limit(query.root, planned.root, runner.steps),
    )


def _without_totals(batches: Iterator[Batch]) -> tuple[Batch | None, Iterator[Batch]]:
    """The totals come first, in a batch of their own."""
    first = list(islice(batches, 1))
    if first and first[0][IS_TOTALS][0].as_py():
        return first[0], batches
    return None, chain(first, batches)


def _counted(batches: Iterator[Batch], limit: int) -> Iterator[Batch]:
    rows = 0
    for batch in batches:
        if (rows := rows + batch.rows) > limit:
            message = f"Limit for result exceeded: it has more rows than max_result_rows, {limit}"
            raise Error(Code.TOO_MANY_ROWS_OR_BYTES, message)
        yield batch
