"""One client's settings and database, and the way in for its statements."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import BinaryIO

from shardjoin.coordinator.compiler import Compiler
from shardjoin.coordinator.coordinator import Coordinator
from shardjoin.coordinator.dictionary_loader import DictionaryLoader
from shardjoin.coordinator.planner import ConstantFolder
from shardjoin.coordinator.processes import Delivery, Process
from shardjoin.coordinator.readonly import changed_settings, require_allowed
from shardjoin.coordinator.runner import Runner
from shardjoin.coordinator.session_state import SessionState
from shardjoin.coordinator.statements.dispatch import Dispatcher
from shardjoin.coordinator.statements.temporary import is_changed_by
from shardjoin.coordinator.storage.transaction import Writer
from shardjoin.coordinator.system_tables.view import ServerView
from shardjoin.coordinator.temporary import TemporaryTable
from shardjoin.formats.files import Files
from shardjoin.formats.result import Output
from shardjoin.formats.rows import IncomingRows
from shardjoin.rewriter.resolve import Scope
from shardjoin.rewriter.sql import StatementSource, parse
from shardjoin.rewriter.statements import Create, Statement
from shardjoin.rewriter.temporary import qualify_temporary, with_temporary
from shardjoin.semantics.errors import Code, Error, not_implemented
from shardjoin.semantics.settings import Settings


class EngineSession:
    """Several threads may use one. A statement keeps the settings that it started with."""

    def __init__(self, coordinator: Coordinator, state: SessionState) -> None:
        self.coordinator = coordinator
        self.state = state

    def execute(
        self,
        source: StatementSource | str,
        settings: Mapping[str, object] | None = None,
        parameters: Mapping[str, object] | None = None,
        query_id: str | None = None,
        data: IncomingRows | BinaryIO | None = None,
        *,
        streaming: bool = True,
        database: str | None = None,
        on_start: Callable[[Process], None] | None = None,
        tables: Sequence[TemporaryTable] = (),
    ) -> Output:
        """The statement ends when its batches are used up, closed or dropped.

        Not `streaming`, a SELECT finishes first, so it can always start again if a node is lost.
        `database` and the external `tables` hold for this statement only. `on_start` gets the
        handle that cancels it.
        """
        text, state = source if isinstance(source, str) else source.text, self.state
        process = self.coordinator.processes.start(
            query_id or str(uuid.uuid4()), text, state.user, database or state.database
        )
        with process.working():
            if on_start:
                on_start(process)
            self._open_folder(create=False)
            if database:
                with self.coordinator.metastore.snapshot() as snapshot:
                    snapshot.catalog.require_database(database)
            bound = {**state.parameters, **(parameters or {})}
            applied = changed_settings(state.settings, settings or {})
            temporary = {**state.temporary, **{t.definition.name.table: t for t in tables}}
            read = parse if temporary else self.coordinator.shapes.parse  # whose trees are shared
            statement = qualify_temporary(read(source, applied, bound), temporary)
            with statement.placed():
                applied = changed_settings(applied, statement.settings, statement)
                require_allowed(statement, applied)
            if applied.max_execution_time:
                process.limit_time(applied.max_execution_time)
            if statement.outfile and statement.outfile.and_stdout:
                raise not_implemented("INTO OUTFILE … AND STDOUT").at(*statement.place)
            self._open_folder(create=isinstance(statement, Create) and not is_changed_by(statement))
            dispatcher = self.dispatcher(process, applied, bound, temporary)
            output = dispatcher.handle(statement, text, data, streaming=streaming)
            return self._delivered(output, statement, process, applied)

    def dispatcher(
        self,
        process: Process,
        settings: Settings,
        parameters: Mapping[str, object],
        temporary: Mapping[str, TemporaryTable] | None = None,
    ) -> Dispatcher:
        """The parts that one statement works with, on a snapshot that lasts as long as it does."""
        coordinator, state = self.coordinator, self.state
        snapshot = process.resources.enter_context(coordinator.metastore.snapshot())
        topology, processes = coordinator.topology, coordinator.processes
        temporary = temporary or {}
        scope = Scope(
            with_temporary(snapshot.catalog, (table.definition for table in temporary.values())),
            topology,
            process.record.database,
            settings,
            parameters,
            fold=ConstantFolder(settings),
            describe_file=partial(state.files.describe, settings=settings),
            host=state.initiator[0],
            user=state.user,
            query_id=process.query_id,
        )
        server = ServerView(
            snapshot, topology, coordinator.runtime.health, processes, state, settings
        )
        runner = Runner(coordinator.scheduler, process, settings)
        compiler = Compiler(
            snapshot,
            scope,
            state.initiator,
            state.files,
            server,
            runner.collect,
            coordinator.plans,
            temporary=temporary,
            is_attached=state.is_attached,
        )
        loader = DictionaryLoader(coordinator.dictionaries, compiler, coordinator.settings)
        scope = replace(scope, load_dictionary=loader.get)
        scope = replace(scope, evaluate=replace(compiler, scope=scope).evaluate)
        writer = Writer(coordinator.metastore, runner, scope)
        return Dispatcher(replace(compiler, scope=scope), runner, writer, state, processes, loader)

    def _open_folder(self, *, create: bool) -> None:
        """With no tables, only CREATE can store anything. A folder may bring another layout."""
        self.coordinator.open_folder(create=create)
        if self.state.initiator not in (sites := self.coordinator.topology.sites):
            self.state.initiator = sites[0]

    def _delivered(
        self, output: Output, statement: Statement, process: Process, settings: Settings
    ) -> Output:
        """Saved to its file, or tied to the statement's life."""
        zone = settings.session_timezone
        output = replace(output, zone=zone, stats=process.stats, query_id=process.query_id)
        if file := statement.outfile:
            self.state.files.save(
                output,
                file.path,
                statement.format,
                settings,
                mode=file.mode,
                compression=file.compression,
            )
            output = Output(stats=process.stats, query_id=process.query_id)
        if not output.names:
            process.end()
            return output
        batches = Delivery(output.batches, process)
        return replace(output, batches=batches, format=statement.format, settings=settings)


def open_session(
    coordinator: Coordinator,
    files: Files,
    settings: Mapping[str, object] | None = None,
    shard: int | None = None,
) -> EngineSession:
    """`shard` counts from 1. A plain table that the session names is that shard's."""
    sites, is_attached, shard = (
        coordinator.topology.sites,
        shard is not None,
        1 if shard is None else shard,
    )
    if not isinstance(shard, int) or not 1 <= shard <= len(sites):
        message = f"There is no shard {shard!r}: they are numbered 1 to {len(sites)}"
        raise Error(Code.BAD_ARGUMENTS, message)
    applied = changed_settings(coordinator.settings, settings or {})
    return EngineSession(
        coordinator, SessionState(applied, sites[shard - 1], files, is_attached=is_attached)
    )
