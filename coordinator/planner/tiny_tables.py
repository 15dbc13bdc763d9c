"""A tiny table in a query over large ones needs no exchange: each shard keeps a copy."""

from __future__ import annotations

from dataclasses import replace

from shardjoin.coordinator.planner.moves import Placed
from shardjoin.coordinator.planner.planning import Planning
from shardjoin.plan.node import Node
from shardjoin.plan.physical import KeptCopy, Read
from shardjoin.plan.properties import is_repeatable
from shardjoin.plan.relation import Filter, Project

_MOST_ROWS = 4_096
_MOST_BYTES = 128 << 10
_TIMES_SMALLER = 100  # than some table of the query: where all are small, none is worth keeping


def kept_copy(rows: Placed, beside: Placed, reason: str, planning: Planning) -> Node | None:
    """All of `rows` on each site of `beside`, if they come from a tiny table on those sites."""
    steps, read = [], rows.node
    while isinstance(read, Filter | Project):
        steps.append(read)
        read = read.input
    if not isinstance(read, Read) or read.shard_num or not set(read.sites) <= set(beside.sites):
        return None
    estimates, settings = planning.estimates, planning.environment.settings
    count = estimates.of(read).rows
    if count > _MOST_ROWS or estimates.bytes(read) > _MOST_BYTES:
        return None
    if not any(estimates.of(other).rows >= count * _TIMES_SMALLER for other in planning.reads):
        return None
    if settings.skip_unavailable_shards or not is_repeatable(rows.node):
        return None
    whole = replace(read, hint=None, placement=None, order=())
    reads = {site: whole.for_site(site, is_replica=True) for site in read.sites}
    copy: Node = KeptCopy(whole, reads, beside.sites, note=reason)
    for step in reversed(steps):
        copy = replace(step, input=copy)
    return copy
