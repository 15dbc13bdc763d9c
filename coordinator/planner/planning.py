"""What the passes over one query share."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from itertools import count

from shardjoin.coordinator.planner.environment import Batches, Environment
from shardjoin.coordinator.planner.estimates import Estimates
from shardjoin.plan.placement import Placement
from shardjoin.plan.relation import Node
from shardjoin.semantics.expr import Column, Expr
from shardjoin.semantics.wording import shortened


@dataclass(frozen=True)
class Planning:
    environment: Environment
    estimates: Estimates = field(default_factory=Estimates)
    inputs: dict[str, Batches] = field(default_factory=dict)
    notes: dict[Node, str] = field(default_factory=dict)
    # For the checker: the placements that it cannot work out, and the joins that a mode forces.
    origins: dict[Node, Placement] = field(default_factory=dict)
    forced: set[Node] = field(default_factory=set)
    _serial: count[int] = field(default_factory=lambda: count(1))

    def column_for(self, expr: Expr, name: str | None = None) -> Column:
        """A new column. No id of the resolver's has `#p`."""
        label = shortened(re.sub(r"#p?\d+", "", name or str(expr)).replace("#", ""))
        return Column(f"{label}#p{next(self._serial)}", expr.type)
