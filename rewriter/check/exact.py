"""For callers that know the cluster: one statement's findings, and its exact forms.

The gateway and the page have no files, comments or flags. They have a statement, a scope whose
settings name the release and the mode, and the tables whose placement they have seen.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

from shardjoin.rewriter.catalog import TableName
from shardjoin.rewriter.check.finding import Finding
from shardjoin.rewriter.check.statement import MAX_PASSES, StatementReview
from shardjoin.rewriter.modes.assumptions import Assumptions
from shardjoin.rewriter.modes.auto import Repair
from shardjoin.rewriter.modes.changes import Decision
from shardjoin.rewriter.modes.edits import apply_edits
from shardjoin.rewriter.modes.layout import SchemaLayout
from shardjoin.rewriter.modes.text_edits import MODE_SETTING, without_auto
from shardjoin.rewriter.resolve import Scope
from shardjoin.rewriter.schema.replay import scope_of
from shardjoin.rewriter.sql import parse, split
from shardjoin.semantics.errors import Code, Error


@dataclass(frozen=True)
class KnownCluster:
    scope: Scope
    placed: frozenset[TableName] = frozenset()  # Distributed tables seen to follow their keys
    edits_views: bool = False  # replace a view that needs edits by an edited copy of its query

    @cached_property
    def _assumptions(self) -> Assumptions:
        tables = (t for over in self.scope.catalog.distributors.values() for t in over)
        unseen = (table.name for table in tables if table.name not in self.placed)
        return Assumptions(untrusted=dict.fromkeys(unseen, "its placement is not verified"))

    def review(self, sql: str, repair: Repair) -> StatementReview:
        sources = split(sql)
        if len(sources) != 1:
            raise Error(Code.SYNTAX_ERROR, f"Expected one statement, and got {len(sources)}")
        statement = parse(sources[0], self.scope.settings, self.scope.parameters)
        scope = scope_of(statement, replace(self.scope, lenient=True))
        layout = SchemaLayout(scope, self._assumptions, lambda scan: scan.table.name in self.placed)
        return StatementReview(
            statement, sources[0], layout, repair=repair, edits_views=self.edits_views
        )


@dataclass(frozen=True)
class ExactForm:
    sql: str  # the user's text with the least edits
    decisions: tuple[Decision, ...]  # one for each Distributed table under a JOIN or IN
    relies_on: frozenset[TableName]  # those of `placed` without which it would be wrong
    joins_on_initiator: bool  # some SELECT had to leave the shards
    errors: tuple[Finding, ...]  # what no edit cures, such as FINAL off the key; placed in `sql`


def exact_form(sql: str, cluster: KnownCluster, *, on_initiator: bool = False) -> ExactForm:
    """The statement as it gives the one-node answer under the scope's mode, or `deny` for `auto`.

    With nothing `placed`, GLOBAL is exact unless the result `joins_on_initiator`.
    `on_initiator` asks for that form in any case. A statement that is not valid raises.
    """
    settings = cluster.scope.settings
    if settings.distributed_product_mode == "auto":
        scope = replace(cluster.scope, settings=settings.updated({MODE_SETTING: "deny"}))
        cluster = replace(cluster, scope=scope)
    sql, repair = without_auto(sql), Repair(any_mode=False, on_initiator=on_initiator)
    first = last = cluster.review(sql, repair)
    for _ in range(MAX_PASSES):
        if not (edits := last.edits()):
            break
        sql = apply_edits(sql, edits)
        last = cluster.review(sql, repair)
    fixes = [query.fix.changes for query in first.queries]
    return ExactForm(
        sql,
        tuple(decision for changes in fixes for decision in changes.decisions.values()),
        frozenset(last.trusted()),
        any(changes.wrapped for changes in fixes),
        tuple(finding for finding in last.findings() if not finding.kind.is_warning),
    )
