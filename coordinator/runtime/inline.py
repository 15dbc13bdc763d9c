"""The nodes as objects in this process: the same code as under Ray, and no start-up cost."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from typing import Concatenate, ParamSpec, TypeVar

from shardjoin.coordinator.runtime.base import Runtime
from shardjoin.semantics.settings import Settings
from shardjoin.shard.failure import as_error
from shardjoin.shard.node import Shard
from shardjoin.shard.peers import failed
from shardjoin.shard.storage.folder import NodeFolder

P = ParamSpec("P")
T = TypeVar("T")


class InlineRuntime(Runtime):
    def __init__(self, folders: Mapping[str, NodeFolder], settings: Settings) -> None:
        super().__init__(folders, settings)
        self._shards: dict[str, Shard] = {}
        try:
            for node, folder in folders.items():
                self._shards[node] = Shard(folder, len(folders), self)
            self.health.start()
        except BaseException:
            self.close()
            raise

    def ask(
        self,
        node: str,
        method: Callable[Concatenate[Shard, P], Future[T]],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> Future[T]:
        try:
            return method(self._shards[node], *args, **kwargs)
        except Exception as error:
            return failed(as_error(error))

    def restart(self, node: str) -> None:
        """These nodes have no process of their own to end."""

    def close(self) -> None:
        self.health.close()
        wait([shard.close() for shard in self._shards.values()])
