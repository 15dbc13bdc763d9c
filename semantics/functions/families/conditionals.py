"""Logic, conditionals and NULL."""

from __future__ import annotations

from dataclasses import replace

from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Call, Column, Expr, Lambda, Literal
from shardjoin.semantics.functions.calls import Arguments, common_type_of
from shardjoin.semantics.functions.family import Family
from shardjoin.semantics.functions.parameters import ANY, CONDITION, LAMBDA, any_number_of, several
from shardjoin.semantics.types import BOOL, NULL, UINT8, DataType

family = Family("Logic and NULL")


def _truth(args: Arguments) -> DataType:
    return BOOL if BOOL in args.types else UINT8


@family.signature(
    "and or", [CONDITION, several(CONDITION)], strict=False, keeps_low_cardinality=False
)
def _connective(args: Arguments) -> Expr:
    has_bool = any(arg.type.plain == BOOL and not arg.type.nullable for arg in args)
    result = BOOL if has_bool else UINT8
    result = result.or_null() if any(arg.type.nullable for arg in args) else result
    # A chain of a thousand ORs is one call, not a tree a thousand deep.
    parts = (a.args if isinstance(a, Call) and a.name == args.name else (a,) for a in args)
    return Call(args.name, tuple(arg for part in parts for arg in part), result)


family.define("not", [CONDITION], _truth, any_case=True)
family.define("xor", [CONDITION, several(CONDITION)], _truth)


def _choose(args: Arguments) -> Expr:
    if len(args) % 2 == 0:
        message = "Function multiIf takes pairs of a condition and a result, then a default"
        raise Error(Code.NUMBER_OF_ARGUMENTS_DOESNT_MATCH, message)
    if not all(arg.type == NULL or CONDITION.accepts(arg.type) for arg in args.exprs[:-1:2]):
        raise args.illegal("a condition must be a number")
    type_ = replace(common_type_of([*args.exprs[1::2], args[-1]]), low_cardinality=False)
    last = len(args) - 1
    exprs = (_branch(args, a, type_) if i % 2 or i == last else a for i, a in enumerate(args))
    return args.build(type_, *exprs)


def _branch(args: Arguments, expr: Expr, type_: DataType) -> Expr:
    keeps_zeros = expr.type.length and not type_.length  # which a cast to String would drop
    return args.cast(args.call("concat", expr, "") if keeps_zeros else expr, type_)


family.define(
    "if", [CONDITION, ANY, ANY], _choose, any_case=True, strict=False, keeps_low_cardinality=False
)
family.define(
    "multiIf",
    [CONDITION, ANY, several(ANY)],
    _choose,
    aliases=("caseWithoutExpression",),
    strict=False,
    keeps_low_cardinality=False,
)


@family.signature("caseWithExpression", [ANY, ANY, ANY, several(ANY)], strict=False)
def _case(args: Arguments) -> Expr:
    subject, *rest = args
    if subject.children:  # it is evaluated once, however many values it is compared with
        name = Column("λcase", subject.type)
        body = args.call(args.name, name, *rest)
        return Call("_let", (Lambda((name,), body, body.type), subject), body.type)
    for i in range(0, len(rest) - 1, 2):
        rest[i] = args.call("equals", subject, rest[i])
    return args.call("multiIf", *rest)


family.define("_let", [LAMBDA, ANY], lambda args: args[0].type, strict=False)
family.define(
    "isNull isNotNull", [ANY], UINT8, any_case=True, strict=False, keeps_low_cardinality=False
)
family.formula(
    "isZeroOrNull",
    [CONDITION],
    lambda a: a.call("equals", a.call("ifNull", a[0], 0), 0),
    strict=False,
    keeps_low_cardinality=False,
)
family.define("toNullable", [ANY], lambda a: a.cast(a[0], a[0].type.or_null()), strict=False)


@family.signature("assumeNotNull", [ANY], strict=False)
def _assume_not_null(args: Arguments) -> DataType | Expr:
    if args[0].type == NULL:
        raise args.illegal()
    return args.types[0] if args[0].type.nullable else args[0]


@family.signature("coalesce", [any_number_of(ANY)], any_case=True, strict=False)
def _coalesce(args: Arguments) -> Expr:
    known = [arg for arg in args if arg.type != NULL]
    certain = next((i for i, arg in enumerate(known) if not arg.type.nullable), len(known))
    candidates = known[: certain + 1]
    if len(candidates) < 2:
        return candidates[0] if candidates else Literal(None, NULL)
    plain = [c if isinstance(c, Literal) else Literal(None, c.type.plain) for c in candidates]
    type_ = common_type_of(plain).plain
    result = type_.or_null() if candidates[-1].type.nullable else type_
    return args.build(result, *(args.convert(arg, type_) for arg in candidates))


@family.signature("ifNull", [ANY, ANY], aliases=("nvl",), any_case=True, strict=False)
def _if_null(args: Arguments) -> Expr:
    return _coalesce(args)


def _null_if(args: Arguments) -> Expr:
    if not args.types[0].descriptor.can_be_nullable:
        raise args.illegal()
    return args.call("if", args.call("equals", *args), None, args[0])


family.formula("nullIf", [ANY, ANY], _null_if, any_case=True, strict=False)
