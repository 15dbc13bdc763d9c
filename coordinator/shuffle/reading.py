"""The step that reads one table from a shard's server, and its operator, which runs in the actor.

A thread of its own receives and decodes blocks while the steps above work on the last ones. Its
queue is short, so a slow query holds up the server through TCP and memory stays bounded. It also
leaves the operator free to notice a cancellation while the server is silent.
"""

from __future__ import annotations

import queue
import threading
import time
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial

import pyarrow as pa

from shardjoin.coordinator.shuffle.header import lies_alike
from shardjoin.coordinator.shuffle.printing import ReadPrinter
from shardjoin.formats.input.options import Typed
from shardjoin.formats.native.read import NativeBlock
from shardjoin.plan.node import ChangeExpr, Node
from shardjoin.plan.physical import SourceRead
from shardjoin.plan.resolved import SHARD_NUM
from shardjoin.plan.statistics import Estimate
from shardjoin.plan.topology import Site, site_name
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Column, Expr, conjuncts
from shardjoin.semantics.functions import cast
from shardjoin.shard.batch import Batch, repeat
from shardjoin.shard.context import Context
from shardjoin.shard.dispatch import operate
from shardjoin.shard.exchange.inbox import POLL_SECONDS
from shardjoin.shard.failure import NodeError, as_error
from shardjoin.shard.functions import evaluate
from shardjoin.shard.spill import SpillFile
from shardjoin.shard.threads import spawn
from shardjoin.upstream.address import Address
from shardjoin.upstream.blocks import native_blocks, native_options
from shardjoin.upstream.client import Client, UpstreamCall
from shardjoin.upstream.errors import Unreachable
from shardjoin.upstream.request import Request

_QUEUED_BLOCKS = 4
# A server gives up on a reader that stalls, by default after 30 seconds, and a join's probe side
# waits for all of its build side. So a stalled read takes a socket's worth to disk now and then.
_PATIENCE_SECONDS = 5
_SOCKET_BYTES = 8 << 20


@dataclass(frozen=True)
class ShardServers:
    number: int  # its `_shard_num`
    replicas: tuple[Address, ...]
    revision: int  # of Native, that all of them speak


@dataclass(frozen=True, eq=False)
class UpstreamRead(SourceRead):
    table: str  # as SQL, with its FINAL
    fields: tuple[tuple[Column, str], ...]  # each column with its SQL, or SHARD_NUM
    conditions: tuple[str, ...]
    hints: tuple[Expr, ...]  # conditions that a step above tests too, and that may await a value
    shards: Mapping[Site, ShardServers]
    request: Request = field(repr=False)  # the client's login and settings
    rows: float
    unfiltered_rows: float
    seen_as: str = ""  # the Distributed table that the query names

    def _columns(self) -> tuple[Column, ...]:
        return tuple(column for column, _ in self.fields)

    @property
    def expressions(self) -> tuple[Expr, ...]:
        return self.hints

    def with_expressions(self, change: ChangeExpr) -> Node:
        return replace(self, hints=tuple(map(change, self.hints)))

    @property
    def sites(self) -> tuple[Site, ...]:
        return tuple(self.shards)

    def describe(self) -> tuple[str, str]:
        return "ReadFromUpstream", f"on {', '.join(map(site_name, self.sites))}: {self.sql}"

    def estimate(self) -> Estimate:
        return Estimate(self.rows, {}, self.unfiltered_rows)

    def for_site(self, site: Site, *, is_replica: bool) -> UpstreamRead:
        return replace(self, shards={s: own for s, own in self.shards.items() if s == site})

    def narrowed(self, condition: Expr) -> UpstreamRead:
        return replace(self, hints=(*self.hints, *conjuncts(condition)))

    @property
    def selected(self) -> list[str]:
        return list(dict.fromkeys(sql for _, sql in self.fields if sql != SHARD_NUM)) or ["1"]

    @property
    def sql(self) -> str:
        printer = ReadPrinter({column: sql for column, sql in self.fields if sql != SHARD_NUM})
        hints = filter(None, map(printer.if_possible, self.hints))
        where = " AND ".join(dict.fromkeys((*self.conditions, *hints)))
        select = f"SELECT {', '.join(self.selected)} FROM {self.table}"
        return f"{select} WHERE {where}" if where else select


@cache
def process_client() -> Client:
    """An actor's reads share what they learn of which replicas are down."""
    return Client()


@operate.register
def _read_upstream(node: UpstreamRead, context: Context) -> Iterator[Batch]:
    if (servers := node.shards.get(context.site)) is None:
        return
    revision = servers.revision
    request = replace(
        node.request,
        sql=node.sql,
        options={**node.request.options, **native_options(revision)},
        query_id=f"{node.request.query_id}:{uuid.uuid4().hex[:12]}",
    )
    call = process_client().call(servers.replicas, request)
    reply = _ShardReply(call, SpillFile(context, context.stats[node]))
    spawn(partial(reply.receive, node, revision, context.settings.session_timezone))
    try:
        for batch in reply.batches(context):
            for column, sql in node.fields:
                if sql == SHARD_NUM:
                    batch.arrays[column.id] = repeat(servers.number, column.type, batch.rows)
            yield batch
    except Unreachable as error:
        if not (call.address and call.headers and len(servers.replicas) > 1):
            raise
        # Another replica would give its rows in another order, so the whole plan runs again.
        process_client().failed_at[call.address] = time.monotonic()
        raise NodeError.lost(context.node, f"lost its read. {error.message}") from None
    finally:
        reply.abandon()
        context.stats[node].bytes_read += call.received


class _ShardReply:
    def __init__(self, call: UpstreamCall, overflow: SpillFile) -> None:
        self._call = call
        self._overflow = overflow  # a read promises no order, so these rows come last
        self._to_spill = 0  # bytes
        self._writing = threading.Lock()
        self._queue = queue.Queue[Batch | Error | None](_QUEUED_BLOCKS)
        self._abandoned = threading.Event()

    def receive(self, node: UpstreamRead, revision: int, zone: str) -> None:
        end: Error | None = None
        try:
            with self._call as call:
                call.start()
                for block in native_blocks(call, revision):
                    if block.rows:
                        self._hand_over(_batch(block, node, zone))
        except Exception as error:
            end = as_error(error)
        while not self._put(end):
            pass

    def batches(self, context: Context) -> Iterator[Batch]:
        """What has piled up comes as one batch, since each costs the steps above a fixed time."""
        ready: list[Batch] = []
        while True:
            context.check()
            try:
                item = self._queue.get(timeout=POLL_SECONDS)
            except queue.Empty:
                continue
            if isinstance(item, Error):
                raise item
            ready += [] if item is None else [item]
            is_full = sum(batch.rows for batch in ready) * 2 > context.wide_rows
            if ready and (item is None or is_full or self._queue.empty()):
                yield from Batch.concat(ready).cut(context.wide_rows)
                ready = []
            if item is None:
                break
        yield from self._overflow

    def abandon(self) -> None:
        """Stops the statement upstream, unless it has ended."""
        self._abandoned.set()
        self._call.cancel()
        with self._writing:
            self._overflow.close()

    def _hand_over(self, batch: Batch) -> None:
        if self._to_spill <= 0 or not self._queue.full():
            if self._put(batch):
                self._to_spill = 0
                return
            self._to_spill = _SOCKET_BYTES
        with self._writing:
            if not self._abandoned.is_set():
                self._overflow.append(batch)
        self._to_spill -= max(batch.nbytes, batch.rows)

    def _put(self, item: Batch | Error | None) -> bool:
        """False if there was no room in time. What nobody wants any more counts as delivered."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not self._abandoned.is_set():
            try:
                self._queue.put(item, timeout=POLL_SECONDS)
                break
            except queue.Full:
                if time.monotonic() > deadline:
                    return False
        return True


def _batch(block: NativeBlock, node: UpstreamRead, zone: str) -> Batch:
    selected = node.selected
    if len(block.values) != len(selected):
        message = f"A read of {node.table} gave {len(block.values)} columns, not {len(selected)}"
        raise Error(Code.INCORRECT_DATA, message)
    by_sql = dict(zip(selected, block.values, strict=True))
    sent = ((column, by_sql[sql]) for column, sql in node.fields if sql != SHARD_NUM)
    return Batch({column.id: _as(column, values, zone) for column, values in sent}, block.rows)


def _as(column: Column, values: Typed, zone: str) -> pa.Array:
    """Amid an ALTER, shards differ in a column's type. A Distributed table converts it too."""
    if lies_alike(values.type, column.type):
        return values.array
    sent = Column("sent", values.type)
    return evaluate(cast(sent, column.type, zone), Batch({sent.id: values.array}, len(values)))
