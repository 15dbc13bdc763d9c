"""Functions that run an aggregate within one row."""

from __future__ import annotations

from collections.abc import Sequence

from shardjoin.semantics.aggregates.calls import over_types
from shardjoin.semantics.aggregates.parameters import to_literals
from shardjoin.semantics.aggregates.states import call_of, parse_function
from shardjoin.semantics.errors import not_implemented
from shardjoin.semantics.expr import AggregateCall
from shardjoin.semantics.functions.calls import Arguments
from shardjoin.semantics.functions.family import Family, FunctionTraits
from shardjoin.semantics.functions.parameters import ANY, ARRAY, TEXT, constant, of_kind, several
from shardjoin.semantics.types import DataType, Kind

family = Family("Aggregates in one row")

_FUNCTION = constant(TEXT, "aggregate")
_TRAITS = FunctionTraits(strict=False, keeps_low_cardinality=False, can_fail=True)


def named_call(text: str, types: Sequence[DataType]) -> AggregateCall:
    """The call that a string such as 'quantile(0.9)' means for arguments of these types."""
    name, parameters = parse_function(text)
    call = over_types(name, types, to_literals(parameters))
    if call.type.is_opaque:
        raise not_implemented(f"Aggregate function {name}")
    return call


@family.signature("finalizeAggregation", [of_kind("state", Kind.AGGREGATE_FUNCTION)], **_TRAITS)
def _finalize(args: Arguments) -> DataType:
    if args.types[0].kind is Kind.NOTHING:
        raise args.illegal()
    return call_of(args.types[0]).type


@family.signature("initializeAggregation", [_FUNCTION, several(ANY)], **_TRAITS)
def _initialize(args: Arguments) -> DataType:
    return named_call(args.text(0), [arg.type for arg in args.exprs[1:]]).type


@family.signature("arrayReduce", [_FUNCTION, several(ARRAY)], can_fail=True)
def _reduce(args: Arguments) -> DataType:
    return named_call(args.text(0), [array.elements[0] for array in args.types[1:]]).type
