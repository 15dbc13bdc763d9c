"""SQL taken from a file, and the way back."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from shardjoin.inputs.splice import Splice, differences, spliced
from shardjoin.rewriter.check.finding import Finding
from shardjoin.rewriter.modes.edits import Edit
from shardjoin.rewriter.schema import Script
from shardjoin.rewriter.sql import split


@dataclass(frozen=True)
class Lines:
    text: str

    @cached_property
    def starts(self) -> list[int]:
        starts, at = [int(self.text.startswith("\ufeff"))], 0
        while at := self.text.find("\n", at) + 1:
            starts.append(at)
        return starts

    def offset(self, line: int, column: int) -> int:
        return self.starts[min(line, len(self.starts)) - 1] + column - 1

    def line(self, number: int) -> str:
        start = self.starts[min(number, len(self.starts)) - 1]
        end = self.text.find("\n", start)
        return self.text[start : end if end >= 0 else None].rstrip("\r")


@dataclass(frozen=True)
class Excerpt:
    script: Script  # the SQL, under the file's name
    splices: tuple[Splice, ...] = ()  # from the file to the SQL; none if they are one text
    label: str = ""  # which of the file's queries it is
    # The DDL that the file implies for this SQL, as a dbt model's config does.
    declares: Callable[[str], list[str]] | None = None

    def origin(self, offset: int) -> int:
        for splice in reversed(self.splices):
            offset = splice.origin(offset)
        return offset

    def file_edits(self, edits: Sequence[Edit]) -> list[Edit] | None:
        for splice in reversed(self.splices):
            mapped = [splice.source_edit(edit) for edit in edits]
            if None in mapped:
                return None
            edits = [edit for edit in mapped if edit]
        return list(edits)


@dataclass(frozen=True)
class Document:
    """One file."""

    name: str
    text: str
    excerpts: tuple[Excerpt, ...] = ()
    problems: tuple[Finding, ...] = field(default=())  # why it, or part of it, cannot be read

    def with_sql(self, fixed: Sequence[str]) -> Document:
        """With each excerpt changed to its `fixed` text, in the statements that map back."""
        if len(self.excerpts) == 1 and not self.excerpts[0].splices:
            return replace(self, text=fixed[0], excerpts=(_with_text(self.excerpts[0], fixed[0]),))
        accepted = [list(_mappable(e, text)) for e, text in zip(self.excerpts, fixed, strict=True)]
        in_file = sorted(edit for pairs in accepted for _, edits in pairs for edit in edits)
        if not in_file:
            return self
        edited = spliced(self.text, in_file)
        back = spliced(edited.text, _undoing(edited, self.text))
        excerpts = []
        for excerpt, pairs in zip(self.excerpts, accepted, strict=True):
            sql = spliced(excerpt.script.text, [edit for edits, _ in pairs for edit in edits])
            splices = (back, *excerpt.splices, sql)
            excerpts.append(replace(_with_text(excerpt, sql.text), splices=splices))
        return replace(self, text=edited.text, excerpts=tuple(excerpts))


def _with_text(excerpt: Excerpt, text: str) -> Excerpt:
    return replace(excerpt, script=replace(excerpt.script, text=text))


def _undoing(edited: Splice, source: str) -> Iterator[Edit]:
    for each in edited.stretches:
        if not each.is_copy:
            yield Edit(each.start, each.end, source[each.source_start : each.source_end])


def _mappable(excerpt: Excerpt, fixed: str) -> Iterator[tuple[list[Edit], list[Edit]]]:
    """A statement's edits to the SQL and to the file: all of them or none."""
    for old, new in zip(split(excerpt.script.text), split(fixed), strict=True):
        before, after = old.script[old.start : old.end], fixed[new.start : new.end]
        if before == after:
            continue
        # A copy of a CTE would spell out what a macro or placeholder in it stands for.
        generated = excerpt.splices[-1].generated(old.start, old.end)
        if all(before.count(piece) == after.count(piece) for piece in generated):
            edits = differences(before, after, old.start)
            if in_file := excerpt.file_edits(edits):
                yield edits, in_file
