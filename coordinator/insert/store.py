"""Routes an insert's rows, writes them, and commits them all at once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from shardjoin.coordinator.compiler import Compiler
from shardjoin.coordinator.insert.deduplication import Deduplication
from shardjoin.coordinator.insert.rows import NewRows, passed_on
from shardjoin.coordinator.planner import plan
from shardjoin.coordinator.planner.environment import Destination
from shardjoin.coordinator.storage.merges import merge_after_insert
from shardjoin.coordinator.storage.routing import Route, keeps_keys_together, sharded_route
from shardjoin.coordinator.storage.state import State
from shardjoin.coordinator.storage.steps import Treatment, write_parts
from shardjoin.coordinator.storage.table import StoredPart, StoredTable
from shardjoin.coordinator.storage.transaction import Transaction, Writer, transaction
from shardjoin.plan.merging import MergeGoal, NumberInserted
from shardjoin.plan.part import BLOCK_OFFSET
from shardjoin.plan.physical import Input
from shardjoin.plan.relation import Node, Project
from shardjoin.rewriter.resolve.merging import merging_of
from shardjoin.semantics.engines import Merging
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Column
from shardjoin.semantics.types import UINT64

_OFFSET = Column(BLOCK_OFFSET, UINT64)


def store_rows(
    rows: NewRows,
    table: StoredTable,
    local: StoredTable,
    compiler: Compiler,
    writer: Writer,
    create: Callable[[State], State] | None = None,
) -> None:
    """What `create` does is part of the same commit."""
    with transaction(writer) as writing:
        if create:
            writing.change(create)
        stage_rows(writing, rows, table, local, compiler)
        commit_rows(writing)
    merge_inserted(writing)


def stage_rows(
    writing: Transaction, rows: NewRows, table: StoredTable, local: StoredTable, compiler: Compiler
) -> list[StoredPart] | None:
    """Write rows for the transaction to commit. `local` holds the rows of `table`.

    Gives their parts, or None if the table has seen the insert's token.
    """
    scope, is_sharded = compiler.scope, table is not local
    local.require_writable()
    route = (
        sharded_route(table, local, rows.columns, scope)
        if is_sharded
        else Route.to(compiler.initiator)
    )
    repeats = Deduplication(local, "" if is_sharded else route.sites[0][0], scope.settings)
    if (token := repeats.token()) and writing.writer.metastore.has_seen(token):
        return None
    if repeats.needs_rows and isinstance(sent := rows.root, Input):
        hashed = repeats.hashing(rows.inputs[sent.name], sent.columns)
        rows = replace(rows, inputs={**rows.inputs, sent.name: hashed})
    parts = _write(writing, rows, table, local, route, compiler)
    _require_quorum(parts, scope.settings.insert_quorum)
    partitions = list(dict.fromkeys(stored.partition for stored in parts))
    writing.append(local, parts, repeats.token(partitions) if parts else None)
    return parts


def commit_rows(writing: Transaction) -> None:
    if writing.commit():
        parts = (stored for parts in writing.appended.values() for stored in parts)
        writing.writer.runner.stats.rows_written += sum(stored.part.rows for stored in parts)


def merge_inserted(writing: Transaction) -> None:
    """Once the transaction has ended."""
    for table_id, parts in writing.appended.items() if writing.committed else ():
        merge_after_insert(table_id, parts, writing.writer)


def _write(
    writing: Transaction,
    rows: NewRows,
    table: StoredTable,
    local: StoredTable,
    route: Route,
    compiler: Compiler,
) -> list[StoredPart]:
    scope, definition, merging = compiler.scope, local.definition, merging_of(local.definition)
    keys_part = merging is not Merging.KEEP_ALL and not keeps_keys_together(
        route, definition, rows.columns, scope
    )
    settings = scope.settings
    merges = settings.optimize_on_insert and not (keys_part and merging is Merging.COLLAPSING)
    treatment = Treatment(
        MergeGoal.MERGE if merges else MergeGoal.SORT,
        most_partitions=settings.max_partitions_per_insert_block
        * settings.throw_on_max_partitions_per_insert_block,
    )

    def write(routed: Node) -> Node:
        arrived = passed_on(replace(rows, root=routed), table.definition, definition, scope)
        root, columns = arrived.root, dict(arrived.columns)
        if keys_part:
            root, columns[BLOCK_OFFSET] = _carrying(root, routed), _OFFSET
        return write_parts(root, columns, definition, treatment, scope, writing.name)

    destination = Destination(route.sites, route.key, route.slots, write)
    root = NumberInserted(rows.root, _OFFSET) if keys_part else rows.root
    planned = plan(root, compiler.environment, destination)
    planned = replace(planned, inputs={**planned.inputs, **rows.inputs})
    changed = treatment.changed_columns(definition)
    return [stored.after_changing(changed) for stored in writing.execute(planned, route.placements)]


def _carrying(node: Node, routed: Node) -> Node:
    """The conversions above `routed`, with each row's place in the insert passed through them."""
    if node is routed:
        return node
    assert isinstance(node, Project)
    return Project(_carrying(node.input, routed), (*node.items, (_OFFSET, _OFFSET)))


def _require_quorum(parts: Sequence[StoredPart], quorum: str) -> None:
    for stored in parts:
        needed = len(stored.home) // 2 + 1 if quorum == "auto" else int(quorum)
        if (copies := len(stored.part.holders)) < needed:
            raise Error(
                Code.TOO_FEW_LIVE_REPLICAS,
                f"insert_quorum needs {needed} replicas, and {copies} of {', '.join(stored.home)} "
                "took the rows. Nothing was stored",
            )
