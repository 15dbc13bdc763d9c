"""Maps. Most of these are functions of arrays, applied to the keys, the values or the entries."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Call, Column, Expr, Lambda, substitute
from shardjoin.semantics.functions.calls import Arguments
from shardjoin.semantics.functions.constants import literal
from shardjoin.semantics.functions.families.arithmetic import is_signed
from shardjoin.semantics.functions.family import Family
from shardjoin.semantics.functions.parameters import (
    ANY,
    ARRAY,
    INTEGER,
    LAMBDA,
    MAP,
    TEXT,
    TUPLE,
    any_number_of,
    either,
    optional,
    several,
)
from shardjoin.semantics.supertype import common_type
from shardjoin.semantics.types import (
    FLOAT64,
    DataType,
    Kind,
    array_of,
    integer,
    key_and_value,
    map_of,
    tuple_of,
)

family = Family("Maps")

_KEYS, _VALUES = 0, 1


def _entry_types(args: Arguments) -> list[DataType]:
    return [replace(type_, low_cardinality=False) for type_ in key_and_value(args.types[0])]


def _part(side: int) -> Callable[[Arguments], DataType]:
    return lambda args: array_of(_entry_types(args)[side])


family.define("mapKeys", [MAP], _part(_KEYS), aliases=("map_keys",))
family.define("mapValues", [MAP], _part(_VALUES), aliases=("map_values",))


@family.signature("mapEntries", [MAP])
def _entries(args: Arguments) -> DataType:
    entry = tuple_of(*_entry_types(args))
    return array_of(replace(entry, names=("key", "value")))


@family.signature("_mapOfEntries", [ARRAY])
def _of_entries(args: Arguments) -> DataType:
    entry = args.types[0].elements[0]
    if entry.kind is not Kind.TUPLE or len(entry.elements) != 2:
        raise args.illegal("each entry must be a tuple of a key and a value")
    return map_of(*entry.elements)


@family.signature("map", [any_number_of(ANY)], strict=False)
def _map(args: Arguments) -> Expr:
    if len(args) % 2:
        message = f"Function map takes keys and values in pairs, not {len(args)} arguments"
        raise Error(Code.NUMBER_OF_ARGUMENTS_DOESNT_MATCH, message)
    keys, values = (args.call("array", *args.exprs[side::2]) for side in (_KEYS, _VALUES))
    type_ = map_of(keys.type.elements[0], values.type.elements[0])
    return args.cast(args.call("mapFromArrays", keys, values), type_)


@family.signature("mapFromArrays", [either(ARRAY, MAP)] * 2, aliases=("MAP_FROM_ARRAYS",))
def _from_arrays(args: Arguments) -> Expr:
    keys, values = (args.cast(arg, array_of(arg.type.elements[0])) for arg in args)
    keys = args.cast(keys, array_of(replace(keys.type.elements[0], nullable=False)))
    return args.call("_mapOfEntries", args.call("arrayZip", keys, values))


def _keys(args: Arguments, index: int = 0) -> Expr:
    return args.call("mapKeys", args[index])


def _values(args: Arguments) -> Expr:
    return args.call("mapValues", args[0])


# `map[key]`. Position 0, where there is no such key, gives the default.
family.formula(
    "_mapElement",
    [MAP, ANY],
    lambda a: a.call("arrayElement", _values(a), a.call("indexOf", _keys(a), a[1])),
    keeps_low_cardinality=False,
)
family.define(
    "mapContainsKey",
    [MAP, ANY],
    lambda args: args.call("has", _keys(args), args[1]),
    aliases=("mapContains",),
    strict=False,
)
family.define(
    "mapContainsValue", [MAP, ANY], lambda a: a.call("has", _values(a), a[1]), strict=False
)


@family.signature("mapConcat", [several(MAP)])
def _concat(args: Arguments) -> Expr:
    entries = (args.call("mapEntries", arg) for arg in args)
    joined = args.call("_mapOfEntries", args.call("arrayConcat", *entries))
    return args.cast(joined, common_type(args.types))


_OVER_ENTRIES = {
    "mapApply": "arrayMap",
    "mapFilter": "arrayFilter",
    "mapExists": "arrayExists",
    "mapAll": "arrayAll",
    "mapSort": "arraySort",
    "mapReverseSort": "arrayReverseSort",
}


def _of_entry(function: Lambda, map_: DataType) -> Lambda:
    """A lambda of a key and a value as one of an entry, so that the map is evaluated once."""
    if len(function.parameters) == 1:
        return function
    entry = Column(f"{function.parameters[0].id} entry", map_.elements[0])
    numbered = enumerate(function.parameters, 1)
    fields = {p: Call("tupleElement", (entry, literal(n)), p.type) for n, p in numbered}
    return Lambda((entry,), substitute(function.body, fields), function.type)


def _over_entries(args: Arguments) -> Expr:
    functions = [_of_entry(arg, args[-1].type) for arg in args if isinstance(arg, Lambda)]
    entries = args.call("mapEntries", args[-1])
    result = args.call(_OVER_ENTRIES[args.name], *functions, entries)
    if not result.type.is_list:
        return result
    result = args.call("_mapOfEntries", result)
    return result if args.name == "mapApply" else args.cast(result, args.types[-1])


family.define("mapApply mapFilter mapExists mapAll", [LAMBDA, MAP], _over_entries)
family.define("mapSort mapReverseSort", [optional(LAMBDA), MAP], _over_entries)


@family.signature("mapPartialSort mapPartialReverseSort", [optional(LAMBDA), INTEGER, MAP])
def _partly_sorted(args: Arguments) -> Expr:
    """The order past the limit is not promised, so all of it is sorted."""
    return args.call(args.name.replace("Partial", ""), *args.exprs[:-2], args[-1])


def _testing(args: Arguments, name: str, test: Callable[[Expr, Expr], Expr]) -> Expr:
    """`name` on the first argument, with a lambda of a key and a value."""
    key, value = map(Column, ("key", "value"), _entry_types(args))
    body = test(key, value)
    return args.call(name, Lambda((key, value), body, body.type), args[0])


def _like(name: str, side: int) -> Callable[[Arguments], Expr]:
    def matching(args: Arguments) -> Expr:
        found = _testing(args, name, lambda *entry: args.call("like", entry[side], args[1]))
        return args.cast(found, map_of(*_entry_types(args))) if found.type.is_list else found

    return matching


for _side, _word in ((_KEYS, "Key"), (_VALUES, "Value")):
    family.formula(f"mapContains{_word}Like", [MAP, TEXT], _like("mapExists", _side))
    family.formula(f"mapExtract{_word}Like", [MAP, TEXT], _like("mapFilter", _side))

family.formula(
    "mapRemove",
    [MAP, ANY],
    lambda a: _testing(a, "mapFilter", lambda key, _: a.call("isDistinctFrom", key, a[1])),
    strict=False,
)


def _contains_entry(args: Arguments) -> Expr:
    def is_it(*entry: Expr) -> Expr:
        pairs = zip(entry, args.exprs[1:], strict=True)
        return args.call("and", *(args.call("isNotDistinctFrom", *pair) for pair in pairs))

    return _testing(args, "mapExists", is_it)


family.formula("mapContainsKeyValue", [MAP, ANY, ANY], _contains_entry, strict=False)


def _update(args: Arguments) -> Expr:
    def is_kept(key: Expr, _: Expr) -> Expr:
        return args.call("not", args.call("mapContainsKey", args[1], key))

    updated = args.call("mapConcat", _testing(args, "mapFilter", is_kept), args[1])
    return args.call("_mapOfEntries", args.call("mapEntries", updated))


family.formula("mapUpdate", [MAP, MAP], _update)


def _as_map(args: Arguments, given: Expr) -> Expr:
    """These functions also take a map as the tuple of its keys and its values."""
    if given.type.kind is Kind.MAP:
        return given
    if [element.kind for element in given.type.elements] != [Kind.ARRAY] * 2:
        raise args.illegal("a tuple must hold an array of keys and one of values")
    return args.call("mapFromArrays", *(args.call("tupleElement", given, n) for n in (1, 2)))


def _as_given(args: Arguments, result: Expr) -> Expr:
    if args.types[0].kind is Kind.MAP:
        return result
    return args.call("tuple", args.call("mapKeys", result), args.call("mapValues", result))


def _summed(args: Arguments) -> Expr:
    maps = [_as_map(args, arg) for arg in args]
    key, value = key_and_value(common_type(each.type for each in maps))
    if not value.is_number or value.nullable:
        raise args.illegal("the values must be numbers")
    if value.kind is not Kind.DECIMAL:
        value = (
            FLOAT64 if value.kind is Kind.FLOAT else integer(is_signed(value), max(value.bits, 64))
        )
    type_ = map_of(key.plain, value)
    operands = tuple(args.cast(each, type_) for each in maps)
    return _as_given(args, Call(f"_{args.name}", operands, type_, args.zone))


family.formula("mapAdd", [either(MAP, TUPLE), several(either(MAP, TUPLE))], _summed)
family.formula("mapSubtract", [either(MAP, TUPLE)] * 2, _summed)
family.define("_mapAdd _mapSubtract", [several(MAP)], lambda args: args.types[0])


def _series(args: Arguments) -> Expr:
    count = 1 if args.types[0].kind is Kind.MAP else 2
    given = args[0] if count == 1 else args.call("mapFromArrays", *args.exprs[:2])
    return _as_given(args, args.call("_mapPopulateSeries", given, *args.exprs[count:]))


family.formula(
    "mapPopulateSeries",
    [either(MAP, ARRAY), optional(either(ARRAY, INTEGER)), optional(INTEGER)],
    _series,
)


@family.signature("_mapPopulateSeries", [MAP, optional(INTEGER)], can_fail=True)
def _populated(args: Arguments) -> DataType:
    if not all(type_.is_integer and not type_.nullable for type_ in key_and_value(args.types[0])):
        raise args.illegal("the keys and the values must be integers")
    return args.types[0]
