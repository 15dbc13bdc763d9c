"""Values as the bytes that ClickHouse holds them in, and bytes as values."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from shardjoin.semantics.expr import Call
from shardjoin.semantics.types import DataType, Kind
from shardjoin.shard.functions import strings, vectors
from shardjoin.shard.functions.lists import Lists
from shardjoin.shard.functions.registry import Result, kernel
from shardjoin.shard.functions.size_limit import check_size
from shardjoin.shard.functions.vectors import Vector

_OFFSET_BYTES = 8


@kernel("_reinterpret")
def _reinterpret(call: Call, array: pa.Array) -> Result:
    """Too few bytes are followed by zeros, and too many are cut off."""
    source, target = call.args[0].type, call.type.plain
    stored = array if source.is_string else strings.stored_bytes(array, source)
    if target.kind is Kind.STRING:
        return array if source.kind is Kind.STRING else strings.without_padding(stored)
    width, (offsets, data) = target.descriptor.width(target), strings.parts(stored)
    check_size(width * len(array), "Reinterpreted bytes")
    sizes, matrix = np.minimum(np.diff(offsets), width), np.zeros((len(array), width), np.uint8)
    kept = strings.cut(data, offsets[:-1], offsets[:-1] + sizes)
    matrix[np.arange(width) < sizes[:, None]] = strings.parts(kept)[1]
    return strings.from_stored_bytes(matrix.tobytes(), target)


@kernel("byteSize")
def _byte_size(call: Call, *arrays: pa.Array) -> Result:
    return np.sum([_sizes(a, arg.type) for a, arg in zip(arrays, call.args, strict=True)], axis=0)


def _sizes(array: pa.Array, type_: DataType) -> Vector:
    own = np.full(len(array), int(type_.nullable))
    if type_.is_list:
        lists = Lists.of(array)
        inside = strings.count_per_row(lists.offsets, _sizes(lists.elements, type_.elements[0]))
        return np.asarray(inside + _OFFSET_BYTES)
    if type_.kind is Kind.TUPLE:
        return sum(map(_sizes, array.flatten(), type_.elements), own)
    if (width := type_.descriptor.width(type_)) or type_.kind is Kind.NOTHING:
        return np.asarray(own + width)
    return np.asarray(own + strings.lengths(array) * vectors.validity(array) + _OFFSET_BYTES)
