"""Functions of arrays that depend on the order of the elements, and arrays as vectors."""

from __future__ import annotations

from collections.abc import Callable

from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Column, Expr, Lambda
from shardjoin.semantics.functions.calls import Arguments
from shardjoin.semantics.functions.families.lambdas import tested, total
from shardjoin.semantics.functions.family import Family
from shardjoin.semantics.functions.parameters import (
    ANY,
    ARRAY,
    INTEGER,
    LAMBDA,
    optional,
    several,
)
from shardjoin.semantics.types import FLOAT32, FLOAT64, UINT8, UINT32, DataType, Kind, array_of


def each(args: Arguments, name: str, body: Callable[..., Expr], *arrays: Expr) -> Expr:
    """A call of arrayMap or its kin, with a lambda that `body` builds."""
    items = tuple(Column(f"item{n}", array.type.elements[0]) for n, array in enumerate(arrays))
    made = body(*items)
    return args.call(name, Lambda(items, made, made.type), *arrays)


family = Family("Arrays with a lambda")

_REQUIRED = [LAMBDA, several(ARRAY)]
family.define("arrayFill arrayReverseFill", _REQUIRED, tested, can_fail=True)
family.define(
    "arraySplit arrayReverseSplit", _REQUIRED, lambda a: array_of(tested(a)), can_fail=True
)
family.define(
    "arrayCumSumNonNegative",
    [optional(LAMBDA), several(ARRAY)],
    lambda args: array_of(total(args)),
    can_fail=True,
)


@family.signature("arrayFold", [LAMBDA, ARRAY, several(ANY)], strict=False, can_fail=True)
def _fold(args: Arguments) -> DataType:
    """The last argument is the accumulator's first value, and the lambda's first parameter."""
    if args[0].type.plain != args.types[-1] or args[0].type.nullable != args[-1].type.nullable:
        raise Error(Code.TYPE_MISMATCH, "The lambda of arrayFold must give the accumulator's type")
    return args[-1].type


family = Family("Arrays")

family.define("hasSubstr", [ARRAY, ARRAY], lambda a: a.build(UINT8, *a.unify(a.exprs)))
family.define("arrayEnumerateDense", [ARRAY], array_of(UINT32))
family.define("arrayRotateLeft arrayRotateRight", [ARRAY, INTEGER], lambda args: args.types[0])
family.define("arrayShuffle", [ARRAY], lambda args: args.types[0], deterministic=False)
family.formula(
    "arrayJaccardIndex",
    [ARRAY, ARRAY],
    lambda a: a.call(
        "divide",
        a.call("length", a.call("arrayIntersect", *a)),
        a.call("arrayUniq", a.call("arrayConcat", *a)),
    ),
)

family = Family("Vectors")


def _sum_of(args: Arguments, term: Callable[..., Expr], *vectors: Expr) -> Expr:
    if not all(v.type.elements[0].is_number and not v.type.elements[0].nullable for v in vectors):
        raise args.illegal("the elements must be numbers")
    return each(args, "arraySum", term, *(args.cast(v, array_of(FLOAT64)) for v in vectors))


def _dot(args: Arguments, left: Expr, right: Expr) -> Expr:
    return _sum_of(args, lambda x, y: args.call("multiply", x, y), left, right)


def _measure(args: Arguments) -> Expr:
    """L1Norm, L2Distance and so on: a distance is the norm of a difference."""

    def term(*items: Expr) -> Expr:
        x = args.call("minus", *items) if len(items) == 2 else items[0]
        return args.call("abs", x) if args.name.startswith("L1") else args.call("multiply", x, x)

    result = _sum_of(args, term, *args)
    is_root = args.name.startswith("L2") and "Squared" not in args.name
    return _in_own_precision(args, args.call("sqrt", result) if is_root else result)


def _cosine(args: Arguments) -> Expr:
    squares = args.call("multiply", *(_dot(args, vector, vector) for vector in args))
    cosine = args.call("divide", _dot(args, *args), args.call("sqrt", squares))
    return _in_own_precision(args, args.call("minus", 1, cosine))


def _product(args: Arguments) -> Expr:
    products = each(args, "arrayMap", lambda x, y: args.call("multiply", x, y), *args)
    element = products.type.elements[0]
    result = args.call("arraySum", products)
    return (
        _in_own_precision(args, result)
        if element.kind is Kind.FLOAT
        else args.cast(result, element)
    )


def _in_own_precision(args: Arguments, result: Expr) -> Expr:
    is_single = all(type_.elements[0] == FLOAT32 for type_ in args.types)
    return args.cast(result, FLOAT32) if is_single else result


family.formula("L1Norm L2Norm L2SquaredNorm", [ARRAY], _measure)
family.formula("L1Distance L2Distance L2SquaredDistance", [ARRAY, ARRAY], _measure)
family.formula("cosineDistance", [ARRAY, ARRAY], _cosine)
family.formula("dotProduct", [ARRAY, ARRAY], _product, aliases=("arrayDotProduct", "scalarProduct"))
