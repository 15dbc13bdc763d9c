"""What the passes over one query share."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial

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

    @classmethod
    def of(cls, environment: Environment) -> Planning:
        estimates = Estimates(partial(_estimate, environment))
        return cls(ConstantFolder(environment.settings), estimates, environment)


def _estimate(environment: Environment, scan: Scan | FileScan) -> Estimate:
    return environment.source(scan).estimate(scan.fields)
