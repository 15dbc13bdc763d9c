"""Checks a call of an aggregate and finds its type.

The outermost -If, -Distinct and -OrNull become the call's `condition`, `distinct` and type. Any
other combinator stays in the call's name, and `unwrap` gives the call that it wraps.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace

from shardjoin.semantics.aggregates import result_types
from shardjoin.semantics.aggregates.parameters import (
    event_pattern,
    from_literals,
    pattern_steps,
    to_literals,
)
from shardjoin.semantics.aggregates.registry import (
    AggregateFunction,
    all_aggregates,
    find,
    take_apart,
)
from shardjoin.semantics.errors import Code, Error, near
from shardjoin.semantics.expr import AggregateCall, Column, Literal
from shardjoin.semantics.types import (
    NULL,
    UINT8,
    UINT64,
    UNKNOWN,
    Aggregator,
    DataType,
    Kind,
    array_of,
    key_and_value,
    map_of,
    storage_digits,
)
from shardjoin.semantics.wording import counted

_FLAGS = ("If", "Distinct", "OrNull")
_WRAPPERS = ("OrDefault", "SimpleState", "State", "Merge", "Array", "ForEach", "Map")
IMPLEMENTED_COMBINATORS = frozenset({*_FLAGS, *_WRAPPERS})
# Their result, fed back to them, merges: so a table can store it as a plain value.
SIMPLE_FUNCTIONS = (
    *("any", "any_respect_nulls", "anyLast", "anyLast_respect_nulls", "min", "max", "sum"),
    *("sumWithOverflow", "groupBitAnd", "groupBitOr", "groupBitXor", "sumMap", "minMap", "maxMap"),
    *("sumMappedArrays", "minMappedArrays", "maxMappedArrays", "groupArrayArray"),
    *("groupArrayLastArray", "groupUniqArrayArray", "groupUniqArrayArrayMap"),
)


def aggregate(
    name: str, args: Sequence[Column], parameters: Sequence[Literal] = (), distinct: bool = False
) -> AggregateCall:
    """A checked call. Its type is opaque if ClickHouse has the function and we do not."""
    if (words := take_apart(name)) is None:
        known = [function.name for function in all_aggregates()]
        message = f"Aggregate function with name '{name}' does not exist{near(name, known)}"
        raise Error(Code.UNKNOWN_FUNCTION, message)
    if find(words[0]) is None or not set(words[1:]) <= IMPLEMENTED_COMBINATORS:
        return AggregateCall(name, tuple(args), UNKNOWN, tuple(parameters), distinct)
    flags = []
    while words[-1] in _FLAGS:
        if words[-1] in flags:
            message = f"Nested identical combinator '{words[-1]}' is not supported"
            raise Error(Code.ILLEGAL_AGGREGATION, message)
        flags.append(words[-1])
        words = words[:-1]

    condition = None
    if "If" in flags:
        _check_count(name, "argument", len(args), (1, max(len(args), 1)))
        *args, condition = args
        _check_condition(name, condition.type)
    distinct = distinct or "Distinct" in flags
    if distinct and words == ("count",) and args:
        words, distinct = ("uniqExact",), False
    elif words[1:] == ("Map",) and args and args[0].type.kind in (Kind.ARRAY, Kind.TUPLE):
        words = (f"{words[0]}MappedArrays",) if words[0] in ("sum", "min", "max") else words
    call = AggregateCall("".join(words), tuple(args), UNKNOWN, tuple(parameters), distinct)
    call = replace(call, condition=condition)
    function = find(call.name)
    call = replace(call, type=_result_type(function, call) if function else _wrapped_type(call))
    return _or_null(call) if "OrNull" in flags else call


def skips_nulls(call: AggregateCall) -> bool:
    """Whether the call itself passes over the rows where one of its arguments is NULL."""
    base, *combinators = take_apart(call.name) or (call.name,)
    function = find(base)
    if function is None or function.keeps_nulls:
        return False
    is_filtered = call.distinct or call.condition is not None
    return combinators[-1:] in ([], ["OrDefault"]) or (combinators[-1] == "State" and is_filtered)


def unwrap(call: AggregateCall) -> tuple[str, AggregateCall] | None:
    """The outermost combinator in the name, and the call that it feeds.

    That call's inputs are columns named by their positions.
    """
    *inside, combinator = take_apart(call.name) or (call.name,)
    if not inside:
        return None
    types = [without_flags(arg.type) for arg in call.args]
    if combinator in ("Array", "ForEach"):
        types = [array.elements[0] for array in _require(call, types, Kind.ARRAY, combinator)]
    elif combinator == "Map":
        _check_count(call.name, "argument", len(types), (1, 1))
        types = [key_and_value(*_require(call, types, Kind.MAP, combinator))[1]]
    elif combinator == "Merge":
        _check_count(call.name, "argument", len(types), (1, 1))
        (state,) = _require(call, types, Kind.AGGREGATE_FUNCTION, combinator)
        types = list(aggregator_of(state).arguments)
    elif combinator == "State" and skips_nulls(call):
        types = [type_ if type_.kind is Kind.NOTHING else type_.plain for type_ in types]
    return combinator, over_types("".join(inside), types, call.parameters)


def over_types(
    name: str, types: Sequence[DataType], parameters: Sequence[Literal] = ()
) -> AggregateCall:
    columns = [Column(str(n), without_flags(type_)) for n, type_ in enumerate(types)]
    return aggregate(name, columns, parameters)


def aggregator_of(type_: DataType) -> Aggregator:
    assert type_.aggregator is not None
    return type_.aggregator


def without_flags(type_: DataType) -> DataType:
    """Without LowCardinality and SimpleAggregateFunction, at any depth."""
    if not (type_.elements or type_.low_cardinality or type_.is_simple_state):
        return type_
    elements = tuple(map(without_flags, type_.elements))
    return replace(type_.plain, elements=elements, nullable=type_.nullable)


def as_stored(type_: DataType) -> DataType:
    """One type for all those that differ only in how their values are shown or declared."""
    if type_.kind is Kind.BOOL:
        return replace(UINT8, nullable=type_.nullable)
    precision = storage_digits(type_) if type_.kind is Kind.DECIMAL else 0
    elements = tuple(map(as_stored, type_.elements))
    return replace(
        without_flags(type_), elements=elements, precision=precision, timezone=None, names=()
    )


def state_shape(call: AggregateCall) -> Hashable:
    """Equal for calls that can read each other's states, as sum and sumIf can."""
    if wrapped := unwrap(call):
        combinator, inner = wrapped
        or_null = call.type.nullable and not inner.type.nullable
        if combinator in ("Array", "Merge") and not (call.distinct or or_null):
            return state_shape(inner)
        types = tuple(as_stored(arg.type) for arg in call.args)
        return combinator, state_shape(inner), call.distinct, or_null, types
    function, types = find(call.name), tuple(as_stored(arg.type) for arg in call.args)
    assert function is not None
    parameters = from_literals(call.parameters)
    if call.name == "count":
        return call.name
    if function.first_level is not None and not call.distinct:
        return call.name.replace("quantiles", "quantile"), parameters[: function.first_level], types
    return call.name, parameters, call.distinct, call.type.nullable, types


def _wrapped_type(call: AggregateCall) -> DataType:
    if any(arg.type.is_opaque for arg in call.args):
        return UNKNOWN
    wrapped = unwrap(call)
    assert wrapped is not None
    combinator, inner = wrapped
    if any(arg.type.kind is Kind.NOTHING for arg in call.args) or inner.type.is_opaque:
        return inner.type
    name, parameters = call.name.removesuffix(combinator), from_literals(call.parameters)
    match combinator:
        case "ForEach":
            return array_of(inner.type)
        case "Map":
            return map_of(without_flags(key_and_value(call.args[0].type)[0]), inner.type)
        case "State":
            types = tuple(column.type for column in inner.inputs)
            if name.endswith("Merge"):
                name, types = name.removesuffix("Merge"), aggregator_of(types[0]).arguments
            return DataType(Kind.AGGREGATE_FUNCTION, aggregator=Aggregator(name, parameters, types))
        case "SimpleState":
            check_simple(name)
            return replace(inner.type, aggregator=Aggregator(name, parameters))
        case "Merge":
            _check_same_state(call, inner)
    return inner.type


def check_simple(name: str) -> None:
    if name not in SIMPLE_FUNCTIONS:
        supported = ", ".join(SIMPLE_FUNCTIONS)
        message = f"SimpleAggregateFunction cannot take {name}; it takes {supported}"
        raise Error(Code.BAD_ARGUMENTS, message)


def _check_same_state(call: AggregateCall, inner: AggregateCall) -> None:
    stored = aggregator_of(call.args[0].type)
    if state_shape(inner) != state_shape(stored_call(stored)):
        raise Error(
            Code.ILLEGAL_TYPE_OF_ARGUMENT,
            f"Function {call.name} cannot merge {call.args[0].type}: that is the state of "
            "another function, or of other parameters",
        )


def stored_call(stored: Aggregator) -> AggregateCall:
    return over_types(stored.name, stored.arguments, to_literals(stored.parameters))


def _or_null(call: AggregateCall) -> AggregateCall:
    if call.type.kind is Kind.AGGREGATE_FUNCTION:
        return replace(call, name=f"{call.name}OrNull", type=UNKNOWN)
    if call.type.or_null().nullable or call.type.is_opaque:
        return replace(call, type=call.type.or_null())
    return replace(call, name=f"{call.name}OrDefault")  # an array cannot be NULL


def _result_type(function: AggregateFunction, call: AggregateCall) -> DataType:
    parameters, types = from_literals(call.parameters), [arg.type for arg in call.args]
    _check_count(function.name, "argument", len(types), function.arguments)
    if parameters and function.parameters == (0, 0):
        message = f"Aggregate function {function.name} cannot have parameters"
        raise Error(Code.AGGREGATE_FUNCTION_DOESNT_ALLOW_PARAMETERS, message)
    _check_count(function.name, "parameter", len(parameters), function.parameters)
    function.check(function.name, parameters)
    if function.check is event_pattern:
        _check_events(str(parameters[0]), len(types) - 1)
    if any(type_.is_opaque for type_ in types):
        return UINT64 if function.counts and function.result is result_types.count else UNKNOWN
    if function.keeps_nulls:
        result = function.result(*map(without_flags, types))
    elif not function.counts and any(type_.kind is Kind.NOTHING for type_ in types):
        result = _of_nothing(function, types)
    else:
        result = function.result(*(without_flags(type_).plain for type_ in types))
        if result and parameters[2:] == ("counts",):
            result = result_types.counted_items(types[0].plain)
        if result and not function.counts and any(type_.nullable for type_ in types):
            return result.or_null()
    if result is None:
        raise Error(
            Code.ILLEGAL_TYPE_OF_ARGUMENT,
            f"Illegal type {', '.join(map(str, types))} of argument "
            f"for aggregate function {function.name}",
        )
    return result


def _check_events(pattern: str, count: int) -> None:
    for kind, number in pattern_steps(pattern):
        if kind == "?" and not 1 <= number <= count:
            raise Error(Code.BAD_ARGUMENTS, f"The pattern names event {number} of {count}")


def _of_nothing(function: AggregateFunction, types: Sequence[DataType]) -> DataType | None:
    if NULL not in types:  # the elements of []
        return function.result(*types)
    return None if function.name.startswith("quantiles") else NULL


def _require(
    call: AggregateCall, types: list[DataType], kind: Kind, combinator: str
) -> list[DataType]:
    _check_count(call.name, "argument", len(types), (1, max(len(types), 1)))
    for type_ in types:
        if type_.kind is not kind:
            raise Error(
                Code.ILLEGAL_TYPE_OF_ARGUMENT,
                f"Illegal type {type_} of argument for {call.name}: "
                f"-{combinator} takes only {kind.value}",
            )
    return types


def _check_count(name: str, what: str, count: int, allowed: tuple[int, int]) -> None:
    fewest, most = allowed
    if not fewest <= count <= most:
        bound = "" if fewest == most else "at least " if count < fewest else "at most "
        wanted = fewest if count < fewest else most
        raise Error(
            Code.NUMBER_OF_ARGUMENTS_DOESNT_MATCH,
            f"Function {name} takes {bound}{counted(wanted, what)}, not {count}",
        )


def _check_condition(name: str, type_: DataType) -> None:
    if not (type_.plain == UINT8 or type_.kind in (Kind.BOOL, Kind.NOTHING, Kind.OPAQUE)):
        raise Error(
            Code.ILLEGAL_TYPE_OF_ARGUMENT,
            f"Illegal type {type_} of the last argument of {name}: it must be a condition (UInt8)",
        )
