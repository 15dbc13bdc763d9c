"""Runs a plan. Each operator registers itself with `operate`; shard/execute.py loads them all."""

from __future__ import annotations

import time
from collections.abc import Callable, Generator, Iterator
from functools import partial, singledispatch

from shardjoin.plan.relation import Node
from shardjoin.semantics.errors import Code, Error
from shardjoin.shard.batch import Batch
from shardjoin.shard.context import Context


@singledispatch
def operate(node: Node, context: Context) -> Iterator[Batch]:
    """The node's rows, in batches of at most `wide_rows` or so. Operators `run` their inputs."""
    raise Error(Code.LOGICAL_ERROR, f"No operator runs {type(node).__name__}")


def run(node: Node, context: Context) -> Generator[Batch, None, None]:
    return watched(node, partial(operate, node, context), context)


def watched(
    node: Node, operator: Callable[[], Iterator[Batch]], context: Context
) -> Generator[Batch, None, None]:
    """A step's rows, counted, timed and open to cancellation. It gives no empty batch."""
    stats = context.stats[node]
    started = time.perf_counter()
    for batch in operator():
        context.check()
        if batch.rows:
            stats.rows += batch.rows
            stats.seconds += time.perf_counter() - started
            yield batch
            started = time.perf_counter()
    stats.seconds += time.perf_counter() - started
