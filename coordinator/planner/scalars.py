"""Brings each scalar subquery's row to the stages that need its value."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from shardjoin.coordinator.planner.moves import Placed, broadcast, gather, shared
from shardjoin.plan.node import Node, leaves_first, over
from shardjoin.plan.physical import Exchange
from shardjoin.plan.relation import Shared
from shardjoin.plan.scalars import ScalarValue, WithScalars
from shardjoin.plan.stages import scalars_in
from shardjoin.plan.topology import COORDINATOR, Site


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

    def row_of(value: ScalarValue) -> Placed:
        if value not in rows:
            whole = shared(gather(place(subqueries[value]), f"it gives the value of {value}"))
            rows[value] = replace(whole, node=supplied(whole.node))
        return rows[value]

    def stage(top: Node, sites: tuple[Site, ...]) -> Node:
        values = tuple(scalars_in(top))
        copies = (broadcast(row_of(v), sites, f"these shards need {v}") for v in values)
        return WithScalars(top, values, tuple(copies)) if values else top

    def boundary(node: Node) -> Node:
        if not isinstance(node, Exchange | Shared):
            return node
        sites = node.sources if isinstance(node, Exchange) else node.sites
        top = stage(node.input, sites)
        return node if top is node.input else replace(node, input=top)

    return stage(supplied(root), (COORDINATOR,))
