"""Type names, ClickHouse's and standard SQL's, as types."""

from __future__ import annotations

from functools import lru_cache

import shardjoin.semantics.aggregates.states  # noqa: F401  (it names two types)
from shardjoin.semantics.types import DataType
from shardjoin.semantics.types.names import TypeText


@lru_cache(maxsize=1024)
def parse_type(name: str) -> DataType:
    """A ClickHouse type that cannot be stored here is opaque; any other name is UNKNOWN_TYPE."""
    text = TypeText(name)
    type_ = text.type()
    text.expect("")
    return type_
