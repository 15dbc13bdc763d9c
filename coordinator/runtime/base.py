"""What the coordinator needs of a runtime."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable
from concurrent.futures import Future, wait
from typing import TypeVar

from shardjoin.coordinator.runtime.health import Health, Supervised
from shardjoin.semantics.settings import Settings
from shardjoin.shard.exchange.inbox import POLL_SECONDS
from shardjoin.shard.failure import NodeError

T = TypeVar("T")


class Runtime(Supervised):
    def __init__(self, nodes: Iterable[str], settings: Settings) -> None:
        self.nodes = tuple(nodes)
        self.health = Health(self)
        self._timeout = settings.receive_timeout

    @abstractmethod
    def close(self) -> None:
        """Stop the nodes, and wait until they have let go of their folders."""

    def wait(self, node: str, future: Future[T]) -> T:
        """The node's answer, however long it takes, unless the node dies or falls silent."""
        try:
            while not wait([future], POLL_SECONDS).done:
                self.health.check(node, self._timeout)
            return future.result()
        except NodeError as error:
            self.health.suspect(error.node)
            raise
