"""What "equal" means depends on where two values meet, as it does in ClickHouse.

`equals` goes by value: NaN differs from itself, 0 equals -0, and a NULL in a tuple gives NULL. The
key of a join and the member of a set go by bits, and there NULL in a tuple matches NULL. A join
takes both sides to their common type, and IN takes its left side to the set's. docs/types.md has
every route.
"""

from __future__ import annotations

from shardjoin.semantics.errors import Error
from shardjoin.semantics.expr import Call, Expr, Literal
from shardjoin.semantics.functions.calls import call, cast
from shardjoin.semantics.functions.constants import literal
from shardjoin.semantics.functions.family import Family
from shardjoin.semantics.functions.parameters import ANY
from shardjoin.semantics.supertype import common_type
from shardjoin.semantics.types import STRING, UINT8, DataType, Kind

family = Family("Comparison")

# Floats that have the same bits; the second is also true of two NULLs.
family.define("_sameBits", [ANY, ANY], UINT8)
family.define("_sameBitsOrNull", [ANY, ANY], UINT8, strict=False)


def has_floats(type_: DataType) -> bool:
    return type_.kind is Kind.FLOAT or any(map(has_floats, type_.elements))


def have_common_type(a: DataType, b: DataType) -> bool:
    try:
        common_type([a.plain, b.plain])
    except Error:
        return False
    return True


def same_key(a: Expr, b: Expr, zone: str, *, null_safe: bool = False) -> Expr:
    """The condition that two values are one key of a join."""
    size = len(a.type.elements)
    if a.type.kind is b.type.kind is Kind.TUPLE and size == len(b.type.elements) > 0:
        fields = ([call("tupleElement", x, literal(n + 1)) for x in (a, b)] for n in range(size))
        tests = [same_key(first, second, zone, null_safe=True) for first, second in fields]
        return call("and", *tests) if size > 1 else tests[0]
    kinds = {a.type.kind, b.type.kind}
    if Kind.FLOAT in kinds and Kind.NOTHING not in kinds and have_common_type(a.type, b.type):
        return call("_sameBitsOrNull" if null_safe else "_sameBits", a, b, zone=zone)
    return call("isNotDistinctFrom" if null_safe else "equals", a, b, zone=zone)


def is_member(needle: Expr, item: Expr, zone: str, *, null_is_value: bool) -> Expr:
    """The condition that a row of a subquery makes `needle IN (subquery)` true."""
    member = as_member(needle, item.type, zone)
    null_is_value = null_is_value and needle.type.nullable
    if not null_is_value or member is needle:
        return same_key(member, item, zone, null_safe=null_is_value)
    # What could not be converted is NULL, but is not the NULL that the set may hold.
    is_converted = call("or", call("isNull", needle), call("isNotNull", member))
    return call("and", same_key(member, item, zone, null_safe=True), is_converted)


def as_member(needle: Expr, set_type: DataType, zone: str) -> Expr:
    """The value in the type of the set, or NULL where that has none like it."""
    source, target = needle.type.plain, set_type.plain
    are_integers = source.is_integer and target.is_integer and target.kind is not Kind.BOOL
    if source == target or are_integers or Kind.NOTHING in (source.kind, target.kind):
        return needle
    if source.elements or target.elements:
        return needle
    if source.is_temporal and target.is_temporal:
        return _as_moment(needle, target, zone)
    if source.length > target.length > 0:  # its zeros count, so it is always too long
        return Literal(None, target.or_null())
    if source.kind is Kind.ENUM and target.is_string:
        needle = cast(needle, STRING.or_null())
    return call("accurateCastOrNull", needle, literal(str(target)), zone=zone)


def _as_moment(needle: Expr, target: DataType, zone: str) -> Expr:
    """A time of day is dropped, but a fraction of a second only for a coarser fraction."""
    type_ = target.or_null() if needle.type.nullable else target
    nearest = Call("_nearestMoment", (needle,), type_, zone)
    if not needle.type.scale or target.kind is Kind.DATETIME64:
        return nearest
    is_whole = call("equals", needle, call("toStartOfSecond", needle), zone=zone)
    return call("if", is_whole, nearest, literal(None))
