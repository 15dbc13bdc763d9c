"""Array, Tuple and Map, and the wrappers Nullable and LowCardinality.

A Map is an array of (key, value) tuples under another name, as in ClickHouse: its entries keep
their order and its keys may repeat. So it is stored, compared, sorted and hashed as that array.
"""

from __future__ import annotations

from dataclasses import replace

from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.types.base import (
    DataType,
    Descriptor,
    Kind,
    Physical,
    Value,
    ValueLayout,
    describes,
)
from shardjoin.semantics.types.names import TypeText, element_name_text, family
from shardjoin.semantics.types.unknown import opaque


def array_of(element: DataType) -> DataType:
    return DataType(Kind.ARRAY, elements=(element,))


def tuple_of(*elements: DataType) -> DataType:
    return DataType(Kind.TUPLE, elements=elements)


def map_of(key: DataType, value: DataType) -> DataType:
    if key.nullable:
        raise Error(Code.BAD_ARGUMENTS, f"Map cannot have a key of type {key}")
    entry = DataType(Kind.TUPLE, elements=(key, value), names=("keys", "values"))
    return DataType(Kind.MAP, elements=(entry,))


def key_and_value(map_: DataType) -> tuple[DataType, DataType]:
    if not map_.elements:  # NULL passes for any parameter
        raise Error(Code.ILLEGAL_TYPE_OF_ARGUMENT, "NULL stands where a map must")
    key, value = map_.elements[0].elements
    return key, value


class _Container(Descriptor):
    can_be_nullable = can_be_low_cardinality = False


@describes(Kind.ARRAY)
class _Array(_Container):
    def name(self, type_: DataType) -> str:
        return f"Array({type_.elements[0]})"

    def layout(self, type_: DataType) -> ValueLayout:
        return ValueLayout(Physical.LIST)

    def default(self, type_: DataType) -> Value:
        return ()


@describes(Kind.MAP)
class _Map(_Array):
    def name(self, type_: DataType) -> str:
        return "Map({}, {})".format(*key_and_value(type_))


@describes(Kind.TUPLE)
class _Tuple(_Container):
    def name(self, type_: DataType) -> str:
        names = [f"{element_name_text(name)} " for name in type_.names] or [""] * len(
            type_.elements
        )
        return f"Tuple({', '.join(map('{}{}'.format, names, type_.elements))})"

    def layout(self, type_: DataType) -> ValueLayout:
        return ValueLayout(Physical.STRUCT)

    def default(self, type_: DataType) -> Value:
        return tuple(element.default for element in type_.elements)


def _read_tuple(text: TypeText) -> DataType:
    fields = text.arguments(text.field)
    names = tuple(name for name, _ in fields if name)
    if names and len(set(names)) != len(fields):
        raise Error(Code.BAD_ARGUMENTS, "Each element of a named Tuple needs a name of its own")
    return DataType(Kind.TUPLE, elements=tuple(type_ for _, type_ in fields), names=names)


def _read_nullable(text: TypeText) -> DataType:
    inner = text.inner_type()
    if inner.kind is Kind.TUPLE:
        return opaque(f"Nullable({inner})")
    if inner.nullable or inner.low_cardinality or not inner.descriptor.can_be_nullable:
        raise Error(Code.ILLEGAL_TYPE_OF_ARGUMENT, f"Type {inner} cannot be inside Nullable")
    return inner.or_null()


def _read_low_cardinality(text: TypeText) -> DataType:
    inner = text.inner_type()
    if inner.low_cardinality or not (inner.is_opaque or inner.descriptor.can_be_low_cardinality):
        raise Error(Code.ILLEGAL_TYPE_OF_ARGUMENT, f"Type {inner} cannot be inside LowCardinality")
    return replace(inner, low_cardinality=True)


family("Array", lambda text: array_of(text.inner_type()))
family("Tuple", _read_tuple)
family("Map", lambda text: map_of(*text.arguments(text.type, range(2, 3))))
family("Nullable", _read_nullable)
family("LowCardinality", _read_low_cardinality)
