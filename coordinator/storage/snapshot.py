"""What one statement sees."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Self

from shardjoin.coordinator.planner.environment import Stored
from shardjoin.coordinator.storage.columns import columns_of
from shardjoin.coordinator.storage.partitions import PartitionKey
from shardjoin.coordinator.storage.reading import PartReader
from shardjoin.coordinator.storage.state import State
from shardjoin.coordinator.storage.table import StoredTable
from shardjoin.plan.part import BLOCK_NUMBER
from shardjoin.plan.resolved import SHARD_NUM, Scan
from shardjoin.plan.topology import Topology
from shardjoin.rewriter.catalog import Table
from shardjoin.rewriter.resolve import Scope, resolve_key
from shardjoin.semantics.expr import Expr
from shardjoin.semantics.settings import Settings

_DEFAULT_SETTINGS = Settings()  # what a part's missing column reads as is the same for everyone


class Snapshot:
    """One state, whose parts stay on disk until it is closed."""

    def __init__(
        self, state: State, topology: Topology, release: Callable[[Snapshot], None]
    ) -> None:
        self.state = state
        self.catalog = state.catalog
        self._topology = topology
        self._release = release

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._release(self)

    def showing(self, state: State) -> Snapshot:
        """Another state, made from this one. It keeps no part on disk by itself."""
        return Snapshot(state, self._topology, lambda _: None)

    def stored(self, scan: Scan) -> Stored:
        table = self.state.table(scan.table.name)
        local, cluster = self.state.storage_of(table), scan.cluster
        scope = Scope(
            self.catalog, self._topology, local.definition.name.database, _DEFAULT_SETTINGS
        )
        wanted = {name: column.type for column, name in scan.fields if name != SHARD_NUM}
        reader = PartReader(local.definition, wanted, scope)
        sites = cluster.sites if cluster else self._topology.sites
        if BLOCK_NUMBER in wanted and local.definition.partition_by:
            local = _by_partition(local, scope)
        parts = {site: reader.readable(local.parts_on(site)) for site in sites}
        if scan.sharding_key and not table.definition.distributed:  # read whole, by a write
            table = self.state.table((self.catalog.sharded_by(local.definition) or scan.table).name)
        is_placed = cluster is not None and table.has_placed(local, cluster)
        return Stored(parts, is_placed, _partition_key(local.definition, scan, scope))


def _by_partition(table: StoredTable, scope: Scope) -> StoredTable:
    """For FINAL, to which, as in ClickHouse, a partition with a later id has the newer rows."""
    id_of = cache(PartitionKey.of(table.definition, scope).id_of)
    ids = {name: id_of(stored.part.partition) for name, stored in table.parts.items()}
    ranks = {id_: rank for rank, id_ in enumerate(sorted(set(ids.values())))}
    span = max((stored.part.last_block for stored in table.parts.values()), default=0)
    return table.with_parts(s.shifted(ranks[ids[name]] * span) for name, s in table.parts.items())


def _partition_key(table: Table, scan: Scan, scope: Scope) -> tuple[Expr, ...]:
    if not table.partition_by:
        return ()
    columns = columns_of(table, "\0unread") | {name: column for column, name in scan.fields}
    return tuple(resolve_key(part, columns, scope) for part in table.partition_by)
