"""A type as a value, and the descriptor that says what each kind of type is."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple, TypeAlias

from shardjoin.semantics.errors import Code, Error, not_implemented
from shardjoin.semantics.quoting import quote

# A value as it is stored: dates, times, enums and Bool are their numbers, a Decimal is its
# unscaled integer, strings and UUIDs are bytes, and arrays, tuples and maps are tuples.
Value: TypeAlias = "int | float | bytes | tuple[Value, ...] | None"

_YEAR_1900 = -25_567  # in days


class Kind(Enum):
    INT = "Int"
    UINT = "UInt"
    WIDE_INT = "WideInt"  # of 128 or 256 bits, which no machine word holds
    WIDE_UINT = "WideUInt"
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
    IPV4 = "IPv4"
    IPV6 = "IPv6"
    ARRAY = "Array"
    TUPLE = "Tuple"
    MAP = "Map"
    JSON = "JSON"
    DYNAMIC = "Dynamic"
    AGGREGATE_FUNCTION = "AggregateFunction"
    NOTHING = "Nothing"
    OPAQUE = "Opaque"  # known by name at most: the rewriter lets it pass, the planner refuses it


@dataclass(frozen=True)
class Aggregator:
    """The aggregate function in an AggregateFunction or a SimpleAggregateFunction."""

    name: str  # with its combinators
    parameters: tuple[int | float | str, ...]
    arguments: tuple[DataType, ...] = ()  # a SimpleAggregateFunction's is the type itself

    def __str__(self) -> str:
        shown = [quote(p) if isinstance(p, str) else str(p) for p in self.parameters]
        shown = [text[:-1] if text.endswith(".0") else text for text in shown]
        return f"{self.name}({', '.join(shown)})" if shown else self.name


@dataclass(frozen=True)
class DataType:
    """Nullable, LowCardinality and SimpleAggregateFunction are flags on a `kind` of values."""

    kind: Kind
    bits: int = 0  # integers, Float, Enum, IPv4
    precision: int = 0  # Decimal
    scale: int = 0  # Decimal, DateTime64
    length: int = 0  # FixedString
    timezone: str | None = None  # None: the session's
    members: tuple[tuple[str, int], ...] = ()  # Enum, ordered by number
    elements: tuple[DataType, ...] = ()  # Array (one), Tuple, Map (one: the tuple of an entry)
    names: tuple[str, ...] = ()  # a named Tuple
    label: str = ""  # an Interval's unit ("Day"), JSON's limits, an opaque type's text
    details: Hashable = None  # whatever else the name holds, which only the descriptor reads
    aggregator: Aggregator | None = None  # on any kind but AggregateFunction: the simple one
    nullable: bool = False
    low_cardinality: bool = False

    @property
    def descriptor(self) -> Descriptor:
        return _DESCRIPTORS[self.kind]

    @property
    def is_integer(self) -> bool:
        """Of at most 64 bits."""
        return self.kind in (Kind.INT, Kind.UINT, Kind.BOOL)

    @property
    def is_wide_integer(self) -> bool:
        return self.kind in (Kind.WIDE_INT, Kind.WIDE_UINT)

    @property
    def is_number(self) -> bool:
        return self.is_integer or self.kind in (Kind.FLOAT, Kind.DECIMAL) or self.is_wide_integer

    @property
    def is_string(self) -> bool:
        return self.kind in (Kind.STRING, Kind.FIXED_STRING)

    @property
    def is_temporal(self) -> bool:
        return self.kind in (Kind.DATE, Kind.DATE32, Kind.DATETIME, Kind.DATETIME64)

    @property
    def is_list(self) -> bool:
        """Whether a value is any number of `elements[0]`: an Array's items, or a Map's entries."""
        return self.kind in (Kind.ARRAY, Kind.MAP)

    @property
    def is_opaque(self) -> bool:
        return self.kind is Kind.OPAQUE or any(element.is_opaque for element in self.elements)

    @property
    def plain(self) -> DataType:
        """Without its flags."""
        if self.nullable or self.low_cardinality or self.is_simple_state:
            return replace(self, nullable=False, low_cardinality=False, aggregator=None)
        return self

    @property
    def is_simple_state(self) -> bool:
        return self.aggregator is not None and self.kind is not Kind.AGGREGATE_FUNCTION

    @property
    def element_names(self) -> tuple[str, ...]:
        """A tuple's elements go by their numbers if they have no names."""
        return self.names or tuple(str(n + 1) for n in range(len(self.elements)))

    def or_null(self) -> DataType:
        """Nullable, where ClickHouse allows that."""
        if self.nullable or not self.descriptor.can_be_nullable:
            return self
        return replace(self, nullable=True)

    @property
    def default(self) -> Value:
        """What fills a missing value, such as the unmatched side of an outer join."""
        return None if self.nullable else self.descriptor.default(self)

    @property
    def column_default(self) -> Value:
        """What a column holds that was given no value. It is `default`, but for a Date32."""
        if self.kind is Kind.TUPLE and not self.nullable:
            return tuple(element.column_default for element in self.elements)
        return _YEAR_1900 if self.kind is Kind.DATE32 and not self.nullable else self.default

    def __str__(self) -> str:
        text = self.descriptor.name(self)
        if self.nullable and not self.descriptor.holds_null:
            text = f"Nullable({text})"
        if self.low_cardinality:
            text = f"LowCardinality({text})"
        is_simple = self.is_simple_state
        return f"SimpleAggregateFunction({self.aggregator}, {text})" if is_simple else text


class Physical(Enum):
    """The few ways in which values lie in memory. Keys, sorts and parts know only these."""

    SIGNED = auto()
    UNSIGNED = auto()
    FLOAT = auto()
    DECIMAL128 = auto()  # a signed integer of up to 38 digits
    WIDE_SIGNED = auto()  # of 128 or 256 bits
    WIDE_UNSIGNED = auto()
    BYTES = auto()
    LIST = auto()
    STRUCT = auto()
    NULL = auto()


class ValueLayout(NamedTuple):
    physical: Physical
    bits: int = 0


class Descriptor:
    """What one kind of type is. Most of it follows from the layout, unless a subclass differs."""

    can_be_nullable = True
    can_be_low_cardinality = True
    is_ordered = True  # whether ORDER BY and `<` take it
    holds_null = False  # without being written as Nullable
    is_textual = False  # its text goes in quotes, in SQL and in JSON
    is_escaped = False  # and may hold characters that need a backslash there
    is_countable = False  # it casts to and from any other such kind, as a number
    has_python_value = False  # else Python's value comes from its Arrow form
    parse_error = Code.CANNOT_PARSE_TEXT
    key_order: tuple[slice, ...] = ()  # the pieces of its bytes, if they sort in another order
    reversed_bytes = 0  # the size of the words, if any, whose bytes ClickHouse stores reversed

    def name(self, type_: DataType) -> str:
        """Without Nullable and LowCardinality."""
        return type_.kind.value

    def layout(self, type_: DataType) -> ValueLayout:
        raise not_implemented(f"Type {type_}")

    def width(self, type_: DataType) -> int:
        """The bytes of a value in ClickHouse's hashes and binary formats; 0 if they vary."""
        return self.layout(type_).bits // 8

    def default(self, type_: DataType) -> Value:
        return bytes(self.width(type_)) if self.layout(type_).physical is Physical.BYTES else 0

    def value_range(self, type_: DataType) -> tuple[int, int]:
        """The least and the greatest stored value of a type that is stored as an integer."""
        physical, bits = self.layout(type_)
        is_signed = physical in (Physical.SIGNED, Physical.WIDE_SIGNED)
        if not is_signed and physical not in (Physical.UNSIGNED, Physical.WIDE_UNSIGNED):
            raise Error(Code.LOGICAL_ERROR, f"Type {type_} is not stored as an integer")
        return integer_range(is_signed, bits)

    def common(self, types: Sequence[DataType]) -> DataType | None:
        """The supertype of several types, of which some are of this kind, if it knows one."""
        return None

    def parse(self, text: str, type_: DataType, zone: str) -> Value:
        """None if the text is no value. An integer may lie outside `value_range`."""
        return None

    def show(self, value: Value, type_: DataType, zone: str) -> str:
        """As toString gives it. The value is not NULL."""
        raise not_implemented(f"The text of a value of type {type_}")

    def converter(self, source: DataType, target: DataType) -> Callable[[Value], Value] | None:
        """A cast to or from this kind that goes neither through text nor through a number."""
        return None

    def python_value(self, value: Value, type_: DataType) -> object:
        """What a Python caller gets, if `has_python_value`."""
        return value


_DESCRIPTORS: dict[Kind, Descriptor] = {}


def describes(*kinds: Kind) -> Callable[[type[Descriptor]], type[Descriptor]]:
    def register(descriptor: type[Descriptor]) -> type[Descriptor]:
        assert _DESCRIPTORS.keys().isdisjoint(kinds), f"{kinds} are described twice"
        _DESCRIPTORS.update(dict.fromkeys(kinds, descriptor()))
        return descriptor

    return register


def integer_range(signed: bool, bits: int) -> tuple[int, int]:
    return (-(1 << bits - 1), (1 << bits - 1) - 1) if signed else (0, (1 << bits) - 1)
