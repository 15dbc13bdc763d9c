"""A copy of a cluster on a single shard, where no mode can change an answer."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

from shardjoin.coordinator.config.cluster_file import Config
from shardjoin.coordinator.coordinator import Coordinator
from shardjoin.coordinator.runtime.base import Runtime
from shardjoin.coordinator.session import EngineSession
from shardjoin.coordinator.storage.state import State
from shardjoin.coordinator.storage.table import StoredPart, StoredTable
from shardjoin.plan.part import Part
from shardjoin.plan.topology import Site, Topology
from shardjoin.semantics.settings import Settings
from shardjoin.shard.node import Shard
from shardjoin.shard.storage.transfer import fetch


@contextmanager
def on_one_node(session: EngineSession) -> Iterator[EngineSession]:
    """The same session, on a node that has all the parts of each table that is sharded.

    Any other table has the rows that the session sees in it, which are its own shard's.
    """
    cluster = session.coordinator
    with closing(Coordinator(Config(Topology.uniform(1)), "inline")) as node:
        with cluster.metastore.snapshot() as snapshot:
            state = snapshot.state
            tables = [_copied(table, state, session, node) for table in state.tables.values()]
        node.metastore.commit(lambda _: State.of(state.catalog, tables))
        yield EngineSession(node, replace(session.state, initiator=node.topology.sites[0]))


def _copied(
    table: StoredTable, state: State, session: EngineSession, node: Coordinator
) -> StoredTable:
    """The files themselves, so that rows keep the order of their inserts for FINAL."""
    [home] = node.topology.sites
    sites = _sites(table, state, session) if table.parts else set()
    parts = [stored.part for stored in table.parts.values() if stored.home in sites]
    for part in parts:
        node.runtime.submit(home[0], _fetch, session.coordinator.runtime, part).result()
    copies = (StoredPart(replace(part, holders=home), home, None) for part in parts)
    return StoredTable(table.definition, table.id).with_parts(copies)


def _sites(table: StoredTable, state: State, session: EngineSession) -> set[Site]:
    targets = filter(None, (each.definition.distributed for each in state.distributors_of(table)))
    topology = session.coordinator.topology
    sharded = {site for target in targets for site in topology.cluster(target.cluster).sites}
    return sharded or {session.state.initiator}


def _fetch(shard: Shard, cluster: Runtime, part: Part) -> None:
    fetch(shard.store, cluster, part, part.holders, Settings.receive_timeout)
