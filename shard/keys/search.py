"""Finding a place in a sorted key: an array of int64 or large_binary with no NULL."""

from __future__ import annotations

import bisect
from typing import Any, Literal, TypeAlias

import pyarrow as pa

from shard.keys.views import values

KeyValue: TypeAlias = Any  # an int or bytes, as the key has it
Side: TypeAlias = Literal["left", "right"]


def is_text(key: pa.Array) -> bool:
    return isinstance(key, pa.LargeBinaryArray)


def value_at(key: pa.Array, row: int) -> KeyValue:
    return key[row].as_py()


def position(key: pa.Array, value: KeyValue, side: Side) -> int:
    """How many rows are before `value`, or with side "right" not after it."""
    if not is_text(key):
        return int(values(key).searchsorted(value, side))
    search = bisect.bisect_left if side == "left" else bisect.bisect_right
    return search(key, value, key=pa.LargeBinaryScalar.as_py)
