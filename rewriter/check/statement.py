"""One statement of any kind: the queries that it holds, what it writes, and its fix."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from sqlglot import exp

from shardjoin.rewriter import statements as s
from shardjoin.rewriter.actions import DeleteRows, ModifyQuery, UpdateRows
from shardjoin.rewriter.catalog import TableName
from shardjoin.rewriter.check.finding import Finding, FindingKind
from shardjoin.rewriter.check.merges import first_unmerged, is_merged_by_engine
from shardjoin.rewriter.check.review import Review
from shardjoin.rewriter.declarations import Name
from shardjoin.rewriter.modes.auto import Repair
from shardjoin.rewriter.modes.edits import Edit, apply_edits
from shardjoin.rewriter.modes.layout import SchemaLayout
from shardjoin.rewriter.modes.prover import Prover
from shardjoin.rewriter.modes.syntax import leading_table
from shardjoin.rewriter.modes.visitors import link_at
from shardjoin.rewriter.resolve import resolve
from shardjoin.rewriter.schema.replay import queries_in
from shardjoin.rewriter.sql import StatementSource, parse
from shardjoin.rewriter.writes.bypasses import bypasses
from shardjoin.rewriter.writes.parallel_insert import (
    SETTING,
    ParallelInsert,
    parallel_insert,
    turned_off,
)
from shardjoin.semantics.errors import Error

MAX_PASSES = 4  # of a fix: an IN that moved with its PREWHERE is only proved in its new place


class _Held(NamedTuple):
    query: exp.Expr
    runs_on_its_rows: bool = False  # wherever rows of its first table are: see `link_faults`


@dataclass(frozen=True)
class StatementReview:
    """`layout` has the settings that hold for this statement. An invalid query raises."""

    statement: s.Statement
    source: StatementSource
    layout: SchemaLayout
    is_silenced: Callable[[FindingKind, int], bool] = lambda kind, line: (
        False
    )  # by a comment on that line
    repair: Repair = field(default_factory=Repair)
    edits_views: bool = False

    @cached_property
    def queries(self) -> list[Review]:
        reviews = []
        for query, runs_on_its_rows in _held_by(self.statement):
            prover = Prover.of(query, self.layout)
            at_hand = leading_table(prover.tree) if runs_on_its_rows else None
            reviews.append(Review(prover, self.is_silenced, at_hand, self.repair, self.edits_views))
        return reviews

    @property
    def is_passed_over(self) -> bool:
        """Whether only its first words were read, or it has a join that we cannot judge."""
        is_unread = isinstance(self.statement, s.Other) and not self.queries
        return is_unread or any(query.has_unchecked_link for query in self.queries)

    def findings(self) -> list[Finding]:
        return [*(finding for query in self.queries for finding in query.findings()), *self._own]

    def edits(self) -> list[Edit]:
        """None unless the edited queries still resolve, to as many columns."""
        source, scope = self.source, self.layout.scope
        with suppress(Error):
            edits = [edit for query in self.queries for edit in query.edits(source.script)]
            if isinstance(self.statement, s.Insert) and any(SETTING in f.remedy for f in self._own):
                edits += turned_off(self.statement, source)
            if not edits:
                return []
            fixed = parse(
                apply_edits(source.script, edits, (source.start, source.end)),
                scope.settings,
                scope.parameters,
            )
            widths = [len(resolve(held.query, scope).names) for held in _held_by(fixed)]
            if widths == [len(query.prover.proof.query.names) for query in self.queries]:
                return edits
        return []

    def trusted(self) -> list[TableName]:
        """The tables on whose placement it relies, once it is fixed."""
        return [name for query in self.queries for name in query.trusted()]

    def worth_placing(self) -> list[TableName]:
        """Those with which the fix would move fewer rows, if they were vouched for."""
        return [name for query in self.queries for name in query.worth_placing()]

    @cached_property
    def _own(self) -> list[Finding]:
        found = [
            _at(each.name, FindingKind.MISPLACES_ROWS, each.reason, each.remedy).on(each.releases)
            for each in bypasses(self.statement, self.layout)
        ]
        if isinstance(self.statement, s.Insert):
            found += self._unmerged(self.statement)
        elif isinstance(self.statement, s.Alter):
            found += self._refused(self.statement)
        return [finding for finding in found if not self.is_silenced(finding.kind, finding.line)]

    def _unmerged(self, insert: s.Insert) -> Iterator[Finding]:
        parallel = parallel_insert(insert, self.layout)
        if parallel is None or self._is_merged_later(insert, parallel):
            return
        if why := first_unmerged(parallel.select, parallel.source, parallel.prover):
            reason = f"under {SETTING} each shard inserts a result of its own, and {why}"
            remedy = f"write SETTINGS {SETTING} = 0"
            yield _at(insert.name, FindingKind.UNMERGED_ROWS, reason, remedy).on(parallel.releases)

    def _is_merged_later(self, insert: s.Insert, parallel: ParallelInsert) -> bool:
        scope = self.layout.scope
        target = scope.catalog.table(insert.name.qualified(scope.database)).distributed
        local = scope.catalog.tables.get(target.local) if target else None
        return local is not None and is_merged_by_engine(parallel.select, local, parallel.prover)

    def _refused(self, alter: s.Alter) -> Iterator[Finding]:
        scope = self.layout.scope
        table = scope.catalog.tables.get(alter.name.qualified(scope.database))
        if table and table.distributed and any(map(_changes_rows, alter.actions)):
            target = table.distributed
            reason = (
                f"ClickHouse neither updates nor deletes through the Distributed {table.name.table}"
            )
            yield _at(
                alter.name,
                FindingKind.REFUSED,
                reason,
                f"name {target.local} ON CLUSTER {target.cluster}",
            )


def _held_by(statement: s.Statement) -> list[_Held]:
    if isinstance(statement, s.CreateMaterializedView):
        return [_Held(statement.query, not statement.refresh)]
    if not isinstance(statement, s.Alter):
        return list(map(_Held, queries_in(statement)))
    held = [_Held(a.query, True) for a in statement.actions if isinstance(a, ModifyQuery)]
    for action in statement.actions:
        if isinstance(action, DeleteRows | UpdateRows):
            query = _as_select(statement.name, action)
            if any(isinstance(node, exp.Subquery) or link_at(node) for node in query.walk()):
                held.append(_Held(query, True))
    return held


def _as_select(name: Name, mutation: DeleteRows | UpdateRows) -> exp.Select:
    """What each shard evaluates. The copies keep their places in the text."""
    assignments = mutation.assignments if isinstance(mutation, UpdateRows) else ()
    values = [value.copy() for _, value in assignments] or [exp.Literal.number(1)]
    table = exp.Table(this=exp.to_identifier(name.table), db=exp.to_identifier(name.database))
    table.meta.update(zip(("line", "column"), name.place, strict=True))
    where = exp.Where(this=mutation.condition.copy())
    return exp.Select(expressions=values, from_=exp.From(this=table), where=where)


def _changes_rows(action: object) -> bool:
    return isinstance(action, DeleteRows | UpdateRows)


def _at(name: Name, kind: FindingKind, reason: str, remedy: str) -> Finding:
    line, column = name.place
    length = len(".".join(filter(None, (name.database, name.table))))
    return Finding(kind, line or 1, column or 1, length, reason, remedy)
