"""Functions that apply a lambda to the elements of arrays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Expr, Lambda
from shardjoin.semantics.functions.calls import Arguments, nullable
from shardjoin.semantics.functions.family import Family, Signature
from shardjoin.semantics.functions.parameters import (
    ARRAY,
    CONDITION,
    LAMBDA,
    MAP,
    optional,
    several,
)
from shardjoin.semantics.functions.registry import lookup, unknown_function
from shardjoin.semantics.types import (
    FLOAT64,
    INT64,
    NULL,
    UINT8,
    UINT32,
    UINT64,
    DataType,
    Kind,
    array_of,
    decimal,
    key_and_value,
    storage_digits,
)

family = Family("Arrays with a lambda")

_REQUIRED = [LAMBDA, several(ARRAY)]
_OPTIONAL = [optional(LAMBDA), several(ARRAY)]


def lambda_parameter_types(
    name: str, other_args: Sequence[Expr], count: int
) -> tuple[DataType, ...]:
    """The types of the `count` parameters of a lambda that stands before `other_args`."""
    function = lookup(name)
    if function is None:
        raise unknown_function(name)
    if not any(parameter.name == LAMBDA.name for parameter in function.parameters):
        raise Error(Code.ILLEGAL_TYPE_OF_ARGUMENT, f"Function {name} takes no lambda")
    if function.parameters[-1] is MAP and [arg.type.kind for arg in other_args[-1:]] == [Kind.MAP]:
        pair = tuple(replace(t, low_cardinality=False) for t in key_and_value(other_args[-1].type))
        return (replace(other_args[-1].type.elements[0], elements=pair),) if count == 1 else pair
    if function.name == "arrayFold" and other_args:
        return other_args[-1].type, *lambda_parameter_types("arrayMap", other_args[:-1], count - 1)
    if not all(arg.type.kind in (Kind.ARRAY, Kind.OPAQUE) for arg in other_args):
        message = f"The arguments of {name} after its lambda must be arrays"
        raise Error(Code.ILLEGAL_TYPE_OF_ARGUMENT, message)
    elements = ((arg.type.elements or (arg.type,))[0] for arg in other_args)
    return tuple(replace(element, low_cardinality=False) for element in elements)


def _mapped(args: Arguments) -> DataType:
    """The type of what the lambda gives, or of the elements where there is no lambda."""
    first = args[0]
    arrays = len(args) - isinstance(first, Lambda)
    if arrays != (len(first.parameters) if isinstance(first, Lambda) else 1):
        raise args.illegal("each array needs a parameter of a lambda")
    return first.type if isinstance(first, Lambda) else first.type.elements[0]


def tested(args: Arguments) -> DataType:
    """The first array's type, where the lambda must be a condition."""
    truth = _mapped(args)
    if truth != NULL and truth.kind is not Kind.NOTHING and not CONDITION.accepts(truth):
        raise args.illegal("the lambda must give a condition")
    return args.types[isinstance(args[0], Lambda)]


def total(args: Arguments) -> DataType:
    element = _mapped(args)
    if element.nullable or not element.is_number:
        raise args.illegal("the elements must be numbers that are not Nullable")
    if element.kind is Kind.DECIMAL:
        return decimal(max(storage_digits(element), 38), element.scale)
    if element.is_wide_integer:
        return element.plain
    return {Kind.FLOAT: FLOAT64, Kind.INT: INT64}.get(element.kind, UINT64)


def _define(names: str, needs_lambda: bool, result: Signature) -> None:
    # Arrays of different sizes raise.
    parameters = _REQUIRED if needs_lambda else _OPTIONAL
    family.define(names, parameters, result, can_fail=lambda call: len(call.args) > 2)


def _checked(check: Signature, result: DataType) -> Signature:
    def signature(args: Arguments) -> DataType:
        check(args)
        return result

    return signature


def _sorted(args: Arguments) -> DataType:
    _mapped(args)
    return args.types[isinstance(args[0], Lambda)]


_define("arrayMap", True, lambda args: array_of(_mapped(args)))
_define("arrayFilter", True, tested)
_define("arrayFirst arrayLast", True, lambda args: tested(args).elements[0])
_define("arrayFirstOrNull arrayLastOrNull", True, lambda a: nullable(tested(a).elements[0]))
_define("arrayFirstIndex arrayLastIndex", True, _checked(tested, UINT32))
_define("arrayCount", False, _checked(tested, UINT64))
_define("arrayExists arrayAll", False, _checked(tested, UINT8))
_define("arraySum", False, total)
_define("arrayAvg arrayProduct", False, _checked(total, FLOAT64))
_define("arrayCumSum", False, lambda args: array_of(total(args)))
_define("arrayMin arrayMax", False, _mapped)
_define("arraySort arrayReverseSort", False, _sorted)
