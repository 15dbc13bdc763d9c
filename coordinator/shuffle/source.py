"""An upstream's tables as the planner's sources, with one of our nodes for each of its shards."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from shardjoin.coordinator.planner import Plan
from shardjoin.coordinator.planner.sources import narrowed
from shardjoin.coordinator.shuffle.caller import Caller, ShuffleRequest
from shardjoin.coordinator.shuffle.declined import declined
from shardjoin.coordinator.shuffle.pushdown import printer_for
from shardjoin.coordinator.shuffle.query import stored_in
from shardjoin.coordinator.shuffle.reading import ShardServers, UpstreamRead
from shardjoin.coordinator.shuffle.wording import Wording
from shardjoin.plan.logical import columns_of
from shardjoin.plan.node import Node, rewrite
from shardjoin.plan.placement import Placement, stored_placement, whole_on
from shardjoin.plan.relation import Filter, Project
from shardjoin.plan.resolved import FileScan, Scan
from shardjoin.plan.source import ReadOffer, ReadRequest, Source
from shardjoin.plan.statistics import UNKNOWN_ROWS, Estimate
from shardjoin.plan.topology import ShardMap, Site, Topology
from shardjoin.rewriter.catalog import Table
from shardjoin.rewriter.sql import qualified_name
from shardjoin.semantics.expr import Column, Expr, conjunction
from shardjoin.semantics.functions import can_fail, is_deterministic
from shardjoin.upstream.address import Address
from shardjoin.upstream.request import Request
from shardjoin.upstream.survey import Survey

# The servers keep no count of distinct values, so a filter is not trusted to leave few rows.
_SHARE_PASSING = 0.25


@dataclass(frozen=True)
class NodeMap:
    """The clusters of one query, with each shard under the name of the node that reads it."""

    topology: Topology
    urls: Mapping[Site, tuple[Address, ...]]
    initiator: Site

    @classmethod
    def of(cls, tables: Iterable[Table], survey: Survey, home: tuple[Address, ...]) -> NodeMap:
        targets = filter(None, (table.distributed for table in tables))
        clusters = {c.name: c for c in (survey.topology.cluster(t.cluster) for t in targets)}
        for cluster in clusters.values():
            if reason := survey.layout.why_unreadable(cluster):
                raise declined(reason)
        shards = {s: survey.layout.urls[s] for each in clusters.values() for s in each.sites}
        own = next((site for site, urls in shards.items() if home[0] in urls), ())
        shards.setdefault(own, home)
        nodes = dict(zip(shards, Topology.uniform(len(shards)).sites, strict=True))
        renamed = {
            name: ShardMap(name, tuple(nodes[site] for site in cluster.sites), cluster.weights)
            for name, cluster in clusters.items()
        }
        topology = Topology(renamed, macros=survey.topology.macros)
        return cls(topology, {nodes[site]: urls for site, urls in shards.items()}, nodes[own])


@dataclass(frozen=True)
class UpstreamTables:
    """Of one query."""

    request: ShuffleRequest
    caller: Caller
    nodes: NodeMap
    wording: Wording

    def source(self, scan: Scan | FileScan) -> Source:
        assert isinstance(scan, Scan)
        return _UpstreamTable(scan, self)

    def placement(self, scan: Scan) -> Placement:
        name = scan.table.name
        placement = stored_placement(scan)
        if placement.key is None or self.request.is_placed(name):
            return placement
        return placement.without_key(f"the rows of {name.table} are not verified to follow its key")

    def servers(self, number: int, replicas: tuple[Address, ...]) -> ShardServers:
        known = self.request.survey.servers
        revisions = (known[a].native_revision for a in replicas if a in known)
        return ShardServers(number, replicas, min(revisions, default=0))


@dataclass(frozen=True)
class _UpstreamTable(Source):
    scan: Scan
    tables: UpstreamTables

    @property
    def on_each_shard(self) -> bool:
        return self.scan.cluster is None

    @property
    def is_shard_table(self) -> bool:
        catalog = self.tables.request.survey.catalog
        return self.on_each_shard and catalog.is_shard_table(self.scan.table.name)

    def estimate(self, fields: tuple[tuple[Column, str], ...]) -> Estimate:
        size = self.tables.request.sizes.get(self.scan.table.name)
        return Estimate.of_rows(size.rows if size and size.rows else UNKNOWN_ROWS)

    def read(self, request: ReadRequest) -> ReadOffer:
        scan, caller = self.scan, self.tables.caller
        conditions, untested = self._parted(request)
        placement, rows = self._placement(request), self.estimate(request.fields).rows
        node = UpstreamRead(
            stored_in(scan) + " FINAL" * scan.table.is_final,
            request.fields,
            conditions,
            tuple(test for test in untested if is_deterministic(test) and not can_fail(test)),
            {site: self._servers(site, request) for site in placement.sites},
            Request("", caller.login, caller.options, self.tables.request.query_id),
            rows * (_SHARE_PASSING if conditions else 1),
            rows,
            qualified_name(scan.table.name) if scan.cluster else "",
            placement=placement,
        )
        return ReadOffer(node, untested)

    def _parted(self, request: ReadRequest) -> tuple[tuple[str, ...], tuple[Expr, ...]]:
        """A condition that can fail must not overtake one that stays with us."""
        printer = printer_for(request.fields, self.tables.wording)
        sent, kept = list[str](), list[Expr]()
        for test in request.conditions:
            may_go = is_deterministic(test) and not (kept and can_fail(test))
            if may_go and (sql := printer.if_possible(test)):
                # Old releases filter by nothing but UInt8.
                sent.append(sql if test.type.bits <= 8 else f"{sql} != 0")
            else:
                kept.append(test)
        return tuple(sent), tuple(kept)

    def _placement(self, request: ReadRequest) -> Placement:
        name, own = self.scan.table.name.table, request.own_sites
        if self.scan.cluster:
            return narrowed(self.tables.placement(self.scan), conjunction(request.conditions))
        if len(own) == 1:
            return whole_on(own[0], name)
        return Placement(name, own).without_key(f"each shard reads its own {name}")

    def _servers(self, site: Site, request: ReadRequest) -> ShardServers:
        nodes, cluster = self.tables.nodes, self.scan.cluster
        is_initiators = cluster is None and site == nodes.initiator
        replicas = self.tables.caller.home if is_initiators else nodes.urls[site]
        number = (cluster.sites if cluster else request.own_sites).index(site) + 1
        return self.tables.servers(number, replicas)


def without_unread_fields(plan: Plan) -> Plan:
    """A column that only a pushed condition tests need not be sent, nor be of a type of ours."""

    def pruned(node: Node) -> Node:
        if not isinstance(node, Project):
            return node
        tested = node.input if isinstance(node.input, Filter) else None
        read = tested.input if tested else node.input
        if not isinstance(read, UpstreamRead):
            return node
        needed = columns_of((*node.expressions, *(tested.expressions if tested else ())))
        read = replace(read, fields=tuple(pair for pair in read.fields if pair[0] in needed))
        return replace(node, input=replace(tested, input=read) if tested else read)

    return replace(plan, root=rewrite(plan.root, pruned))


def require_readable(plan: Plan, caller: Caller) -> None:
    for read in reads_in(plan):
        for column, sql in read.fields:
            if column.type.is_opaque:
                raise declined(f"our engine lacks the type of {sql} in {read.table}, {column.type}")
            if caller.is_in_two_zones(column.type):
                raise declined(f"{sql} names no time zone, and the session's is not the server's")


def reads_in(plan: Plan) -> list[UpstreamRead]:
    return [node for node in plan.root.walk() if isinstance(node, UpstreamRead)]
