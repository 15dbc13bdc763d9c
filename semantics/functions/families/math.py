"""Mathematics, rounding and bits."""

from __future__ import annotations

import math

from shardjoin.semantics.expr import Expr
from shardjoin.semantics.functions.calls import Arguments
from shardjoin.semantics.functions.constants import literal
from shardjoin.semantics.functions.families.arithmetic import gives_decimal, is_signed
from shardjoin.semantics.functions.family import Family
from shardjoin.semantics.functions.parameters import (
    ARRAY,
    INTEGER,
    NATIVE,
    NUMBER,
    REAL,
    WHOLE,
    constant,
    optional,
)
from shardjoin.semantics.types import FLOAT64, UINT8, UINT16, UINT64, DataType, Kind, integer

family = Family("Mathematics")

family.define("pi", [], lambda args: literal(math.pi), any_case=True)
family.define("e", [], lambda args: literal(math.e))
family.define("exp log2 log10 sqrt sin cos tan asin acos atan tanh", [REAL], FLOAT64, any_case=True)
family.define("degrees radians", [REAL], FLOAT64, any_case=True)
family.define("log", [REAL], FLOAT64, aliases=("ln",), any_case=True)
family.define(
    "exp2 exp10 log1p cbrt sinh cosh asinh acosh atanh erf erfc lgamma tgamma", [REAL], FLOAT64
)
family.define("pow", [REAL, REAL], FLOAT64, aliases=("power",), any_case=True)
family.define("atan2 hypot", [REAL, REAL], FLOAT64, any_case=True)
family.define("isNaN", [NATIVE], UINT8, aliases=("is_nan",))
family.define("isFinite", [NATIVE], UINT8, aliases=("is_finite",))
family.define("isInfinite", [NATIVE], UINT8, aliases=("is_infinite",))
family.define("factorial", [INTEGER], UINT64, any_case=True, can_fail=True)
family.define("roundToExp2", [INTEGER], lambda args: args.types[0])
family.define("intExp2 intExp10", [INTEGER], UINT64)
family.formula(
    "sigmoid",
    [REAL],
    lambda a: a.call("divide", 1, a.call("plus", 1, a.call("exp", a.call("negate", a[0])))),
)
family.formula(
    "ifNotFinite",
    [NATIVE, NATIVE],
    lambda args: args.call("if", args.call("isFinite", args[0]), *args),
    strict=False,
)

family = Family("Rounding")


for _name, _aliases in {
    "round": (),
    "roundBankers": (),
    "floor": (),
    "ceil": ("ceiling",),
    "trunc": ("truncate",),
}.items():
    family.define(
        _name,
        [NUMBER, optional(INTEGER)],
        lambda args: args.types[0],
        aliases=_aliases,
        any_case=True,
        can_fail=gives_decimal,
    )


@family.signature("roundDown", [NUMBER, constant(ARRAY)], can_fail=True)
def _round_down(args: Arguments) -> Expr:
    values, bounds = args.unify([args.call("array", args[0]), args[1]])
    element = values.type.elements[0]
    if not element.is_number or args.types[1].elements[0].nullable:
        raise args.illegal()
    return args.build(element, args.convert(args[0], element.plain), bounds)


family = Family("Bits")


@family.signature(
    "bitAnd bitOr bitXor bitShiftLeft bitShiftRight",
    [WHOLE, WHOLE],
    can_fail=lambda call: "Shift" in call.name and call.args[1].type.kind is Kind.INT,
)
def _bitwise(args: Arguments) -> DataType:
    return integer(is_signed(*args.types), max(type_.bits for type_ in args.types))


family.define("bitNot", [WHOLE], _bitwise)
family.define("bitCount", [WHOLE], lambda args: UINT16 if args.types[0].bits == 256 else UINT8)
family.define("bitTest", [WHOLE, INTEGER], UINT8, can_fail=True)


def _hamming_distance(args: Arguments) -> Expr:
    return args.call("bitCount", args.call("bitXor", *(args.cast(arg, UINT64) for arg in args)))


family.formula("bitHammingDistance", [INTEGER, INTEGER], _hamming_distance)
