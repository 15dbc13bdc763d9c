"""A forwarded statement's result as batches, for Python and the native protocol."""

from __future__ import annotations

import io
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import BinaryIO, cast

from shardjoin.coordinator.gateway.glance import Glance
from shardjoin.coordinator.gateway.requester import Requester
from shardjoin.formats.input.options import ReadOptions
from shardjoin.formats.input.rows import FileRows
from shardjoin.formats.input.source import InputSource
from shardjoin.formats.native.read import NativeBlock
from shardjoin.formats.registry import find_format
from shardjoin.formats.result import Output, by_position
from shardjoin.formats.rows import complete_rows
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Column
from shardjoin.semantics.type_parser import parse_type
from shardjoin.semantics.types import DataType, Kind
from shardjoin.shard.batch import Batch
from shardjoin.upstream.blocks import native_blocks, native_options
from shardjoin.upstream.client import UpstreamCall, tab_separated
from shardjoin.upstream.errors import Refusal
from shardjoin.upstream.request import Request
from shardjoin.upstream.servers import ServerFacts

_TEXT = "TabSeparatedWithNamesAndTypes"
_IN_MEMORY_BYTES = 16 << 20


def read_result(request: Request, requester: Requester, facts: ServerFacts) -> Output:
    """Over HTTP, Native has no totals, and no header unless it has rows. Text has both."""
    glance = Glance(request.sql)
    if glance.is_read and (not glance.is_query or ("WITH", "TOTALS") in glance.pairs):
        return _from_text(_in_format(request, glance, _TEXT), requester, facts)
    request = _in_format(request, glance, "Native") if request.data is None else request
    call = requester.started(
        replace(request, options={**request.options, **native_options(facts.native_revision)})
    )
    blocks, zone = _blocks(call, requester, facts), _zone(call, facts)
    try:
        first = next(blocks, None)
    except Error as error:
        if error.code != Code.NOT_IMPLEMENTED or isinstance(error, Refusal) or not glance.is_query:
            raise
        call.close()  # only a type's layout tells where its column ends
        again = replace(request, query_id=f"{request.query_id}-text")
        return _from_text(_in_format(again, glance, _TEXT), requester, facts)
    if first:
        types = tuple(values.type for values in first.values)
        if glance.is_query and not facts.native_revision and any(map(_has_no_zone, types)):
            types = _with_zones(types, request, glance, requester)
        return Output(tuple(first.names), types, map(_batch, chain([first], blocks)), zone=zone)
    return _without_rows(request, glance, requester, facts) if glance.is_query else Output()


def _in_format(request: Request, glance: Glance, name: str) -> Request:
    is_insert = glance.word(0) == "INSERT"
    options = {**request.options, "default_format": name}
    return replace(
        request, sql=glance.sql if is_insert else glance.in_format(name), options=options
    )


def _blocks(call: UpstreamCall, requester: Requester, facts: ServerFacts) -> Iterator[NativeBlock]:
    for block in native_blocks(call, facts.native_revision):
        requester.flight.bytes_returned = call.received
        yield block


def _batch(block: NativeBlock) -> Batch:
    return Batch({str(at): values.array for at, values in enumerate(block.values)}, block.rows)


def _described(request: Request, glance: Glance, requester: Requester) -> list[list[str]]:
    sql = f"DESCRIBE TABLE ({glance.bare}\n) FORMAT TabSeparated"
    describe = replace(request, sql=sql, query_id=f"{request.query_id}-header")
    return tab_separated(b"".join(requester.started(describe).chunks()))


def _has_no_zone(type_: DataType) -> bool:
    return type_.kind is Kind.DATETIME and not type_.timezone


def _with_zones(
    types: tuple[DataType, ...], request: Request, glance: Glance, requester: Requester
) -> tuple[DataType, ...]:
    """Native with no revision drops a DateTime's time zone. A session is busy with the query."""
    if not requester.has_session:
        with suppress(Refusal):
            told = [_readable(row[1]) for row in _described(request, glance, requester)]
            if len(told) == len(types):
                return tuple(
                    replace(own, timezone=said.timezone) if _has_no_zone(own) else own
                    for own, said in zip(types, told, strict=True)
                )
    return types


def _without_rows(
    request: Request, glance: Glance, requester: Requester, facts: ServerFacts
) -> Output:
    try:
        columns = _described(request, glance, requester)
    except Refusal:
        again = replace(request, query_id=f"{request.query_id}-text")
        return _from_text(_in_format(again, glance, _TEXT), requester, facts)
    names, types = ([row[n] for row in columns] for n in (0, 1))
    return Output(tuple(names), tuple(map(_readable, types)), zone=facts.zone)


def _from_text(request: Request, requester: Requester, facts: ServerFacts) -> Output:
    """Totals follow the rows and an empty line, so the rows wait on disk until those are known."""
    call = requester.started(request)
    file = requester.flight.resources.enter_context(SpooledTemporaryFile(_IN_MEMORY_BYTES))  # noqa: SIM115
    for chunk in call.chunks():
        file.write(chunk)
    requester.flight.bytes_returned = call.received
    file.seek(0)
    if len(head := tab_separated(file.readline() + file.readline())) < 2:
        return Output()
    types, zone, start = tuple(map(_readable, head[1])), _zone(call, facts), file.tell()
    totals = None
    if ("WITH", "TOTALS") in Glance(request.sql).pairs:
        before, last, end = b"", b"", start
        for line in file:
            before, last, end = last, line, end + len(line)
        if before == b"\n":
            totals = next(_text_batches(io.BytesIO(last), types, zone))
            file.truncate(end - len(last) - 1)
    file.seek(start)
    batches = _text_batches(cast(BinaryIO, file), types, zone)
    return Output(tuple(head[0]), types, batches, totals, zone)


def _text_batches(stream: BinaryIO, types: Sequence[DataType], zone: str) -> Iterator[Batch]:
    # A first row that repeated the columns' names would be taken for a header.
    columns = [Column(str(uuid.uuid4()), type_) for type_ in types]
    rows = FileRows([InputSource("", find_format("TabSeparated"), stream)], ReadOptions(zone=zone))
    return (by_position(batch, columns) for batch in complete_rows(rows, columns, {}, zone))


def _readable(name: str) -> DataType:
    """A value of a type that we lack comes as its text."""
    type_ = parse_type(name)
    is_lacking = type_.is_opaque or type_.kind is Kind.AGGREGATE_FUNCTION
    return parse_type("Nullable(String)") if is_lacking else type_


def _zone(call: UpstreamCall, facts: ServerFacts) -> str:
    return call.headers.get("X-ClickHouse-Timezone") or facts.zone
