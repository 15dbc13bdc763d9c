"""Text for people to read: counts, and what a terminal makes of a line."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence

TAB_STOP = 8
_STEMS = (
    *("m", "b", "tr", "quadr", "quint", "sext", "sept", "oct", "non", "dec", "undec", "duodec"),
    *("tredec", "quattuordec", "quindec", "sexdec", "septendec", "octodec", "novemdec", "vigint"),
)
QUANTITIES = ("", " thousand", *(f" {stem}illion" for stem in _STEMS))
_NO_WIDTH = ("Mn", "Me", "Cf", "Cc", "Cs", "Zl", "Zp")  # Unicode categories


def counted(count: int, one: str, many: str = "") -> str:
    """`1 row`, `2,000 rows`."""
    return f"{count:,} {one if count == 1 else many or f'{one}s'}"


def in_units(value: float, base: int, units: Sequence[str]) -> str:
    """`12.35 million`. Each of `units` is `base` times the one before."""
    power = 0
    while abs(value) >= base and power + 1 < len(units):
        value, power = value / base, power + 1
    return f"{value:.2f}{units[power]}"


def printable(text: str) -> str:
    """A file's text must not steer the terminal. The length stays, to keep the underline true."""
    return "".join(c if c.isprintable() else " " if c.isspace() else "?" for c in text)


class _Cells(dict[int, str]):
    """For `str.translate`: each character becomes as many spaces as it is wide. Tabs stay."""

    def __missing__(self, code: int) -> str:
        is_wide = unicodedata.east_asian_width(chr(code)) in "WF"
        is_seen = unicodedata.category(chr(code)) not in _NO_WIDTH
        return self.setdefault(code, " " * is_seen * (1 + is_wide))


_CELLS = _Cells({ord("\t"): "\t"})
_ESCAPE_SEQUENCE = re.compile(r"\x1b[^@-Z\\-~]*.?", re.DOTALL)


def width(line: str, start: int = 0) -> int:
    """How many columns of a terminal the line takes, when it begins at column `start`."""
    if line.isascii() and line.isprintable():
        return len(line)
    cells, indent = _ESCAPE_SEQUENCE.sub("", line).translate(_CELLS), start % TAB_STOP
    return len((" " * indent + cells).expandtabs(TAB_STOP)) - indent


def shortened(text: str, most: int = 60) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"
