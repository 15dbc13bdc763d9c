"""A reply in the Native format, as blocks."""

from __future__ import annotations

from collections.abc import Iterator

from shardjoin.formats.native.read import NativeBlock, read_block
from shardjoin.formats.wire import ByteReader
from shardjoin.upstream.client import UpstreamCall


def native_options(revision: int) -> dict[str, str]:
    return {"default_format": "Native"} | (
        {"client_protocol_version": str(revision)} if revision else {}
    )


def native_blocks(call: UpstreamCall, revision: int) -> Iterator[NativeBlock]:
    """Of a call that has started. A result with no rows may have no block, and so no header."""
    reader = ByteReader(call.read, "an upstream server's reply")
    while reader.fill(1):
        if (block := read_block(reader, revision)).names:
            yield block
