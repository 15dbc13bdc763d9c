"""One client's settings and database, and the way in for its statements."""

from __future__ import annotations

import threading
import uuid
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, BinaryIO

from shardjoin.coordinator.processes import Process
from shardjoin.coordinator.readonly import changed_settings, require_allowed
from shardjoin.coordinator.run import StatementRun
from shardjoin.coordinator.statements import handle
from shardjoin.coordinator.statements.dispatch import placed
from shardjoin.formats.files import Files
from shardjoin.formats.result import Output
from shardjoin.formats.rows import Rows
from shardjoin.plan.physical import Site
from shardjoin.rewriter.sql import Source, parse
from shardjoin.rewriter.statements import Set, Statement
from shardjoin.semantics.errors import not_implemented
from shardjoin.semantics.settings import Settings
from shardjoin.shard.batch import Batch

if TYPE_CHECKING:
    from shardjoin.coordinator.coordinator import Coordinator

PARAMETER_PREFIX = "param_"


class Session:
    """Several threads may use one. A statement keeps the settings that it started with."""

    def __init__(
        self, coordinator: Coordinator, settings: Settings, initiator: Site, files: Files
    ) -> None:
        self.coordinator = coordinator
        self.settings = settings
        self.initiator = initiator
        self.files = files
        self.database = "default"
        self.user = "default"
        self._parameters: Mapping[str, object] = {}
        self._lock = threading.Lock()

    def execute(
        self,
        source: Source | str,
        settings: Mapping[str, object] | None = None,
        parameters: Mapping[str, object] | None = None,
        query_id: str | None = None,
        data: Rows | BinaryIO | None = None,
        *,
        streaming: bool = True,
        database: str | None = None,
        on_start: Callable[[Process], None] | None = None,
    ) -> Output:
        """The statement ends when its batches are used up, closed or dropped.

        Not `streaming`, a SELECT finishes first, so it can always start again if a node is lost.
        `database` holds for this statement only. `on_start` gets the handle that cancels it.
        """
        text = source if isinstance(source, str) else source.text
        query_id = query_id or str(uuid.uuid4())
        current = database or self.database
        process = self.coordinator.processes.start(query_id, text, self.user, current)
        with process.working():
            if on_start:
                on_start(process)
            if database:
                self._require_database(database)
            bound = {**self._parameters, **(parameters or {})}
            applied = changed_settings(self.settings, settings or {})
            statement = parse(source, applied, bound)
            with placed(statement):
                applied = changed_settings(applied, statement.settings, statement)
                require_allowed(statement, applied)
            if applied.max_execution_time:
                process.limit_time(applied.max_execution_time)
            run = StatementRun(self, process, applied, current, bound, data, streaming)
            return self._output(statement, run)

    def set(self, statement: Set) -> None:
        """Change settings, and with `param_name` the value of a query parameter."""
        changes = statement.changes
        parameters = {
            name.removeprefix(PARAMETER_PREFIX): value
            for name, value in changes.items()
            if name.startswith(PARAMETER_PREFIX)
        }
        settings = {n: value for n, value in changes.items() if not n.startswith(PARAMETER_PREFIX)}
        with self._lock:
            self.settings = changed_settings(self.settings, settings, statement)
            self._parameters = {**self._parameters, **parameters}

    def use(self, database: str) -> None:
        self._require_database(database)
        self.database = database

    def _require_database(self, database: str) -> None:
        with self.coordinator.metastore.snapshot() as snapshot:
            snapshot.catalog.require_database(database)

    def _output(self, statement: Statement, run: StatementRun) -> Output:
        process = run.process
        if statement.outfile and statement.outfile.and_stdout:
            raise not_implemented("INTO OUTFILE … AND STDOUT").at(*statement.place)
        output = handle(statement, run)
        zone = run.settings.session_timezone
        output = replace(output, zone=zone, stats=process.stats, query_id=process.query_id)
        if file := statement.outfile:
            self.files.save(
                output,
                file.path,
                statement.format,
                run.settings,
                mode=file.mode,
                compression=file.compression,
            )
            output = Output(stats=process.stats, query_id=process.query_id)
        if not output.names:
            process.end()
            return output
        batches = _Batches(output.batches, process)
        return replace(output, batches=batches, format=statement.format, settings=run.settings)


class _Batches(Iterator[Batch]):
    """The client's hold on a running statement. Letting go of it cancels the statement."""

    def __init__(self, batches: Iterator[Batch], process: Process) -> None:
        self._batches = batches
        self._process = process
        self._finished = False

    def __next__(self) -> Batch:
        if not self._finished:
            with self._process.working():
                if (batch := next(self._batches, None)) is not None:
                    return batch
                self._finished = True
                self._process.end()
        raise StopIteration

    def close(self) -> None:
        self._process.close()

    def __del__(self) -> None:
        self._process.cancel()
