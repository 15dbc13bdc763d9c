"""What the formats for people share: values as they are shown."""

from __future__ import annotations

import math
import re

import pyarrow as pa

from shardjoin.semantics.quoting import from_bytes
from shardjoin.semantics.types import DataType, Kind
from shardjoin.semantics.wording import QUANTITIES, in_units
from shardjoin.shard.functions.text import to_text

MAX_ROWS = 1000
NULL = "ᴺᵁᴸᴸ"

# Control characters become their pictures, but for tab, newline and escape.
_PICTURES = {code: 0x2400 + code for code in range(32) if chr(code) not in "\t\n\x1b"}
_PICTURES[0x7F] = 0x2421
_CONTROL = re.compile(b"[%s]" % re.escape(bytes(_PICTURES)))


def shown(array: pa.Array, type_: DataType, zone: str) -> list[str]:
    return [
        NULL if cell is None else decode(cell) for cell in to_text(array, type_, zone).to_pylist()
    ]


def decode(cell: bytes) -> str:
    if _CONTROL.search(cell):  # `translate` would take a second for every 10 MB
        for code, picture in _PICTURES.items():
            cell = cell.replace(bytes([code]), chr(picture).encode())
    return from_bytes(cell)


def title(name: str) -> str:
    return name.translate(_PICTURES).replace("\n", "␊")


def number_tip(cell: str, type_: DataType) -> str:
    """What follows a large number: ` -- 12.35 million`."""
    if not type_.is_number or type_.kind is Kind.BOOL or cell == NULL:
        return ""
    value = float(cell)
    if not math.isfinite(value) or abs(value) <= 1_000_000:
        return ""
    if 1e17 <= abs(value) <= 1.844675e19:  # more likely a hash than an amount
        return ""
    return f" -- {in_units(value, 1000, QUANTITIES)}"
