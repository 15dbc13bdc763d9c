"""Finds a template's own text in what it rendered to, without rendering anything.

Lines outside every tag and block must each come out once, in order. They are matched from the
front and again from the back, and one that lands in the same place both times is surely itself,
so only that may be edited. Lines inside `if` and `for` are then placed between their neighbours,
to point at.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from shardjoin.inputs.splice import Splice, Stretch

_TAG = re.compile(r"\{\{.*?\}\}|\{#.*?#\}|\{%[-+]?\s*(\w*)(.*?)%\}", re.DOTALL)
_BLOCKS = ("if", "for", "macro", "call", "filter", "raw", "block", "snapshot")
_LINE = re.compile(r"\S(?:[^\n]*\S)?")


@dataclass(frozen=True)
class _TemplateLine:
    start: int
    text: str
    is_certain: bool  # outside every block


def aligned(template: str, rendered: str) -> Splice:
    literals = list(_literals(template))
    certain = [literal for literal in literals if literal.is_certain]
    placed, from_back = (
        _from_front(certain, rendered, 0, len(rendered)),
        _from_back(certain, rendered),
    )
    exact = {literal for literal, at in placed.items() if from_back.get(literal) == at}
    waiting, at = list[_TemplateLine](), 0
    for literal in [*literals, _TemplateLine(len(template), "", True)]:
        if literal in placed or not literal.text:
            end = placed.get(literal, len(rendered))
            placed |= _from_front(waiting, rendered, at, end)
            waiting, at = [], end + len(literal.text)
        else:
            waiting.append(literal)
    copies = [
        Stretch(
            at, at + len(each.text), each.start, each.start + len(each.text), True, each in exact
        )
        for each, at in sorted(placed.items(), key=lambda item: item[1])
    ]
    return Splice(rendered, tuple(_with_gaps(copies, template, rendered)))


def _literals(template: str) -> Iterator[_TemplateLine]:
    at, depth = 0, 0
    for tag in [*_TAG.finditer(template), None]:
        for line in _LINE.finditer(template, at, tag.start() if tag else len(template)):
            yield _TemplateLine(line.start(), line[0], depth == 0)
        if tag:
            word, at = tag[1] or "", tag.end()
            opens = word in _BLOCKS or (word == "set" and "=" not in tag[2])
            depth += opens - word.startswith("end")


def _from_front(
    literals: Sequence[_TemplateLine], text: str, at: int, end: int
) -> dict[_TemplateLine, int]:
    placed = {}
    for literal in literals:
        if (found := text.find(literal.text, at, end)) >= 0:
            placed[literal], at = found, found + len(literal.text)
    return placed


def _from_back(literals: Sequence[_TemplateLine], text: str) -> dict[_TemplateLine, int]:
    placed, end = {}, len(text)
    for literal in reversed(literals):
        if (found := text.rfind(literal.text, 0, end)) >= 0:
            placed[literal] = end = found
    return placed


def _with_gaps(copies: list[Stretch], template: str, rendered: str) -> Iterator[Stretch]:
    """Between two copies lies what tags gave, and round it the blanks that both texts have."""
    ends = Stretch(len(rendered), len(rendered), len(template), len(template), True, True)
    last = Stretch(0, 0, 0, 0, True, True)
    for copy in [*copies, ends]:
        given, written = (
            rendered[last.end : copy.start],
            template[last.source_end : copy.source_start],
        )
        before = _common_blanks(given, written)
        after = _common_blanks(given[before:][::-1], written[before:][::-1])
        start, end = last.end + before, copy.start - after
        source_start, source_end = last.source_end + before, copy.source_start - after
        gap = (
            Stretch(last.end, start, last.source_end, source_start, True, last.is_editable),
            Stretch(start, end, source_start, source_end, False, False),
            Stretch(end, copy.start, source_end, copy.source_start, True, copy.is_editable),
        )
        yield from (s for s in (*gap, copy) if s.start < s.end or s.source_start < s.source_end)
        last = copy


def _common_blanks(a: str, b: str) -> int:
    pairs = enumerate(zip(a, b, strict=False))
    return next((n for n, (x, y) in pairs if x != y or not x.isspace()), min(len(a), len(b)))
