"""SET, USE and KILL QUERY."""

from __future__ import annotations

from sqlglot import exp

from shardjoin.coordinator.compiler import Compiler
from shardjoin.coordinator.planner import plan
from shardjoin.coordinator.processes import Processes
from shardjoin.coordinator.runner import Runner
from shardjoin.coordinator.session_state import SessionState
from shardjoin.formats.result import Output, by_position
from shardjoin.rewriter.catalog import Catalog
from shardjoin.rewriter.statements import Kill, Set, Use
from shardjoin.semantics.types import STRING, Value
from shardjoin.shard.batch import to_values
from shardjoin.shard.exchange.inbox import POLL_SECONDS

KILL_COLUMNS = ("query_id", "user", "query")


def set_settings(statement: Set, session: SessionState) -> None:
    with statement.placed():
        session.set(statement)


def use(statement: Use, session: SessionState, catalog: Catalog) -> None:
    with statement.placed():
        catalog.require_database(statement.database)
    session.database = statement.database


def kill(statement: Kill, processes: Processes, compiler: Compiler, runner: Runner) -> Output:
    rows = []
    for row in _matching(statement.condition, compiler, runner):
        assert isinstance(row[0], bytes)
        process = processes.find(row[0].decode())
        if process is None or process is runner.process:
            continue
        if statement.mode != "TEST":
            process.cancel()
        while statement.mode == "SYNC" and not process.ended.wait(POLL_SECONDS):
            runner.process.check()
        status = {"TEST": b"unknown_status", "ASYNC": b"waiting", "SYNC": b"finished"}
        rows.append((status[statement.mode], *row))
    return Output.of(("kill_status", *KILL_COLUMNS), [STRING] * 4, rows)


def _matching(condition: exp.Expr, compiler: Compiler, runner: Runner) -> list[tuple[Value, ...]]:
    select = exp.Select(
        expressions=[exp.column(name) for name in KILL_COLUMNS],
        from_=exp.From(this=exp.table_("processes", db="system")),
        where=exp.Where(this=condition),
    )
    planned = plan(compiler.resolve(select).root, compiler.environment)
    batches = (by_position(batch, planned.root.columns) for batch in runner.collect(planned))
    return [row for b in batches for row in zip(*map(to_values, b.arrays.values()), strict=True)]
