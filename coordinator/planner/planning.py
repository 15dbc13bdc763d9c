"""What the passes over one query share."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial
from itertools import islice

from shardjoin.coordinator.planner.constants import ConstantFolder
from shardjoin.coordinator.planner.environment import Batches, Environment
from shardjoin.plan.estimates import Estimates
from shardjoin.plan.physical import SourceRead
from shardjoin.plan.resolved import FileScan, Scan
from shardjoin.plan.rules.context import RuleContext
from shardjoin.plan.statistics import Estimate


@dataclass(frozen=True)
class Planning(RuleContext):
    fold: ConstantFolder
    environment: Environment
    inputs: dict[str, Batches] = field(default_factory=dict)
    reads: dict[SourceRead, str] = field(default_factory=dict)  # so far, each with its subject
    _read_rows: list[float] = field(default_factory=list)

    @property
    def most_rows_read(self) -> float:
        """By any one of the reads so far. Each is estimated only once this is asked."""
        unseen = islice(self.reads, len(self._read_rows), None)
        self._read_rows.extend([self.estimates.of(read).rows for read in unseen])
        return max(self._read_rows, default=0)

    @classmethod
    def of(cls, environment: Environment) -> Planning:
        estimates = Estimates(partial(_estimate, environment))
        return cls(ConstantFolder(environment.settings), estimates, environment)


def _estimate(environment: Environment, scan: Scan | FileScan) -> Estimate:
    return environment.source(scan).estimate(scan.fields)
