"""PEP 249's constructors, and the objects to which a column's `type_code` compares equal."""

from __future__ import annotations

import datetime

from shardjoin.semantics.type_parser import parse_type
from shardjoin.semantics.types import Kind


class _TypeGroup:
    """A `type_code` is ClickHouse's name for the type."""

    def __init__(self, *kinds: Kind) -> None:
        self._kinds = kinds

    def __eq__(self, other: object) -> bool:
        return parse_type(other).kind in self._kinds if isinstance(other, str) else other is self

    def __hash__(self) -> int:
        return id(self)


STRING = _TypeGroup(Kind.STRING, Kind.FIXED_STRING, Kind.ENUM)
BINARY = _TypeGroup(Kind.STRING, Kind.FIXED_STRING)
NUMBER = _TypeGroup(
    Kind.INT, Kind.UINT, Kind.WIDE_INT, Kind.WIDE_UINT, Kind.FLOAT, Kind.DECIMAL, Kind.BOOL
)
DATETIME = _TypeGroup(Kind.DATE, Kind.DATE32, Kind.DATETIME, Kind.DATETIME64)
ROWID = _TypeGroup()

Binary = bytes
Date, Time, Timestamp = datetime.date, datetime.time, datetime.datetime
DateFromTicks, TimestampFromTicks = Date.fromtimestamp, Timestamp.fromtimestamp


def TimeFromTicks(ticks: float) -> datetime.time:
    return TimestampFromTicks(ticks).time()
