"""What the reader and the writer of Native must agree on."""

from __future__ import annotations

from dataclasses import replace

import pyarrow as pa

from shardjoin.semantics.errors import not_implemented
from shardjoin.semantics.types import STRING, DataType, Kind

# A LowCardinality column starts with this version. Its flags then say that the dictionary
# follows, and in their low byte how wide the indexes are.
DICTIONARY_VERSION = 1
HAS_KEYS = 1 << 9
UPDATES_KEYS = 1 << 10
INDEX_TYPES = (pa.uint8(), pa.uint16(), pa.uint32(), pa.uint64())

# A client's revision of the native protocol decides what a block holds. In a file it is 0.
WITH_DICTIONARIES = 54405
WITH_SERIALIZATION_KIND = 54454


def without_dictionaries(type_: DataType) -> DataType:
    elements = tuple(map(without_dictionaries, type_.elements))
    return replace(type_, low_cardinality=False, elements=elements)


def as_sent(type_: DataType) -> DataType:
    """An aggregate's state goes as a String, since its bytes are not those of ClickHouse's."""
    if type_.kind is Kind.AGGREGATE_FUNCTION:
        return STRING
    return replace(type_, elements=tuple(map(as_sent, type_.elements))) if type_.elements else type_


def fixed_width(type_: DataType) -> int:
    if width := type_.descriptor.width(type_):
        return width
    raise not_implemented(f"Type {type_} in a binary format")
