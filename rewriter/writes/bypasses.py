"""Writes that leave rows on another shard than the sharding key names.

Only an INSERT into a Distributed table computes the key, and not even each of those. Any other
write leaves a row on the node that made it, which is right only if the row came from a table that
is sharded alike.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from sqlglot import exp

from shardjoin.plan.keys import Equality
from shardjoin.plan.placement import Placement, joined_on_keys
from shardjoin.plan.resolved import Scan
from shardjoin.rewriter import actions as a
from shardjoin.rewriter import statements as s
from shardjoin.rewriter.catalog import Table, TableName
from shardjoin.rewriter.declarations import Name
from shardjoin.rewriter.modes.changes import Changes, TableUse
from shardjoin.rewriter.modes.expansion import parse_query
from shardjoin.rewriter.modes.layout import SchemaLayout
from shardjoin.rewriter.modes.prover import Prover
from shardjoin.rewriter.modes.syntax import descendants
from shardjoin.rewriter.resolve.clusters import cluster_call
from shardjoin.rewriter.sql import place, qualified_name, to_sql
from shardjoin.rewriter.sql.nodes import call_node
from shardjoin.rewriter.writes.parallel_insert import SETTING, parallel_insert
from shardjoin.semantics.releases import Span


@dataclass(frozen=True)
class Bypass:
    table: TableName  # the local one
    name: Name  # where the statement says so
    writer: str  # such as "the materialized view feed"
    reason: str
    remedy: str
    releases: tuple[Span, ...] = ()


def bypasses(
    statement: s.Statement,
    layout: SchemaLayout,
    becomes: Mapping[TableName, TableName] | None = None,
) -> list[Bypass]:
    """`becomes` gives the table to which a later statement moves the rows of a staging table."""
    return list(_Writes(layout, becomes or {}).of(statement))


def may_write(statement: s.Statement) -> bool:
    if isinstance(statement, s.CreateTable):
        return statement.query is not None or statement.variant == "CLONE"
    return isinstance(statement, s.Insert | s.CreateMaterializedView | s.Alter | s.Rename | s.Other)


def transfers(statement: s.Statement) -> Iterator[tuple[Name, Name]]:
    """The tables from and to which it moves parts, on each shard and with no look at their rows."""
    if isinstance(statement, s.Rename):
        yield from statement.pairs
        yield from ((new, old) for old, new in statement.pairs if statement.exchange)
    elif isinstance(statement, s.CreateTable) and statement.like and statement.variant == "CLONE":
        yield statement.like, statement.name
    elif isinstance(statement, s.Alter):
        for action in statement.actions:
            if isinstance(action, a.AttachPartition | a.ReplacePartition) and action.source:
                yield action.source, statement.name
            elif isinstance(action, a.MovePartition) and action.target:
                yield statement.name, action.target


@dataclass(frozen=True)
class _Writes:
    layout: SchemaLayout
    becomes: Mapping[TableName, TableName] = field(default_factory=dict)

    def of(self, statement: s.Statement) -> Iterator[Bypass]:
        for source, target in transfers(statement):
            yield from self._transfer(source, target)
        match statement:
            case s.Insert():
                yield from self._insert(statement)
            case s.CreateTable(query=exp.Expr() as query, empty=False):
                columns = [column.name for column in statement.columns]
                yield from self._on_the_spot(statement.name, "CREATE … AS", query, columns or None)
            case s.CreateMaterializedView():
                yield from self._feed(statement.name, statement.target, statement.query)
            case s.Alter():
                for action in statement.actions:
                    yield from self._alter(statement.name, action)
            case s.Other(function=exp.Table() as function):
                yield from self._through_function(function)

    def _insert(self, insert: s.Insert) -> Iterator[Bypass]:
        table = self._table(insert.name)
        if table is None:
            return
        columns = insert.columns or [c.name for c in table.columns if c.in_star]
        if table.distributed is None:
            yield from self._on_the_spot(insert.name, "an INSERT", insert.query, columns)
            return
        local, settings = table.distributed.local, self.layout.scope.settings
        shard = dict(settings.foreign).get("insert_shard_id", "0")
        parallel = parallel_insert(insert, self.layout)
        if not (shard != "0" or parallel) or self._key_of(table) is None:
            return
        if shard != "0":
            reason = f"insert_shard_id sends every row to shard {shard}, {_though(table)}"
            yield Bypass(local, insert.name, "an INSERT", reason, "leave insert_shard_id at 0")
        if parallel and parallel.stays_on_shards:
            prover, source = parallel.prover, parallel.source
            if why := self._why_misplaced(prover, [source], columns, table):
                each = f"under {SETTING} = 2 each shard writes to its own {local.table}"
                reason, remedy = f"{each}: {why}", f"write SETTINGS {SETTING} = 0"
                yield Bypass(
                    local, insert.name, "an INSERT … SELECT", reason, remedy, parallel.releases
                )

    def _feed(self, view: Name, target: Name | None, query: exp.Expr) -> Iterator[Bypass]:
        writer = f"the materialized view {view.table}"
        return self._on_the_spot(target or view, writer, query, None)

    def _on_the_spot(
        self, name: Name, writer: str, query: exp.Expr | None, columns: Sequence[str] | None
    ) -> Iterator[Bypass]:
        """A write to a local table. With no `columns`, the query's own names count."""
        if (owner := self._owner(name)) is None:
            return
        prover = Prover.of(query, self.layout) if query else None
        changes = Changes(self.layout.scope)
        uses = filter(None, map(changes.use, descendants(prover.tree) if prover else ()))
        parts = list(filter(self.layout.is_part, uses))
        if why := self._why_misplaced(prover, parts, columns, owner):
            reason = f"{writer} writes straight to {name.table}: {why}"
            remedy = f"write to {owner.name}, which computes the key"
            assert owner.distributed
            is_staged = self.layout.owner_of_name(self._qualified(name)) is None
            table = self._qualified(name) if is_staged else owner.distributed.local
            yield Bypass(table, name, writer, reason, remedy)

    def _alter(self, name: Name, action: a.AlterAction) -> Iterator[Bypass]:
        table = self._table(name)
        if isinstance(action, a.ModifyQuery) and table and table.target:
            is_inner = table.target == table.name.inner
            target = replace(name, database=table.target.database, table=table.target.table)
            yield from self._feed(name, None if is_inner else target, action.query)
        elif isinstance(action, a.UpdateRows | a.ClearColumn) and (owner := self._owner(name)):
            is_update = isinstance(action, a.UpdateRows)
            changed = (
                dict(action.assignments) if isinstance(action, a.UpdateRows) else [action.name]
            )
            if column := next((c for c in changed if c in _key_columns(owner)), None):
                writer = "an UPDATE" if is_update else "CLEAR COLUMN"
                reason = f"a row stays on its shard when its {column} changes, {_though(owner)}"
                remedy = f"insert the changed rows into {owner.name}, and delete the old ones"
                yield Bypass(self._qualified(name), name, writer, reason, remedy)

    def _transfer(self, source: Name, target: Name) -> Iterator[Bypass]:
        owner, table = self._owner(target), self._table(source)
        if owner is None or table is None or table.distributed or table.view:
            return
        if by := self.layout.assumptions.untrusted.get(table.name):
            why: str | None = f"{by}, {_though(owner)}"
        elif self.layout.owner(table):
            prover = Prover.of(parse_query(_all_of(table)), self.layout)
            use = Changes(self.layout.scope).use(prover.tree.args["from_"].this)
            why = self._why_misplaced(prover, [use], None, owner) if use else None
        else:
            return
        if why:
            writer = f"moving the parts of {source.table}"
            reason = f"{target.table} takes the parts of {source.table} where they lie: {why}"
            remedy = f"copy the rows with INSERT INTO {owner.name} SETTINGS {SETTING} = 0 SELECT …"
            yield Bypass(self._qualified(target), target, writer, reason, remedy)

    def _through_function(self, function: exp.Table) -> Iterator[Bypass]:
        call, scope = function.this, self.layout.scope
        if call.name not in ("cluster", "clusterAllReplicas", "remote", "remoteSecure"):
            return
        # All four name their table alike, and may end with a sharding key.
        named = call_node("cluster", *(arg.copy() for arg in call.expressions[:3]))
        across = cluster_call(exp.Table(this=named), scope)
        if across is None or not isinstance(local := across.target, TableName):
            return
        name = Name(*local, place(function))
        if (owner := self._owner(name)) and owner.distributed:
            is_alike = call.name == "cluster" and call.expressions[-1] == owner.sharding_key
            cluster_of = scope.topology.cluster
            if not (
                is_alike and cluster_of(across.cluster) == cluster_of(owner.distributed.cluster)
            ):
                writer = f"INSERT INTO FUNCTION {function.this.name}()"
                reason = f"{writer} chooses the shards by itself, {_though(owner)}"
                yield Bypass(local, name, writer, reason, f"write to {owner.name}")

    def _why_misplaced(
        self,
        prover: Prover | None,
        parts: list[TableUse],
        columns: Sequence[str] | None,
        owner: Table,
    ) -> str | None:
        """If each shard runs the query on its own `parts`, and keeps the result."""
        placement = None
        for with_dependencies, reading in enumerate(prover.readings(parts) if prover else ()):
            assert prover
            placement, query = prover.proof.result(reading), prover.proof.query
            wanted = self._key_of(owner, with_dependencies=bool(with_dependencies))
            if placement and wanted:
                stored = {name: column for column, name in wanted[0].fields}
                pairs = zip(query.root.columns, columns or query.names, strict=False)
                keys = [Equality(ours, stored[name]) for ours, name in pairs if name in stored]
                if joined_on_keys(placement, wanted[1], keys):
                    return None
        if placement is None:
            return f"the rows stay on the node that runs it, {_though(owner)}"
        return f"a row stays on the shard where it is read, and {placement}, {_though(owner)}"

    def _key_of(
        self, owner: Table, *, with_dependencies: bool = False
    ) -> tuple[Scan, Placement] | None:
        """Where a new row of a Distributed table belongs, if its key says so."""
        layout = replace(self.layout, assumptions=replace(self.layout.assumptions, untrusted={}))
        nodes = Prover.of(parse_query(_all_of(owner)), layout).proof.nodes
        scan = next(node for node in nodes if isinstance(node, Scan))
        placement = layout.placement(scan, with_dependencies=with_dependencies)
        return (
            (scan, placement) if placement and placement.key and len(placement.sites) > 1 else None
        )

    def _owner(self, name: Name) -> Table | None:
        """The Distributed table whose key should place the rows of this local one."""
        local = self._qualified(name)
        for candidate in (local, self.becomes.get(local, local)):
            owner = self.layout.owner_of_name(candidate)
            if owner and candidate not in self.layout.assumptions.replicated:
                return owner if self._key_of(owner) else None
        return None

    def _table(self, name: Name) -> Table | None:
        return self.layout.scope.catalog.tables.get(self._qualified(name))

    def _qualified(self, name: Name) -> TableName:
        return name.qualified(self.layout.scope.database)


def _though(owner: Table) -> str:
    assert owner.sharding_key
    return f"though {owner.name.table} is sharded by {to_sql(owner.sharding_key)}"


def _key_columns(owner: Table) -> set[str]:
    assert owner.sharding_key
    return {column.name for column in owner.sharding_key.find_all(exp.Column)}


def _all_of(table: Table) -> str:
    return f"SELECT * FROM {qualified_name(table.name)}"
