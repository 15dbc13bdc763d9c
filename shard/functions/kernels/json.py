"""Values in JSON text. Text that is not JSON, or lacks the path, gives the default."""

from __future__ import annotations

import json
import math
from collections.abc import Callable

from shardjoin.semantics.expr import Call
from shardjoin.semantics.types import Value
from shardjoin.shard.functions.registry import rowwise

_MISSING = object()


def _refuse(constant: str) -> None:
    raise ValueError(constant)


def _find(text: bytes, path: tuple[bytes | int, ...]) -> object:
    try:
        node = json.loads(text.decode(), parse_constant=_refuse)
    except (ValueError, RecursionError):
        return _MISSING
    for step in path:
        if isinstance(step, bytes) and isinstance(node, dict):
            node = node.get(step.decode(errors="replace"), _MISSING)
        elif isinstance(step, int) and isinstance(node, dict | list) and 0 < abs(step) <= len(node):
            node = list(node.values() if isinstance(node, dict) else node)[step - (step > 0)]
        else:
            return _MISSING
    return node


def _raw(node: object) -> bytes:
    text = json.dumps(node, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="replace")


def _string(node: object) -> bytes:
    if node is None:
        return b""
    return node.encode(errors="replace") if isinstance(node, str) else _raw(node)


def _number(node: object) -> int | float:
    if isinstance(node, str):
        node = _find(node.encode(errors="replace"), ())
    if isinstance(node, bool) or not isinstance(node, int | float):
        return 0
    return node if abs(node) < 1e308 else 0


def _integer(lowest: int, node: object) -> int:
    number = math.trunc(_number(node))
    return number if lowest <= number < lowest + (1 << 64) else 0


_READERS: dict[str, Callable[[object], Value]] = {
    "isValidJSON": lambda node: 1,
    "JSONHas": lambda node: 1,
    "JSONLength": lambda node: len(node) if isinstance(node, dict | list) else 0,
    "JSONExtractBool": lambda node: int(isinstance(node, int) and node != 0),
    "JSONExtractInt": lambda node: _integer(-(1 << 63), node),
    "JSONExtractUInt": lambda node: _integer(0, node),
    "JSONExtractFloat": lambda node: float(_number(node)),
    "JSONExtractString": _string,
    "JSONExtractRaw": _raw,
    "JSONExtractKeys": lambda node: tuple(map(_string, node)) if isinstance(node, dict) else (),
    "JSONExtractArrayRaw": lambda node: tuple(map(_raw, node)) if isinstance(node, list) else (),
}


@rowwise(" ".join(_READERS))
def _extract(call: Call, text: bytes, *path: bytes | int) -> Value:
    node = _find(text, path)
    return call.type.plain.default if node is _MISSING else _READERS[call.name](node)
