"""Merging parts, and moving their rows between shards."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

from shardjoin.coordinator.storage.columns import columns_of
from shardjoin.coordinator.storage.rewriting import (
    Group,
    in_place_of,
    require_same_rows,
    rewrite_groups,
    rounds,
    write_rows,
)
from shardjoin.coordinator.storage.routing import InsertRoute, keeps_keys_together, sharded_route
from shardjoin.coordinator.storage.state import State
from shardjoin.coordinator.storage.steps import RowTreatment, read_parts
from shardjoin.coordinator.storage.table import StoredPart, StoredTable, is_set
from shardjoin.coordinator.storage.transaction import Writer, transaction
from shardjoin.plan.merging import MergeGoal
from shardjoin.plan.physical import Exchange, Movement
from shardjoin.rewriter.resolve import Scope
from shardjoin.rewriter.resolve.merging import merging_of, needs_whole_key
from shardjoin.semantics.engines import Merging
from shardjoin.semantics.errors import Error

log = logging.getLogger("shardjoin.storage")

FEWEST_MERGED = 8
# An insert waits for the merges that it sets off, so they are kept in proportion to its size.
MERGED_BYTES, MERGED_PER_INSERTED_BYTE = 128 << 20, 512
TTL_TIMEOUT_SECONDS = 4 * 3600  # the default of merge_with_ttl_timeout


def merge_after_insert(table_id: str, inserted: Sequence[StoredPart], writer: Writer) -> None:
    """The insert has committed, and so must not fail with this."""
    metastore = writer.metastore
    lock = metastore.rewrite_lock(table_id)
    if table_id in metastore.merges_stopped or not lock.acquire(blocking=False):
        return
    stats = replace(writer.runner.stats)
    size = sum(stored.part.decoded_bytes for stored in inserted)
    most_bytes = max(MERGED_BYTES, MERGED_PER_INSERTED_BYTE * size)
    try:
        with metastore.snapshot() as snapshot:
            if table := snapshot.state.find(table_id):
                table = _drop_ended(table, writer)
                partitions = {stored.partition for stored in inserted}
                near = (stored for stored in table.parts.values() if stored.partition in partitions)
                merged = [run for group in groups(table, near) if (run := due(group, most_bytes))]
                merged += _expiring(table, merged, most_bytes, writer.scope.now)
                if merged:
                    treatment = treatment_of(table, snapshot.state, writer.scope, in_part=True)
                    merge(table, merged, treatment, writer)
    except Error as error:
        log.warning("Small parts were left unmerged: %s", error)
    finally:
        lock.release()
        vars(writer.runner.stats).update(vars(stats))


def groups(table: StoredTable, parts: Iterable[StoredPart], *, placed: bool = True) -> list[Group]:
    """The parts that may become one. Where the order of insertion counts, it is kept instead of
    the placements, which a mix of them has made useless anyway."""
    definition = table.definition
    placed = placed and bool(definition.order_by) and merging_of(definition) is Merging.KEEP_ALL
    found = defaultdict(list)
    for stored in parts:
        found[stored.home, stored.partition, stored.placement if placed else None].append(stored)
    return list(found.values())


def due(group: Group, most_bytes: int = MERGED_BYTES) -> Group:
    """The most of the newest parts that are worth merging now.

    No part is merged into one of less than twice its rows, so a row is written O(log n) times.
    """
    count = rows = most = size = 0
    for taken, stored in enumerate(reversed(group) if len(group) >= FEWEST_MERGED else (), 1):
        rows, most = rows + stored.part.rows, max(most, stored.part.rows)
        if (size := size + stored.part.decoded_bytes) > most_bytes:
            break
        if taken >= FEWEST_MERGED and rows >= 2 * most:
            count = taken
    return group[len(group) - count :]


def treatment_of(
    table: StoredTable, state: State, scope: Scope, *, cleanup: bool = False, in_part: bool = False
) -> RowTreatment:
    """Some merges, and forgetting a deletion, need all of a key's rows (`needs_whole_key`). So they
    wait until placement rules out that any lie on another shard. If only some parts are merged
    (`in_part`), no other may have rows from between theirs."""
    goal = MergeGoal.FINAL if cleanup else MergeGoal.MERGE
    needs_all = needs_whole_key(table.definition)
    if needs_all and in_part and _inserts_interleave(table):
        goal = MergeGoal.SORT
    elif (needs_all or cleanup) and not _keys_share_shards(table, state, scope):
        goal = MergeGoal.SORT if needs_all else MergeGoal.MERGE
    return RowTreatment(goal, of_own_parts=True, expires=True)


def merge(
    table: StoredTable, merged: Iterable[Group], treatment: RowTreatment, writer: Writer
) -> None:
    """Make one part of each group. Each round is a commit, so little room is needed at a time."""
    for round_ in rounds(merged):
        with transaction(writer) as writing:
            rewrite_groups(writing, table, round_, treatment)
            writing.commit()


def rebalance(table: StoredTable, route: InsertRoute, writer: Writer) -> None:
    """Send along `route` the rows of every part that it did not place. Each keeps its age."""
    misplaced = {
        site: [s for s in table.parts_on(site) if s.placement != placement or not placement]
        for site, placement in route.placements.items()
    }
    parts = {site: group for site, group in misplaced.items() if group}
    if not (old := [stored for group in parts.values() for stored in group]):
        return
    stats = writer.runner.stats
    stats.total_rows = sum(stored.part.rows for stored in old)
    read, columns = read_parts(table.definition, parts, writer.scope)
    reason = "each row goes to the shard that the sharding key names"
    rows = Exchange(
        read, Movement.REPARTITION, tuple(parts), route.sites, reason, route.key, route.slots
    )
    with transaction(writer) as writing:
        written = write_rows(writing, rows, columns, table, RowTreatment(), route.placements, old)
        require_same_rows(table, old, written)
        writing.swap(table, old, [in_place_of(old, stored) for stored in written])
        writing.commit()
    stats.rows_written = stats.total_rows


def _overdue(table: StoredTable, now: float) -> list[StoredPart]:
    """Parts that no merge has come to for long, though some of their rows have expired."""
    timeout = int(table.definition.settings.get("merge_with_ttl_timeout", TTL_TIMEOUT_SECONDS) or 0)
    timed = ((stored, stored.part.expires_at) for stored in table.parts.values())
    return [s for s, at in timed if at is not None and max(at, s.part.written_at + timeout) <= now]


def _drop_ended(table: StoredTable, writer: Writer) -> StoredTable:
    now = writer.scope.now
    ended = [
        s for s in _overdue(table, now) if s.part.ends_at is not None and s.part.ends_at <= now
    ]
    if not ended:
        return table
    with transaction(writer) as writing:
        writing.swap(table, ended, [])
        writing.commit()
    return table.with_parts((), {stored.part.name for stored in ended})


def _expiring(
    table: StoredTable, merged: Sequence[Group], most_bytes: int, now: float
) -> list[Group]:
    taken, found = {stored.part.name for group in merged for stored in group}, list[Group]()
    for stored in () if is_set(table.definition, "ttl_only_drop_parts") else _overdue(table, now):
        if stored.part.name not in taken and stored.part.decoded_bytes <= most_bytes:
            found.append([stored])
            most_bytes -= stored.part.decoded_bytes
    return found


def _inserts_interleave(table: StoredTable) -> bool:
    """As they do after a rebalance, until each partition has been merged whole."""
    neighbours = (pair for group in groups(table, table.parts.values()) for pair in pairwise(group))
    return any(older.part.last_block >= newer.part.first_block for older, newer in neighbours)


def _keys_share_shards(table: StoredTable, state: State, scope: Scope) -> bool:
    distributors = state.distributors_of(table)
    if not distributors or len({stored.home for stored in table.parts.values()}) < 2:
        return True
    columns = columns_of(table.definition)
    for each in distributors:
        distributed = each.definition.distributed
        assert distributed
        cluster = scope.topology.cluster(distributed.cluster)
        if distributed.sharding_key is not None and each.has_placed(table, cluster):
            route = sharded_route(each, table, columns_of(each.definition), scope)
            if keeps_keys_together(route, table.definition, columns, scope):
                return True
    return False
