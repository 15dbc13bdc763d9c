"""What the reader and the writer of Native must agree on."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from shardjoin.semantics.types import DataType, Kind
from shardjoin.shard.batch import layout

# A LowCardinality column starts with this version. Its flags then say that the dictionary
# follows, and in their low byte how wide the indexes are.
DICTIONARY_VERSION = 1
HAS_KEYS = 1 << 9
UPDATES_KEYS = 1 << 10
INDEX_TYPES = (pa.uint8(), pa.uint16(), pa.uint32(), pa.uint64())


def wire_type(type_: DataType) -> pa.DataType:
    """The Arrow type that has the same bytes as a type of fixed width."""
    if type_.kind is Kind.DECIMAL and type_.precision <= 9:
        return pa.int32()
    if type_.kind in (Kind.FIXED_STRING, Kind.UUID):
        return pa.binary(type_.length or 16)
    return layout(type_)


def dictionaries_in(type_: DataType) -> int:
    """The versions of all a column's dictionaries come before any of its data."""
    return type_.low_cardinality + sum(map(dictionaries_in, type_.elements))


def swap_uuids(data: bytes) -> bytes:
    """Between the written order and two little-endian halves."""
    return np.frombuffer(data, np.uint64).byteswap().tobytes()
