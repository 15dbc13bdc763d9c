"""The Data packets of one statement, both ways."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence

from shardjoin.formats.input.blocks import to_blocks
from shardjoin.formats.input.options import ReadOptions
from shardjoin.formats.input.text import Spelling
from shardjoin.formats.native.layout import without_dictionaries
from shardjoin.formats.native.read import NativeBlock, read_block
from shardjoin.formats.native.write import write_block
from shardjoin.formats.rows import Header, IncomingBlock
from shardjoin.formats.wire import ByteReader, string, varint
from shardjoin.rewriter.sql import quote_identifier
from shardjoin.semantics.expr import Column
from shardjoin.server.backend import ExternalTable
from shardjoin.server.frames import FrameReader, framed
from shardjoin.server.limits import gone
from shardjoin.server.tcp.link import ClientLink
from shardjoin.server.tcp.packets import FromClient, FromServer, Since, unexpected
from shardjoin.shard.batch import Batch

_UNNAMED_TABLE = "_data"


class BlockChannel:
    """`limit` holds for all the data that comes with the statement, before and after inflating."""

    def __init__(
        self,
        link: ClientLink,
        revision: int,
        limit: int,
        *,
        is_compressed: bool,
        dictionaries: bool,
    ) -> None:
        self.link = link
        self.revision = revision
        self._dictionaries = dictionaries
        self._frames = FrameReader(link.reader, limit) if is_compressed else None
        self._blocks = ByteReader(self._frames.read, "a block") if self._frames else link.reader
        for reader in (link.reader, self._blocks):
            reader.allow(limit, f": server.max_body_bytes is {limit}")

    def packet(
        self, header: Header, batch: Batch | None = None, kind: FromServer = FromServer.DATA
    ) -> bytes:
        """It is compressed by the method that the client uses, which is sure to have it."""
        if not self._dictionaries:
            header = tuple((name, without_dictionaries(type_)) for name, type_ in header)
        block = write_block(header, batch, self.revision)
        if self._frames and kind is not FromServer.PROFILE_EVENTS:
            block = framed(block, self._frames.method)
        return varint(kind) + string("") + block

    def receive(self) -> Iterator[tuple[str, NativeBlock]]:
        """Blocks with their tables' names, up to the empty one."""
        reader = self.link.reader
        while True:
            if not reader.fill(1):
                raise gone("hung up")
            if (kind := reader.varint()) == FromClient.CANCEL:
                raise gone("asked for it")
            if kind != FromClient.DATA:
                raise unexpected(kind, "Data")
            table, block = reader.text(), read_block(self._blocks, self.revision)
            if not block.names:
                return
            yield table, block

    def external_tables(self) -> list[ExternalTable]:
        found: dict[str, tuple[Header, list[bytes]]] = {}
        for name, block in self.receive():
            batch = Batch({str(i): v.array for i, v in enumerate(block.values)}, block.rows)
            _, parts = found.setdefault(name or _UNNAMED_TABLE, (block.header, []))
            parts.append(write_block(block.header, batch, 0))
        return [
            ExternalTable(name, _structure(header), "Native", b"".join(parts))
            for name, (header, parts) in found.items()
        ]

    def acknowledgement(self) -> bytes:
        """Newer clients wait for ProfileEvents after each block that they insert."""
        is_awaited = self.revision >= Since.EVENTS_IN_INSERT
        return self.packet((), kind=FromServer.PROFILE_EVENTS) if is_awaited else b""


class SentRows:
    """An INSERT's blocks. `preface` goes ahead of the columns that the client is to send."""

    def __init__(self, channel: BlockChannel, preface: bytes) -> None:
        self.has_begun = self.has_ended = False
        self._channel = channel
        self._preface = preface

    def read(self, columns: Sequence[Column], zone: str) -> Iterator[IncomingBlock]:
        channel, self.has_begun = self._channel, True
        channel.link.send(self._preface + channel.packet(tuple((c.id, c.type) for c in columns)))
        pieces = (
            piece for block in self._blocks() for piece in block.pieces(columns, ReadOptions())
        )
        return to_blocks(pieces, columns, Spelling(zone))

    def discard_rest(self) -> None:
        """An insert whose token has been seen before reads nothing."""
        if not self.has_ended:
            deque(self._blocks(), maxlen=0)

    def _blocks(self) -> Iterator[NativeBlock]:
        for _, block in self._channel.receive():
            self._channel.link.send(self._channel.acknowledgement())
            yield block
        self.has_ended = True


def _structure(header: Header) -> str:
    """An old server would take backquotes for part of a name."""
    return ", ".join(f"{quote_identifier(name)} {type_}" for name, type_ in header)
