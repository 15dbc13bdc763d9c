"""Reads DDL as people keep it: dumps, what SHOW CREATE TABLE prints, and migrations."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from shardjoin.rewriter.catalog import Catalog, SettingValue, Table, TableName
from shardjoin.rewriter.modes.assumptions import Assumptions
from shardjoin.rewriter.modes.layout import SchemaLayout
from shardjoin.rewriter.resolve import Scope
from shardjoin.rewriter.schema.replay import replayed, scope_of, with_database
from shardjoin.rewriter.sql import StatementSource, parse, split
from shardjoin.rewriter.statements import Create, Statement
from shardjoin.rewriter.writes.trust import Executed, after_writes, bears_on_trust
from shardjoin.semantics.engines import MergeTreeEngine
from shardjoin.semantics.errors import Code, Error, near
from shardjoin.semantics.quoting import unescape

# Where dbmate, goose and sql-migrate start the part of a file that undoes it.
ROLLBACK_MARKS = ("-- migrate:down", "-- +goose down", "-- +migrate down")
_QUERY = re.compile(r"(SELECT|WITH)\b", re.IGNORECASE)  # which changes nothing
_INSERT = re.compile(r"\bINSERT\s+INTO\b", re.IGNORECASE)  # a WITH may come before it


@dataclass(frozen=True)
class Script:
    name: str
    text: str
    database: str | None = None  # those that it runs with, where they are not the command's
    settings: tuple[tuple[str, SettingValue], ...] = ()


@dataclass(frozen=True)
class Migration:
    """What one file met, and what it left."""

    database: str | None
    before: Catalog
    after: Catalog


@dataclass(frozen=True)
class Schema:
    scope: Scope
    mistakes: tuple[tuple[Script, Error], ...] = ()
    assumptions: Assumptions = field(default_factory=Assumptions)  # the user's own
    writes: tuple[Executed, ...] = ()  # the statements that may leave a table untrusted
    migrations: Mapping[str, Migration] = field(default_factory=dict)  # by their text
    given: Catalog = field(default_factory=Catalog)  # before the checked files changed it

    def scope_for(self, script: Script) -> Scope:
        """A migration sees the tables as they were in its turn.

        Those that only later files make are there too: they tell which tables are sharded.
        """
        catalog, database = self.scope.catalog, script.database
        if step := self.migrations.get(script.text):
            known = {**self.given.tables, **catalog.tables}
            later = {name: table for name, table in known.items() if name not in step.after.tables}
            catalog = replace(catalog, tables={**later, **step.before.tables})
            database = database or step.database
        return _scope_of(replace(script, database=database), replace(self.scope, catalog=catalog))

    def layout(self, scope: Scope) -> SchemaLayout:
        """`scope` is ours, as a file of queries has changed it so far."""
        return SchemaLayout(scope, self._after_writes)

    @cached_property
    def _after_writes(self) -> Assumptions:
        return after_writes(self.assumptions, self.writes, self.scope.topology)

    def stored_in(self, name: str) -> set[TableName]:
        """The local tables that someone means by `table` or `database.table`."""
        tables = self.scope.catalog.tables
        found = [table for key, table in tables.items() if name in (key.table, str(key))]
        if not found:
            known = (str(key) if "." in name else key.table for key in tables)
            raise Error(Code.UNKNOWN_TABLE, f"Table {name} is not in the schema{near(name, known)}")
        return {table.distributed.local if table.distributed else table.name for table in found}


def read_schema(scripts: Iterable[Script], scope: Scope, checked: Iterable[Script] = ()) -> Schema:
    """One bad statement does not hide the others.

    The DDL in `checked` is followed too, but its mistakes are left to the check to report.
    """
    reader = _Reader(with_database(scope.catalog, scope.database))
    for script in scripts:
        reader.read(script, scope)
    reader.retry()
    given, mistakes = _with_implied_tables(reader.catalog), tuple(reader.mistakes)
    reader.follow([script for script in checked if script.text not in reader.migrations], scope)
    scope = replace(scope, catalog=_with_implied_tables(reader.catalog))
    writes, migrations = tuple(reader.writes), reader.migrations
    return Schema(scope, mistakes, writes=writes, migrations=migrations, given=given)


def undone_by(file: Path) -> Path | None:
    """Rollbacks are golang-migrate's and Diesel's `….down.sql`, and Flyway's `U2__….sql`."""
    if re.match(r"U\d.*__", file.name):
        return file.with_name(f"V{file.name[1:]}")
    if file.stem.lower().rpartition(".")[2] == "down":
        return file.with_stem(f"{file.stem[:-4]}up")
    return None


def _scope_of(script: Script, scope: Scope) -> Scope:
    for name, value in script.settings:
        with suppress(Error):  # a server has taken it, whatever we make of it
            scope = replace(scope, settings=scope.settings.updated({name: value}, lenient=True))
    database = script.database or scope.database
    return replace(scope, catalog=with_database(scope.catalog, database), database=database)


@dataclass
class _Reader:
    catalog: Catalog
    mistakes: list[tuple[Script, Error]] = field(default_factory=list)
    writes: list[Executed] = field(default_factory=list)
    waiting: list[tuple[Script, Statement, Scope, Error]] = field(default_factory=list)
    migrations: dict[str, Migration] = field(default_factory=dict)

    def follow(self, scripts: Sequence[Script], scope: Scope) -> None:
        """A rollback is not applied. It meets what its own migration left."""
        rollbacks = {script: up for script in scripts if (up := undone_by(Path(script.name)))}
        left = {}
        for script in scripts:
            if script not in rollbacks:
                self.read(script, scope)
                left[Path(script.name)] = self.catalog
        self.retry()
        for script, up in rollbacks.items():
            met = left.get(up, self.catalog)
            self.migrations[script.text] = Migration(script.database, met, met)

    def read(self, script: Script, scope: Scope) -> None:
        scope = _scope_of(script, scope)
        before = self.catalog = with_database(self.catalog, scope.database)
        for source in statements_in(script.text):
            if _QUERY.match(source.script, source.start) and not _INSERT.search(source.text):
                continue
            try:
                statement = parse(source, scope.settings)
            except Error as error:
                self.mistakes.append((script, error))
            else:
                scope = self._apply(script, statement, scope)
        self.migrations[script.text] = Migration(script.database, before, self.catalog)

    def retry(self) -> None:
        """A dump lists tables by name, so one may come before those that it is made from."""
        count = len(self.waiting) + 1
        while len(self.waiting) < count:
            waiting, self.waiting, count = self.waiting, [], len(self.waiting)
            for script, statement, scope, _ in waiting:
                self._apply(script, statement, scope)
        self.mistakes += [(script, error) for script, _, _, error in self.waiting]
        self.waiting = []

    def _apply(self, script: Script, statement: Statement, scope: Scope) -> Scope:
        try:
            scope = replayed(statement, replace(scope, catalog=self.catalog))
        except Error as error:
            error.at(*statement.place)
            is_early = error.code in (Code.UNKNOWN_TABLE, Code.UNKNOWN_DATABASE)
            if is_early and isinstance(statement, Create):
                self.waiting.append((script, statement, scope, error))
            else:
                self.mistakes.append((script, error))
            return scope
        if bears_on_trust(statement):
            met = replace(scope_of(statement, scope), catalog=self.catalog)
            self.writes.append(Executed(statement, met, scope.catalog))
        self.catalog = scope.catalog
        return scope


def statements_in(text: str) -> Iterator[StatementSource]:
    lines = text.removeprefix("\ufeff").split("\n")
    end = next((n for n, x in enumerate(lines) if x.lower().startswith(ROLLBACK_MARKS)), None)
    for source in split("\n".join(map(_unescaped, lines[:end]))):
        # SHOW CREATE TABLE ends its statement with no semicolon.
        starts, at = [source.start], source.start
        while (at := source.script.find("\nCREATE ", at, source.end) + 1) > 0:
            starts.append(at)
        parts = [source.part(*stretch) for stretch in pairwise([*starts, source.end])]
        is_whole = len(parts) == 1 or (not all(map(_parses, parts)) and _parses(source))
        yield from [source] if is_whole else parts


def _unescaped(line: str) -> str:
    """In TabSeparated, the client's format for a pipe, a statement is one line of escapes."""
    is_escaped = line.startswith("CREATE ") and "\\" in line.partition("'")[0]
    return unescape(line).replace("\n", " ") if is_escaped else line


def _parses(source: StatementSource) -> bool:
    try:
        parse(source)
    except Error:
        return False
    return True


def _with_implied_tables(catalog: Catalog) -> Catalog:
    """A Distributed table tells enough of a local table that the schema leaves out."""
    implied = {
        table.distributed.local: Table(table.distributed.local, table.columns, MergeTreeEngine())
        for table in catalog.tables.values()
        if table.distributed and table.distributed.local not in catalog.tables
    }
    catalog = with_database(catalog, *(name.database for name in implied))
    return replace(catalog, tables={**catalog.tables, **implied})
