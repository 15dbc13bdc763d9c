"""A tiny table, whole on every shard: each keeps the others' parts, which never change."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Iterator
from concurrent.futures import wait
from dataclasses import replace
from typing import Any, Protocol, cast
from weakref import WeakKeyDictionary

import pyarrow as pa

from shardjoin.plan.physical import KeptCopy, Read
from shardjoin.plan.topology import Site
from shardjoin.semantics.settings import Settings
from shardjoin.shard.batch import Batch
from shardjoin.shard.context import Context, Memory
from shardjoin.shard.dispatch import operate, run
from shardjoin.shard.exchange.inbox import POLL_SECONDS
from shardjoin.shard.exchange.messages import Packet
from shardjoin.shard.peers import Peers
from shardjoin.shard.storage.store import PartStore

_MOST_KEPT = 256  # on one node; the planner keeps each small

_lock = threading.Lock()
_kept: WeakKeyDictionary[PartStore, OrderedDict[str, Packet]] = WeakKeyDictionary()


class _Replica(Protocol):
    name: str
    store: PartStore
    peers: Peers[Any]


@operate.register
def _kept_copy(node: KeptCopy, context: Context) -> Iterator[Batch]:
    for site, read in node.reads.items():
        if site == context.site:
            yield from run(node.input, context)
        elif read.parts[site]:
            for batch in _rows_of(site, read, node, context).batches:
                arrays = {column.id: batch.arrays[name] for column, name in read.fields}
                yield Batch(arrays, batch.rows)


def _rows_of(site: Site, read: Read, node: KeptCopy, context: Context) -> Packet:
    """Under their stored names, so that they serve any query."""
    assert context.store and context.peers
    read = replace(read, fields=tuple((replace(c, id=name), name) for c, name in read.fields))
    key = repr(read)
    with _lock:
        kept = _kept.setdefault(context.store, OrderedDict())
        if key in kept:
            kept.move_to_end(key)
            return kept[key]
    peers = cast(Peers[_Replica], context.peers)
    answer = peers.submit(context.nodes[site], _read_whole, site, read, context.settings)
    while not wait([answer], POLL_SECONDS).done:
        context.check()
    rows = answer.result()
    context.stats[node].bytes_moved += sum(batch.nbytes for batch in rows.batches)
    with _lock:
        kept[key] = rows
        if len(kept) > _MOST_KEPT:
            kept.popitem(last=False)
    return rows


def _read_whole(replica: _Replica, site: Site, read: Read, settings: Settings) -> Packet:
    store, peers = replica.store, replica.peers
    context = Context(settings, Memory(0, 0), store.spill, site, 1, replica.name, store, peers)
    # A copy of the arrays, or they would keep the part's file open after it is dropped.
    return Packet(tuple(map(_detached, operate(read, context))), last=True)


def _detached(batch: Batch) -> Batch:
    return Batch({id_: pa.concat_arrays([a]) for id_, a in batch.arrays.items()}, batch.rows)
