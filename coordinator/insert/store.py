"""Writes an insert's rows as parts, on the shards where they belong."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from shardjoin.coordinator.compiler import Compiler
from shardjoin.coordinator.insert.constraints import checked
from shardjoin.coordinator.insert.order import OFFSET, with_offset
from shardjoin.coordinator.insert.rows import NewRows, passed_on
from shardjoin.coordinator.planner import Plan, plan
from shardjoin.coordinator.planner.environment import Destination
from shardjoin.coordinator.storage.routing import InsertRoute, keeps_keys_together, sharded_route
from shardjoin.coordinator.storage.steps import RowTreatment, read_parts, write_parts
from shardjoin.coordinator.storage.table import StoredPart, StoredTable
from shardjoin.coordinator.storage.transaction import Transaction
from shardjoin.plan.merging import MergeGoal, NumberInserted
from shardjoin.plan.node import Node
from shardjoin.plan.part import BLOCK_OFFSET
from shardjoin.plan.physical import Exchange, Movement
from shardjoin.plan.topology import COORDINATOR
from shardjoin.rewriter.catalog import Table
from shardjoin.rewriter.resolve.merging import merging_of, needs_whole_key
from shardjoin.rewriter.resolve.whole_tables import shares_key
from shardjoin.semantics.engines import MergeTreeEngine, Merging
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.settings import Settings


@dataclass(frozen=True)
class PartWriter:
    """Its parts are for the transaction to commit, or to remove."""

    writing: Transaction
    compiler: Compiler
    numbers_blocks: bool = False  # a view will need the order of the rows

    def route(
        self, rows: NewRows, table: StoredTable, local: StoredTable, into: StoredTable | None = None
    ) -> list[StoredPart]:
        """`local` holds the rows of `table`. They are written as its parts, or `into` a block."""
        scope, stored = self.compiler.scope, (into or local).definition
        route = self._route(rows, table, local)
        keys_part = merging_of(local.definition) is not Merging.KEEP_ALL and (
            len(route.sites) > 1
            if table is local
            else not keeps_keys_together(route, local.definition, rows.columns, scope)
        )
        has_numbers = OFFSET in rows.root.column_set
        is_for_views = self.numbers_blocks and len(route.sites) > 1
        gets_numbers = (keys_part or is_for_views) and table is not local and not has_numbers
        treatment = _treatment(stored, scope.settings, keys_part=keys_part)

        def write(routed: Node) -> Node:
            arrived = passed_on(replace(rows, root=routed), table.definition, stored, scope)
            return self._written(arrived, has_numbers or gets_numbers, stored, treatment)

        root = (
            rows.root
            if table is local
            else checked(rows.root, rows.columns, table.definition, scope)
        )
        destination = Destination(route.sites, route.key, route.slots, write, table is local)
        environment = rows.environment or self.compiler.environment
        root = NumberInserted(root, OFFSET) if gets_numbers else root
        planned = plan(root, environment, destination, rows.inputs)
        placements = route.placements if planned.follows_key else dict.fromkeys(route.sites)
        changed = treatment.changed_columns(stored)
        return [part.after_changing(changed) for part in self.writing.execute(planned, placements)]

    def copy(self, block: StoredTable, into: StoredTable) -> list[StoredPart]:
        """The rows of a block as parts of `into`, on the same shards and as placed as before."""
        parts, scope, stored = block.parts.values(), self.compiler.scope, into.definition
        if not parts:
            return []
        placements = {part.home: part.placement for part in parts}
        is_wanted = self.numbers_blocks or merging_of(stored) is not Merging.KEEP_ALL
        is_numbered = is_wanted and any(BLOCK_OFFSET in part.part.columns for part in parts)
        by_site = {site: block.parts_on(site) for site in placements}
        read, columns = read_parts(block.definition, by_site, scope, [BLOCK_OFFSET] * is_numbered)
        own = {name: column for name, column in columns.items() if name != BLOCK_OFFSET}
        arrived = passed_on(NewRows(read, own), block.definition, stored, scope)
        is_unplaced = len(placements) > 1 and not all(placements.values())
        treatment = _treatment(stored, scope.settings, keys_part=is_numbered or is_unplaced)
        write = self._written(arrived, is_numbered, stored, treatment)
        sites, changed = tuple(placements), treatment.changed_columns(stored)
        root = Exchange(write, Movement.GATHER, sites, (COORDINATOR,), "the new parts' names")
        return [
            part.after_changing(changed) for part in self.writing.execute(Plan(root), placements)
        ]

    def _written(
        self, rows: NewRows, is_numbered: bool, table: Table, treatment: RowTreatment
    ) -> Node:
        """`is_numbered` if a step below gives each row's place in the insert."""
        scope, root, columns = self.compiler.scope, rows.root, dict(rows.columns)
        if is_numbered and (numbered := with_offset(root)):
            root, columns[BLOCK_OFFSET] = numbered, OFFSET
        root = checked(root, rows.columns, table, scope)
        return write_parts(root, columns, table, treatment, scope, self.writing.name)

    def _route(self, rows: NewRows, table: StoredTable, local: StoredTable) -> InsertRoute:
        state, scope = self.compiler.snapshot.state, self.compiler.scope
        if table is not local:
            return sharded_route(table, local, rows.columns, scope)
        owner = state.catalog.sharded_by(local.definition) if rows.stays else None
        if owner is None or owner.distributed is None:
            return InsertRoute.to(self.compiler.initiator)
        if shares_key(owner, local.definition):
            return sharded_route(state.table(owner.name), local, rows.columns, scope)
        sites = scope.topology.cluster(owner.distributed.cluster).sites
        return InsertRoute(sites, None, (0,), dict.fromkeys(sites))


def empty_block(source: StoredTable) -> StoredTable:
    """A table with the source's name and columns, whose rows keep their order and never merge."""
    table = source.definition
    columns = tuple(replace(column, ttl=None, codec="") for column in table.columns)
    return StoredTable(
        Table(table.name, columns, MergeTreeEngine(), elements=tuple(table.constraints))
    )


def _treatment(table: Table, settings: Settings, *, keys_part: bool) -> RowTreatment:
    """`keys_part` if rows with one sorting key may go to several shards."""
    merges = settings.optimize_on_insert and not (keys_part and needs_whole_key(table))
    return RowTreatment(
        MergeGoal.MERGE if merges else MergeGoal.SORT,
        most_partitions=settings.max_partitions_per_insert_block
        * settings.throw_on_max_partitions_per_insert_block,
    )


def require_quorum(parts: Sequence[StoredPart], quorum: str) -> None:
    for stored in parts:
        needed = len(stored.home) // 2 + 1 if quorum == "auto" else int(quorum)
        if (copies := len(stored.part.holders)) < needed:
            raise Error(
                Code.TOO_FEW_LIVE_REPLICAS,
                f"insert_quorum needs {needed} replicas, and {copies} of {', '.join(stored.home)} "
                "took the rows. Nothing was stored",
            )
