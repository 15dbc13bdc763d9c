"""Values as the bytes that ClickHouse holds them in, and bytes as values."""

from __future__ import annotations

from shardjoin.semantics.expr import Call, Expr
from shardjoin.semantics.functions.calls import Arguments
from shardjoin.semantics.functions.family import Family
from shardjoin.semantics.functions.parameters import ANY, TEXT, Parameter, constant, several
from shardjoin.semantics.type_parser import parse_type
from shardjoin.semantics.types import STRING, UINT64, DataType, Kind, fixed_string

family = Family("Conversion")

_SIZED = Parameter("value of a fixed size", lambda type_: type_.descriptor.width(type_) > 0)
_PLAIN = Parameter("string or value of a fixed size", lambda t: t.is_string or _SIZED.accepts(t))
_TARGETS = [
    *(f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64, 128, 256)),
    *("Float32", "Float64", "Date", "DateTime", "UUID", "String"),
]


def _as(args: Arguments, target: DataType) -> Expr:
    is_any_bytes = target.kind not in (Kind.ENUM, Kind.BOOL) and target == target.plain
    if not (is_any_bytes and _PLAIN.accepts(target)):
        raise args.illegal(f"bytes cannot be read as {target}")
    built = args.build(target, args[0])
    return Call("_reinterpret", built.args, built.type, args.zone)


family.define("_reinterpret", [_PLAIN], STRING)  # the call's type says as what
family.define(
    "reinterpret", [_PLAIN, constant(TEXT, "type")], lambda a: _as(a, parse_type(a.text(1)))
)
family.define(
    " ".join(f"reinterpretAs{name}" for name in _TARGETS),
    [_PLAIN],
    lambda args: _as(args, parse_type(args.name.removeprefix("reinterpretAs"))),
)
family.define(
    "reinterpretAsFixedString",
    [_SIZED],
    lambda args: _as(args, fixed_string(args.types[0].descriptor.width(args.types[0]))),
)

family = Family("Other")

family.define("byteSize", [several(ANY)], UINT64, strict=False, keeps_low_cardinality=False)
