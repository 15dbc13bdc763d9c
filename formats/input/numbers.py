"""Numbers with a decimal comma, or with their thousands set apart."""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.formats.binary import contents
from shardjoin.formats.input.options import Ambiguous, BadValue

# Alternatives, not classes: these patterns are also matched against bytes.
_SIGN = r"(?:-|\+|−)?"
_GAP = "(?: |'|’|\u00a0|\u202f)"
_EITHER_WAY = rf"^{_SIGN}[1-9]\d{{0,2}}[.,]\d{{3}}$"


def _shape(point: str) -> str:
    other = "," if point == "." else r"\."
    whole = rf"(?:\d*|[1-9]\d{{0,2}}(?:(?:{other}|{_GAP})\d{{3}})+)"
    return rf"^{_SIGN}{whole}(?:[{point}]\d*)?(?:[eE][-+]?\d+)?$"


def _matches(texts: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(texts, pattern)


def any_match(texts: pa.Array, pattern: str) -> bool:
    return bool(pc.any(_matches(texts, pattern)).as_py())


def all_match(texts: pa.Array, pattern: str) -> bool:
    return bool(pc.all(_matches(texts, pattern), min_count=0).as_py())


def look_like_numbers(texts: pa.Array) -> bool:
    return all_match(texts, f"{_shape('.')}|{_shape(',')}")


def decimal_point_in(texts: pa.Array) -> str | None:
    """The mark that the first telling value has: 1.5 and 1,234,567 tell, 1.234 does not."""
    if not has_marks(texts):
        return None
    point, comma = _matches(texts, _shape(".")), _matches(texts, _shape(","))
    telling = pc.index(pc.xor(point, comma), True).as_py()
    return None if telling < 0 else "." if point[telling].as_py() else ","


def has_marks(texts: pa.Array) -> bool:
    data = contents(texts)
    return b"." in data or b"," in data


def plain_numbers(texts: pa.Array, point: str | None, likely_point: bool) -> pa.Array:
    """As ClickHouse spells them. With `likely_point`, 1.234 is not taken for a thousand or more."""
    if not contents(texts).translate(None, b"0123456789-" + b"." * (point == ".")):
        return texts
    texts = pc.utf8_trim_whitespace(texts)
    if point is None and any_match(
        texts, _EITHER_WAY.replace("[.,]", "," if likely_point else "[.,]")
    ):
        raise Ambiguous(
            "the mark may be a decimal point or set off thousands. "
            "Give --decimal-point . or --decimal-point ,"
        )
    point = point or "."
    if not all_match(texts, rf"{_shape(point)}|^[-+]?[A-Za-z]+$"):
        raise BadValue
    texts = pc.replace_substring_regex(texts, f"{_GAP}|[{',' if point == '.' else '.'}]", "")
    return pc.replace_substring(pc.replace_substring(texts, point, "."), "−", "-")
