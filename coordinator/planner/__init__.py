"""Plans a resolved query for the shards, and runs nothing. README.md here explains the passes."""

from __future__ import annotations

from shardjoin.coordinator.planner.constants import ConstantFolder
from shardjoin.coordinator.planner.distribute import Distributor
from shardjoin.coordinator.planner.environment import Destination, Environment, Plan, Stored
from shardjoin.coordinator.planner.lowering import lower
from shardjoin.coordinator.planner.moves import gather
from shardjoin.coordinator.planner.planning import Planning
from shardjoin.coordinator.planner.scalars import with_scalars
from shardjoin.coordinator.planner.writes import written
from shardjoin.plan.logical import WithTotals
from shardjoin.plan.node import Node
from shardjoin.plan.properties import is_sorted
from shardjoin.plan.resolved import Query
from shardjoin.plan.rules import optimize
from shardjoin.plan.rules.inline_single_readers import inline_single_readers
from shardjoin.plan.scalars import WithScalars

__all__ = ["ConstantFolder", "Destination", "Environment", "Plan", "Stored", "plan", "plan_query"]


def plan_query(query: Query, environment: Environment) -> Plan:
    """With totals, their row comes first; see `WithTotals`."""
    return plan(WithTotals(query.root, query.totals) if query.totals else query.root, environment)


def plan(root: Node, environment: Environment, destination: Destination | None = None) -> Plan:
    """A plan that brings `root`'s rows to the coordinator, or writes them to `destination`."""
    planning = Planning.of(environment)
    optimized = optimize(lower(root, planning), planning)
    logical, distributor = optimized.root, Distributor(planning, environment.initiator)
    rows = distributor.place(logical.input if isinstance(logical, WithScalars) else logical)
    rows, follows_key = written(rows, destination) if destination else (rows, True)
    physical = gather(rows, "the client reads the result").node
    if isinstance(logical, WithScalars):
        physical = with_scalars(physical, logical, distributor.place)
    return Plan(
        inline_single_readers(physical, planning),
        planning.inputs,
        optimized,
        keeps_order=is_sorted(logical) and not destination,
        follows_key=follows_key,
    )
