"""Runs a plan. Each operator registers itself with `operate`; shard/execute.py loads them all."""

from __future__ import annotations

import time
from collections.abc import Callable, Generator, Iterator
from functools import partial, singledispatch
from itertools import chain, islice

from shardjoin.plan.node import Node
from shardjoin.plan.physical import Exchange, JoinRows, Read, SourceRead
from shardjoin.plan.relation import Filter, Numbers
from shardjoin.semantics.errors import Code, Error
from shardjoin.shard.batch import Batch
from shardjoin.shard.context import Context
from shardjoin.shard.keys.sizes import within_bytes

_THINNING = Filter | JoinRows | Exchange | Read  # the steps whose batches may be small


@singledispatch
def operate(node: Node, context: Context) -> Iterator[Batch]:
    """The node's rows, in batches of at most `wide_rows` or so. Operators `run` their inputs."""
    raise Error(Code.LOGICAL_ERROR, f"No operator runs {type(node).__name__}")


def run(node: Node, context: Context) -> Generator[Batch, None, None]:
    is_limited = context.settings.max_rows_to_read and isinstance(node, SourceRead | Numbers)
    return watched(
        node, partial(_read_within_limit if is_limited else operate, node, context), context
    )


def too_many_rows(limit: int, rows: int) -> Error:
    message = f"Limit for rows exceeded: {rows} would be read, and max_rows_to_read is {limit}"
    return Error(Code.TOO_MANY_ROWS, message)


def _read_within_limit(node: Node, context: Context) -> Iterator[Batch]:
    """Each site stops at max_rows_to_read by itself, and the coordinator adds them up."""
    limit, breaks = (
        context.settings.max_rows_to_read,
        context.settings.read_overflow_mode == "break",
    )
    batches = operate(node, context)
    # A LIMIT may want no more than a first few rows, which all sites together can afford.
    few = max(1, limit // max(1, len(context.nodes)))
    first = (
        [] if breaks else [p for b in islice(batches, 1) for p in (b.slice(0, few), b.slice(few))]
    )
    for batch in chain(first, batches):
        if breaks and context.rows_read >= limit:
            return
        if not breaks and context.rows_read + batch.rows > limit:
            raise too_many_rows(limit, context.rows_read + batch.rows)
        yield batch


def watched(
    node: Node, operator: Callable[[], Iterator[Batch]], context: Context
) -> Generator[Batch, None, None]:
    """A step's rows, counted, timed and open to cancellation. It gives no empty batch."""
    stats = context.stats[node]
    started = time.perf_counter()
    batches = operator()
    if context.memory.is_tight:
        most = context.memory.batch_bytes
        batches = (piece for batch in batches for piece in within_bytes(batch, most))
    for batch in context.bundled(node, batches) if isinstance(node, _THINNING) else batches:
        context.check()
        if batch.rows:
            stats.rows += batch.rows
            stats.seconds += time.perf_counter() - started
            yield batch
            started = time.perf_counter()
    stats.seconds += time.perf_counter() - started
