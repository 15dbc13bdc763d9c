"""A copy of a cluster on a single shard, where no mode can change an answer."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace

from shardjoin.coordinator.config.cluster_file import Config
from shardjoin.coordinator.coordinator import Coordinator
from shardjoin.coordinator.session import Session, open_session
from shardjoin.coordinator.storage.columns import stored_columns
from shardjoin.formats.rows import Block
from shardjoin.plan.topology import Site, Topology
from shardjoin.rewriter.catalog import Catalog, ColumnDefinition, Table
from shardjoin.rewriter.sql import qualified_name, quote_identifier
from shardjoin.semantics.expr import Column
from shardjoin.shard.batch import Batch


@contextmanager
def on_one_node(session: Session) -> Iterator[Session]:
    """The same session, on a node that has all the rows of each table that is sharded.

    Any other table has the rows that the session sees in it, which are its own shard's.
    """
    with session.coordinator.metastore.snapshot() as snapshot:
        state, catalog = snapshot.state, snapshot.catalog
    with closing(Coordinator(Config(Topology.uniform(1)), "inline")) as node:
        filled = [table.definition for table in state.tables.values() if table.parts]
        # MATERIALIZED columns take no values, so the rows go into tables that have none.
        bare = {table.name: _only_stored(table) for table in filled}
        writable = replace(catalog, tables={**catalog.tables, **bare})
        node.metastore.commit(lambda empty: empty.with_catalog(writable))
        for table in filled:
            rows = _ShardRows(session, table, _sites(table, catalog, session))
            insert = f"INSERT INTO {qualified_name(table.name)} FORMAT Native"
            open_session(node, session.state.files).execute(insert, data=rows)
        node.metastore.commit(lambda full: full.with_catalog(catalog, {n: n for n in bare}))
        yield Session(node, replace(session.state, initiator=node.topology.sites[0]))


def _only_stored(table: Table) -> Table:
    columns = tuple(ColumnDefinition(column.name, column.type) for column in stored_columns(table))
    return replace(table, columns=columns, order_by=())


def _sites(table: Table, catalog: Catalog, session: Session) -> set[Site]:
    targets = (other.distributed for other in catalog.tables.values())
    clusters = {target.cluster for target in targets if target and target.local == table.name}
    topology = session.coordinator.topology
    sharded = {site for name in clusters for site in topology.cluster(name).sites}
    return sharded or {session.state.initiator}


@dataclass(frozen=True)
class _ShardRows:
    session: Session
    table: Table
    sites: set[Site]

    def read(self, columns: Sequence[Column], zone: str) -> Iterator[Block]:
        names = [column.id for column in columns]
        listed = ", ".join(map(quote_identifier, names))
        sql = f"SELECT {listed} FROM {qualified_name(self.table.name)}"
        coordinator = self.session.coordinator
        for shard, site in enumerate(coordinator.topology.sites, 1):
            if site in self.sites:
                reader = open_session(coordinator, self.session.state.files, shard=shard)
                for batch in reader.execute(sql).batches:
                    arrays = {name: batch.arrays[str(n)] for n, name in enumerate(names)}
                    yield Block(Batch(arrays, batch.rows))
