"""The lines above and below a Pretty table."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise

from shardjoin.semantics.wording import width

# By whether a rule arrives from the left, goes on to the right, and meets an upright from above.
_HEAVY_JOINTS = {(True, True, True): "╋", (True, True, False): "┳", (False, True, True): "┣"}
_HEAVY_JOINTS |= {(True, False, True): "┫", (False, False, True): "┃"}


@dataclass
class Heading:
    name: str
    right: bool  # how it is aligned
    width: int = 0
    parts: list[Heading] = field(default_factory=list)  # of a named tuple

    def fit(self) -> None:
        """Become as wide as the parts, widening them in turn if the name is longer."""
        if not self.parts:
            return
        for part in self.parts:
            part.fit()
        leaves = list(_leaves(self.parts))
        for extra in range(width(self.name) - _span(self.parts)):
            leaves[extra % len(leaves)].width += 1
        for part in self.parts:
            part.fit()
        self.width = _span(self.parts)

    def padded(self, fill: str) -> str:
        padding = fill * (self.width - width(self.name))
        return fill + (padding + self.name if self.right else self.name + padding) + fill


def _span(headings: Sequence[Heading]) -> int:
    return sum(heading.width + 3 for heading in headings) - 3


def _leaves(headings: Sequence[Heading]) -> Iterator[Heading]:
    for heading in headings:
        yield from _leaves(heading.parts) if heading.parts else [heading]


def _levels(headings: Sequence[Heading]) -> list[Sequence[Heading]]:
    """The rows of names. Under a heading with no parts there is a blank."""
    if not any(heading.parts for heading in headings):
        return [headings]
    below = [part for h in headings for part in h.parts or [Heading("", False, h.width)]]
    return [headings, *_levels(below)]


def rule(symbols: str, widths: Sequence[int]) -> str:
    start, line, joint, end = tuple(symbols)
    return start + joint.join(line * (each + 2) for each in widths) + end


def _named(symbols: str, level: Sequence[Heading]) -> str:
    start, fill, joint, end = tuple(symbols)
    return start + joint.join(heading.padded(fill) for heading in level) + end


def _edges(level: Sequence[Heading]) -> list[int]:
    return list(accumulate((heading.width + 3 for heading in level), initial=0))


def header(headings: Sequence[Heading], compact: bool) -> list[str]:
    levels = _levels(headings)
    lines = [_named("┌─┬┐", headings)] if compact else _heavy_top(headings)
    for above, level in pairwise(levels):
        if compact:
            joints = ["┼" if edge in _edges(above) else "┬" for edge in _edges(level)[1:-1]]
            names = (h.padded("─") + j for h, j in zip(level, [*joints, "┤"], strict=True))
            lines.append("├" + "".join(names))
        else:
            lines += [_heavy_divider(above), _named("┃ ┃┃", level)]
    return lines if compact else [*lines, rule("┡━╇┩", [h.width for h in levels[-1]])]


def _heavy_top(headings: Sequence[Heading]) -> list[str]:
    return [rule("┏━┳┓", [heading.width for heading in headings]), _named("┃ ┃┃", headings)]


def _heavy_divider(above: Sequence[Heading]) -> str:
    """A rule under the names of tuples alone."""
    line, arriving = "", False
    for heading in above:
        line += _HEAVY_JOINTS[arriving, bool(heading.parts), True]
        arriving = bool(heading.parts)
        spans = ("━" * (part.width + 2) for part in heading.parts)
        line += "┳".join(spans) if heading.parts else " " * (heading.width + 2)
    return line + _HEAVY_JOINTS[arriving, False, True]


def footer(headings: Sequence[Heading], compact: bool) -> list[str]:
    """The header again, upside down."""
    return [line.translate(_UPSIDE_DOWN) for line in reversed(header(headings, compact))]


_UPSIDE_DOWN = str.maketrans("┌┬┐┏┳┓┡╇┩", "└┴┘┗┻┛┢╈┪")
