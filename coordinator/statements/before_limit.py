"""`rows_before_limit_at_least`, from which clients learn how many pages a result has."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping

from shardjoin.plan.logical import WithTotals
from shardjoin.plan.node import Node
from shardjoin.plan.physical import Exchange, Movement
from shardjoin.plan.relation import Limit, Project, Sort
from shardjoin.plan.resolved import Select
from shardjoin.plan.scalars import WithScalars
from shardjoin.plan.topology import Site
from shardjoin.shard.context import StepStats


def rows_before_limit(
    query: Node, plan: Node, measured: Mapping[Node, Mapping[Site, StepStats]]
) -> Callable[[], int] | None:
    """To be called once the result has been read. None if the query has no LIMIT.

    The planner copies a LIMIT to the shards, so the rows are counted below the last copy. If the
    query has several, the copies cannot be told from the others, and the first is taken.
    """
    written = [node for node in _same_rows(query) if isinstance(node, Limit)]
    if not written:
        return None

    def count() -> int:
        steps = list(_same_rows(plan))
        cuts = [step for step in steps if isinstance(step, Limit | Sort) and _cuts(step)]
        counted = cuts[-1 if len(written) == 1 else 0].input if cuts else steps[-1]
        return sum(stats.rows for stats in measured.get(counted, {}).values())

    return count


def _cuts(step: Limit | Sort) -> bool:
    return isinstance(step, Limit) or step.limit is not None


def _same_rows(node: Node) -> Iterator[Node]:
    """It and the steps below, down to the first that would change the count with no LIMIT."""
    while True:
        yield node
        is_gather = isinstance(node, Exchange) and node.movement is Movement.GATHER
        passes = isinstance(node, Project | Select | Sort | Limit | WithTotals | WithScalars)
        if not (is_gather or passes):
            return
        node = node.inputs[0]
