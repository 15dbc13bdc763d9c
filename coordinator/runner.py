"""Runs the plans of one statement. It knows neither SQL nor tables."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace

from shardjoin.coordinator.planner import Plan
from shardjoin.coordinator.processes import Process
from shardjoin.coordinator.scheduler.execution import Execution, Scheduler
from shardjoin.plan.node import Node
from shardjoin.plan.topology import Site
from shardjoin.semantics.settings import Settings
from shardjoin.shard.batch import Batch
from shardjoin.shard.context import StepStats


class Runner:
    def __init__(self, scheduler: Scheduler, process: Process, settings: Settings) -> None:
        self.process = process
        self.stats = process.stats
        self.settings = settings  # the session's, then the call's, then the statement's own
        self._execution = Execution(scheduler, process)
        self.steps: Mapping[Node, Mapping[Site, StepStats]] = self._execution.steps

    def execute(self, plan: Plan) -> Iterator[Batch]:
        """The rows as they come."""
        batches = self._execution.stream(plan, self.settings)
        return self.process.resources.enter_context(closing(batches))

    def collect(self, plan: Plan, *, writes: bool = False) -> list[Batch]:
        """All the rows. If a node is lost, they are those of a later attempt alone."""
        settings = self.settings
        if writes and settings.skip_unavailable_shards:
            settings = replace(settings, skip_unavailable_shards=False)
        return self._execution.collect(plan, settings)
