"""Replacing parts by others with the same rows: merging them, or moving them between shards."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import zip_longest
from typing import TypeAlias

from shardjoin.coordinator.planner.environment import Plan
from shardjoin.coordinator.storage.columns import columns_of, stored_columns
from shardjoin.coordinator.storage.routing import Route
from shardjoin.coordinator.storage.state import State, StoredPart, StoredTable
from shardjoin.coordinator.storage.transaction import Transaction, Writer, transaction
from shardjoin.plan.physical import COORDINATOR, Exchange, Movement, Read
from shardjoin.plan.relation import Node
from shardjoin.plan.topology import Site
from shardjoin.semantics.errors import Code, Error
from shardjoin.shard.exchange.inbox import POLL_SECONDS

log = logging.getLogger("shardjoin.storage")

FEWEST_MERGED = 8
MOST_MERGED_BYTES = 64 << 20  # an insert waits for the merge that it sets off

Group: TypeAlias = Sequence[StoredPart]  # on one site, oldest first


def merge_small_parts(table_id: str, writer: Writer) -> None:
    """After an insert, which has committed and so must not fail with it."""
    metastore = writer.metastore
    lock = metastore.rewrite_lock(table_id)
    if table_id in metastore.merges_stopped or not lock.acquire(blocking=False):
        return
    inserted = replace(writer.runner.stats)
    try:
        with metastore.snapshot() as snapshot:
            if table := snapshot.state.find(table_id):
                merge(table, [due(group) for group in groups(table)], writer)
    except Error as error:
        log.warning("Small parts were left unmerged: %s", error)
    finally:
        lock.release()
        vars(writer.runner.stats).update(vars(inserted))


@contextmanager
def rewriting(table_id: str, writer: Writer) -> Iterator[StoredTable | None]:
    """The table as it is once no other merge or rebalance is at work on it."""
    metastore = writer.metastore
    lock = metastore.rewrite_lock(table_id)
    while not lock.acquire(timeout=POLL_SECONDS):
        writer.runner.process.check()
    try:
        with metastore.snapshot() as snapshot:
            yield snapshot.state.find(table_id)
    finally:
        lock.release()


def groups(table: StoredTable) -> list[Group]:
    """The parts that may become one. With no ORDER BY, the order of insertion is kept instead
    of the placements, which a mix of them has made useless anyway."""
    found = defaultdict(list)
    for stored in table.parts.values():
        found[stored.home, stored.placement if table.definition.order_by else None].append(stored)
    return list(found.values())


def due(group: Group) -> Group:
    """The most of the newest parts that are worth merging now.

    No part is merged into one of less than twice its rows, so a row is written O(log n) times.
    """
    count = rows = most = size = 0
    for taken, stored in enumerate(reversed(group), 1):
        rows, most = rows + stored.part.rows, max(most, stored.part.rows)
        if (size := size + stored.part.size) > MOST_MERGED_BYTES:
            break
        if taken >= FEWEST_MERGED and rows >= 2 * most:
            count = taken
    return group[len(group) - count :]


def merge(table: StoredTable, merged: Sequence[Group], writer: Writer) -> None:
    """Make one part of each group, on all sites at once."""
    by_site = defaultdict(list)
    for group in merged:
        if len(group) > 1:
            by_site[group[0].home].append(group)
    for round_ in zip_longest(*by_site.values()):
        parts = {group[0].home: group for group in round_ if group}
        placements = {site: _common_placement(group) for site, group in parts.items()}
        with transaction(tuple(parts), writer) as writing:
            written = _written(_read(table, parts), table, placements, writing)
            new = [replace(s, position=parts[s.home][0].position) for s in written]
            _swap(table, parts, new, writing)


def rebalance(table: StoredTable, route: Route, writer: Writer) -> None:
    """Send along `route` the rows of every part that it did not place."""
    misplaced = {
        site: [s for s in table.parts_on(site) if s.placement != placement or not placement]
        for site, placement in route.placements.items()
    }
    parts = {site: group for site, group in misplaced.items() if group}
    if not parts:
        return
    writer.runner.stats.total_rows = sum(
        stored.part.rows for group in parts.values() for stored in group
    )
    reason = "each row goes to the shard that the sharding key names"
    rows = Exchange(
        _read(table, parts),
        Movement.REPARTITION,
        tuple(parts),
        route.sites,
        reason,
        route.key,
        route.slots,
    )
    with transaction(route.sites, writer) as writing:
        written = _written(rows, table, route.placements, writing)
        position = min(group[0].position for group in parts.values())
        _swap(table, parts, [replace(stored, position=position) for stored in written], writing)
    writer.runner.stats.rows_written = writer.runner.stats.total_rows


def _common_placement(group: Group) -> str | None:
    placements = {stored.placement for stored in group}
    return placements.pop() if len(placements) == 1 else None


def _read(table: StoredTable, parts: Mapping[Site, Group]) -> Read:
    definition, columns = table.definition, columns_of(table.definition)
    fields = tuple((columns[column.name], column.name) for column in stored_columns(definition))
    files = {site: tuple(stored.part for stored in group) for site, group in parts.items()}
    return Read(str(definition.name), definition.engine.name, fields, files)


def _written(
    rows: Node, table: StoredTable, placements: Mapping[Site, str | None], writing: Transaction
) -> list[StoredPart]:
    write = writing.write(rows, columns_of(table.definition), table.definition)
    root = Exchange(write, Movement.GATHER, writing.sites, (COORDINATOR,), "the new parts' names")
    return writing.execute(Plan(root), placements)


def _swap(
    table: StoredTable, old: Mapping[Site, Group], new: Sequence[StoredPart], writing: Transaction
) -> None:
    gone = {stored.part.name: stored.part.rows for group in old.values() for stored in group}
    if sum(gone.values()) != sum(stored.part.rows for stored in new):
        raise Error(Code.LOGICAL_ERROR, f"Rewriting {table.definition.name} changed its row count")

    def swapped(state: State) -> State:
        now = state.find(table.id)
        if now is None or not gone.keys() <= now.parts.keys():
            message = f"{table.definition.name} was dropped or emptied while it was rewritten"
            raise Error(Code.ABORTED, message)
        return state.with_table(now.with_parts(new, without=gone))

    writing.commit(swapped)
