"""Text made from other text, which remembers where each stretch of it came from."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import accumulate

from shardjoin.rewriter.modes.edits import Edit

_TOKEN = re.compile(r"\w+|\s+|.", re.DOTALL)


@dataclass(frozen=True)
class Stretch:
    """`text[start:end]` came from `source[source_start:source_end]`."""

    start: int
    end: int
    source_start: int
    source_end: int
    is_copy: bool  # character for character
    is_editable: bool

    def origin(self, offset: int) -> int:
        if self.is_copy:
            return self.source_start + offset - self.start
        return self.source_end if offset >= self.end else self.source_start


@dataclass(frozen=True)
class Splice:
    text: str
    stretches: tuple[Stretch, ...]  # in order, with no gap
    escape: Callable[[str], str] = str  # how the source would spell new text

    def origin(self, offset: int) -> int:
        position = bisect_right(self.stretches, offset, key=lambda stretch: stretch.start)
        return self.stretches[position - 1].origin(offset) if position else 0

    def source_edit(self, edit: Edit) -> Edit | None:
        """The same edit to the source, unless it touches or repeats text that was generated."""
        start, end = edit.start, edit.end
        if start == end:
            touched = [s for s in self.stretches if s.start <= start <= s.end and s.is_editable][:1]
        else:
            touched = [s for s in self.stretches if s.start < end and start < s.end]
        if not touched or not all(stretch.is_editable for stretch in touched):
            return None
        return Edit(touched[0].origin(start), touched[-1].origin(end), self.escape(edit.text))

    def generated(self, start: int, end: int) -> set[str]:
        """The pieces of `text[start:end]` that the source does not spell out."""
        inside = (s for s in self.stretches if s.start < end and start < s.end)
        return {self.text[s.start : s.end].strip() for s in inside if not s.is_editable} - {""}


def spliced(source: str, replacements: Iterable[Edit], *, editable: bool = False) -> Splice:
    """`editable`: a replacement only spells the same thing otherwise, as an escape does."""
    pieces, stretches, at, length = [], [], 0, 0
    for edit in [*replacements, Edit(len(source), len(source), "")]:
        copy, new = source[at : edit.start], edit.text
        if copy:
            stretches.append(Stretch(length, length + len(copy), at, edit.start, True, True))
        length += len(copy)
        if new or edit.start < edit.end:
            can_edit = editable and bool(new)
            stretches.append(Stretch(length, length + len(new), *edit[:2], False, can_edit))
        pieces += [copy, new]
        at, length = edit.end, length + len(new)
    return Splice("".join(pieces), tuple(stretches))


def differences(before: str, after: str, offset: int = 0) -> list[Edit]:
    """The edits, of whole words, that make `after` of `before`, which starts at `offset`."""
    old, new = _TOKEN.findall(before), _TOKEN.findall(after)
    starts = list(accumulate(map(len, old), initial=offset))
    matcher = SequenceMatcher(str.isspace, old, new, autojunk=False)
    return [
        Edit(starts[i1], starts[i2], "".join(new[j1:j2]))
        for kind, i1, i2, j1, j2 in matcher.get_opcodes()
        if kind != "equal"
    ]
