"""What each table is to a cluster: spread over it, a part of such a table, or a table apart."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import Enum

from sqlglot import exp

from shardjoin.plan.placement import Key, Placement, routed_alike, stored_placement
from shardjoin.plan.resolved import Scan
from shardjoin.rewriter.catalog import Table, TableName
from shardjoin.rewriter.modes.assumptions import Assumptions, Dependency
from shardjoin.rewriter.modes.changes import TableUse
from shardjoin.rewriter.modes.expansion import tables_behind
from shardjoin.rewriter.resolve import Scope, resolve_key
from shardjoin.semantics.expr import Call, Column, Expr, substitute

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
class SchemaLayout:
    scope: Scope
    assumptions: Assumptions = field(default_factory=Assumptions)
    # For someone who has seen the rows: whether a Distributed table's all lie where its key says.
    is_seen_placed: Callable[[Scan], bool] | None = None

    def owner(self, table: Table) -> Table | None:
        """The Distributed table through which all the parts of a local table are read."""
        return self.owner_of_name(table.name)

    def owner_of_name(self, name: TableName) -> Table | None:
        owners = self._over(name)
        return owners[0] if len(owners) == 1 else max(owners, key=self._rank, default=None)

    def role(self, use: TableUse) -> Role:
        if use.shards:
            return Role.SHARDED if use.is_sharded else Role.SHARED
        roles = set(map(self._role_of, self._stored_in(use.table)))
        return next((role for role in (Role.PLAIN, Role.PART) if role in roles), Role.SHARED)

    def is_part(self, use: TableUse) -> bool:
        return self.role(use) is Role.PART

    def owners_of(self, table: Table) -> list[Table]:
        """The schema's Distributed tables whose keys say where the rows that it gives lie."""
        found = []
        for each in self._stored_in(table):
            target = each.distributed
            if target and self.scope.catalog.tables.get(each.name) is each:
                found.append(each)
            else:
                found += filter(None, [self.owner_of_name(target.local if target else each.name)])
        return [each for each in found if self._rank(each)[0] > 1]

    def vouches_for(self, table: TableName) -> bool:
        """Whether a fix may rely on what `placement` says of this Distributed table."""
        target = self.scope.catalog.table(table).distributed
        is_seen = self.is_seen_placed is not None
        return is_seen or (target is not None and self.assumptions.vouches_for(target.local))

    def placement(self, scan: Scan, *, with_dependencies: bool = False) -> Placement | None:
        """Of a Distributed table, or of the local table under one. None for any other."""
        owners = self.owners_of(scan.table)
        if not owners:
            return stored_placement(replace(scan, sharding_key=None)) if scan.cluster else None
        read = [self._through(owner, scan) for owner in owners]
        is_placed = all(map(self.is_seen_placed, read)) if self.is_seen_placed else True
        placement, *others = (stored_placement(each, placed=is_placed) for each in read)
        if placement.key is None:
            return placement
        for owner in owners:
            if why := self.distrust(owner):
                return placement.without_key(f"{owner.name.table} {why}")
        for other in others:
            if not (alike := routed_alike(placement, other)) or (
                other.key and other.key.columns != placement.key.columns
            ):
                return placement.without_key(f"in {scan.table.name.table}, {alike.reason}")
        scan = read[0]
        dependencies = self.assumptions.dependencies if with_dependencies else ()
        return replace(placement, key=_determined(placement.key, scan, dependencies))

    def distrust(self, table: Table) -> str | None:
        """Why the rows of a Distributed table may not lie where its key says, after its name."""
        assert table.distributed
        untrusted = self.assumptions.untrusted
        if why := untrusted.get(table.distributed.local) or untrusted.get(table.name):
            return f"may hold rows that its sharding key did not place: {why}"
        if not self.is_seen_placed and (rival := self._rival(table)):
            other = rival.name.table
            return f"may hold rows placed by {other}, which shards the same local table otherwise"
        return None

    def _over(self, name: TableName) -> list[Table]:
        """A Remote table points at a table of that name on other servers."""
        catalog = self.scope.catalog
        tables = catalog.distributors.get(catalog.behind(name), ())
        return [table for table in tables if table.engine.name == "Distributed"]

    def _role_of(self, table: Table) -> Role:
        if table.name in self.assumptions.replicated or table.engine.name in SHARED_ENGINES:
            return Role.SHARED
        owner = self.owner(table)
        if owner is None or owner.distributed is None:
            return Role.PLAIN
        first, *others = self.scope.topology.cluster(owner.distributed.cluster).sites
        return Role.SHARED if len(first) > 1 and not others else Role.PART

    def _rival(self, table: Table) -> Table | None:
        """Another Distributed table through which rows can be written to the same local one."""
        ours = table.distributed
        assert ours
        for other in self._over(ours.local):
            if other.distributed and other.distributed.sharding_key and other.distributed != ours:
                return other
        return None

    def _stored_in(self, table: Table) -> list[Table]:
        """A Merge table that a Distributed table points at is taken as that one's key says."""
        return [table] if self.owner(table) else tables_behind(table, self.scope)

    def _through(self, owner: Table, scan: Scan) -> Scan:
        """A local table, or cluster() over one, lies as the schema's Distributed table says."""
        if scan.table is owner:
            return scan
        assert owner.distributed
        cluster = self.scope.topology.cluster(owner.distributed.cluster)
        if scan.cluster and scan.cluster.sites != cluster.sites:
            return replace(scan, sharding_key=None)
        key = owner.distributed.sharding_key
        # The key was computed from the Distributed table's columns, in its types.
        types = {column.name: column.type for column in owner.columns or scan.table.columns}
        columns = {name: column for column, name in scan.fields if types.get(name) == column.type}
        names = {column.name for column in key.find_all(exp.Column)} if key else set()
        usable = key if names <= columns.keys() else None
        return replace(
            scan,
            table=owner,
            cluster=cluster,
            sharding_key=resolve_key(usable, columns, self.scope) if usable else None,
        )

    def _rank(self, table: Table) -> tuple[int, bool]:
        assert table.distributed
        sites = self.scope.topology.cluster(table.distributed.cluster).sites
        return len(sites), table.distributed.sharding_key is not None


def _determined(key: Key, scan: Scan, dependencies: tuple[Dependency, ...]) -> Key:
    """The key, with each determined column written as a function of those that determine it."""
    if not dependencies:
        return key
    assert scan.sharding_key
    columns = {name: column for column, name in scan.fields}
    functions: dict[Column, Expr] = {}
    for dependency in dependencies:
        if dependency.covers(scan.table.distributed.local, columns):
            given = tuple(columns[name] for name in dependency.given)
            for name in dependency.determined:
                functions[columns[name]] = Call(
                    f"{name} of {dependency}", given, columns[name].type
                )
    return Key.of(substitute(scan.sharding_key, functions), key.slots, key.text)
