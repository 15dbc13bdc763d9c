"""Cutting a script into statements, before any of them is tokenized.

Inline INSERT data is not SQL, and a mistake in one statement must not hide the next.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from shardjoin.rewriter.sql.strings import OPENERS, skip, skip_blank, word_end


@dataclass(frozen=True)
class StatementSource:
    """One statement, without its `;`. Every offset counts characters of the whole script."""

    script: str = field(repr=False)
    start: int
    end: int
    line: int = 1
    column: int = 1
    data_start: int | None = None  # just past VALUES or FORMAT name, in an INSERT

    @classmethod
    def whole(cls, script: str) -> StatementSource:
        """All of a file, after any byte order mark."""
        return cls(script, int(script.startswith("\ufeff")), len(script))

    @property
    def text(self) -> str:
        """The SQL, without inline data."""
        return self.script[self.start : self.end if self.data_start is None else self.data_start]

    @property
    def terminated(self) -> bool:
        return self.script.startswith(";", self.end)

    def place(self, offset: int) -> tuple[int, int]:
        """The line and column of an offset at or after the start."""
        lines = self.script.count("\n", self.start, offset)
        if not lines:
            return self.line, self.column + offset - self.start
        return self.line + lines, offset - self.script.rfind("\n", self.start, offset)

    def part(self, start: int, end: int, data_start: int | None = None) -> StatementSource:
        return StatementSource(self.script, start, end, *self.place(start), data_start)


def split(script: str) -> list[StatementSource]:
    """The statements of a script. Data after INSERT … FORMAT ends at an empty line."""
    return list(sources(script, data_to_end=False))


def sources(script: str, *, data_to_end: bool) -> Iterator[StatementSource]:
    source = StatementSource.whole(script)
    at = 0
    while (start := skip_blank(script, at)) < len(script):
        data_start, data_format = _inline_data(script, start)
        if data_start is None or data_format == "VALUES":
            end = _statement_end(script, start)
        elif script.startswith(";", _skip_spaces(script, data_start)):
            end = _skip_spaces(script, data_start)
        else:
            end = len(script) if data_to_end else _data_end(script, data_start, data_format)
        if end > start:
            source = source.part(start, end, data_start)
            yield source
        at = end + 1


def data_after(script: str, start: int, end: int | None = None) -> str:
    """An INSERT's data starts on the same line or the next, where it may start with a space."""
    return script[start:end].lstrip(" \t").removeprefix("\r").removeprefix("\n")


def _statement_end(script: str, at: int) -> int:
    """The first `;` outside quotes and comments."""
    while at < len(script):
        end = script.find(";", at)
        end = len(script) if end < 0 else end
        ahead = dict.fromkeys(OPENERS, -1)
        while ahead := {
            opener: found
            for opener, known in ahead.items()
            if (found := known if known >= at else script.find(opener, at, end)) >= 0
        }:
            at = skip(script, min(ahead.values()))
        if at <= end:
            return end
    return len(script)


def _inline_data(script: str, start: int) -> tuple[int | None, str]:
    """Where an INSERT's data starts, and its format in capitals."""
    words = _outer_words(script, start)
    previous, _ = next(words, ("", 0))
    if previous != "INSERT":
        return None, ""
    for word, end in words:
        if previous in ("INTO", "TABLE", "FUNCTION", "."):
            previous = word if word in ("TABLE", "FUNCTION") else "name"
            continue
        if word == "VALUES" or previous == "FORMAT":
            return end, word
        if word in ("SELECT", "WITH") or (previous == "FROM" and word == "INFILE"):
            break
        previous = word
    return None, ""


def _outer_words(script: str, at: int) -> Iterator[tuple[str, int]]:
    """A statement's words and signs outside parentheses, each with its end."""
    depth = 0
    while (start := skip_blank(script, at)) < len(script) and script[start] != ";":
        at = max(word_end(script, start), skip(script, start))
        depth += (script[start] == "(") - (script[start] == ")")
        if depth == 0:
            yield script[start:at].upper(), at


def _skip_spaces(script: str, at: int) -> int:
    while script.startswith((" ", "\t"), at):
        at += 1
    return at


def _data_end(script: str, start: int, data_format: str) -> int:
    """A line of JSON cannot end in `;`, so there that ends the data too."""
    at = start
    while at < len(script):
        end = script.find("\n", at)
        end = len(script) if end < 0 else end
        line = script[at:end].rstrip("\r")
        if not line and at > start:
            return end
        if line == ";" or ("JSON" in data_format and line.rstrip().endswith(";")):
            return script.rfind(";", at, end)
        at = end + 1
    return len(script)
