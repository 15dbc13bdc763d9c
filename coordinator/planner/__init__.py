"""Plans a resolved query for the shards. README.md in this folder gives the passes in order."""

from __future__ import annotations

from functools import partial

from shardjoin.coordinator.planner.checker import check
from shardjoin.coordinator.planner.constants import fold
from shardjoin.coordinator.planner.distribute import Distributor
from shardjoin.coordinator.planner.environment import Destination, Environment, Plan, Stored
from shardjoin.coordinator.planner.moves import gather
from shardjoin.coordinator.planner.planning import Planning
from shardjoin.coordinator.planner.prepare import Preparation
from shardjoin.coordinator.planner.pruning import prune
from shardjoin.coordinator.planner.pushdown import push_down
from shardjoin.coordinator.planner.writes import written
from shardjoin.plan.relation import Limit, Node
from shardjoin.plan.resolved import Scalar
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Literal
from shardjoin.shard.batch import Batch, to_values

__all__ = ["Destination", "Environment", "Plan", "Stored", "fold", "plan"]


def plan(root: Node, environment: Environment, destination: Destination | None = None) -> Plan:
    """A plan that brings `root`'s rows to the coordinator, or writes them to `destination`."""
    planning = Planning(environment)
    run_scalar = partial(_scalar_value, environment)
    logical = Preparation(planning, run_scalar, environment.settings).node(root)
    return _physical(logical, planning, destination)


def _physical(logical: Node, planning: Planning, destination: Destination | None = None) -> Plan:
    optimised = prune(push_down(logical), logical.columns)
    rows = Distributor(planning, planning.environment.initiator).place(optimised)
    if destination:
        rows = written(rows, destination, planning)
    root = gather(rows, "the client reads the result").node
    check(root, planning)
    return Plan(root, planning.inputs, planning.notes)


def _scalar_value(environment: Environment, logical: Node, scalar: Scalar) -> Literal:
    batches = list(environment.run(_physical(Limit(logical, 2), Planning(environment))))
    count = sum(batch.rows for batch in batches)
    if count > 1 or (count == 0 and not scalar.type.nullable):
        problem = "more than one row" if count else f"no row, and {scalar.type} cannot be NULL"
        raise Error(Code.INCORRECT_RESULT_OF_SCALAR_SUBQUERY, f"Scalar subquery returned {problem}")
    if not count:
        return Literal(None, scalar.type)
    row = tuple(to_values(Batch.concat(batches)[column])[0] for column in logical.columns)
    return Literal(row[0] if len(row) == 1 else row, scalar.type)
