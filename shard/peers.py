"""How one process calls a node, and how that can fail."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Concatenate, Generic, ParamSpec, TypeVar

from shardjoin.shard.failure import as_error
from shardjoin.shard.threads import spawn

N_co = TypeVar("N_co", covariant=True)
P = ParamSpec("P")
T = TypeVar("T")
U = TypeVar("U")


class Peers(ABC, Generic[N_co]):
    """The nodes of a cluster, as the caller knows them. A dead one fails with `NodeError`."""

    @abstractmethod
    def ask(
        self,
        node: str,
        method: Callable[Concatenate[N_co, P], Future[T]],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> Future[T]:
        """Call a method that never blocks. Any number of these may wait for their answer."""

    def submit(
        self,
        node: str,
        function: Callable[Concatenate[N_co, P], T],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> Future[T]:
        """Run a module-level function on a thread of the node."""
        return self.ask(node, _on_thread, function, args, kwargs)


def _on_thread(
    shard: object, function: Callable[..., T], args: tuple[object, ...], kwargs: dict[str, object]
) -> Future[T]:
    return in_thread(lambda: function(shard, *args, **kwargs))


def in_thread(function: Callable[[], T]) -> Future[T]:
    future: Future[T] = Future()
    spawn(partial(settle, future, function))
    return future


def settle(future: Future[T], function: Callable[[], T]) -> None:
    try:
        result = function()
    except Exception as error:
        future.set_exception(as_error(error))
    else:
        future.set_result(result)


def ready(value: T) -> Future[T]:
    future: Future[T] = Future()
    future.set_result(value)
    return future


def then(first: Future[T], function: Callable[[T], U]) -> Future[U]:
    second: Future[U] = Future()
    first.add_done_callback(lambda done: settle(second, lambda: function(done.result())))
    return second


def after(first: Future[T], ask: Callable[[], Future[U]]) -> Future[U]:
    """Ask only once `first` is done."""
    second: Future[U] = Future()

    def pass_on(asked: Future[Future[U]]) -> None:
        answer = failed(error) if (error := asked.exception()) else asked.result()
        answer.add_done_callback(lambda done: settle(second, done.result))

    then(first, lambda _: ask()).add_done_callback(pass_on)
    return second


def failed(error: BaseException) -> Future[T]:
    future: Future[T] = Future()
    future.set_exception(error)
    return future
