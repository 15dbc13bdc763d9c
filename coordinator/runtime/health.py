"""Knows which nodes answer, by asking each a few times a second."""

from __future__ import annotations

import logging
import threading
import time
from abc import abstractmethod
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from functools import partial

from shardjoin.shard.exchange.inbox import POLL_SECONDS
from shardjoin.shard.failure import NodeError, closed
from shardjoin.shard.node import Heartbeat, Shard
from shardjoin.shard.peers import Peers, in_thread, settle

log = logging.getLogger("shardjoin.cluster")

BEAT_SECONDS = 0.25
ANSWER_SECONDS = 2
SUSPECT_SECONDS = 5  # after this much silence, new work goes to other replicas
RESTART_SECONDS = 120


@dataclass
class _NodeHealth:
    last: Heartbeat | None = None
    pending: Future[None] | None = None
    alive: bool = True
    missed: int = 0  # silence is counted in beats, so a pause of our own is not held against it
    suspicions: int = 0  # an answer clears only the suspicions raised before it was asked for
    catching_up: int = 0  # `on_return` listeners that have not finished


class Supervised(Peers[Shard]):
    """Nodes whose processes can be looked at and started again."""

    nodes: tuple[str, ...]

    @abstractmethod
    def restart(self, node: str) -> None:
        """End the node and start it again on the same folder, without waiting for it."""

    def has_exited(self, node: str, pid: int) -> bool:
        """Whether the process is known to be gone, without asking it."""
        return False


class Health:
    def __init__(self, runtime: Supervised) -> None:
        self._runtime = runtime
        self._nodes = {name: _NodeHealth() for name in runtime.nodes}
        self._listeners: list[Callable[[str], object]] = []
        self.on_beat: set[Callable[[], None]] = set()  # called four times a second; must be quick
        self._lock = threading.RLock()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="health", daemon=True)

    def start(self) -> None:
        self.answering()
        for node, state in self._nodes.items():
            if state.last is None:
                self.suspect(node)
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        if self._thread.is_alive():
            self._thread.join()

    def alive(self, node: str) -> bool:
        state = self._nodes[node]
        if state.alive and self._has_exited(node):
            self.suspect(node)
        return state.alive and not self._closed.is_set()

    def pid(self, node: str) -> int | None:
        """Of the last process that answered for the node."""
        last = self._nodes[node].last
        return last.pid if last else None

    def silence(self, node: str) -> float:
        return self._nodes[node].missed * BEAT_SECONDS

    def rows_read(self, attempt: str, nodes: Iterable[str]) -> int:
        beats = (self._nodes[node].last for node in nodes)
        return sum(beat.rows_read.get(attempt, 0) for beat in beats if beat)

    def check(self, node: str, timeout: float) -> None:
        if self._closed.is_set():
            raise closed()
        if self._has_exited(node):  # Ray would hold the call until the node has restarted
            raise NodeError.lost(node, "has died")
        if timeout and self.silence(node) > timeout:
            raise NodeError.lost(node, f"gave no answer for {timeout:g} s (receive_timeout)")

    def suspect(self, node: str) -> None:
        """Take the node for dead until it answers again."""
        with self._lock:
            state = self._nodes[node]
            if state.alive:
                log.warning("Node %s is out of reach", node)
            state.alive = False
            state.suspicions += 1

    def on_return(self, listener: Callable[[str], object]) -> None:
        """Have `listener` called, on a thread of its own, for each node that comes back."""
        self._listeners.append(listener)

    def answering(self) -> set[str]:
        """Ask the nodes now. Those that answer in a moment, and have caught up after a return."""
        asked = {node: self._ask(node) for node in self._nodes if self.alive(node)}
        deadline = time.monotonic() + ANSWER_SECONDS
        while time.monotonic() < deadline and (
            pending := [ask for node, ask in asked.items() if self.alive(node) and not ask.done()]
        ):
            wait(pending, POLL_SECONDS)
        with self._lock:
            answered = (node for node, ask in asked.items() if ask.done() and self.alive(node))
            return {node for node in answered if not self._nodes[node].catching_up}

    def _has_exited(self, node: str) -> bool:
        pid = self.pid(node)
        return pid is not None and self._runtime.has_exited(node, pid)

    def _watch(self) -> None:
        while not self._closed.wait(BEAT_SECONDS):
            beats: list[Callable[[], None]] = [partial(self._beat, node) for node in self._nodes]
            for chore in beats + list(self.on_beat):
                try:
                    chore()
                except Exception:  # every timeout depends on this thread
                    log.exception("A check on the nodes failed")

    def _beat(self, node: str) -> None:
        state = self._nodes[node]
        if not self.alive(node) or state.pending:
            state.missed += 1
        if state.alive and self.silence(node) >= SUSPECT_SECONDS:
            self.suspect(node)
        if state.missed and self.silence(node) % RESTART_SECONDS == 0:
            log.warning("Restarting %s, which has been silent for too long", node)
            self._runtime.restart(node)
        self._ask(node)

    def _ask(self, node: str) -> Future[None]:
        """Done once the answer, or the failure, has been taken into account."""
        state = self._nodes[node]
        with self._lock:
            if state.pending:
                return state.pending
            state.pending = pending = Future[None]()
            heard = partial(self._heard, node, state.suspicions)
        beat = self._runtime.ask(node, Shard.beat)
        beat.add_done_callback(lambda _: settle(pending, partial(heard, beat)))
        return pending

    def _heard(self, node: str, suspicions: int, beat: Future[Heartbeat]) -> None:
        with self._lock:
            state = self._nodes[node]
            state.pending = None
            if beat.exception():
                self.suspect(node)
                return
            restarted = state.last is not None and state.last.pid != beat.result().pid
            state.last, state.missed = beat.result(), 0
            if restarted:
                state.alive = False
            if suspicions == state.suspicions and not state.alive:
                state.alive = True
                state.catching_up += 1
                in_thread(partial(self._welcome, node))

    def _welcome(self, node: str) -> None:
        log.info("Node %s is back", node)
        try:
            for listener in self._listeners:
                listener(node)
        except Exception:
            log.exception("Node %s could not catch up", node)
        finally:
            with self._lock:
                self._nodes[node].catching_up -= 1
