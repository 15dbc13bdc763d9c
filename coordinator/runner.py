"""Runs the plans of one statement. It knows neither SQL nor tables."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace

from shardjoin.coordinator.planner import Plan
from shardjoin.coordinator.processes import Process
from shardjoin.coordinator.scheduler.execution import Execution, Scheduler
from shardjoin.plan.node import Node
from shardjoin.plan.topology import Site
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.settings import Settings
from shardjoin.shard.batch import Batch
from shardjoin.shard.context import StepStats

PREVIEW_SECONDS = 10.0


class Runner:
    def __init__(self, scheduler: Scheduler, process: Process, settings: Settings) -> None:
        self.process = process
        self.stats = process.stats
        self.settings = settings  # the session's, then the call's, then the statement's own
        self._execution = Execution(scheduler, process)
        self.steps: Mapping[Node, Mapping[Site, StepStats]] = self._execution.steps
        self._preview: str | None = None
        self._preview_seconds = PREVIEW_SECONDS  # that are left

    def only_preview(self, statement: str) -> None:
        """The statement runs no query, but must still find the constants that shape one."""
        self._preview = None if self.settings.max_execution_time else statement

    def execute(self, plan: Plan) -> Iterator[Batch]:
        """The rows as they come."""
        batches = self._execution.stream(plan, self.settings)
        return self.process.resources.enter_context(closing(batches))

    def collect(self, plan: Plan, *, writes: bool = False) -> list[Batch]:
        """All the rows. If a node is lost, they are those of a later attempt alone."""
        settings = self.settings
        if writes and settings.skip_unavailable_shards:
            settings = replace(settings, skip_unavailable_shards=False)
        if self._preview is None:
            return self._execution.collect(plan, settings)
        with self._briefly():
            return self._execution.collect(plan, settings)

    @contextmanager
    def _briefly(self) -> Iterator[None]:
        error = Error(
            Code.TIMEOUT_EXCEEDED,
            f"{self._preview} needs a dictionary, or a subquery that stands for a constant, and "
            f"gives those {PREVIEW_SECONDS:g} seconds. Set max_execution_time to allow more",
        )
        timer = threading.Timer(self._preview_seconds, self.process.cancel, [error])
        timer.daemon, started = True, time.monotonic()
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            self._preview_seconds -= time.monotonic() - started
