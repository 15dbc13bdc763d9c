"""The one list of tables and parts: changed by commits, read through snapshots."""

from __future__ import annotations

import tempfile
import threading
import uuid
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from weakref import WeakValueDictionary

from shardjoin.coordinator.runtime.base import Runtime
from shardjoin.coordinator.storage.admission import Admission
from shardjoin.coordinator.storage.database import DATABASE_FILE, Database
from shardjoin.coordinator.storage.layout import completed, dump_topology, fitted, load_topology
from shardjoin.coordinator.storage.replicas import Replicas
from shardjoin.coordinator.storage.snapshot import Snapshot
from shardjoin.coordinator.storage.state import State, TableChange
from shardjoin.coordinator.storage.table import StoredPart
from shardjoin.coordinator.storage.tokens import DeduplicationToken
from shardjoin.coordinator.system_tables import system_catalog
from shardjoin.plan.topology import Topology
from shardjoin.semantics.errors import Code, Error
from shardjoin.shard.storage.folder import NodeFolder, claim, disk_errors, mark_current
from shardjoin.shard.storage.store import transaction_of

NODES_FOLDER = "nodes"
ENTRIES = (DATABASE_FILE, NODES_FOLDER, "spill", "hosts.json")  # the last two are the runtime's


class Metastore:
    replicas: Replicas  # from `start` on

    def __init__(self, folder: Path, database: Database, topology: Topology) -> None:
        self.folder = folder
        self.topology = topology
        self.merges_stopped: set[str] = set()  # the ids of tables, by SYSTEM STOP MERGES
        self._database = database
        self._admission = Admission(database) if database.path else None
        self._held = ExitStack()
        self._pinned: dict[str, str] = {}
        self._state = database.first_state
        if (last := database.get("layout")) and last != dump_topology(topology):
            self._state = fitted(self._state, load_topology(last), topology)
        self._commit_lock = threading.Lock()  # guards the database
        self._lock = threading.Lock()  # guards the rest; never held while a disk or node works
        self._snapshots: set[Snapshot] = set()
        self._retired: dict[str, tuple[str, StoredPart]] = {}  # by name, with the table's id
        self._transactions: set[str] = set()
        self._rewrites: WeakValueDictionary[str, threading.Semaphore] = WeakValueDictionary()

    @classmethod
    def open(
        cls, path: Path | None, topology: Topology, left_out: Collection[str] = ()
    ) -> Metastore:
        """With no path, in a temporary folder that `close` removes. Writes nothing until `start`.

        What the caller `left_out` of the topology stays as the folder had it.
        """
        with ExitStack() as held:
            if path is None:
                with disk_errors("make a temporary folder"):
                    made = tempfile.TemporaryDirectory(
                        prefix="shardjoin-", ignore_cleanup_errors=True
                    )
                folder = Path(held.enter_context(made))
            else:
                folder = path.absolute()
                held.enter_context(claim(folder, ENTRIES, durable=True))
            database = Database(folder / DATABASE_FILE if path else None, system_catalog())
            held.callback(database.close)
            if left_out and (last := database.get("layout")):
                topology = completed(topology, load_topology(last), left_out)
            metastore = cls(folder, database, topology)
            metastore._held = held.pop_all()
        return metastore

    def node_folder(self, node: str, pinned: Path | None = None) -> NodeFolder:
        self._pinned[node] = str(pinned or "")
        path = pinned or self.folder / NODES_FOLDER / node
        return NodeFolder(path, node, self._database.get("id"), self._admission is not None)

    def start(self, runtime: Runtime) -> None:
        """Once the nodes are up: bring their files in line with the list, now and on restart."""
        self.replicas = Replicas(self, runtime)
        database, number = self._database, 0
        if self._admission:
            number = self._admission.admit(self.replicas.holdings(), self.unlisted)
            with disk_errors(f"open the folder {self.folder}"):
                mark_current(self.folder)
        database.open_for_writing(number)
        moved = self._state.changes_since(database.first_state)
        database.save_layout(moved, {"layout": dump_topology(self.topology)})
        if self._admission and self._admission.is_accepted:
            database.forget_openings()  # the nodes may have seen other commits of these numbers
        runtime.health.on_return(self.replicas.catch_up)
        if self._admission:
            self._admission.witness.advance(database.commit(number))
            for node in runtime.nodes:
                self._require_its_parts(node)

    def close(self) -> None:
        with self._commit_lock:
            self._held.close()

    def snapshot(self) -> Snapshot:
        with self._lock:
            snapshot = Snapshot(self._state, self.topology, self._release)
            self._snapshots.add(snapshot)
        return snapshot

    def has_seen(self, token: DeduplicationToken) -> bool:
        with self._commit_lock:
            return self._database.has(token)

    def partitions_of(self, token: DeduplicationToken) -> Collection[str]:
        with self._commit_lock:
            return self._database.partitions_of(token)

    def commit(
        self,
        change: Callable[[State], State],
        tokens: Sequence[DeduplicationToken] = (),
        rewritten: Collection[str] = (),
    ) -> bool:
        """Apply `change` to the newest state, all or nothing. False if a token had been used.

        A table forgets the tokens of the parts that it loses, unless its id is in `rewritten`.
        """
        with self._commit_lock:
            if any(map(self._database.has, tokens)):
                return False
            old, new = self._state, change(self._state)
            changes = [replace(c, rewrites=c.id in rewritten) for c in new.changes_since(old)]
            for each in changes:
                if each.before and each.changes_rows:
                    each.before.require_writable()
            try:
                self._database.save(old.catalog, new.catalog, changes, tokens)
                self._advance(new, changes)
            except Error:
                raise
            except BaseException:
                # An interrupt may have come just after SQLite's commit: only the file knows.
                found = self._database.reload()
                self._advance(found, found.changes_since(self._state))
                raise
            if self._admission:
                self._witness(self._admission, changes)
        return True

    def record_copies(self, change: Callable[[State], State]) -> None:
        """A commit that only says which nodes hold parts."""
        with self._commit_lock:
            state = change(self._state)
            self._database.save_layout(state.changes_since(self._state), {})
            self._advance(state, ())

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

    def _witness(self, admission: Admission, changes: Sequence[TableChange]) -> None:
        commit = self._database.commit(self._database.commit_number)
        admission.witness.advance(commit)
        parts = (stored for change in changes for stored in (*change.written, *change.removed))
        self.replicas.tell_commit({node for stored in parts for node in stored.home}, commit)

    def _require_its_parts(self, node: str) -> None:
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
            self._database.save_layout((), {f"path of {node}": pinned})

    def _advance(self, state: State, changes: Sequence[TableChange]) -> None:
        with self._lock:
            for change in changes:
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
        if unread and self._admission:
            with self._commit_lock:
                self._database.reserve()  # before anything else takes the room that they left
