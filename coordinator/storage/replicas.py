"""Keeps the files on the nodes in line with the metastore's list."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Protocol, TypeVar

from shardjoin.coordinator.runtime.base import Runtime
from shardjoin.coordinator.storage.admission import Holdings
from shardjoin.coordinator.storage.snapshot import Snapshot
from shardjoin.coordinator.storage.state import State
from shardjoin.coordinator.storage.table import StoredPart
from shardjoin.plan.part import Part
from shardjoin.semantics.errors import Error
from shardjoin.semantics.settings import Settings
from shardjoin.shard.exchange.inbox import POLL_SECONDS
from shardjoin.shard.failure import NodeError
from shardjoin.shard.node import Shard
from shardjoin.shard.peers import ready
from shardjoin.shard.storage.reader import DamagedPart
from shardjoin.shard.storage.transfer import fetch
from shardjoin.shard.storage.witness import Commit

log = logging.getLogger("shardjoin.storage")

T = TypeVar("T")


class PartList(Protocol):
    """What of the metastore it takes to know which files a node should have."""

    def snapshot(self) -> Snapshot: ...
    def unlisted(self, names: Iterable[str]) -> list[str]: ...
    def record_copies(self, change: Callable[[State], State]) -> None: ...


class Replicas:
    """A node that is down is passed over: `catch_up` does for it, later, all that it missed."""

    def __init__(self, metastore: PartList, runtime: Runtime) -> None:
        self._metastore = metastore
        self._runtime = runtime
        self._met: set[str] = set()  # the nodes that have caught up since the folder was opened

    def holdings(self) -> dict[str, Holdings]:
        """Of the nodes that answer."""
        found = {}
        calls = {node: self._runtime.submit(node, _holdings) for node in self._runtime.nodes}
        for node, call in calls.items():
            with suppress(Error):
                found[node] = self._wait(node, call)
        return found

    def tell_commit(self, nodes: Iterable[str], commit: Commit) -> None:
        """Without waiting: the coordinator's folder has it already."""
        for node in self._live(nodes):
            self._runtime.ask(node, _witness, commit)

    def link(self, stored: StoredPart, name: str, check: Callable[[], None]) -> StoredPart:
        """The same file as a part of another name, on each live replica that has it."""
        failure: Error = NodeError.lost(stored.home[0], "is out of reach")
        linked = []
        for node in self._live(stored.part.holders):
            try:
                self._wait(node, self._runtime.submit(node, _link, stored.part, name), check)
                linked.append(node)
            except (DamagedPart, NodeError) as error:
                failure = error
        if not linked:
            raise failure
        return stored.with_part(name=name, holders=tuple(linked))

    def drop_caches(self) -> None:
        self._tidy(self._runtime.nodes, lambda node: self._runtime.submit(node, _drop_cache))

    def copy(self, parts: Sequence[StoredPart], check: Callable[[], None]) -> list[StoredPart]:
        """Give new parts to the live replicas that lack them. `check` raises to stop waiting."""
        calls = {
            (stored.part.name, node): self._runtime.submit(node, _fetch, stored.part)
            for stored in parts
            for node in self._live(stored.home)
            if node not in stored.part.holders
        }
        copies = defaultdict(list)
        for (name, node), call in calls.items():
            try:
                self._wait(node, call, check)
                copies[name].append(node)
            except NodeError as error:
                if error.node != node:
                    raise
                log.warning("%s missed part %s: %s", node, name, error)
        return [stored.held_also_by(copies[stored.part.name]) for stored in parts]

    def complete(self, parts: Sequence[StoredPart]) -> None:
        """After a commit: a node that came back just before it has not seen these parts."""
        behind = (n for s in parts for n in self._live(s.home) if n not in s.part.holders)
        for node in set(behind):
            self.catch_up(node)

    def catch_up(self, node: str) -> list[str] | None:
        """Remove the parts that the node should not have, and copy to it those that it lacks.

        Parts from before this opening are only set aside: another metastore may list them.
        Gives the names of those that no other node could supply; None if the node gave no answer.
        """
        try:
            present = set(self._wait(node, self._runtime.submit(node, _holdings)).parts)
            clear = _remove if node in self._met else _set_aside
            self._wait(node, self._runtime.submit(node, clear, self._metastore.unlisted(present)))
            self._met.add(node)
        except Error as error:
            log.warning("%s could not catch up: %s", node, error)
            return None
        with self._metastore.snapshot() as snapshot:
            owed = {s.part.name: s for _, s in snapshot.state.parts() if node in s.home}
            present |= {n for n, s in owed.items() if n not in present and self._copied(s, node)}
            self._record(node, present)
        return [name for name in owed if name not in present]

    def remove(self, parts: Iterable[StoredPart]) -> None:
        names = defaultdict(list)
        for stored in parts:
            for node in self._live({*stored.home, *stored.part.holders}):
                names[node].append(stored.part.name)
        self._tidy(names, lambda node: self._runtime.submit(node, _remove, names[node]))

    def end(self, transaction: str, nodes: Iterable[str], keep: frozenset[str]) -> None:
        """Remove what the transaction wrote, but for `keep`."""
        self._tidy(nodes, lambda node: self._runtime.submit(node, _end, transaction, keep))

    def _live(self, nodes: Iterable[str]) -> list[str]:
        return [node for node in nodes if self._runtime.health.alive(node)]

    def _wait(self, node: str, call: Future[T], check: Callable[[], None] = lambda: None) -> T:
        """No longer than the node counts as alive, since it will catch up when it does again."""
        while not wait([call], POLL_SECONDS).done:
            check()
            if not self._runtime.health.alive(node):
                raise NodeError.lost(node, "has stopped answering")
        return self._runtime.wait(node, call)

    def _tidy(self, nodes: Iterable[str], start: Callable[[str], Future[None]]) -> None:
        calls = {node: start(node) for node in self._live(nodes)}
        for node, call in calls.items():
            try:
                self._wait(node, call)
            except Error as error:
                log.warning("%s keeps unused parts until it next starts: %s", node, error)

    def _copied(self, stored: StoredPart, node: str) -> bool:
        if not self._runtime.health.alive(node):
            return False
        try:
            self._wait(node, self._runtime.submit(node, _recover, stored.part))
        except Error as error:
            log.warning("%s still lacks part %s: %s", node, stored.part.name, error)
            return False
        return True

    def _record(self, node: str, names: set[str]) -> None:
        def with_holder(state: State) -> State:
            for table in state.tables.values():
                held = (stored for name, stored in table.all_parts.items() if name in names)
                if gained := [s.held_also_by([node]) for s in held if node not in s.part.holders]:
                    state = state.with_table(table.with_parts(gained))
            return state

        try:
            self._metastore.record_copies(with_holder)
        except Error as error:
            log.warning("The copies on %s went unrecorded: %s", node, error)


# These run on the nodes.


def _holdings(shard: Shard) -> Holdings:
    return Holdings(shard.store.witness.last, shard.store.names())


def _witness(shard: Shard, commit: Commit) -> Future[None]:
    shard.store.witness.advance(commit)
    return ready(None)


def _link(shard: Shard, part: Part, name: str) -> None:
    shard.store.link(part, name)


def _drop_cache(shard: Shard) -> None:
    shard.store.cache.clear()


def _set_aside(shard: Shard, names: list[str]) -> None:
    shard.store.set_aside(names)


def _recover(shard: Shard, part: Part) -> None:
    if not shard.store.bring_back(part.name):
        _fetch(shard, part)


def _fetch(shard: Shard, part: Part) -> None:
    others = [node for node in part.holders if node != shard.name]
    fetch(shard.store, shard.peers, part, others, Settings.receive_timeout)


def _remove(shard: Shard, names: list[str]) -> None:
    shard.store.remove(names)


def _end(shard: Shard, transaction: str, keep: frozenset[str]) -> None:
    shard.store.end(transaction, keep)
