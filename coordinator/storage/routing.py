"""Where a table sends the rows that are written to it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from shardjoin.coordinator.storage.columns import stored_columns
from shardjoin.coordinator.storage.table import StoredTable
from shardjoin.plan.topology import Site
from shardjoin.rewriter.catalog import Table
from shardjoin.rewriter.resolve import Scope, resolve_key
from shardjoin.rewriter.resolve.merging import names_in
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Column, Expr, columns_in
from shardjoin.semantics.functions import is_deterministic


@dataclass(frozen=True)
class InsertRoute:
    """Each row goes to `sites[slots[key % len(slots)]]`."""

    sites: tuple[Site, ...]
    key: Expr | None  # None with one site
    slots: tuple[int, ...]
    placements: Mapping[Site, str | None]  # what each site's new part will record

    @classmethod
    def to(cls, site: Site) -> InsertRoute:
        return cls((site,), None, (0,), {site: None})


def sharded_route(
    table: StoredTable, local: StoredTable, columns: Mapping[str, Column], scope: Scope
) -> InsertRoute:
    """Of a Distributed table, for rows that have its `columns`."""
    distributed = table.definition.distributed
    assert distributed is not None
    cluster = scope.topology.cluster(distributed.cluster)
    if len(cluster.sites) == 1:
        return InsertRoute.to(cluster.sites[0])
    if distributed.sharding_key is None:
        raise Error(
            Code.STORAGE_REQUIRES_PARAMETER,
            f"{table.definition.name} has more than one shard and no sharding key, "
            "so it cannot place rows",
        )
    key = resolve_key(distributed.sharding_key, columns, scope)
    # A value that is converted after routing may be stored where its new self does not belong.
    types = {column.name: column.type for column in stored_columns(local.definition)}
    as_routed = {column for name, column in columns.items() if types.get(name) == column.type}
    trusted = is_deterministic(key) and columns_in(key) <= as_routed
    placements = {s: table.placement(cluster, s) if trusted else None for s in cluster.sites}
    return InsertRoute(cluster.sites, key, cluster.slots, placements)


def keeps_keys_together(
    route: InsertRoute, table: Table, columns: Mapping[str, Column], scope: Scope
) -> bool:
    """Whether rows with one sorting key all go to one site. It routes by `columns`."""
    if route.key is None:
        return True
    if not all(route.placements.values()) or not names_in(table.order_by) <= columns.keys():
        return False
    keys = {resolve_key(part, columns, scope) for part in table.order_by}

    def follows(expr: Expr) -> bool:
        return expr in keys or (not isinstance(expr, Column) and all(map(follows, expr.children)))

    return follows(route.key)
