"""Takes a statement's SQL to plans, all on one snapshot of the tables. It changes nothing."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from sqlglot import exp

from shardjoin.coordinator import system_tables
from shardjoin.coordinator.planner import Environment, Plan, plan, plan_query
from shardjoin.coordinator.planner.cache import Compiled, PlanCache, key_of
from shardjoin.coordinator.planner.sources import CoordinatorRows, StoredParts
from shardjoin.coordinator.recursion import rounds
from shardjoin.coordinator.shapes import Shape, ShapedSelect
from shardjoin.coordinator.storage.snapshot import Snapshot
from shardjoin.coordinator.storage.state import State
from shardjoin.coordinator.storage.table import StoredTable
from shardjoin.coordinator.system_tables import ServerView
from shardjoin.coordinator.temporary import TemporaryTable
from shardjoin.formats.files import Files
from shardjoin.formats.rows import complete_rows
from shardjoin.plan.node import Node
from shardjoin.plan.relation import Project, Values
from shardjoin.plan.resolved import FileScan, Query, Scan
from shardjoin.plan.source import Source
from shardjoin.plan.topology import Site
from shardjoin.rewriter.catalog import Table, TableName
from shardjoin.rewriter.declarations import Name
from shardjoin.rewriter.modes import rewritten
from shardjoin.rewriter.resolve import RecursiveTable, Scope, WorkingTable, resolve
from shardjoin.rewriter.resolve.templates import NotReusableError, bind, resolve_template, values_of
from shardjoin.rewriter.statements import SelectStatement
from shardjoin.rewriter.temporary import TEMPORARY, with_temporary
from shardjoin.semantics.errors import Error
from shardjoin.semantics.expr import Column, Expr, Literal
from shardjoin.semantics.types import UINT8
from shardjoin.shard.batch import Batch, to_values
from shardjoin.shard.dictionary import DictionaryRows


@dataclass(frozen=True)
class Compiler:
    snapshot: Snapshot
    scope: Scope
    initiator: Site
    files: Files
    server: ServerView  # what the system tables show
    collect: Callable[[Plan], list[Batch]]
    cache: PlanCache
    working: Mapping[int, Sequence[Batch]] = field(default_factory=dict)  # by a WorkingTable's id
    temporary: Mapping[str, TemporaryTable] = field(default_factory=dict)
    is_attached: bool = False  # to its shard, by the caller and on purpose

    @property
    def environment(self) -> Environment:
        return Environment(self.scope.settings, self.initiator, self._source)

    def resolve(self, ast: exp.Expr) -> Query:
        return resolve(rewritten(ast, self.scope), replace(self.scope, evaluate=self.evaluate))

    def select(self, statement: SelectStatement | ShapedSelect, text: str) -> Compiled:
        """A whole SELECT statement, whose text is `text`."""
        tables, volatile = self.snapshot.state, list[str]()
        key = None if self.temporary else key_of(text, self.scope, self.initiator)
        if key and (known := self.cache.plans.get(key, tables)):
            return known
        made = self._from_template(statement) if isinstance(statement, ShapedSelect) else None
        if made is None:
            ast = (statement.as_written if isinstance(statement, ShapedSelect) else statement).ast
            scope = replace(self.scope, evaluate=self.evaluate, note_volatile=volatile.append)
            query = resolve(rewritten(ast, scope), scope)
            made = Compiled(query, plan_query(query, self.environment))
        if key and not volatile and made.can_be_kept:
            self.cache.plans.put(key, made, tables)
        return made

    def _from_template(self, select: ShapedSelect) -> Compiled | None:
        """None on any error too: only the text as it was written can tell its place."""
        with suppress(Error, NotReusableError):
            values = values_of(select.constants, self.scope)
            if template := self._template(select.shape, values):
                query = bind(template, values, self.scope)
                return Compiled(query, plan_query(query, self.environment))
        return None

    def _template(self, shape: Shape, samples: Sequence[Expr]) -> Query | None:
        scope, catalog = self.scope, self.snapshot.catalog
        if scope.parameters:
            fixed = {
                n: value for n, value in scope.parameters.items() if n in shape.fixed_parameters
            }
            scope = replace(scope, parameters=fixed)
        if not (key := key_of(shape, scope, self.initiator)):
            return None
        if (template := self.cache.templates.get(key, catalog)) is None:
            try:
                template = resolve_template(rewritten(shape.blanked, scope), samples, scope)
            except (Error, NotReusableError):
                template = False
            self.cache.templates.put(key, template, catalog)
        return template if isinstance(template, Query) else None

    def evaluate(self, expr: Expr) -> Literal:
        """Of an expression that reads no column. Its subqueries are run."""
        column = Column("#constant", expr.type)
        root = Project(Values((Column("#one", UINT8),), ((0,),)), ((column, expr),))
        row = Batch.concat(self.collect(plan(root, self.environment)))
        return Literal(to_values(row[column])[0], expr.type)

    def table(self, name: Name) -> StoredTable:
        try:
            return self.snapshot.state.table(name.qualified(self.scope.database))
        except Error as error:
            error.at(*name.place)
            raise

    def definition(self, name: Name) -> Table:
        """A temporary table's too."""
        try:
            return self.scope.catalog.table(name.qualified(self.scope.database))
        except Error as error:
            raise error.at(*name.place) from None

    def seeing(self, state: State) -> Compiler:
        """On a state that the statement is making."""
        catalog = with_temporary(state.catalog, (t.definition for t in self.temporary.values()))
        scope = replace(self.scope, catalog=catalog)
        return replace(self, snapshot=self.snapshot.showing(state), scope=scope)

    def on(self, site: Site) -> Compiler:
        """As if that shard had been given the statement."""
        return replace(self, initiator=site, scope=replace(self.scope, host=site[0]))

    @property
    def covers_shards(self) -> bool:
        """Whether a write reads a sharded local table on every shard, so a copy loses no row."""
        return self.scope.settings.distributed_product_mode == "auto" and not self.is_attached

    def across_shards(self, query: exp.Expr, *always: TableName) -> Compiler:
        """For the SELECT of a write. The tables named are read on every shard in any case."""
        tables = (t for t in query.find_all(exp.Table) if not t.find_ancestor(exp.Join))
        copied = {TableName(table.db or self.scope.database, table.name) for table in tables}
        whole = _WholeTables(
            self.snapshot.state, self.initiator, self.covers_shards, copied, always
        )
        return replace(self, scope=replace(self.scope, whole=whole))

    def _source(self, scan: Scan | FileScan) -> Source:
        if isinstance(scan, FileScan):
            return CoordinatorRows(scan.path, partial(self._file_rows, scan))
        table, name = scan.table, scan.table.name.table
        if isinstance(table, RecursiveTable):
            return CoordinatorRows(name, partial(rounds, table, partial(self._round, table)))
        if isinstance(table, WorkingTable):
            batches = self.working[id(table)]
            return CoordinatorRows(name, partial(iter, batches), sum(b.rows for b in batches))
        if table.name.database == TEMPORARY:
            own = self.temporary[name]
            return CoordinatorRows(name, partial(iter, own.batches), own.rows)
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


@dataclass(frozen=True)
class _WholeTables(Container[TableName]):
    """The plain tables of which a write would miss rows if it read one shard.

    A table may have lost its Distributed table to a RENAME, so having one is not the only sign.
    With no sign, one that is only joined is taken for a lookup of which each shard has a copy.
    """

    state: State
    initiator: Site
    is_on: bool
    copied: Container[TableName]
    always: Container[TableName]

    def __contains__(self, name: object) -> bool:
        table = self.state.tables.get(name) if self.is_on and isinstance(name, TableName) else None
        if table is None or len(table.parts_on(self.initiator)) == len(table.parts):
            return name in self.always
        return (
            name in self.always
            or name in self.copied
            or self.state.catalog.is_shard_table(table.definition.name)
            or any(stored.placement for stored in table.parts.values())
        )
