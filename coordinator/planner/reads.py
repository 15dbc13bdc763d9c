"""Turns a scan, and the filter above it, into whatever its source offers."""

from __future__ import annotations

from dataclasses import replace

from shardjoin.coordinator.planner.moves import Placed
from shardjoin.coordinator.planner.planning import Planning
from shardjoin.plan.physical import Input
from shardjoin.plan.relation import Filter, Project
from shardjoin.plan.resolved import FileScan, Scan
from shardjoin.plan.source import ReadRequest
from shardjoin.plan.topology import Site
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Expr, conjunction, conjuncts

# Under `allow` each shard may run a subquery for itself, at every level of nesting.
_MOST_READS = 4_000


def read(
    scan: Scan | FileScan, condition: Expr | None, own: tuple[Site, ...], planning: Planning
) -> Placed:
    """The scan's rows that meet the condition. A plain table is read on the sites `own`."""
    if len(planning.reads) > _MOST_READS:
        raise Error(Code.TOO_BIG_AST, f"The plan has over {_MOST_READS} reads")
    request = ReadRequest(scan.fields, tuple(conjuncts(condition)), own)
    offer = planning.environment.source(scan).read(request)
    node, placement = offer.node, offer.node.placement
    assert placement is not None
    is_repeated = placement.subject in planning.reads.values()
    planning.reads[node] = placement.subject
    if is_repeated and isinstance(scan, Scan) and scan.alias:
        placement = replace(placement, subject=f"{placement.subject} AS {scan.alias}")
    if isinstance(node, Input) and offer.feed:
        if node.name in planning.inputs:
            node = replace(node, name=f"{node.name}#{len(planning.inputs)}")
        planning.inputs[node.name] = offer.feed
    rows = Placed(node, placement)
    if node.columns != scan.columns:
        rows = rows.then(Project(node, tuple((column, column) for column in scan.columns)))
    untested = conjunction(offer.untested)
    return rows if untested is None else rows.then(Filter(rows.node, untested))
