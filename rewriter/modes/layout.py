"""What each table is to a cluster: spread over it, a part of such a table, or a table apart."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property

from sqlglot import exp

from shardjoin.plan.placement import Placement, stored_placement
from shardjoin.plan.resolved import Scan
from shardjoin.rewriter.catalog import Table, TableName
from shardjoin.rewriter.modes.changes import Use
from shardjoin.rewriter.resolve import Scope, resolve_key

# Their rows come from a source outside the node, or cannot be sent to another.
SHARED_ENGINES = {
    *("Dictionary", "Join", "Set", "KeeperMap", "MySQL", "PostgreSQL", "MongoDB", "Redis", "ODBC"),
    *("JDBC", "URL", "S3", "HDFS", "AzureBlobStorage", "Iceberg", "IcebergS3", "DeltaLake"),
    *("Hudi",),
}


class Role(Enum):
    SHARDED = "sharded"  # Distributed over several shards
    PART = "part"  # a Distributed table points at it
    PLAIN = "plain"  # each node has its own, with who knows which rows
    SHARED = "shared"  # the same rows on whichever node it is read


@dataclass(frozen=True)
class Layout:
    scope: Scope
    placed: Callable[[Scan], bool]  # whether a Distributed table's rows went through its key
    replicated: frozenset[TableName] = frozenset()  # every node holds all their rows
    is_assumed: bool = False  # `placed` has not seen the rows

    @cached_property
    def _owners(self) -> dict[TableName, list[Table]]:
        owners = defaultdict(list)
        for table in self.scope.catalog.tables.values():
            if table.distributed:
                owners[table.distributed.local].append(table)
        return dict(owners)

    def owner(self, table: Table) -> Table | None:
        """The Distributed table through which all the parts of a local table are read."""
        return max(self._owners.get(table.name, ()), key=self._rank, default=None)

    def role(self, use: Use) -> Role:
        if use.shards:
            return Role.SHARDED if use.is_sharded else Role.SHARED
        if use.table.name in self.replicated or str(use.table.engine) in SHARED_ENGINES:
            return Role.SHARED
        owner = self.owner(use.table)
        if owner is None or owner.distributed is None:
            return Role.PLAIN
        first, *others = self.scope.topology.cluster(owner.distributed.cluster).sites
        return Role.SHARED if len(first) > 1 and not others else Role.PART

    def placement(self, scan: Scan) -> Placement:
        """Of a Distributed table, or of the local table under one."""
        if scan.cluster is None:
            scan = self._through_owner(scan)
        placement = stored_placement(scan, placed=self.placed(scan))
        if self.is_assumed and (rival := self._rival(scan.table)):
            doubt = f"the rows of {placement.subject} may have been placed by {rival.name.table}"
            return placement.without_key(f"{doubt}, which shards the same local table otherwise")
        return placement

    def _rival(self, table: Table) -> Table | None:
        """Another Distributed table through which rows can be written to the same local one."""
        ours = table.distributed
        assert ours
        for other in self._owners[ours.local]:
            if other.distributed and other.distributed.sharding_key and other.distributed != ours:
                return other
        return None

    def _through_owner(self, scan: Scan) -> Scan:
        owner = self.owner(scan.table)
        assert owner and owner.distributed
        key = owner.distributed.sharding_key
        # The key was computed from the Distributed table's columns, in its types.
        types = {column.name: column.type for column in owner.columns or scan.table.columns}
        columns = {name: column for column, name in scan.fields if types.get(name) == column.type}
        names = {column.name for column in key.find_all(exp.Column)} if key else set()
        usable = key if names <= columns.keys() else None
        return replace(
            scan,
            table=owner,
            cluster=self.scope.topology.cluster(owner.distributed.cluster),
            sharding_key=resolve_key(usable, columns, self.scope) if usable else None,
        )

    def _rank(self, table: Table) -> tuple[int, bool]:
        assert table.distributed
        sites = self.scope.topology.cluster(table.distributed.cluster).sites
        return len(sites), table.distributed.sharding_key is not None
