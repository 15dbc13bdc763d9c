"""The types that keep an aggregation in a table, so that later rows can be merged into it.

AggregateFunction(f, T…) holds f's unfinished state as bytes. SimpleAggregateFunction(f, T) is a
plain T, for the functions whose result is their own state.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from shardjoin.semantics.aggregates.calls import (
    aggregate,
    aggregator_of,
    as_stored,
    check_simple,
    over_types,
    state_shape,
    stored_call,
)
from shardjoin.semantics.aggregates.parameters import Parameters, to_literals
from shardjoin.semantics.aggregates.registry import is_window_only, take_apart
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import AggregateCall, Column
from shardjoin.semantics.quoting import from_bytes, to_bytes
from shardjoin.semantics.types import Aggregator, DataType, Kind, Physical, Value, opaque
from shardjoin.semantics.types.base import Descriptor, ValueLayout, describes
from shardjoin.semantics.types.names import TypeText, family


@describes(Kind.AGGREGATE_FUNCTION)
class _StateType(Descriptor):
    """Its text is its bytes. No bytes at all are the state of no rows."""

    can_be_nullable = can_be_low_cardinality = False
    is_textual = is_escaped = True

    def name(self, type_: DataType) -> str:
        stored = aggregator_of(type_)
        return f"AggregateFunction({', '.join(map(str, (stored, *stored.arguments)))})"

    def layout(self, type_: DataType) -> ValueLayout:
        return ValueLayout(Physical.BYTES)

    def common(self, types: Sequence[DataType]) -> DataType | None:
        return types[0] if all(have_same_states(types[0], other) for other in types) else None

    def parse(self, text: str, type_: DataType, zone: str) -> Value:
        return to_bytes(text)

    def show(self, value: Value, type_: DataType, zone: str) -> str:
        assert isinstance(value, bytes)
        return from_bytes(value)


def parse_function(text: str) -> tuple[str, Parameters]:
    """A name with its parameters, such as `quantiles(0.5, 0.9)`."""
    scanner = TypeText(text)
    function = _read_function(scanner)
    scanner.expect("")
    return function


def _read_function(text: TypeText) -> tuple[str, Parameters]:
    def parameter() -> int | float | str:
        if text.peek() == "'":
            return text.quoted()
        word = text.word()
        for read in (int, float):
            with suppress(ValueError):
                return read(word)
        raise text.error("expected a number or a string")

    return _canonical(text.word()), tuple(text.arguments(parameter))


def _read_state(text: TypeText) -> DataType:
    """The type is opaque if we lack its function, or a type of its arguments."""
    start = text.at
    text.expect("(")
    if text.word().isdigit():  # the version of ClickHouse's layout, which is not ours
        text.expect(",")
    else:
        text.at = start
        text.expect("(")
    name, parameters = _read_function(text)
    arguments = []
    while text.take(","):
        arguments.append(text.type())
    text.expect(")")
    aggregator = Aggregator(name, parameters, tuple(arguments))
    type_ = DataType(Kind.AGGREGATE_FUNCTION, aggregator=aggregator)
    is_foreign = any(t.is_opaque for t in arguments) or stored_call(aggregator).type.is_opaque
    return opaque(str(type_)) if is_foreign else type_


def _read_simple_state(text: TypeText) -> DataType:
    text.expect("(")
    name, parameters = _read_function(text)
    check_simple(name)
    text.expect(",")
    stored = text.type()
    text.expect(")")
    if stored.is_opaque or stored.aggregator:
        return opaque(f"SimpleAggregateFunction({Aggregator(name, parameters)}, {stored})")
    result = over_types(name, [stored], to_literals(parameters)).type
    if as_stored(result) != as_stored(stored):
        message = f"SimpleAggregateFunction({name}, …) must store {result}, which {name} gives"
        raise Error(Code.BAD_ARGUMENTS, f"{message}, not {stored}")
    return replace(stored, aggregator=Aggregator(name, parameters))


def call_of(state: DataType) -> AggregateCall:
    """The call whose unfinished state an AggregateFunction holds."""
    return stored_call(aggregator_of(state))


def have_same_states(first: DataType, second: DataType) -> bool:
    """Whether the values of one AggregateFunction serve, as they are, as the other's."""
    if not first.kind is second.kind is Kind.AGGREGATE_FUNCTION:
        return False
    return state_shape(call_of(first)) == state_shape(call_of(second))


def merging_call(column: Column) -> AggregateCall:
    """What makes one value of a column's many, of its own type, as AggregatingMergeTree does."""
    stored = column.type.aggregator or Aggregator("any_respect_nulls", ())
    name = stored.name + "MergeState" * (column.type.kind is Kind.AGGREGATE_FUNCTION)
    return replace(aggregate(name, [column], to_literals(stored.parameters)), type=column.type)


def _canonical(name: str) -> str:
    words = take_apart(name)
    if words is None or is_window_only(name):
        raise Error(Code.UNKNOWN_AGGREGATE_FUNCTION, f"Unknown aggregate function {name}")
    return "".join(words)


family("AggregateFunction", _read_state)
family("SimpleAggregateFunction", _read_simple_state)
