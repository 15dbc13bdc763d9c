"""Runs the plans of one statement, again on other replicas when a node is lost."""

from __future__ import annotations

import logging
import secrets
from collections import defaultdict
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from shardjoin.coordinator.planner.environment import Plan
from shardjoin.coordinator.processes import Process
from shardjoin.coordinator.runtime.base import Runtime
from shardjoin.coordinator.scheduler.attempt import Attempt
from shardjoin.coordinator.scheduler.ledger import DifferentRows, Ledger
from shardjoin.coordinator.scheduler.replicas import ReplicaChooser
from shardjoin.coordinator.scheduler.tasks import Stages
from shardjoin.plan.node import Node
from shardjoin.plan.physical import Read, SourceRead
from shardjoin.plan.topology import COORDINATOR, Site, Topology
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.settings import Settings
from shardjoin.shard.batch import Batch
from shardjoin.shard.context import RULED_OUT, Context, Memory, StepStats
from shardjoin.shard.exchange.messages import Report
from shardjoin.shard.failure import NodeError
from shardjoin.shard.resources import Resources

log = logging.getLogger("shardjoin.query")

MAX_ATTEMPTS = 8  # a query that itself kills its nodes must not do so for ever


@dataclass(frozen=True)
class Scheduler:
    """What all statements share."""

    runtime: Runtime
    topology: Topology
    spill: Path
    resources: Resources = field(default_factory=lambda: Resources(1))

    def __post_init__(self) -> None:
        self.runtime.health.on_beat.add(self.resources.give_back_when_due)


class Execution:
    def __init__(self, scheduler: Scheduler, process: Process) -> None:
        self.steps: defaultdict[Node, dict[Site, StepStats]] = defaultdict(dict)
        self._scheduler = scheduler
        self._process = process
        self._replicas = ReplicaChooser(scheduler.runtime.health, scheduler.topology)
        self._used: set[Site] = set()

    def stream(self, plan: Plan, settings: Settings) -> Generator[Batch, None, None]:
        """The rows as they come, each once however many attempts that takes."""
        stages, losses = _stages_of(plan), list[NodeError]()
        spill, cancelled = self._scheduler.spill, self._process.cancelled
        context = Context(settings, Memory(0, 0), spill, cancelled=cancelled)
        with closing(Ledger(plan.root.columns, context)) as ledger:
            while True:
                try:
                    with closing(self._attempt(stages, plan, settings)) as batches:
                        return (yield from ledger.hand_out(batches))
                except NodeError as error:
                    why = "" if ledger.can_resume else "too many rows had been sent to resume"
                    self._note_loss(error, losses, why)
                except DifferentRows:
                    why = "a second run did not give the rows that had been sent"
                    raise self._giving_up(losses[-1], why) from None

    def collect(self, plan: Plan, settings: Settings) -> list[Batch]:
        """All the rows, from one attempt."""
        stages, losses = _stages_of(plan), list[NodeError]()
        while True:
            try:
                with closing(self._attempt(stages, plan, settings)) as batches:
                    return self._held(batches)
            except NodeError as error:
                self._note_loss(error, losses)

    def _held(self, batches: Iterator[Batch]) -> list[Batch]:
        held, bytes_left = [], self._scheduler.resources.share
        for batch in batches:
            held.append(batch)
            if (bytes_left := bytes_left - batch.nbytes) < 0:
                message = "The result does not fit in memory: stream it, or add a LIMIT"
                raise Error(Code.MEMORY_LIMIT_EXCEEDED, message)
        return held

    def _note_loss(self, error: NodeError, losses: list[NodeError], obstacle: str = "") -> None:
        """Raise, unless the plan can be run again."""
        losses.append(error.with_traceback(None))
        self._process.stats.retries += 1
        if obstacle or len(losses) == MAX_ATTEMPTS:
            raise self._giving_up(error, obstacle or f"that was try {MAX_ATTEMPTS}") from None
        log.warning("Running %s again: %s", self._process.query_id, error.message)

    def _giving_up(self, error: NodeError, why: str) -> Error:
        site = next(site for site in self._scheduler.topology.sites if error.node in site)
        return self._replicas.unavailable(site, f"{error.message}, and {why}")

    def _attempt(
        self, stages: Stages, plan: Plan, settings: Settings
    ) -> Generator[Batch, None, None]:
        scheduler, process = self._scheduler, self._process
        if settings.max_rows_to_read and not plan.limits_reads:
            settings = replace(settings, max_rows_to_read=0)
        choice = self._replicas.choose(
            stages.sites,
            process,
            settings.receive_timeout,
            may_skip=settings.skip_unavailable_shards,
        )
        context = Context(
            settings,
            scheduler.resources.memory(settings),
            scheduler.spill / secrets.token_hex(8),
            cores=scheduler.resources.cores(settings),
            inputs=plan.inputs,
        )
        expected = process.stats.rows_read + stages.expected_rows()
        process.stats.total_rows = max(process.stats.total_rows, expected)
        attempt = Attempt(stages, choice.nodes, context, scheduler.runtime, process)
        skipped = choice.skipped
        try:
            yield from attempt.batches()
        except NodeError:
            attempt.reports.clear()  # the statistics are those of the attempt that gave the answer
            skipped = ()
            raise
        finally:
            scheduler.resources.note_end(context.memory, cancelled=process.cancelled.is_set())
            self._account(stages, attempt, skipped)

    def _account(self, stages: Stages, attempt: Attempt, skipped: tuple[Site, ...]) -> None:
        stats = self._process.stats
        for site, report in attempt.reports.copy().items():
            stats.rows_read += report.rows_read
            stats.peak_memory = max(stats.peak_memory, report.peak_memory)
            for number, step in report.steps.items():
                node = stages.steps[number]
                self.steps[node].setdefault(site, StepStats()).add(step)
                if isinstance(node, Read) and step.rows:
                    stats.bytes_read += round(step.rows * _row_bytes(node, site))
                stats.bytes_read += step.bytes_read
                stats.bytes_moved += step.bytes_moved
                stats.bytes_spilled += step.bytes_spilled
        used = {site for site, report in attempt.reports.items() if _had_work(report, stages)}
        self._used |= used - {COORDINATOR, *skipped}
        stats.shards_used = len(self._used)
        names = map(self._replicas.name, skipped)
        stats.shards_skipped = tuple(dict.fromkeys((*stats.shards_skipped, *names)))


def _stages_of(plan: Plan) -> Stages:
    stages: Stages = plan.derived.get("stages") or Stages(plan.root)
    plan.derived["stages"] = stages
    return stages


def _had_work(report: Report, stages: Stages) -> bool:
    """Not if a subquery's value ruled out all of the site's reads."""
    reads = [s for n, s in report.steps.items() if isinstance(stages.steps[n], SourceRead)]
    return not reads or any(stats.method != RULED_OUT for stats in reads)


def _row_bytes(read: Read, site: Site) -> float:
    parts = read.parts[site]
    nbytes = sum(part.columns[name].bytes for part in parts for _, name in read.fields)
    return nbytes / sum(part.rows for part in parts)
