"""Finding a place in a sorted key: an array of int64 or large_binary with no NULL."""

from __future__ import annotations

import bisect
from typing import Any, Literal, TypeAlias

import pyarrow as pa

from shardjoin.shard.keys.views import strings, values

KeyValue: TypeAlias = Any  # an int or bytes, as the key has it
Side: TypeAlias = Literal["left", "right"]

SEARCHES = {"left": bisect.bisect_left, "right": bisect.bisect_right}


def is_text(key: pa.Array) -> bool:
    return isinstance(key, pa.LargeBinaryArray)


def value_at(key: pa.Array, row: int) -> KeyValue:
    return key[row].as_py()


def position(key: pa.Array, value: KeyValue, side: Side) -> int:
    """How many rows are before `value`, or with side "right" not after it."""
    return SEARCHES[side](searchable(key), value, 0, len(key))


class _Texts:
    def __init__(self, key: pa.Array) -> None:
        self._offsets, self._data = (part.data for part in strings(key))

    def __getitem__(self, row: int) -> bytes:
        return bytes(self._data[self._offsets[row] : self._offsets[row + 1]])


def searchable(key: pa.Array) -> Any:
    """The key's values by row number, many times quicker than Arrow's scalars give them."""
    return _Texts(key) if is_text(key) else values(key).data
