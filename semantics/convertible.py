"""Which types can be cast to which, and how their elements pair up."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from shardjoin.semantics.aggregates.states import have_same_states
from shardjoin.semantics.errors import Code, Error, not_implemented
from shardjoin.semantics.types import (
    DataType,
    Kind,
    Value,
    array_of,
    tuple_of,
)


def converter(source: DataType, target: DataType) -> Callable[[Value], Value] | None:
    """The cast between the two types that either's descriptor knows."""
    found = (type_.descriptor.converter(source.plain, target.plain) for type_ in (source, target))
    return next(filter(None, found), None)


def zipped(arrays: DataType) -> DataType:
    """For a tuple of arrays, the array of tuples."""
    return array_of(tuple_of(*(array.elements[0] for array in arrays.elements)))


def _element_pairs(source: DataType, target: DataType) -> list[tuple[DataType, DataType]]:
    places = zip(element_places(source, target), target.elements, strict=True)
    return [(source.elements[place], type_) for place, type_ in places if place is not None]


def check_convertible(source: DataType, target: DataType) -> None:
    if target.is_opaque:
        raise not_implemented(f"Type {target}")
    if source.kind is Kind.NOTHING or source.is_string or target.kind is Kind.STRING:
        return
    if source.kind is Kind.DYNAMIC or converter(source, target) or have_same_states(source, target):
        return
    if target.kind is Kind.MAP and [e.kind for e in source.elements] == [Kind.ARRAY] * 2:
        source = zipped(source)
    alike = source.kind is target.kind or (source.is_list and target.is_list)
    alike &= source.kind is not Kind.AGGREGATE_FUNCTION
    if alike and (len(source.elements) == len(target.elements) or shares_names(source, target)):
        for pair in _element_pairs(source, target):
            check_convertible(*pair)
    elif not (source.descriptor.is_countable and target.descriptor.is_countable):
        code = Code.TYPE_MISMATCH if target.elements else Code.ILLEGAL_TYPE_OF_ARGUMENT
        raise Error(code, f"Cannot convert {source} to {target}")


def conversion_can_fail(source: DataType, target: DataType) -> bool:
    if source.kind is Kind.DYNAMIC or (source.nullable and not target.nullable):
        return True
    if source.plain == target.plain or source.kind is Kind.NOTHING or target.kind is Kind.STRING:
        return False
    if converter(source, target) or (source.elements and source.kind is not target.kind):
        return True
    if source.elements:
        return any(conversion_can_fail(*pair) for pair in _element_pairs(source, target))
    if source.is_string:
        return not target.nullable or target.kind in (Kind.ENUM, Kind.FIXED_STRING)
    inexact = source.kind in (Kind.FLOAT, Kind.DECIMAL) and target.kind is not Kind.FLOAT
    return inexact or target.kind in (Kind.DECIMAL, Kind.ENUM, Kind.DATETIME64, Kind.INTERVAL)


def shares_names(source: DataType, target: DataType) -> bool:
    return source.kind is target.kind is Kind.TUPLE and not set(source.names).isdisjoint(
        target.names
    )


def element_places(source: DataType, target: DataType) -> list[int | None]:
    """Where a cast finds each of the target's elements: by name, if the tuples share any."""
    if not shares_names(source, target):
        return list(range(len(target.elements)))
    return [source.names.index(name) if name in source.names else None for name in target.names]


def in_order_of(source: DataType, target: DataType) -> DataType:
    """`source`, with the elements of each named tuple where a cast to `target` would put them."""
    if shares_names(source, target):
        source_types = (
            type_ if place is None else source.elements[place]
            for place, type_ in zip(element_places(source, target), target.elements, strict=True)
        )
        source = replace(source, elements=tuple(source_types), names=target.names)
    if source.kind is not target.kind or len(source.elements) != len(target.elements):
        return source
    return replace(source, elements=tuple(map(in_order_of, source.elements, target.elements)))
