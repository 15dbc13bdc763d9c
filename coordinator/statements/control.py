"""SET, USE and KILL QUERY."""

from __future__ import annotations

from sqlglot import exp

from shardjoin.coordinator.planner import plan
from shardjoin.coordinator.run import StatementRun
from shardjoin.coordinator.statements.dispatch import handle, placed
from shardjoin.formats.result import Output, by_position
from shardjoin.rewriter.statements import Kill, Set, Use
from shardjoin.semantics.types import STRING, Value
from shardjoin.shard.batch import to_values
from shardjoin.shard.exchange.inbox import POLL_SECONDS

KILL_COLUMNS = ("query_id", "user", "query")


@handle.register
def _set(statement: Set, run: StatementRun) -> Output:
    with placed(statement):
        run.session.set(statement)
    return Output()


@handle.register
def _use(statement: Use, run: StatementRun) -> Output:
    with placed(statement):
        run.session.use(statement.database)
    return Output()


@handle.register
def _kill(statement: Kill, run: StatementRun) -> Output:
    rows = []
    for row in _matching(statement.condition, run):
        assert isinstance(row[0], bytes)
        process = run.coordinator.processes.find(row[0].decode())
        if process is None or process is run.process:
            continue
        if statement.mode != "TEST":
            process.cancel()
        while statement.mode == "SYNC" and not process.ended.wait(POLL_SECONDS):
            run.process.check()
        status = {"TEST": b"unknown_status", "ASYNC": b"waiting", "SYNC": b"finished"}
        rows.append((status[statement.mode], *row))
    return Output.of(("kill_status", *KILL_COLUMNS), [STRING] * 4, rows)


def _matching(condition: exp.Expr, run: StatementRun) -> list[tuple[Value, ...]]:
    select = exp.Select(
        expressions=[exp.column(name) for name in KILL_COLUMNS],
        from_=exp.From(this=exp.table_("processes", db="system")),
        where=exp.Where(this=condition),
    )
    planned = plan(run.resolve(select).root, run.environment)
    batches = (by_position(batch, planned.root.columns) for batch in run.collect(planned))
    return [row for b in batches for row in zip(*map(to_values, b.arrays.values()), strict=True)]
