"""Hands a statement to its handler, with only the parts that this one needs.

Compiler      SQL to plans, on the statement's snapshot; changes nothing
Runner        runs plans; knows no SQL
Writer        writes parts and commits them
SessionState  what SET and USE change, and the temporary tables
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import BinaryIO

from shardjoin.coordinator.compiler import Compiler
from shardjoin.coordinator.dictionary_loader import DictionaryLoader
from shardjoin.coordinator.explain import explain
from shardjoin.coordinator.processes import Processes
from shardjoin.coordinator.runner import Runner
from shardjoin.coordinator.session_state import SessionState
from shardjoin.coordinator.shapes import ShapedSelect
from shardjoin.coordinator.statements import (
    alter,
    control,
    ddl,
    insert,
    optimize,
    select,
    show,
    temporary,
)
from shardjoin.coordinator.storage.transaction import Writer
from shardjoin.formats.result import Output
from shardjoin.formats.rows import IncomingRows
from shardjoin.rewriter import statements as s
from shardjoin.semantics.errors import not_implemented


@dataclass(frozen=True)
class Dispatcher:
    compiler: Compiler
    runner: Runner
    writer: Writer
    session: SessionState
    processes: Processes
    dictionaries: DictionaryLoader

    def handle(
        self,
        statement: s.Statement,
        text: str,
        data: IncomingRows | BinaryIO | None,
        *,
        streaming: bool,
    ) -> Output:
        """`data` is an INSERT's, sent apart from its text."""
        compiler, runner, writer = self.compiler, self.runner, self.writer
        match statement:
            case _ if temporary.is_changed_by(statement):
                temporary.change(statement, data, self.session, compiler, runner)
            case s.SelectStatement() | ShapedSelect():
                return select.select(statement, text, compiler, runner, streaming=streaming)
            case s.Explain():
                if statement.kind != "ANALYZE":
                    runner.only_preview("EXPLAIN")
                return explain(statement, compiler, runner)
            case s.Kill():
                return control.kill(statement, self.processes, compiler, runner)
            case s.Describe():
                runner.only_preview("DESCRIBE")
                return show.describe(statement, compiler)
            case s.ExistsTable():
                return show.exists(statement, compiler.scope)
            case s.ExistsDatabase():
                return show.exists_database(statement, compiler.scope)
            case s.ShowCreate():
                return show.show_create(statement, compiler)
            case s.ShowCreateDatabase():
                return show.show_create_database(statement, compiler.scope)
            case s.Set():
                control.set_settings(statement, self.session)
            case s.Use():
                control.use(statement, self.session, compiler.scope.catalog)
            case s.Insert():
                insert.insert(statement, data, compiler, writer)
            case (
                s.Create()
                | s.Drop()
                | s.DropFunction()
                | s.DropDatabase()
                | s.Rename()
                | s.RenameDatabase()
            ):
                ddl.change_catalog(statement, compiler, writer)
            case s.Truncate():
                ddl.truncate(statement, compiler, writer.metastore)
            case s.Alter():
                alter.alter(statement, compiler, writer)
            case s.Optimize():
                optimize.optimize(statement, compiler, writer)
            case s.System(command=command) if command.startswith("RELOAD DICTIONAR"):
                self.dictionaries.reload(statement.name)
            case s.System():
                optimize.system(statement, compiler, writer.metastore)
            case s.Other():
                raise not_implemented(statement.feature).at(*statement.place)
            case _:
                raise not_implemented(type(statement).__name__).at(*statement.place)
        return Output()
