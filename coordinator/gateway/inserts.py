"""An INSERT's data on its way upstream: bytes as they are, and blocks or frames as Native."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import BinaryIO

from shardjoin.coordinator.gateway.requester import Requester
from shardjoin.formats.native.write import write_block
from shardjoin.formats.rows import IncomingBlock, IncomingRows
from shardjoin.rewriter.sql import parse, quote_identifier
from shardjoin.rewriter.statements import Insert
from shardjoin.semantics.errors import Code, Error, not_implemented
from shardjoin.semantics.expr import Column
from shardjoin.semantics.settings.values import as_text
from shardjoin.semantics.type_parser import parse_type
from shardjoin.shard.batch import Batch
from shardjoin.upstream.request import Request

_CHUNK_BYTES = 1 << 18
_COMPUTED = ("MATERIALIZED", "ALIAS", "EPHEMERAL")


def with_bytes(request: Request, data: BinaryIO, requester: Requester) -> Request:
    return replace(request, data=_watched(iter(partial(data.read, _CHUNK_BYTES), b""), requester))


def with_rows(request: Request, rows: IncomingRows, requester: Requester, zone: str) -> Request:
    """The statement lists the columns that the rows have, so that the server fills the others."""
    insert = parse(request.sql)
    if not isinstance(insert, Insert):
        raise not_implemented("Sending blocks to anything but a table, through the gateway,")
    table = ".".join(map(quote_identifier, filter(None, (insert.name.database, insert.name.table))))
    columns = _columns(table, insert, requester)
    blocks = rows.read(columns, zone)
    first = next(blocks, None)
    given = [column for column in columns if first is None or column.id in first.batch.arrays]
    names = ", ".join(quote_identifier(column.id) for column in given)
    encoded = (_encoded(block, given, requester) for block in chain(filter(None, [first]), blocks))
    settings = {name: as_text(value) for name, value in insert.settings.items()}
    return replace(
        request,
        sql=f"INSERT INTO {table} ({names}) FORMAT Native",
        options={**request.options, **settings},
        data=_watched(encoded, requester),
    )


def _columns(table: str, insert: Insert, requester: Requester) -> list[Column]:
    described = requester.rows(f"DESCRIBE TABLE {table}", requester.context)
    types = {row[0]: row[1] for row in described}
    names = insert.columns or [row[0] for row in described if row[2] not in _COMPUTED]
    if missing := [name for name in names if name not in types]:
        raise Error(Code.NO_SUCH_COLUMN_IN_TABLE, f"No such column {missing[0]} in table {table}")
    return [Column(name, parse_type(types[name])) for name in names]


def _encoded(block: IncomingBlock, columns: list[Column], requester: Requester) -> bytes:
    batch = block.batch
    requester.flight.stats.rows_written += batch.rows
    by_position = Batch({str(at): batch[column] for at, column in enumerate(columns)}, batch.rows)
    return write_block(tuple((column.id, column.type) for column in columns), by_position, 0)


def _watched(chunks: Iterator[bytes], requester: Requester) -> Iterator[bytes]:
    """A failure here keeps the last chunk from being sent, so the server sees no whole request."""
    for chunk in chunks:
        requester.flight.check()
        yield chunk
    requester.flight.check()
