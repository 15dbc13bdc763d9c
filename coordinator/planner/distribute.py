"""From the logical plan to the physical one, from the leaves up, adding exchanges as needed."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from shardjoin.coordinator.planner import merges
from shardjoin.coordinator.planner.join_order import is_reorderable, ordered_joins
from shardjoin.coordinator.planner.joins import exact_join, forced_join
from shardjoin.coordinator.planner.moves import Placed, at, broadcast, gather, shared
from shardjoin.coordinator.planner.planning import Planning
from shardjoin.coordinator.planner.reads import read
from shardjoin.plan.flow import after_union
from shardjoin.plan.logical import InnerJoins, Locality, LogicalJoin, Whole, WithTotals, keep
from shardjoin.plan.node import Node, Unary, unknown
from shardjoin.plan.physical import Input
from shardjoin.plan.placement import Placement
from shardjoin.plan.relation import (
    Aggregate,
    Expand,
    Filter,
    JoinKind,
    Limit,
    LimitBy,
    Numbers,
    Project,
    Shared,
    Sort,
    Strictness,
    Union,
    Values,
    Window,
)
from shardjoin.plan.resolved import FileScan, Scan
from shardjoin.plan.sorted_rows import Fill
from shardjoin.plan.topology import COORDINATOR, Site
from shardjoin.semantics.cancellation import checkpoint
from shardjoin.semantics.expr import columns_in


@dataclass(frozen=True)
class Distributor:
    planning: Planning
    initiator: Site
    _shared: dict[Shared, Placed] = field(default_factory=dict, init=False)

    def place(self, node: Node) -> Placed:
        """A plan for all of the node's rows, each on one site."""
        checkpoint()
        match node:
            case Scan() | FileScan():
                return read(node, None, (self.initiator,), self.planning)
            case Filter(input=Scan() | FileScan() as scan):
                return read(scan, node.condition, (self.initiator,), self.planning)
            case LogicalJoin() | InnerJoins() if is_reorderable(node):
                return _in_order(ordered_joins(node, self.place, self.planning), node)
            case LogicalJoin():
                return _in_order(self._join(node), node)
            case Shared():
                if node not in self._shared:
                    self._shared[node] = shared(self.place(node.input))
                return self._shared[node]
            case WithTotals():
                whole = [gather(self.place(s), "the client reads the result") for s in node.inputs]
                return replace(whole[0], node=WithTotals(whole[0].node, whole[1].node))
            case Union():
                return self._union(node)
            case Aggregate(input=Expand() as sets):
                return merges.grouping_sets(node, sets, self.place(sets.input), self.planning)
            case Unary():
                return self._step(node, self.place(node.input))
            case Values() | Numbers() | Input():
                return at(COORDINATOR, replace(node), "a constant table")
        raise unknown(node, "where to run")

    def _step(self, step: Unary, rows: Placed) -> Placed:
        match step:
            case Aggregate():
                return merges.aggregate(step, rows, self.planning)
            case Sort():
                return merges.sort(step, rows)
            case Limit():
                return merges.limit(step, rows)
            case LimitBy():
                return merges.limit_by(step, rows)
            case Fill():
                return gather(rows, "WITH FILL adds its rows once").then(step)
            case Window():
                return merges.window(step, rows)
        return merges.any_step(step, rows)

    def _join(self, join: LogicalJoin) -> Placed:
        left = self.place(join.left)
        if join.locality is Locality.PER_SHARD:
            right = self._on_each(join.right, join.sites)
        else:
            right = self.place(join.right)
        if join.locality in (Locality.PER_SHARD, Locality.GLOBAL):
            return forced_join(join, left, right, join.sites, self.planning)
        return exact_join(join, left, right, self.planning)

    def _union(self, node: Union) -> Placed:
        branches = [self.place(branch) for branch in node.branches]
        spread = [rows for rows in branches if len(rows.sites) > 1]
        if spread:
            reason = "it joins the UNION's other rows on the shards"
            first = spread[0].sites[0]
            branches = [gather(b, reason, first) if b.on_coordinator else b for b in branches]
        elif len({rows.sites for rows in branches}) > 1:
            branches = [gather(rows, "the UNION's branches meet") for rows in branches]
        union = Union(tuple(rows.node for rows in branches), node.header)
        return Placed(union, after_union(union, [rows.placement for rows in branches]))

    def _on_each(self, node: Node, sites: tuple[Site, ...]) -> Placed:
        """A plan by which each site computes the node for itself, as if it were alone."""
        checkpoint()
        match node:
            case Scan():
                return read(node, None, sites, self.planning)
            case Filter(input=Scan() as scan):
                return read(scan, node.condition, sites, self.planning)
            case Whole():
                return _on_all(self._whole(node, sites), sites)
            case LogicalJoin():
                left, right = (self._on_each(side, sites) for side in node.inputs)
                own = replace(node, locality=Locality.PER_SHARD)
                return forced_join(own, left, right, sites, self.planning)
            case InnerJoins():
                return self._on_each(_as_written(node), sites)
            case Shared():
                return self._on_each(node.input, sites)
            case Window() if node.sort_keys:
                return self._on_each(Sort(node.input, node.sort_keys), sites).then(node)
            case Unary():
                return self._on_each(node.input, sites).then(node)
        inputs = tuple(self._on_each(source, sites).node for source in node.inputs)
        return _on_all(replace(node).with_inputs(inputs), sites)

    def _whole(self, node: Whole, sites: tuple[Site, ...]) -> Node:
        reason = "each shard reads the whole of it"
        if not node.each_initiates:
            return broadcast(self.place(node.input), sites, reason)
        own = (gather(replace(self, initiator=s).place(node.input), reason, s) for s in sites)
        return Union(tuple(rows.node for rows in own), node.columns)


def _on_all(node: Node, sites: tuple[Site, ...]) -> Placed:
    return Placed(node, Placement("each shard's own rows", sites))


def _as_written(run: InnerJoins) -> Node:
    """Each condition goes to the first join that has its columns."""
    rows, pending = run.members[0], list(run.conditions)
    for member in run.members[1:]:
        both = rows.column_set | member.column_set
        on = tuple(condition for condition in pending if columns_in(condition) <= both)
        pending = [condition for condition in pending if not columns_in(condition) <= both]
        rows = LogicalJoin(rows, member, JoinKind.INNER, Strictness.ALL, on, run.settings)
    return keep(rows, run.columns)


def _in_order(rows: Placed, join: Node) -> Placed:
    if rows.node.columns == join.columns:
        return rows
    return rows.then(Project(rows.node, tuple((column, column) for column in join.columns)))
