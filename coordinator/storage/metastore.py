"""The one list of tables and parts: changed by commits, read through snapshots."""

from __future__ import annotations

import tempfile
import threading
import uuid
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from shardjoin.coordinator.storage.database import Database, Token
from shardjoin.coordinator.storage.layout import dump_topology, fitted, load_topology
from shardjoin.coordinator.storage.replicas import Replicas
from shardjoin.coordinator.storage.snapshot import Snapshot
from shardjoin.coordinator.storage.state import State, StoredPart
from shardjoin.coordinator.system_tables import system_catalog
from shardjoin.plan.topology import Topology
from shardjoin.semantics.errors import Code, Error
from shardjoin.shard.storage.folder import NodeFolder, claim, disk_errors
from shardjoin.shard.storage.store import transaction_of

if TYPE_CHECKING:
    from shardjoin.coordinator.runtime.base import Runtime

DATABASE_FILE, NODES_FOLDER = "metastore.sqlite", "nodes"
ENTRIES = (DATABASE_FILE, NODES_FOLDER, "spill", "hosts.json")  # the last two are the runtime's


class Metastore:
    replicas: Replicas  # from `start` on

    def __init__(self, folder: Path, durable: bool, database: Database, topology: Topology) -> None:
        self.folder = folder
        self.topology = topology
        self.merges_stopped: set[str] = set()  # the ids of tables, by SYSTEM STOP MERGES
        self._durable = durable
        self._database = database
        self._held = ExitStack()
        self._pinned: dict[str, str] = {}
        self._id = database.get("id")
        self._state = _fitted_state(database, topology)
        self._commit_lock = threading.Lock()  # guards the database
        self._lock = threading.Lock()  # guards the rest; never held while a disk or node works
        self._snapshots: set[Snapshot] = set()
        self._retired: dict[str, tuple[str, StoredPart]] = {}  # by name, with the table's id
        self._transactions: set[str] = set()
        self._rewrites: WeakValueDictionary[str, threading.Semaphore] = WeakValueDictionary()

    @classmethod
    def open(cls, path: Path | None, topology: Topology, keep_layout: bool = False) -> Metastore:
        """With no path, in a temporary folder that `close` removes.

        With `keep_layout`, `topology` is only for a folder that has had none before.
        """
        with ExitStack() as held:
            if path is None:
                with disk_errors("make a temporary folder"):
                    made = tempfile.TemporaryDirectory(
                        prefix="shardjoin-", ignore_cleanup_errors=True
                    )
                folder, database = Path(held.enter_context(made)), Database(None)
            else:
                folder = path.absolute()
                held.enter_context(claim(folder, ENTRIES, durable=True))
                database = Database(folder / DATABASE_FILE)
            held.callback(database.close)
            if keep_layout and (last := database.get("layout")):
                topology = load_topology(last)
            metastore = cls(folder, path is not None, database, topology)
            metastore._held = held.pop_all()
        return metastore

    def node_folder(self, node: str, pinned: Path | None = None) -> NodeFolder:
        self._pinned[node] = str(pinned or "")
        path = pinned or self.folder / NODES_FOLDER / node
        return NodeFolder(path, node, self._id, self._durable)

    def start(self, runtime: Runtime) -> None:
        """Once the nodes are up: bring their files in line with the list, now and on restart."""
        self.replicas = Replicas(self, runtime)
        runtime.health.on_return(self.replicas.catch_up)
        if self._durable:
            for node in runtime.nodes:
                self._admit(node)

    def close(self) -> None:
        with self._commit_lock:
            self._held.close()

    def snapshot(self) -> Snapshot:
        with self._lock:
            snapshot = Snapshot(self._state, self.topology, self._release)
            self._snapshots.add(snapshot)
        return snapshot

    def has_seen(self, token: Token) -> bool:
        with self._commit_lock:
            return self._database.has(token)

    def commit(self, change: Callable[[State], State], token: Token | None = None) -> bool:
        """Apply `change` to the newest state, all or nothing. False if the token was used."""
        with self._commit_lock:
            if token and self._database.has(token):
                return False
            state = change(self._state)
            try:
                self._database.save(self._state, state, token)
                self._advance(state)
            except Error:
                raise
            except BaseException:
                # An interrupt may have come just after SQLite's commit: only the file knows.
                self._advance(self._database.load(system_catalog()))
                raise
        return True

    def begin(self) -> str:
        """A prefix for the names of new parts, which are left alone until `finish`."""
        transaction = uuid.uuid4().hex[:16]
        with self._lock:
            self._transactions.add(transaction)
        return transaction

    def finish(self, transaction: str) -> None:
        with self._lock:
            self._transactions.discard(transaction)

    def rewrite_lock(self, table_id: str) -> threading.Semaphore:
        """Held by whatever replaces parts of the table, so that no two do the same work."""
        with self._lock:
            return self._rewrites.setdefault(table_id, threading.Semaphore())

    def unlisted(self, names: Iterable[str]) -> list[str]:
        """The parts among these that no table has, no snapshot reads and nobody is writing."""
        with self._lock:
            listed = {stored.part.name for _, stored in self._state.parts()} | self._retired.keys()
            writing = self._transactions
            return [n for n in names if n not in listed and transaction_of(n) not in writing]

    def _admit(self, node: str) -> None:
        """A part may be lost, and its table then dropped. One that was only left behind may not."""
        lacking, pinned = self.replicas.catch_up(node), self._pinned[node]
        if lacking is None:
            return
        with self._commit_lock:
            last = self._database.get(f"path of {node}")
            if lacking and pinned != last:
                raise Error(
                    Code.INVALID_CONFIG_PARAMETER,
                    f"This layout would lose rows: {node} kept its parts in "
                    f"{last or self.folder / NODES_FOLDER / node}, and its present folder lacks "
                    f"{len(lacking)} of them. Give it that path, or move the folder too",
                )
            self._database.put(f"path of {node}", pinned)

    def _advance(self, state: State) -> None:
        with self._lock:
            for change in state.changes_since(self._state):
                self._retired |= {s.part.name: (change.id, s) for s in change.removed}
            self._state = state

    def _release(self, snapshot: Snapshot) -> None:
        with self._lock:
            self._snapshots.discard(snapshot)
            if not self._retired:
                return
            states = {snapshot.state for snapshot in self._snapshots}
            unread = [
                stored
                for name, (table_id, stored) in self._retired.items()
                if not any(state.has_part(table_id, name) for state in states)
            ]
            for stored in unread:
                del self._retired[stored.part.name]
        self.replicas.remove(unread)


def _fitted_state(database: Database, topology: Topology) -> State:
    state, layout = database.load(system_catalog()), dump_topology(topology)
    if (last := database.get("layout")) and last != layout:
        before, state = state, fitted(state, load_topology(last), topology)
        database.save(before, state)
    database.put("layout", layout)
    return state
