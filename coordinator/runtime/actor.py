"""One node as a Ray actor, and calls to such actors from any process."""

from __future__ import annotations

import asyncio
import gc
import pickle
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import Any, Concatenate, ParamSpec, TypeVar

import ray
from ray.exceptions import (
    ObjectLostError,
    ObjectStoreFullError,
    OutOfDiskError,
    OutOfMemoryError,
    RayActorError,
    RayError,
    RayTaskError,
)

from shardjoin.coordinator.runtime.ray_internals import ray_connection
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.recursion import RECURSION_LIMIT
from shardjoin.shard.exchange.messages import Packet
from shardjoin.shard.failure import NodeError, as_error
from shardjoin.shard.node import Shard
from shardjoin.shard.peers import Peers, failed
from shardjoin.shard.storage.folder import NodeFolder
from shardjoin.shard.warmup import warm_up

P = ParamSpec("P")
T = TypeVar("T")

# The threads of a node hand the GIL to each other for every packet; the default is 5 ms.
SWITCH_SECONDS = 0.001
_SMALL_BYTES = 64 << 10


@dataclass(frozen=True)
class _Failure:
    """An error sent as a value, since Ray would wrap and log one that is raised."""

    error: Error


class ShardActor:
    """Asynchronous, so a fetch that waits for rows holds no thread and blocks no other call."""

    def __init__(self, cluster: str, folder: NodeFolder, neighbours: int) -> None:
        sys.setrecursionlimit(RECURSION_LIMIT)
        sys.setswitchinterval(SWITCH_SECONDS)
        self._shard: Shard | _Failure
        try:
            self._shard = Shard(folder, neighbours, ActorPeers(cluster))
        except Error as error:
            self._shard = _Failure(error)
        warm_up()
        gc.freeze()  # or each full collection would pause to walk all of numba

    async def ask(self, call: bytes, buffers: Sequence[memoryview] = ()) -> object:
        if isinstance(self._shard, _Failure):
            return self._shard
        try:
            # Copied, since rows may be held for long and Ray's store never returns a used page.
            method, args, kwargs = pickle.loads(call, buffers=map(bytes, buffers))
            answer = method(self._shard, *args, **kwargs)
            return _packed(answer.result() if answer.done() else await asyncio.wrap_future(answer))
        except Exception as error:
            return _Failure(as_error(error))


def _pickled(call: object) -> list[object]:
    """Ray's own pickler would take several times as long over a plan's many small objects. Large
    buffers go beside the pickle, from where they lie straight into Ray's store."""
    large: list[pickle.PickleBuffer] = []

    def is_in_band(buffer: pickle.PickleBuffer) -> bool:
        if is_large := buffer.raw().nbytes > _SMALL_BYTES:
            large.append(buffer)
        return not is_large

    pickled = pickle.dumps(call, pickle.HIGHEST_PROTOCOL, buffer_callback=is_in_band)
    return [pickled, large] if large else [pickled]


def _packed(answer: object) -> object:
    """Ray passes bytes on as they are. Its own pickler is slow, but copies no Arrow buffer."""
    if isinstance(answer, Packet) and sum(batch.nbytes for batch in answer.batches) > _SMALL_BYTES:
        return answer
    return pickle.dumps(answer, pickle.HIGHEST_PROTOCOL)


class ActorPeers(Peers[Shard]):
    """An actor keeps its name, and its handles stay good, when Ray restarts it."""

    def __init__(self, cluster: str) -> None:
        self.cluster = cluster  # the Ray namespace of its actors
        self.actors: dict[str, Any] = {}
        self._connection = ray_connection()

    @property
    def has_ray(self) -> bool:
        """Once the caller has shut Ray down, any call would start another with no precautions."""
        return ray.is_initialized() and ray_connection() is self._connection

    def ask(
        self,
        node: str,
        method: Callable[Concatenate[Shard, P], Future[T]],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> Future[T]:
        if not self.has_ray:
            return failed(Error(Code.ABORTED, "Ray has been shut down"))
        call = _pickled((method, args, kwargs))
        try:
            reference = self._actor(node).ask.remote(*call)
        except Exception as error:
            return failed(_translated(node, error))
        answer: Future[T] = Future()
        reference.future().add_done_callback(partial(_pass_on, node, answer))
        return answer

    def _actor(self, node: str) -> Any:
        if node not in self.actors:
            try:
                self.actors.setdefault(node, ray.get_actor(node, self.cluster))
            except ValueError:
                raise RayActorError() from None
        return self.actors[node]


def _pass_on(node: str, answer: Future[Any], call: Future[object]) -> None:
    """This and `answer`'s callbacks run on Ray's I/O thread, so they must not wait for Ray."""
    if error := call.exception():
        answer.set_exception(_translated(node, error))
    elif isinstance(result := call.result(), _Failure):
        answer.set_exception(result.error)
    else:
        answer.set_result(pickle.loads(result) if isinstance(result, bytes) else result)


def _translated(node: str, error: BaseException) -> Error:
    match error:
        case ObjectStoreFullError() | OutOfDiskError() | OutOfMemoryError():
            return Error(Code.MEMORY_LIMIT_EXCEEDED, f"Ray has no memory left for node {node}")
        case RayTaskError() if not isinstance(error.cause, ObjectLostError):
            return as_error(error.cause)
        case RayError():
            return NodeError.lost(node, f"is out of reach ({type(error).__name__})")
    return as_error(error)
