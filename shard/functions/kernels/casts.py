"""Conversions."""

from __future__ import annotations

import pyarrow as pa

from semantics.expr import Call
from shard.functions.convert import Policy, convert
from shard.functions.registry import Result, kernel

_POLICIES = {
    "CAST": Policy.CAST,
    "accurateCast": Policy.ACCURATE,
    "accurateCastOrNull": Policy.OR_NULL,
}


@kernel("CAST accurateCast accurateCastOrNull", broadcasts=True)
def _cast(call: Call, array: pa.Array) -> Result:
    return convert(array, call.args[0].type, call.type, call.zone, _POLICIES[call.name])
