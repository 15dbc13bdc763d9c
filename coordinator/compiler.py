"""Takes a statement's SQL to plans, all on one snapshot of the tables. It changes nothing."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from sqlglot import exp

from shardjoin.coordinator import system_tables
from shardjoin.coordinator.planner import Environment, Plan, plan
from shardjoin.coordinator.planner.cache import PlanCache
from shardjoin.coordinator.planner.sources import CoordinatorRows, StoredParts
from shardjoin.coordinator.recursion import rounds
from shardjoin.coordinator.storage.snapshot import Snapshot
from shardjoin.coordinator.storage.table import StoredTable
from shardjoin.coordinator.system_tables import ServerView
from shardjoin.formats.files import Files
from shardjoin.formats.rows import complete_rows
from shardjoin.plan.node import Node
from shardjoin.plan.resolved import FileScan, Query, Scan
from shardjoin.plan.source import Source
from shardjoin.plan.topology import Site
from shardjoin.rewriter.declarations import Name
from shardjoin.rewriter.modes import rewritten
from shardjoin.rewriter.resolve import RecursiveTable, Scope, WorkingTable, resolve
from shardjoin.semantics.errors import Error
from shardjoin.semantics.expr import Column
from shardjoin.shard.batch import Batch
from shardjoin.shard.dictionary import DictionaryRows


@dataclass(frozen=True)
class Compiler:
    snapshot: Snapshot
    scope: Scope
    initiator: Site
    files: Files
    server: ServerView  # what the system tables show
    collect: Callable[[Plan], list[Batch]]
    plans: PlanCache
    working: Mapping[int, Sequence[Batch]] = field(default_factory=dict)  # by a WorkingTable's id

    @property
    def environment(self) -> Environment:
        return Environment(self.scope.settings, self.initiator, self._source)

    def resolve(self, ast: exp.Expr) -> Query:
        return resolve(rewritten(ast, self.scope), self.scope)

    def plan(self, query: Query) -> Plan:
        return self.plans.plan(query, self.environment, self.snapshot.state)

    def table(self, name: Name) -> StoredTable:
        try:
            return self.snapshot.state.table(name.qualified(self.scope.database))
        except Error as error:
            error.at(*name.place)
            raise

    def _source(self, scan: Scan | FileScan) -> Source:
        if isinstance(scan, FileScan):
            return CoordinatorRows(scan.path, partial(self._file_rows, scan))
        table, name = scan.table, scan.table.name.table
        if isinstance(table, RecursiveTable):
            return CoordinatorRows(name, partial(rounds, table, partial(self._round, table)))
        if isinstance(table, WorkingTable):
            batches = self.working[id(table)]
            return CoordinatorRows(name, partial(iter, batches), sum(b.rows for b in batches))
        if table.dictionary and self.scope.load_dictionary:
            loaded = self.scope.load_dictionary(self.snapshot.catalog.table(table.name))
            assert isinstance(loaded, DictionaryRows)
            return CoordinatorRows(name, partial(iter, [loaded.rows]), loaded.rows.rows)
        if rows := system_tables.rows(scan, self.server):
            return CoordinatorRows(str(scan.table.name), rows)
        return StoredParts(scan, self.snapshot.catalog, self.snapshot.stored)

    def _round(self, table: RecursiveTable, query: Node, working: Sequence[Batch]) -> list[Batch]:
        inside = replace(self, working={**self.working, id(table.working): working})
        return self.collect(plan(query, inside.environment))

    def _file_rows(self, scan: FileScan) -> Iterator[Batch]:
        settings = self.scope.settings
        rows = self.files.scan(scan.path, scan.format, settings, scan.header)
        wanted = [Column(name, column.type) for column, name in scan.fields]
        return complete_rows(rows, wanted, {}, settings.session_timezone)
