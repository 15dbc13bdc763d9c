"""Clusters that are emptied and lent again, since starting their processes takes seconds."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from shardjoin.client import Cluster, Session, connect
from shardjoin.coordinator.coordinator import Coordinator
from shardjoin.coordinator.processes import Processes
from shardjoin.coordinator.session import open_session
from shardjoin.coordinator.storage.snapshot import Snapshot
from shardjoin.coordinator.storage.state import State
from shardjoin.formats.files import Files
from shardjoin.semantics.settings import Settings
from shardjoin.testing.migrations import Migrations, migrate

MAX_IDLE_NODES = 12  # each is a process of some hundred megabytes


@dataclass(frozen=True)
class Layout:
    shards: int = 2
    replicas: int = 1
    runtime: str = "ray"

    @property
    def nodes(self) -> int:
        return self.shards * self.replicas


@dataclass(frozen=True)
class _Idle:
    cluster: Cluster
    empty: State
    # What migrations made. A snapshot keeps the files of any rows that they inserted.
    migrated: dict[tuple[Migrations, str], Snapshot] = field(default_factory=dict)

    def start_from(self, migrations: Migrations, settings: Mapping[str, object]) -> None:
        metastore, key = self.cluster._coordinator.metastore, (migrations, repr(settings))
        if key in self.migrated:
            metastore.commit(lambda _: self.migrated[key].state)
        elif migrations:
            migrate(self.cluster, migrations, settings)
            self.migrated[key] = metastore.snapshot()


class Pool:
    def __init__(self) -> None:
        self._idle: dict[Layout, _Idle] = {}  # the least recently used first

    def prepare(self, layout: Layout) -> None:
        """Start a cluster ahead of its use, if there is room."""
        if layout not in self._idle and self._idle_nodes() + layout.nodes <= MAX_IDLE_NODES:
            self._idle[layout] = _start(layout)

    @contextmanager
    def lend(
        self, layout: Layout, settings: Mapping[str, object], migrations: Migrations = ()
    ) -> Iterator[Cluster]:
        applied = Settings().updated(settings)
        idle = self._take(layout)
        # The nodes and tables are shared. What a borrower keeps cannot reach them afterwards.
        coordinator = copy.copy(idle.cluster._coordinator)
        coordinator.settings, coordinator.processes = applied, Processes()
        try:
            idle.start_from(migrations, settings)
            with _Lent(coordinator) as cluster:
                yield cluster
        finally:
            self._idle[layout] = idle
            with coordinator.metastore.snapshot():  # whose release removes the parts' files
                coordinator.metastore.commit(lambda _: idle.empty)

    def close(self) -> None:
        while self._idle:
            self._idle.popitem()[1].cluster.close()

    def _take(self, layout: Layout) -> _Idle:
        """One whose nodes the last borrower left alive."""
        if idle := self._idle.pop(layout, None):
            if all(node.alive for node in idle.cluster.nodes()):
                return idle
            idle.cluster.close()
        while self._idle and self._idle_nodes() + layout.nodes > MAX_IDLE_NODES:
            self._idle.pop(next(iter(self._idle))).cluster.close()
        return _start(layout)

    def _idle_nodes(self) -> int:
        return sum(layout.nodes for layout in self._idle)


class _Lent(Cluster):
    """Closing it ends its statements and refuses any more, but leaves the nodes running."""

    def __init__(self, coordinator: Coordinator) -> None:
        Session.__init__(self, open_session(coordinator, Files()))
        self._coordinator = coordinator

    def close(self) -> None:
        self._coordinator.processes.close()


def _start(layout: Layout) -> _Idle:
    cluster = connect(shards=layout.shards, replicas=layout.replicas, runtime=layout.runtime)
    with cluster._coordinator.metastore.snapshot() as snapshot:
        return _Idle(cluster, snapshot.state)
