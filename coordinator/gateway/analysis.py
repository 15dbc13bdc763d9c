"""What the rewriter makes of a statement. It contacts nobody, so its answers are kept."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeAlias

from sqlglot import exp

from shardjoin.coordinator.gateway.column_names import with_names_spelled_out
from shardjoin.plan.topology import ShardMap
from shardjoin.rewriter.catalog import Table, TableName
from shardjoin.rewriter.check.exact import ExactForm, KnownCluster, exact_form
from shardjoin.rewriter.modes.expansion import VIEW_TEXT, expanded, table_named, tables_behind
from shardjoin.rewriter.modes.syntax import descendants
from shardjoin.rewriter.modes.visitors import link_at
from shardjoin.rewriter.resolve import Escaped, Scope
from shardjoin.rewriter.schema import queries_in, replayed
from shardjoin.rewriter.sql import parse, qualified_name, quote_identifier, to_sql
from shardjoin.semantics.cancellation import checkpoint
from shardjoin.semantics.engines import MergeTreeEngine, Merging
from shardjoin.semantics.errors import Error
from shardjoin.semantics.recursion import deep_recursion
from shardjoin.shard.failure import as_error
from shardjoin.upstream.survey import Survey

Side: TypeAlias = tuple[exp.Expr, frozenset[TableName]]  # with the tables that it reads

_KEPT = 256
_LONGEST_KEPT = 1 << 14


class NotAnalysed(Exception):
    """Its text says why, and quotes nothing: neither the statement nor the catalog."""


@dataclass(frozen=True, eq=False)
class Analysis:
    """Anything here may raise `NotAnalysed`."""

    sql: str
    scope: Scope
    temporary: frozenset[TableName]
    _forms: dict[object, ExactForm] = field(default_factory=dict)
    _sides: dict[str, list[Side]] = field(default_factory=dict)

    def form(
        self, placed: frozenset[TableName], *, in_views: bool = True, on_initiator: bool = False
    ) -> ExactForm:
        if (key := (placed, in_views, on_initiator)) not in self._forms:
            with _analysing():
                cluster = KnownCluster(self.scope, placed, in_views)
                form = exact_form(self.sql, cluster, on_initiator=on_initiator)
                if form.sql != self.sql and self._named != self.sql:
                    form = exact_form(self._named, cluster, on_initiator=on_initiator)
                self._forms[key] = form
        return self._forms[key]

    @cached_property
    def qualifies_joined_columns(self) -> bool:
        with _analysing():
            nodes = (node for tree in self._trees(self.sql) for node in descendants(tree))
            selects = (n.parent_select for n in nodes if isinstance(n, exp.Column) and n.table)
            return any(select and select.args.get("joins") for select in selects)

    @cached_property
    def tables(self) -> frozenset[TableName]:
        """The stored ones that it reads, through views too."""
        return frozenset(table.name for table in self._read if not table.view) - self.temporary

    @cached_property
    def views(self) -> frozenset[tuple[TableName, str]]:
        """Those that it reads, through others too. One with parameters comes with its call."""
        with _analysing():
            nodes = (node for tree in self._trees(self.sql) for node in descendants(tree))
            uses = ((n, table_named(n, self.scope)) for n in nodes if VIEW_TEXT in n.meta)
            return frozenset((view.name, _call(node, view.name)) for node, view in uses if view)

    @cached_property
    def names_a_part(self) -> bool:
        """Whether it reads a table that a Distributed table points at."""
        return any(map(self.scope.catalog.is_shard_table, self.tables))

    @cached_property
    def local_tables(self) -> frozenset[TableName]:
        return frozenset(t.distributed.local for t in self._distributed if t.distributed)

    @cached_property
    def clusters(self) -> list[ShardMap]:
        with _analysing():
            targets = filter(None, (table.distributed for table in self._read))
            return [self.scope.topology.cluster(target.cluster) for target in targets]

    @cached_property
    def keyed(self) -> frozenset[TableName]:
        return frozenset(table.name for table in self._distributed if table.sharding_key)

    @cached_property
    def worth_verifying(self) -> frozenset[TableName]:
        """Those on whose placement a join would rely, and those that FINAL may merge."""
        hoped = self.form(self.keyed)
        if hoped == self.form(frozenset()):
            return frozenset()
        merging = {table.name for table in self._distributed if self._merges(table)}
        return self.keyed & (hoped.relies_on | merging) or self.keyed

    def broadcast_sides(self, sql: str) -> list[Side]:
        """The right sides of the GLOBAL joins and INs in one of its forms."""
        if sql not in self._sides:
            with _analysing():
                nodes = (node for tree in self._trees(sql) for node in descendants(tree))
                sides = (link.right for link in map(link_at, nodes) if link and link.is_global)
                self._sides[sql] = [
                    (side, self.tables & {table.name for table in self._tables_in(side)})
                    for side in sides
                ]
        return self._sides[sql]

    @cached_property
    def _named(self) -> str:
        return with_names_spelled_out(self.sql, self.scope)

    @cached_property
    def _read(self) -> list[Table]:
        with _analysing():
            return [table for tree in self._trees(self.sql) for table in self._tables_in(tree)]

    @cached_property
    def _distributed(self) -> list[Table]:
        """With those over the local tables that it names."""
        over = self.scope.catalog.distributors
        owners = (owner for table in self._read for owner in over.get(table.name, ()))
        return [table for table in (*self._read, *owners) if table.distributed]

    def _trees(self, sql: str) -> list[exp.Expr]:
        statement = parse(sql, self.scope.settings, self.scope.parameters)
        return [expanded(query, self.scope) for query in queries_in(statement)]

    def _tables_in(self, tree: exp.Expr) -> Iterator[Table]:
        """cluster() stands for the table that it names."""
        catalog = self.scope.catalog
        for named in filter(None, (table_named(n, self.scope) for n in (tree, *descendants(tree)))):
            for table in tables_behind(named, self.scope):
                if catalog.tables.get(table.name) is table:
                    yield table
                elif table.distributed and table.distributed.local in catalog.tables:
                    yield catalog.tables[table.distributed.local]

    def _merges(self, table: Table) -> bool:
        local = table.distributed and self.scope.catalog.tables.get(table.distributed.local)
        engine = local.engine if local else None
        return not isinstance(engine, MergeTreeEngine) or engine.merging is not Merging.KEEP_ALL


class Analyst:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: OrderedDict[object, Analysis] = OrderedDict()

    def analysis(
        self,
        sql: str,
        survey: Survey,
        database: str,
        options: Mapping[str, str],
        temporary: Mapping[str, str],
    ) -> Analysis:
        """`options` are settings and parameters, and `temporary` the structures of such tables."""
        known = survey.facts.settings
        settings = {name: value for name, value in options.items() if name in known}
        parameters = {n[6:]: Escaped(v) for n, v in options.items() if n.startswith("param_")}
        named = (tuple(each.items()) for each in (settings, parameters, temporary))
        # An analysis keeps its catalog alive, so no other can come to have that identity.
        key = (sql, id(survey.catalog), survey.facts.version, database, *named)
        with self._lock:
            if key in self._kept:
                self._kept.move_to_end(key)
                return self._kept[key]
        scope = replace(survey.scope(database, settings), parameters=parameters)
        with _analysing():
            for name, structure in temporary.items():
                ddl = f"CREATE TABLE {quote_identifier(name)} ({structure}) ENGINE = Memory"
                scope = replayed(parse(ddl), scope)
        analysis = Analysis(sql, scope, frozenset(TableName(database, name) for name in temporary))
        if len(sql) <= _LONGEST_KEPT and not temporary:
            with self._lock:
                self._kept[key] = analysis
                if len(self._kept) > _KEPT:
                    self._kept.popitem(last=False)
        return analysis


def _call(use: exp.Expr, view: TableName) -> str:
    if not isinstance(use.this, exp.Func):
        return ""
    return f"{qualified_name(view)}({', '.join(map(to_sql, use.this.expressions))})"


@contextmanager
def _analysing() -> Iterator[None]:
    """Even a fault of ours must not keep a statement from the server that would take it."""
    try:
        with deep_recursion():
            yield
    except NotAnalysed:
        raise
    except Exception as exception:
        checkpoint()
        error: Error = as_error(exception)
        place = f" at line {error.line}, column {error.column}" if error.line else ""
        raise NotAnalysed(f"the analysis met {error.name}{place}") from exception
