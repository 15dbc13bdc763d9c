"""The smallest type that holds the values of several, as ClickHouse chooses it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.types import NOTHING, DataType, Kind


def common_type(types: Iterable[DataType]) -> DataType:
    """Raises NO_COMMON_TYPE where ClickHouse has none, or has only a Variant."""
    distinct = list(dict.fromkeys(types))
    if len(distinct) == 1:
        return distinct[0]
    plain = list(dict.fromkeys(t.plain for t in distinct if t.kind is not Kind.NOTHING))
    found = _common(plain) if len(plain) > 1 else plain[0] if plain else NOTHING
    if found and any(t.nullable for t in distinct):
        found = found.or_null() if found.or_null().nullable else None
    if found is None:
        names = ", ".join(map(str, distinct))
        message = f"There is no supertype for types {names}; cast them to one type"
        raise Error(Code.NO_COMMON_TYPE, message)
    if distinct and all(t.low_cardinality for t in distinct):
        return replace(found, low_cardinality=True)
    return found


def _common(types: Sequence[DataType]) -> DataType | None:
    first = types[0]
    if first.elements and len({(t.kind, len(t.elements)) for t in types}) == 1:
        elements = tuple(map(common_type, zip(*(t.elements for t in types), strict=True)))
        names = first.names if len({t.names for t in types}) == 1 else ()
        return replace(first, elements=elements, names=names)
    answers = (
        descriptor.common(types) for descriptor in dict.fromkeys(t.descriptor for t in types)
    )
    return next(filter(None, answers), None)
