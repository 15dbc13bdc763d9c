"""Nothing, which is the type of NULL, and the types that are known here by name alone."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from shardjoin.semantics.types.base import (
    DataType,
    Descriptor,
    Kind,
    Physical,
    Value,
    ValueLayout,
    describes,
)
from shardjoin.semantics.types.names import TypeText, family, named

NOT_STORED = (
    "BFloat16",
    "Dynamic",
    "Geometry",
    "LineString",
    "MultiLineString",
    "MultiPoint",
    "MultiPolygon",
    "Nested",
    "Point",
    "Polygon",
    "QBit",
    "Ring",
    "Time",
    "Time64",
    "Variant",
)


def opaque(label: str) -> DataType:
    return DataType(Kind.OPAQUE, label=label)


@describes(Kind.NOTHING)
class _Nothing(Descriptor):
    can_be_low_cardinality = False

    def layout(self, type_: DataType) -> ValueLayout:
        return ValueLayout(Physical.NULL)

    def default(self, type_: DataType) -> Value:
        return None


@describes(Kind.OPAQUE)
class _UnknownType(Descriptor):
    can_be_low_cardinality = False

    def name(self, type_: DataType) -> str:
        return type_.label

    def default(self, type_: DataType) -> Value:
        return 0

    def common(self, types: Sequence[DataType]) -> DataType | None:
        return UNKNOWN


def _read_opaque(name: str, text: TypeText) -> DataType:
    return opaque(name + text.skipped_arguments())


NOTHING = named(DataType(Kind.NOTHING))
NULL = NOTHING.or_null()
UNKNOWN = opaque("Unknown")
for _name in NOT_STORED:
    family(_name, partial(_read_opaque, _name), _name.upper() * (_name == "Time"))
