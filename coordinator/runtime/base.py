"""What the coordinator needs of a runtime."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable
from concurrent.futures import Future, wait
from typing import TypeVar

from shardjoin.coordinator.runtime.health import Health
from shardjoin.semantics.settings import Settings
from shardjoin.shard.exchange.inbox import POLL_SECONDS
from shardjoin.shard.failure import NodeError
from shardjoin.shard.peers import Peers

T = TypeVar("T")


class Runtime(Peers):
    def __init__(self, nodes: Iterable[str], settings: Settings) -> None:
        self.nodes = tuple(nodes)
        self.health = Health(self)
        self._timeout = settings.receive_timeout

    @abstractmethod
    def restart(self, node: str) -> None:
        """End the node and start it again on the same folder, without waiting for it."""

    @abstractmethod
    def close(self) -> None:
        """Stop the nodes, and wait until they have let go of their folders."""

    def has_exited(self, node: str, pid: int) -> bool:
        """Whether the process is known to be gone, without asking it."""
        return False

    def wait(self, node: str, future: Future[T]) -> T:
        """The node's answer, however long it takes, unless the node dies or falls silent."""
        try:
            while not wait([future], POLL_SECONDS).done:
                self.health.check(node, self._timeout)
            return future.result()
        except NodeError as error:
            self.health.suspect(error.node)
            raise
