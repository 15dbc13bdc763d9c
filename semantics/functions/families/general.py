"""Functions about types and evaluation."""

from __future__ import annotations

from shardjoin.semantics.expr import Literal
from shardjoin.semantics.functions.calls import is_constant
from shardjoin.semantics.functions.constants import literal
from shardjoin.semantics.functions.family import Family
from shardjoin.semantics.functions.parameters import (
    ANY,
    CONDITION,
    NATIVE,
    TEXT,
    any_number_of,
    constant,
    optional,
)
from shardjoin.semantics.type_parser import parse_type
from shardjoin.semantics.types import UINT8, DataType, Kind, element_name_text, key_and_value

family = Family("Other")


def _pretty(type_: DataType, indent: str = "\n") -> str:
    """The type's name, with each element of a named tuple on a line of its own."""
    if not type_.elements or type_.is_simple_state:
        return str(type_)
    inner = indent + "    " * bool(type_.names)
    parts = key_and_value(type_) if type_.kind is Kind.MAP else type_.elements
    elements = [_pretty(part, inner) for part in parts]
    if not type_.names:
        return f"{type_.kind.value}({', '.join(elements)})"
    named = zip(map(element_name_text, type_.names), elements, strict=True)
    return f"Tuple({','.join(f'{inner}{name} {element}' for name, element in named)})"


def _default(type_: DataType) -> Literal:
    return Literal(type_.column_default, type_)


family.define("toTypeName", [ANY], lambda args: literal(_pretty(args[0].type)), strict=False)
family.define("isNullable", [ANY], lambda args: literal(int(args[0].type.nullable)), strict=False)
family.define("defaultValueOfArgumentType", [ANY], lambda a: _default(a[0].type), strict=False)
family.define(
    "defaultValueOfTypeName",
    [constant(TEXT, "type")],
    lambda args: _default(parse_type(args.text(0))),
)
family.define("isConstant", [ANY], lambda a: literal(int(is_constant(a[0]))), strict=False)
family.define("indexHint", [any_number_of(ANY)], lambda args: literal(1), strict=False)
family.define("identity", [ANY], lambda args: args[0], strict=False)
family.define("materialize", [ANY], lambda args: args[0].type, strict=False)
family.define("ignore", [any_number_of(ANY)], UINT8, strict=False, keeps_low_cardinality=False)

# Called for their effects: they are never folded, nor moved to rows that were not meant for them.
family.define(
    "sleep sleepEachRow", [constant(NATIVE, "seconds")], UINT8, deterministic=False, can_fail=True
)
family.define(
    "_require _requireSizes",
    [CONDITION, constant(TEXT, "message")],
    UINT8,
    deterministic=False,
    can_fail=True,
)
family.define(
    "throwIf",
    [CONDITION, optional(constant(TEXT, "message"))],
    UINT8,
    deterministic=False,
    can_fail=True,
)
