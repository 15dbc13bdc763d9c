"""Conversions."""

from __future__ import annotations

import pyarrow as pa

from shardjoin.semantics.errors import Error
from shardjoin.semantics.expr import Call
from shardjoin.shard.functions.convert import OverflowPolicy, convert
from shardjoin.shard.functions.registry import Result, kernel, text_of

_POLICIES = {
    "CAST": OverflowPolicy.CAST,
    "_nearestMoment": OverflowPolicy.NEAREST,
    "accurateCast": OverflowPolicy.ACCURATE,
    "accurateCastOrNull": OverflowPolicy.OR_NULL,
}


@kernel(" ".join(_POLICIES), broadcasts=True)
def _cast(call: Call, array: pa.Array) -> Result:
    return convert(array, call.args[0].type, call.type, call.zone, _POLICIES[call.name])


@kernel("_convertForInsert", broadcasts=True)
def _for_insert(call: Call, array: pa.Array, column: pa.Array) -> Result:
    try:
        return convert(array, call.args[0].type, call.type, call.zone, OverflowPolicy.INSERT)
    except Error as error:
        name = text_of(call, 1).decode(errors="replace")
        raise error.reworded(f"{error.message} for column {name}") from None
