"""Searching for several needles, for tokens and for groups. Most are formulas over one search."""

from __future__ import annotations

from dataclasses import replace
from itertools import product

from shardjoin.semantics.expr import Expr
from shardjoin.semantics.functions.calls import Arguments
from shardjoin.semantics.functions.families.search import ignoring_case
from shardjoin.semantics.functions.families.sequences import each
from shardjoin.semantics.functions.family import Family
from shardjoin.semantics.functions.parameters import ARRAY, PATTERN, TEXT, constant, either
from shardjoin.semantics.types import STRING, UINT8, UINT64, array_of

family = Family("Searching in strings")

_NEEDLE = replace(TEXT, name="needle")
_NEEDLES = replace(ARRAY, name="needles", cast_to=array_of(STRING))
_VARIANTS = ["".join(words) for words in product(("", "CaseInsensitive"), ("", "UTF8"))]


def _positions(args: Arguments) -> Expr:
    variant = max((v for v in _VARIANTS if args.name.endswith(v)), key=len)
    return each(args, "arrayMap", lambda x: args.call(f"position{variant}", args[0], x), args[1])


def _first_position(args: Arguments) -> Expr:
    return args.call("arrayMin", each(args, "arrayFilter", lambda at: at, _positions(args)))


def _first_index(args: Arguments) -> Expr:
    return args.cast(each(args, "arrayFirstIndex", lambda at: at, _positions(args)), UINT64)


for _variant in _VARIANTS:
    family.formula(f"multiSearchAllPositions{_variant}", [TEXT, _NEEDLES], _positions)
    family.formula(f"multiSearchFirstPosition{_variant}", [TEXT, _NEEDLES], _first_position)
    family.formula(f"multiSearchFirstIndex{_variant}", [TEXT, _NEEDLES], _first_index)
family.define(
    "multiSearchAnyUTF8 multiSearchAnyCaseInsensitiveUTF8",
    [TEXT, constant(ARRAY)],
    lambda args: args.call(args.name.removesuffix("UTF8"), *args),
)


def _matching_indices(args: Arguments) -> Expr:
    numbers = args.cast(args.call("arrayEnumerate", args[1]), array_of(UINT64))
    found = each(args, "arrayFilter", lambda _, x: args.call("match", args[0], x), numbers, args[1])
    return found if args.name == "multiMatchAllIndices" else args.call("arrayElement", found, 1)


family.formula("multiMatchAllIndices multiMatchAnyIndex", [TEXT, _NEEDLES], _matching_indices)

family.define("hasSubsequence hasSubsequenceUTF8", [TEXT, _NEEDLE], UINT8)
family.formula(
    "hasSubsequenceCaseInsensitive hasSubsequenceCaseInsensitiveUTF8 startsWithCaseInsensitive "
    "startsWithCaseInsensitiveUTF8 endsWithCaseInsensitive endsWithCaseInsensitiveUTF8",
    [TEXT, _NEEDLE],
    ignoring_case,
)
family.formula("hasTokenCaseInsensitive", [TEXT, constant(TEXT, "token")], ignoring_case)


def _has_tokens(args: Arguments) -> Expr:
    held, wanted = (
        args.call("tokens", arg) if arg.type.is_string else args.cast(arg, array_of(STRING))
        for arg in args
    )
    test = "hasAll" if args.name == "hasAllTokens" else "hasAny"
    return args.call("and", args.call("notEmpty", wanted), args.call(test, held, wanted))


family.formula("hasAllTokens hasAnyTokens", [either(TEXT, ARRAY)] * 2, _has_tokens)

family.define("extractGroups", [TEXT, PATTERN], array_of(STRING))
family.define("extractAllGroupsHorizontal", [TEXT, PATTERN], array_of(array_of(STRING)))
family.define(
    "extractAllGroupsVertical",
    [TEXT, PATTERN],
    array_of(array_of(STRING)),
    aliases=("extractAllGroups",),
)
