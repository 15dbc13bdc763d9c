"""A server's own errors, and the failures after which another replica may be asked."""

from __future__ import annotations

import re
from typing import Any

from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.quoting import from_bytes

MAX_ERROR_BYTES = 1 << 16
TAIL_BYTES = 1 << 14  # an error that interrupts a result lies within the last so many bytes

_OPENING = rb"Code: (\d{1,5})(?:\. |, e\.displayText\(\) = )(?:DB::\w*Exception: )"
_WORDING = re.compile(_OPENING + rb"(.*)", re.DOTALL)
_NAME = re.compile(r"(.*?)\.? \(([A-Z][A-Z_0-9]+)\)(?: \(version .*)?", re.DOTALL)
_OLD_ENDING = re.compile(r", e\.what\(\) = DB::\w+$| \(version [^\n]*\)$")
# How a server that has sent part of a result ends the text of its error, by release.
_LAST_WORDS = re.compile(rb'(e\.what\(\) = DB::\w+|\(version [^\n]*\))("\s*}\s*)?\n\Z')


class Unreachable(Error):
    """The server did not answer, or its reply was cut short."""

    @classmethod
    def of(cls, server: object, how: str) -> Unreachable:
        return cls(Code.ALL_CONNECTION_TRIES_FAILED, f"The upstream server {server} {how}")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (Code(self.code), self.message)

    def reworded(self, message: str) -> Error:
        return Unreachable(Code(self.code), message)


class Refusal(Error):
    """What a server said, in its own words and under its own code and HTTP status."""

    def __init__(self, body: bytes, status: int = 500, code: int = 0) -> None:
        found = _WORDING.search(body)
        message = from_bytes(found[2] if found else body).strip()
        named = _NAME.fullmatch(message)
        number = code or (int(found[1]) if found else Code.RECEIVED_ERROR_FROM_REMOTE_IO_SERVER)
        super().__init__(Code(number), named[1] if named else _OLD_ENDING.sub("", message))
        self.name = named[2] if named else self.name
        self.body, self.status = body, status

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.body, self.status, self.code)

    def reworded(self, message: str) -> Error:
        if message == self.message:
            return Refusal(self.body, self.status, self.code)
        return super().reworded(message)

    @property
    def is_denial(self) -> bool:
        """The user is known, but lacks a right. 291 is how old releases deny a database."""
        return self.code in (Code.ACCESS_DENIED, Code.DATABASE_ACCESS_DENIED)


def trailing_error(tail: bytes, tag: str, *, is_cut: bool) -> tuple[int, Refusal] | None:
    """The error that ends a result whose status was already sent as 200, and where it starts.

    Recent servers frame it with a tag from the headers, and break off the reply. Before that they
    only broke it off, and at first they ended it as if it were whole.
    """
    if tag:
        start = tail.rfind(f"\r\n__exception__\r\n{tag}\r\n".encode())
        if start >= 0:
            return start, Refusal(tail[start:].split(b"\r\n", 3)[3].rsplit(b"\n", 3)[0] + b"\n")
    openings = list(re.finditer(_OPENING, tail))
    if not openings or not (is_cut or (not tag and _LAST_WORDS.search(tail))):
        return None
    # An error from another shard is quoted within the initiator's, on the same line.
    line = tail.rfind(b"\n", 0, openings[-1].start())
    start = next(each.start() for each in openings if each.start() > line)
    return start, Refusal(tail[start:])
