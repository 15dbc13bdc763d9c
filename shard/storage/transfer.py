"""Copies a part from node to node. The coordinator sees none of its bytes."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator
from typing import Protocol

from shardjoin.plan.part import Part
from shardjoin.semantics.errors import Code, Error
from shardjoin.shard.failure import NodeError
from shardjoin.shard.peers import Peers
from shardjoin.shard.storage.reader import DamagedPart
from shardjoin.shard.storage.store import PartStore

log = logging.getLogger("shardjoin.storage")

CHUNK_BYTES = 8 << 20


class PartHolder(Protocol):
    """What a node that is asked for a part must have."""

    store: PartStore


def fetch(
    store: PartStore, peers: Peers[PartHolder], part: Part, sources: Iterable[str], timeout: float
) -> None:
    """Copy a part from the first of `sources` that has it whole."""
    failure: Error = DamagedPart(Code.NO_FILE_IN_DATA_PART, f"No other node has part {part.name}")
    for source in dict.fromkeys(sources):
        try:
            return store.receive(part, _chunks(peers, source, part, timeout))
        except (DamagedPart, NodeError) as error:
            log.warning(
                "%s could not copy part %s from %s: %s", store.node, part.name, source, error
            )
            # A node that is out of reach may yet have the part, so that is the failure to report.
            failure = failure if isinstance(failure, NodeError) else error
    raise failure


def _chunks(peers: Peers[PartHolder], source: str, part: Part, timeout: float) -> Iterator[bytes]:
    for offset in range(0, part.size, CHUNK_BYTES):
        try:
            yield peers.submit(source, _read_chunk, part.name, offset).result(timeout or None)
        except TimeoutError:
            raise NodeError.lost(source, f"did not send part {part.name} in time") from None


def _read_chunk(shard: PartHolder, name: str, offset: int) -> bytes:
    return shard.store.read_chunk(name, offset, CHUNK_BYTES)
