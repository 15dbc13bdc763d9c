"""ClickHouse's data types."""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import Enum
from typing import TypeAlias

from shardjoin.semantics.quoting import backquote, quote

# A value as it is stored: dates, times, enums and Bool are their numbers, a Decimal is its
# unscaled integer, strings and UUIDs are bytes, and arrays and tuples are tuples.
Value: TypeAlias = "int | float | bytes | tuple[Value, ...] | None"


class Kind(Enum):
    INT = "Int"
    UINT = "UInt"
    FLOAT = "Float"
    BOOL = "Bool"
    DECIMAL = "Decimal"
    STRING = "String"
    FIXED_STRING = "FixedString"
    UUID = "UUID"
    ENUM = "Enum"
    DATE = "Date"
    DATE32 = "Date32"
    DATETIME = "DateTime"
    DATETIME64 = "DateTime64"
    INTERVAL = "Interval"
    ARRAY = "Array"
    TUPLE = "Tuple"
    NOTHING = "Nothing"
    OPAQUE = "Opaque"  # known by name at most: the rewriter lets it pass, the planner refuses it


@dataclass(frozen=True)
class DataType:
    """A type. Nullable and LowCardinality are flags, so `kind` always says what the values are."""

    kind: Kind
    bits: int = 0  # Int, UInt, Float, Enum
    precision: int = 0  # Decimal
    scale: int = 0  # Decimal, DateTime64
    length: int = 0  # FixedString
    timezone: str | None = None  # None: the session's
    members: tuple[tuple[str, int], ...] = ()  # Enum, ordered by number
    elements: tuple[DataType, ...] = ()  # Array (one), Tuple
    names: tuple[str, ...] = ()  # a named Tuple
    label: str = ""  # an Interval's unit ("Day"), an opaque type's text
    nullable: bool = False
    low_cardinality: bool = False

    @property
    def is_integer(self) -> bool:
        return self.kind in (Kind.INT, Kind.UINT, Kind.BOOL)

    @property
    def is_number(self) -> bool:
        return self.is_integer or self.kind in (Kind.FLOAT, Kind.DECIMAL)

    @property
    def is_string(self) -> bool:
        return self.kind in (Kind.STRING, Kind.FIXED_STRING)

    @property
    def is_temporal(self) -> bool:
        return self.kind in (Kind.DATE, Kind.DATE32, Kind.DATETIME, Kind.DATETIME64)

    @property
    def is_opaque(self) -> bool:
        return self.kind is Kind.OPAQUE or any(element.is_opaque for element in self.elements)

    @property
    def plain(self) -> DataType:
        """Without Nullable and LowCardinality."""
        if self.nullable or self.low_cardinality:
            return replace(self, nullable=False, low_cardinality=False)
        return self

    @property
    def element_names(self) -> tuple[str, ...]:
        """A tuple's elements go by their numbers if they have no names."""
        return self.names or tuple(str(n + 1) for n in range(len(self.elements)))

    def or_null(self) -> DataType:
        """Nullable, where ClickHouse allows that."""
        if self.nullable or self.kind in (Kind.ARRAY, Kind.TUPLE):
            return self
        return replace(self, nullable=True)

    @property
    def default(self) -> Value:
        """What fills a missing value, such as the unmatched side of an outer join."""
        if self.nullable or self.kind is Kind.NOTHING:
            return None
        match self.kind:
            case Kind.STRING | Kind.FIXED_STRING:
                return bytes(self.length)
            case Kind.UUID:
                return bytes(16)
            case Kind.FLOAT:
                return 0.0
            case Kind.ENUM:
                return self.members[0][1]
            case Kind.ARRAY | Kind.TUPLE:
                return () if self.kind is Kind.ARRAY else tuple(e.default for e in self.elements)
        return 0

    def __str__(self) -> str:
        text = f"Nullable({self._base_name()})" if self.nullable else self._base_name()
        return f"LowCardinality({text})" if self.low_cardinality else text

    def _base_name(self) -> str:
        if self.kind is Kind.OPAQUE:
            return self.label
        name = f"{self.kind.value}{self.label}{self.bits if self.kind in _SIZED else ''}"
        arguments = self._arguments()
        return f"{name}({', '.join(arguments)})" if arguments or self.kind is Kind.TUPLE else name

    def _arguments(self) -> list[str]:
        zone = [quote(self.timezone)] if self.timezone else []
        match self.kind:
            case Kind.DECIMAL:
                return [str(self.precision), str(self.scale)]
            case Kind.FIXED_STRING:
                return [str(self.length)]
            case Kind.DATETIME64:
                return [str(self.scale), *zone]
            case Kind.ENUM:
                return [f"{quote(name)} = {number}" for name, number in self.members]
            case Kind.TUPLE if self.names:
                named = zip(self.names, self.elements, strict=True)
                return [f"{element_name_text(name)} {element}" for name, element in named]
        return [*map(str, self.elements), *zone]


_SIZED = (Kind.INT, Kind.UINT, Kind.FLOAT, Kind.ENUM)


def element_name_text(name: str) -> str:
    """As a named Tuple's type shows it."""
    return name if name.isascii() and name.isidentifier() else backquote(name)


def array_of(element: DataType) -> DataType:
    return DataType(Kind.ARRAY, elements=(element,))


def tuple_of(*elements: DataType) -> DataType:
    return DataType(Kind.TUPLE, elements=elements)


def decimal(precision: int, scale: int) -> DataType:
    return DataType(Kind.DECIMAL, precision=precision, scale=scale)


def opaque(label: str) -> DataType:
    return DataType(Kind.OPAQUE, label=label)


INT8, INT16, INT32, INT64 = (DataType(Kind.INT, bits) for bits in (8, 16, 32, 64))
UINT8, UINT16, UINT32, UINT64 = (DataType(Kind.UINT, bits) for bits in (8, 16, 32, 64))
FLOAT32, FLOAT64 = (DataType(Kind.FLOAT, bits) for bits in (32, 64))
BOOL = DataType(Kind.BOOL, 8)
STRING = DataType(Kind.STRING)
UUID = DataType(Kind.UUID)
DATE = DataType(Kind.DATE)
DATE32 = DataType(Kind.DATE32)
DATETIME = DataType(Kind.DATETIME)
NOTHING = DataType(Kind.NOTHING)
NULL = NOTHING.or_null()
UNKNOWN = opaque("Unknown")
