"""Plans a resolved query for the shards, and runs nothing. README.md here explains the passes."""

from __future__ import annotations

from collections.abc import Mapping

from shardjoin.coordinator.planner.constants import ConstantFolder
from shardjoin.coordinator.planner.distribute import Distributor
from shardjoin.coordinator.planner.environment import (
    Batches,
    Destination,
    Environment,
    Plan,
    Stored,
)
from shardjoin.coordinator.planner.lowering import lower
from shardjoin.coordinator.planner.moves import gather
from shardjoin.coordinator.planner.planning import Planning
from shardjoin.coordinator.planner.scalars import with_scalars
from shardjoin.coordinator.planner.writes import written
from shardjoin.plan.logical import WithTotals
from shardjoin.plan.node import Node
from shardjoin.plan.properties import is_sorted
from shardjoin.plan.relation import Limit
from shardjoin.plan.resolved import Query, Select
from shardjoin.plan.rules import optimize
from shardjoin.plan.rules.inline_single_readers import inline_single_readers
from shardjoin.plan.scalars import WithScalars
from shardjoin.semantics.errors import not_implemented
from shardjoin.semantics.settings import Settings

__all__ = ["ConstantFolder", "Destination", "Environment", "Plan", "Stored", "plan", "plan_query"]


def plan_query(query: Query, environment: Environment) -> Plan:
    """For a SELECT's client. With totals, their row comes first; see `WithTotals`."""
    root = _within_result_limit(query.root, environment.settings)
    root = WithTotals(root, query.totals) if query.totals else root
    return _plan(root, environment, None, {}, limits_reads=True)


def plan(
    root: Node,
    environment: Environment,
    destination: Destination | None = None,
    inputs: Mapping[str, Batches] | None = None,
) -> Plan:
    """A plan that brings `root`'s rows to the coordinator, or writes them to `destination`.

    `inputs` feed the `Input` steps that `root` already has.
    """
    inserts_select = destination is not None and any(isinstance(n, Select) for n in root.walk())
    settings = environment.settings
    is_limited = inserts_select and settings.max_rows_to_read > 0
    if is_limited and settings.read_overflow_mode == "break":
        raise not_implemented("INSERT … SELECT under read_overflow_mode = 'break'")
    return _plan(root, environment, destination, inputs or {}, limits_reads=is_limited)


def _within_result_limit(root: Node, settings: Settings) -> Node:
    """One row too many shows that the limit is passed. `break` ends at a whole block."""
    if not (limit := settings.max_result_rows):
        return root
    breaks = settings.result_overflow_mode == "break"
    return Limit(root, limit + (-limit % settings.max_block_size if breaks else 1))


def _plan(
    root: Node,
    environment: Environment,
    destination: Destination | None,
    inputs: Mapping[str, Batches],
    *,
    limits_reads: bool,
) -> Plan:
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
        {**planning.inputs, **inputs},
        optimized,
        keeps_order=is_sorted(logical) and not destination,
        limits_reads=limits_reads,
        follows_key=follows_key,
    )
