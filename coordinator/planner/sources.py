"""The sources that the engine has of its own: stored parts, and rows that the coordinator makes."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

from shardjoin.coordinator.planner.environment import Batches, Stored
from shardjoin.coordinator.planner.partition_pruning import possible_parts
from shardjoin.plan.part import Part
from shardjoin.plan.physical import Input, Read
from shardjoin.plan.placement import Placement, stored_placement, whole_on
from shardjoin.plan.relation import SortKey
from shardjoin.plan.resolved import SHARD_NUM, Scan
from shardjoin.plan.shard_pruning import possible_keys
from shardjoin.plan.source import ReadOffer, ReadRequest, Source
from shardjoin.plan.statistics import UNKNOWN_ROWS, Estimate, estimate_of_parts
from shardjoin.plan.topology import COORDINATOR, Site
from shardjoin.rewriter.catalog import Catalog, Table
from shardjoin.semantics.expr import Column, Expr, conjunction
from shardjoin.shard.batch import Batch
from shardjoin.shard.exchange.routing import sites_of


@dataclass(frozen=True)
class CoordinatorRows(Source):
    """A file, a system table: `batches` gives the scan's columns under their stored names."""

    name: str
    batches: Batches
    rows: float = UNKNOWN_ROWS

    @property
    def on_each_shard(self) -> bool:
        return False

    def estimate(self, fields: tuple[tuple[Column, str], ...]) -> Estimate:
        return Estimate.of_rows(self.rows)

    def read(self, request: ReadRequest) -> ReadOffer:
        fields = request.fields
        header = tuple(column for column, _ in fields)
        return ReadOffer(
            Input(self.name, header, placement=whole_on(COORDINATOR, self.name)),
            request.conditions,
            lambda: (
                Batch({column.id: batch.arrays[name] for column, name in fields}, batch.rows)
                for batch in self.batches()
            ),
        )


@dataclass(frozen=True)
class StoredParts(Source):
    """A table's parts, on the shards that can hold the rows asked for."""

    scan: Scan
    catalog: Catalog
    stored: Callable[[Scan], Stored]

    @property
    def on_each_shard(self) -> bool:
        return self.scan.cluster is None

    @property
    def is_shard_table(self) -> bool:
        return self.on_each_shard and self.catalog.is_shard_table(self.scan.table.name)

    def estimate(self, fields: tuple[tuple[Column, str], ...]) -> Estimate:
        return estimate_of_parts(fields, self.stored(self.scan).parts)

    def read(self, request: ReadRequest) -> ReadOffer:
        scan, stored, own = self.scan, self.stored(self.scan), request.own_sites
        name, condition = scan.table.name.table, conjunction(request.conditions)
        if scan.cluster:
            placement = narrowed(stored_placement(scan, placed=stored.placed), condition)
        elif len(own) == 1:
            placement = whole_on(own[0], name)
        else:
            placement = Placement(name, own).without_key(f"each shard reads its own {name}")
        parts = {site: stored.parts.get(site, ()) for site in placement.sites}
        parts = possible_parts(parts, request.conditions, request.fields, stored.partition_key)
        ordered = _in_key_order(scan, parts)
        storing = self._storing_table()
        node = Read(
            str(storing.name),
            storing.engine.name,
            tuple(field for field in request.fields if field[1] != SHARD_NUM),
            ordered[1] if ordered else parts,
            condition,
            next((column for column, stored_as in request.fields if stored_as == SHARD_NUM), None),
            scan.cluster.sites if scan.cluster else own,
            placement=placement,
            order=(SortKey(ordered[0]),) if ordered else (),
        )
        return ReadOffer(node, request.conditions)  # it skips granules, not single rows

    def _storing_table(self) -> Table:
        table: Table = self.scan.table
        return (
            self.catalog.tables.get(table.distributed.local, table) if table.distributed else table
        )


def narrowed(placement: Placement, condition: Expr | None) -> Placement:
    """Without the shards that a filter on the sharding key rules out."""
    possible = possible_keys(placement.key, condition)
    if placement.key is None or possible is None:
        return placement
    reached = sites_of(placement.key, possible)
    sites = tuple(site for site in placement.sites if site in reached)
    return replace(placement, sites=sites or placement.sites[:1])


def _in_key_order(
    scan: Scan, parts: Mapping[Site, tuple[Part, ...]]
) -> tuple[Column, dict[Site, tuple[Part, ...]]] | None:
    """If the parts can be read one after another in the order of a column: it, and they so."""
    first = scan.sort_key[0] if scan.sort_key else None
    name = next((stored for column, stored in scan.fields if column == first), None)
    if not isinstance(first, Column) or name is None:
        return None
    ordered = {}
    for site, own in parts.items():
        stats = [part.columns[name] for part in own]
        if any(s.has_nulls or (s.low is None and len(own) > 1) for s in stats):
            return None
        ranges: list[tuple[Any, Any, int]] = [(s.low, s.high, n) for n, s in enumerate(stats)]
        ranges.sort()
        if any(before[1] > following[0] for before, following in pairwise(ranges)):
            return None
        ordered[site] = tuple(own[n] for _, _, n in ranges)
    return first, ordered
