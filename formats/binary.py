"""Whole columns of byte strings at a time."""

from __future__ import annotations

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.shard.functions import strings


def scalar(text: bytes) -> pa.Scalar:
    return pa.scalar(text, pa.large_binary())


def concatenate(*parts: pa.Array | bytes) -> pa.Array:
    """Row by row. Unlike SQL's concat it has no limit: what is stored can be written out."""
    columns = (scalar(part) if isinstance(part, bytes) else part for part in parts)
    return pc.binary_join_element_wise(*columns, scalar(b""))


def contents(array: pa.Array) -> bytes:
    """All values of a large_binary array, end to end."""
    return strings.parts(array)[1].tobytes()


def replace_all(array: pa.Array, replacements: Mapping[bytes, bytes]) -> pa.Array:
    """Apply the replacements in order, passing over the many that a column has no use for."""
    data = contents(array)
    for old, new in replacements.items():
        if old in data:
            array = pc.replace_substring(array, old, new)
    return array
