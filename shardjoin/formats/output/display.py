"""What the formats for people share: values as they are shown, and how wide they are."""

from __future__ import annotations

import math
import unicodedata

import pyarrow as pa

from semantics.types import DataType, Kind
from shardjoin.formats.output.cells import text

MAX_ROWS = 1000
NULL = "ᴺᵁᴸᴸ"
TAB_STOP = 8

# Control characters become their pictures, but for tab, newline and escape.
_PICTURES = {code: 0x2400 + code for code in range(32) if chr(code) not in "\t\n\x1b"}
_PICTURES[0x7F] = 0x2421
_NO_WIDTH = ("Mn", "Me", "Cf", "Cc", "Cs", "Zl", "Zp")  # Unicode categories
_MAGNITUDES = (
    *("", "thousand", "million", "billion", "trillion", "quadrillion", "quintillion"),
    *("sextillion", "septillion", "octillion", "nonillion", "decillion", "undecillion"),
    *("duodecillion", "tredecillion", "quattuordecillion", "quindecillion", "sexdecillion"),
    *("septendecillion", "octodecillion", "novemdecillion", "vigintillion"),
)


def shown(array: pa.Array, type_: DataType, zone: str) -> list[str]:
    return [NULL if cell is None else decode(cell) for cell in text(array, type_, zone).to_pylist()]


def decode(cell: bytes) -> str:
    return cell.decode(errors="surrogateescape").translate(_PICTURES)


def encode(lines: str) -> bytes:
    return lines.encode(errors="surrogateescape")


def title(name: str) -> str:
    return name.translate(_PICTURES).replace("\n", "␊")


def width(line: str, start: int = 0) -> int:
    """How many columns of a terminal the line takes, when it begins at column `start`."""
    if line.isascii() and line.isprintable():
        return len(line)
    column, in_escape = start, False
    for character in line:
        if character == "\x1b":
            in_escape = True
        elif in_escape:
            in_escape = character == "[" or not "@" <= character <= "~"
        elif character == "\t":
            column += TAB_STOP - column % TAB_STOP
        elif unicodedata.category(character) not in _NO_WIDTH:
            column += 2 if unicodedata.east_asian_width(character) in "WF" else 1
    return column - start


def number_tip(cell: str, type_: DataType) -> str:
    """What follows a large number: ` -- 12.35 million`."""
    if not type_.is_number or type_.kind is Kind.BOOL or cell == NULL:
        return ""
    value = float(cell)
    if not math.isfinite(value) or abs(value) <= 1_000_000:
        return ""
    if 1e17 <= abs(value) <= 1.844675e19:  # more likely a hash than an amount
        return ""
    power = 0
    while abs(value) >= 1000 and power + 1 < len(_MAGNITUDES):
        value, power = value / 1000, power + 1
    return f" -- {value:.2f} {_MAGNITUDES[power]}"
