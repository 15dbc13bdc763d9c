"""Brings each scalar subquery's row to the stages that need its value."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from shardjoin.coordinator.planner.moves import Placed, at, broadcast, gather, shared
from shardjoin.plan.node import Node, leaves_first, over
from shardjoin.plan.physical import Exchange
from shardjoin.plan.relation import Aggregate, Filter, Limit, Phase, Project, Shared
from shardjoin.plan.scalars import ScalarValue, WithScalars
from shardjoin.plan.stages import scalars_in
from shardjoin.plan.topology import COORDINATOR, Site
from shardjoin.semantics.functions import is_deterministic
from shardjoin.semantics.types import Kind


def with_scalars(root: Node, logical: WithScalars, place: Callable[[Node], Placed]) -> Node:
    """`root` is the physical plan of `logical.input`."""
    subqueries = dict(zip(logical.values, logical.subqueries, strict=True))
    rows: dict[ScalarValue, Placed] = {}
    done: dict[Node, Node] = {}  # for all the plans, since they may read one Shared node

    def supplied(top: Node) -> Node:
        for node in leaves_first(top):
            if node not in done:
                done[node] = boundary(over(node, [done[source] for source in node.inputs]))
        return done[top]

    def row_of(value: ScalarValue, sites: tuple[Site, ...]) -> Placed:
        if value not in rows:
            whole = gather(place(subqueries[value]), f"it gives the value of {value}")
            is_lone = value.type.kind is not Kind.ARRAY and COORDINATOR not in sites
            whole = shared((is_lone and _merged_on_a_shard(whole)) or whole)
            rows[value] = replace(whole, node=supplied(whole.node))
        return rows[value]

    def copy_of(value: ScalarValue, sites: tuple[Site, ...]) -> Node:
        row = row_of(value, sites)
        copy = broadcast(row, sites, f"these shards need {value}")
        return copy if copy is row.node or row.on_coordinator else _uncounted(copy)

    def stage(top: Node, sites: tuple[Site, ...]) -> Node:
        values = tuple(scalars_in(top))
        copies = (copy_of(value, sites) for value in values)
        return WithScalars(top, values, tuple(copies)) if values else top

    def boundary(node: Node) -> Node:
        if not isinstance(node, Exchange | Shared):
            return node
        sites = node.sources if isinstance(node, Exchange) else node.sites
        top = stage(node.input, sites)
        return node if top is node.input else replace(node, input=top)

    return stage(supplied(root), (COORDINATOR,))


def _merged_on_a_shard(row: Placed) -> Placed | None:
    """A total that only shards need. By way of the coordinator it would take twice the calls."""
    steps, node = [], row.node
    while isinstance(node, Aggregate | Project | Filter | Limit):
        steps.append(node)
        node = node.input
    match node:
        case Exchange(input=Aggregate(keys=(), phase=Phase.PARTIAL), sources=(first, *_)):
            pass
        case _:
            return None
    exprs = (expr for step in steps for expr in step.expressions)
    if first == COORDINATOR or not all(map(is_deterministic, exprs)):
        return None
    reason = "one shard merges the partial results, since only shards need the value"
    node = _uncounted(replace(node, targets=(first,), reason=reason))
    for step in reversed(steps):
        node = replace(step, input=node)
    return at(first, node, row.placement.subject)


def _uncounted(exchange: Node) -> Exchange:
    assert isinstance(exchange, Exchange)
    return replace(exchange, moves_rows=False)
