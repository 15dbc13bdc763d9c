"""ClickHouse's data types.

A type shows in many places: DDL, casts, keys, hashes, parts and every format. So that a new one
need not be taught to each, they all ask its `Descriptor`, and work from the few physical layouts.

    name ──parse_type──▶ DataType ──.descriptor──▶ default, range, supertype, text, casts
                                                   layout ──▶ Arrow array, key, hash, Native

Importing this package registers the descriptors of every module in it.
"""

import importlib
import pkgutil

from shardjoin.semantics.types.base import Aggregator, DataType, Kind, Physical, Value
from shardjoin.semantics.types.containers import array_of, key_and_value, map_of, tuple_of
from shardjoin.semantics.types.names import element_name_text
from shardjoin.semantics.types.numbers import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT8,
    INT16,
    INT32,
    INT64,
    UINT8,
    UINT16,
    UINT32,
    UINT64,
    decimal,
    integer,
    storage_digits,
)
from shardjoin.semantics.types.strings import STRING, UUID, fixed_string
from shardjoin.semantics.types.times import DATE, DATE32, DATETIME, INTERVAL_UNITS, datetime_type
from shardjoin.semantics.types.unknown import NOTHING, NULL, UNKNOWN, opaque

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

__all__ = [
    "BOOL", "DATE", "DATE32", "DATETIME", "FLOAT32", "FLOAT64", "INT8", "INT16", "INT32", "INT64",
    "INTERVAL_UNITS", "NOTHING", "NULL", "STRING", "UINT8", "UINT16", "UINT32", "UINT64",
    "UNKNOWN", "UUID", "Aggregator",
    "DataType", "Kind", "Physical", "Value", "array_of", "datetime_type",
    "decimal", "element_name_text", "fixed_string", "integer", "key_and_value", "map_of", "opaque",
    "storage_digits", "tuple_of",
]  # fmt: skip
