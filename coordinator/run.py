"""What the handler of one statement is given."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, BinaryIO

from sqlglot import exp

from shardjoin.coordinator import system_tables
from shardjoin.coordinator.planner import Environment, Plan, fold
from shardjoin.coordinator.planner.environment import Batches
from shardjoin.coordinator.processes import Process
from shardjoin.coordinator.scheduler.execution import Execution
from shardjoin.coordinator.storage.snapshot import Snapshot
from shardjoin.formats.rows import Rows, complete_rows
from shardjoin.formats.stats import Stats
from shardjoin.plan.physical import Site
from shardjoin.plan.relation import Node
from shardjoin.plan.resolved import FileScan, Query, Scan
from shardjoin.rewriter.modes import rewritten
from shardjoin.rewriter.resolve import Scope, resolve
from shardjoin.semantics.expr import Column
from shardjoin.semantics.settings import Settings
from shardjoin.shard.batch import Batch
from shardjoin.shard.context import StepStats

if TYPE_CHECKING:
    from shardjoin.coordinator.coordinator import Coordinator
    from shardjoin.coordinator.session import Session


@dataclass
class StatementRun:
    session: Session
    process: Process
    settings: Settings  # the session's, then the call's, then the statement's own
    database: str
    parameters: Mapping[str, object] = field(default_factory=dict)
    data: Rows | BinaryIO | None = None  # an INSERT's, sent apart from its text
    streaming: bool = False  # whether rows go to the client before all are known

    def __post_init__(self) -> None:
        self.coordinator: Coordinator = self.session.coordinator
        self.stats: Stats = self.process.stats
        self._execution = Execution(self.coordinator.scheduler, self.process)
        self.steps: Mapping[Node, Mapping[Site, StepStats]] = self._execution.steps

    @cached_property
    def snapshot(self) -> Snapshot:
        return self.process.resources.enter_context(self.coordinator.metastore.snapshot())

    @property
    def scope(self) -> Scope:
        return Scope(
            self.snapshot.catalog,
            self.coordinator.topology,
            self.database,
            self.settings,
            self.parameters,
            fold=fold,
            describe_file=partial(self.session.files.describe, settings=self.settings),
            host=self.session.initiator[0],
            user=self.session.user,
            query_id=self.process.query_id,
        )

    @property
    def environment(self) -> Environment:
        return Environment(
            self.snapshot.catalog,
            self.coordinator.topology,
            self.settings,
            self.session.initiator,
            stored=self.snapshot.stored,
            external=self._external,
            run=lambda plan: iter(self.collect(plan)),
        )

    def resolve(self, ast: exp.Expr) -> Query:
        scope = self.scope
        return resolve(rewritten(ast, scope), scope)

    def execute(self, plan: Plan) -> Iterator[Batch]:
        """The rows as they come."""
        batches = self._execution.stream(plan, self.settings)
        return self.process.resources.enter_context(closing(batches))

    def collect(self, plan: Plan, *, writes: bool = False) -> list[Batch]:
        """All the rows. If a node is lost, they are those of a later attempt alone."""
        may_skip = self.settings.skip_unavailable_shards and not writes
        return self._execution.collect(
            plan, replace(self.settings, skip_unavailable_shards=may_skip)
        )

    def _external(self, scan: Scan | FileScan) -> Batches | None:
        if isinstance(scan, Scan):
            return system_tables.rows(scan, self)
        return partial(self._file_rows, scan)

    def _file_rows(self, scan: FileScan) -> Iterator[Batch]:
        rows = self.session.files.scan(scan.path, scan.format, self.settings, scan.header)
        wanted = [Column(name, column.type) for column, name in scan.fields]
        return complete_rows(rows, wanted, {}, self.settings.session_timezone)
