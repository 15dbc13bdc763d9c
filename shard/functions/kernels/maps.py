"""Maps, which lie in memory as the arrays of their entries."""

from __future__ import annotations

from collections import defaultdict
from typing import Any, TypeAlias

import pyarrow as pa

from shardjoin.semantics.errors import Code
from shardjoin.semantics.expr import Call
from shardjoin.semantics.types import Kind, Value, key_and_value
from shardjoin.shard.functions.lists import Lists
from shardjoin.shard.functions.registry import Result, kernel, rowwise
from shardjoin.shard.functions.size_limit import check_size

_Entries: TypeAlias = tuple[tuple[Any, Any], ...]
_ENTRY_BYTES = 128  # as Python holds one


@kernel("mapEntries _mapOfEntries")
def _renamed(call: Call, array: pa.Array) -> Result:
    return array


@kernel("mapKeys mapValues", broadcasts=True)
def _part(call: Call, array: pa.Array) -> Result:
    entries = Lists.of(array)
    return entries.holding(entries.elements.field(int(call.name == "mapValues")))


@rowwise("_mapAdd _mapSubtract")
def _sum(call: Call, first: _Entries, *others: _Entries) -> Value:
    totals: defaultdict[Any, Any] = defaultdict(int)
    sign = -1 if call.name == "_mapSubtract" else 1
    for factor, entries in ((1, first), *((sign, other) for other in others)):
        for key, value in entries:
            totals[key] += factor * value
    type_ = key_and_value(call.type)[1]
    if type_.kind not in (Kind.FLOAT, Kind.DECIMAL):
        lowest = type_.descriptor.value_range(type_)[0]
        totals.update({key: (n - lowest) % (1 << type_.bits) + lowest for key, n in totals.items()})
    return tuple(sorted(totals.items()))


@rowwise("_mapPopulateSeries")
def _series(call: Call, entries: _Entries, last: int | None = None) -> Value:
    values = dict(reversed(entries))
    if not values:
        return ()
    key = key_and_value(call.type)[0]
    last = min(max(values) if last is None else last, key.descriptor.value_range(key)[1])
    check_size((last - min(values)) * _ENTRY_BYTES, "A series", Code.TOO_LARGE_ARRAY_SIZE)
    return tuple((n, values.get(n, 0)) for n in range(min(values), last + 1))
