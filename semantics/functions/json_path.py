"""The paths of JSON_VALUE and its kin: `$.a`, `$."a b"`, `$['a']`, `$[0, 2 to 5]`, `$[*]`."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import TypeAlias

from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.quoting import to_bytes, unquote

Step: TypeAlias = bytes | tuple[range, ...]  # a member's name, or positions from 0

_FAR = 1 << 32
_QUOTED = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`(?:[^`\\]|\\.)*`)"""
_RANGE = r"(\d{1,9})(?:\s+to\s+(\d{1,9}))?"
_STEP = re.compile(
    rf"\s*(?:\.(?P<word>\w+)|\.(?P<quoted>{_QUOTED})|\[\s*(?:(?P<inner>{_QUOTED})|(?P<all>\*)"
    rf"|(?P<ranges>{_RANGE}(?:\s*,\s*{_RANGE})*))\s*\])",
    re.IGNORECASE,
)


@lru_cache(maxsize=256)
def parse_path(path: str) -> tuple[Step, ...]:
    path, steps, at = path.strip(), [], 1
    while found := _STEP.match(path, at):
        steps.append(_step(found))
        at = found.end()
    if not path.startswith("$") or at < len(path):
        raise Error(Code.BAD_ARGUMENTS, f"Unable to parse the JSON path {path[:100]!r}")
    return tuple(steps)


def _step(found: re.Match[str]) -> Step:
    if found["all"]:
        return (range(_FAR),)
    if not found["ranges"]:
        return to_bytes(found["word"] or unquote(found["quoted"] or found["inner"]))
    bounds = re.findall(_RANGE, found["ranges"], re.IGNORECASE)
    ranges = tuple(range(int(start), int(end) if end else int(start) + 1) for start, end in bounds)
    if not all(ranges):
        raise Error(Code.BAD_ARGUMENTS, "A range of a JSON path must end after it starts")
    return ranges
