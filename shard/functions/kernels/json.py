"""Values in JSON text. Text that is not JSON, or lacks the path, gives the default."""

from __future__ import annotations

import pyarrow as pa

from shardjoin.semantics.expr import Call
from shardjoin.semantics.functions.families.json import SIMPLE_READERS
from shardjoin.semantics.functions.json_path import parse_path
from shardjoin.semantics.quoting import from_bytes, to_bytes
from shardjoin.semantics.types import Value
from shardjoin.semantics.types.json_nodes import json_text
from shardjoin.shard.functions.registry import Result, kernel, rowwise, text_of


@kernel(
    "isValidJSON JSONHas JSONLength JSONArrayLength JSONType JSONKey JSONExtractBool "
    "JSONExtractInt JSONExtractUInt JSONExtractFloat JSONExtractString JSONExtractRaw "
    "JSONExtractKeys JSONExtractArrayRaw JSONExtractKeysAndValuesRaw _jsonValue _jsonEntries",
    broadcasts=True,
)
def _along_path(call: Call, texts: pa.Array, *path: pa.Array) -> Result:
    from shardjoin.shard.functions.json.queries import along_path  # numba is slow to import

    return along_path(call, texts, path)


@kernel("JSON_EXISTS JSON_VALUE JSON_QUERY")
def _query(call: Call, texts: pa.Array, _: pa.Array) -> Result:
    from shardjoin.shard.functions.json.queries import query

    return query(call.name, texts, parse_path(from_bytes(text_of(call, 1))))


@kernel(" ".join(f"simpleJSON{name}" for name in SIMPLE_READERS))
def _after_name(call: Call, texts: pa.Array, _: pa.Array) -> Result:
    from shardjoin.shard.functions.json.queries import after_name

    return after_name(call, texts, text_of(call, 1))


@rowwise("toJSONString")
def _write(call: Call, value: Value) -> bytes:
    return to_bytes(json_text(value, call.args[0].type))
