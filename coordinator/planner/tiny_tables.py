"""A tiny table in a query over large ones needs no exchange: each shard keeps a copy.

Nor does a join of such tables, which each shard then does for itself.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from shardjoin.coordinator.planner.moves import Placed
from shardjoin.coordinator.planner.planning import Planning
from shardjoin.plan.node import Node
from shardjoin.plan.physical import Exchange, JoinRows, KeptCopy, Read
from shardjoin.plan.properties import gives_the_same_rows, is_repeatable
from shardjoin.plan.relation import Filter, Project
from shardjoin.plan.topology import Site

_MOST_ROWS = 16_384  # to filter and join so many takes about as long as an exchange's calls
_MOST_BYTES = 2 << 20
_MOST_STEPS = 32
_TIMES_SMALLER = 64  # than some table of the query: where all are small, none is worth keeping


def kept_copy(rows: Placed, beside: Placed, reason: str, planning: Planning) -> Node | None:
    """All of `rows` on each site of `beside`, if they come from tiny tables on those sites."""
    if planning.environment.settings.skip_unavailable_shards:
        return None
    copy = _Copier(beside.sites, reason, planning).whole(rows.node, _MOST_STEPS)
    return copy if copy and is_repeatable(copy) else None


@dataclass(frozen=True)
class _Copier:
    sites: tuple[Site, ...]
    reason: str
    planning: Planning

    def whole(self, node: Node, depth: int) -> Node | None:
        if not depth or self.planning.estimates.of(node).rows > _MOST_ROWS:
            return None
        match node:
            case Read():
                return self._table(node)
            case Exchange() | KeptCopy():
                return self.whole(node.input, depth - 1)
            case JoinRows(forced=None) if gives_the_same_rows(node):
                node = replace(node, presorted=False, sends_keys=False, note="")
            case Filter() | Project():
                pass
            case _:
                return None
        inputs: list[Node] = []
        for source in reversed(node.inputs):  # a long chain of joins grows on the left
            if (copy := self.whole(source, depth - 1)) is None:
                return None
            inputs.insert(0, copy)
        return node.with_inputs(tuple(inputs))

    def _table(self, read: Read) -> KeptCopy | None:
        estimates = self.planning.estimates
        if read.shard_num or not set(read.sites) <= set(self.sites):
            return None
        is_dwarfed = estimates.of(read).rows * _TIMES_SMALLER <= self.planning.most_rows_read
        if not is_dwarfed or estimates.bytes(read) > _MOST_BYTES:
            return None
        whole = replace(read, hint=None, placement=None, order=())
        reads = {site: whole.for_site(site, is_replica=True) for site in read.sites}
        return KeptCopy(whole, reads, self.sites, note=self.reason)
