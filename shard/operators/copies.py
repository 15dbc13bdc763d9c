"""A tiny table, whole on every shard: each keeps the others' parts, which never change."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Hashable, Iterator
from concurrent.futures import wait
from dataclasses import replace
from typing import Any, Protocol, cast
from weakref import WeakKeyDictionary

import pyarrow as pa

from shardjoin.plan.part import Part
from shardjoin.plan.physical import KeptCopy, Read
from shardjoin.plan.topology import Site
from shardjoin.semantics.expr import Column
from shardjoin.semantics.settings import Settings
from shardjoin.shard.batch import Batch
from shardjoin.shard.context import Context, Memory
from shardjoin.shard.cores import ONE_CORE
from shardjoin.shard.dispatch import operate, run
from shardjoin.shard.exchange.inbox import POLL_SECONDS
from shardjoin.shard.exchange.messages import Packet
from shardjoin.shard.keys.bundles import bundled
from shardjoin.shard.peers import Peers
from shardjoin.shard.storage.store import PartStore

_MOST_KEPT, _MOST_BYTES = 256, 32 << 20  # on one node

_lock = threading.Lock()
_kept: WeakKeyDictionary[PartStore, OrderedDict[Hashable, tuple[Packet, int]]] = WeakKeyDictionary()


class _Replica(Protocol):
    name: str
    store: PartStore
    peers: Peers[Any]


@operate.register
def _kept_copy(node: KeptCopy, context: Context) -> Iterator[Batch]:
    return bundled(_parts(node, context), context.settings.max_block_size)


def _parts(node: KeptCopy, context: Context) -> Iterator[Batch]:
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
    fields = tuple((Column(name, column.type), name) for column, name in read.fields)
    key = fields, tuple(map(_contents, read.parts[site]))
    with _lock:
        kept = _kept.setdefault(context.store, OrderedDict())
        if key in kept:
            kept.move_to_end(key)
            return kept[key][0]
    peers, read = cast(Peers[_Replica], context.peers), replace(read, fields=fields)
    answer = peers.submit(context.nodes[site], _read_whole, site, read, context.settings)
    while not wait([answer], POLL_SECONDS).done:
        context.check()
    rows = answer.result()
    nbytes = sum(batch.nbytes for batch in rows.batches)
    context.stats[node].bytes_moved += nbytes
    with _lock:
        kept[key] = rows, nbytes
        while len(kept) > _MOST_KEPT or sum(size for _, size in kept.values()) > _MOST_BYTES:
            kept.popitem(last=False)
    return rows


def _contents(part: Part) -> Hashable:
    """The file never changes, but ALTER changes which of its columns a name stands for."""
    return part.name, tuple(part.positions.items()), tuple(part.computed.items())


def _read_whole(replica: _Replica, site: Site, read: Read, settings: Settings) -> Packet:
    store, peers = replica.store, replica.peers
    context = Context(
        settings, Memory(0, 0), store.spill, site, ONE_CORE, replica.name, store, peers
    )
    # A copy of the arrays, or they would keep the part's file open after it is dropped.
    return Packet(tuple(map(_detached, operate(read, context))), last=True)


def _detached(batch: Batch) -> Batch:
    return Batch({id_: pa.concat_arrays([a]) for id_, a in batch.arrays.items()}, batch.rows)
