"""Searching, replacing and splitting. Regular expressions are RE2's, as in ClickHouse."""

from __future__ import annotations

import re
from dataclasses import replace

from shardjoin.semantics.errors import Code, Error, not_implemented
from shardjoin.semantics.expr import Call, Expr, Literal
from shardjoin.semantics.functions.calls import Arguments
from shardjoin.semantics.functions.constants import literal
from shardjoin.semantics.functions.family import Family
from shardjoin.semantics.functions.parameters import (
    ARRAY,
    INTEGER,
    LABEL,
    PATTERN,
    TEXT,
    constant,
    either,
    optional,
)
from shardjoin.semantics.types import STRING, UINT8, UINT64, DataType, Kind, array_of

family = Family("Searching in strings")

_STRINGS = array_of(STRING)
_NEEDLE = replace(TEXT, name="needle")
_ANY_PATTERN = replace(TEXT, name="pattern")
_LIMIT = optional(constant(INTEGER, "limit"))


def _pattern_varies(call: Call) -> bool:
    return not all(isinstance(arg, Literal) for arg in call.args[1:])


def _matching(args: Arguments) -> Expr:
    text = args[0] if args.types[0].is_string else args.convert(args[0], STRING)
    return args.build(UINT8, text, args[1])


_MATCHING = [replace(LABEL, cast_to=None), _ANY_PATTERN]


@family.signature(
    "like notLike ilike notILike",
    [*_MATCHING, optional(constant(TEXT, "escape"))],
    can_fail=_pattern_varies,
)
def _like(args: Arguments) -> Expr:
    """LIKE … ESCAPE becomes the same pattern with backslashes."""
    if len(args) < 3 or (escape := args.text(2)) == "\\":
        return _matching(args)
    if len(escape) != 1 or not escape.isascii():
        raise Error(Code.BAD_ARGUMENTS, "The ESCAPE of LIKE must be one ASCII character")

    def rewritten(found: re.Match[str]) -> str:
        if found[1] not in (None, "%", "_", escape):
            raise Error(Code.CANNOT_PARSE_ESCAPE_SEQUENCE, f"Invalid escape {found[0]!r} in LIKE")
        meant = found[0][-1]
        return "\\" * (meant in "%_\\") + meant

    pattern = re.sub(rf"(?s){re.escape(escape)}(.?)|\\", rewritten, args.text(1))
    return _matching(replace(args, exprs=(args[0], literal(pattern))))


family.define(
    "match",
    _MATCHING,
    _matching,
    aliases=("REGEXP_MATCHES", "REGEXP_LIKE", "regexp_matches", "regexp_like"),
    can_fail=_pattern_varies,
)


@family.signature("startsWith endsWith", [either(TEXT, ARRAY), either(TEXT, ARRAY)])
def _affix(args: Arguments) -> DataType | Expr:
    if all(type_.is_string for type_ in args.types):
        return UINT8
    size = args.call("toInt64", args.call("length", args[1]))
    start = 1 if args.name == "startsWith" else args.call("negate", size)
    return args.call("equals", args.call("arraySlice", args[0], start, size), args[1])


family.define(
    "startsWithUTF8 endsWithUTF8", [TEXT, TEXT], lambda a: a.call(a.name.removesuffix("UTF8"), *a)
)

_POSITION = [LABEL, _NEEDLE, optional(replace(INTEGER, name="start"))]
family.define("position", _POSITION, UINT64, any_case=True)
family.define("positionUTF8", _POSITION, UINT64)
family.define(
    "locate",
    [_NEEDLE, *_POSITION[::2]],
    lambda a: a.call("position", a[1], a[0], *a.exprs[2:]),
    any_case=True,
)
family.define("countSubstrings", [TEXT, _NEEDLE], UINT64, any_case=True)


def ignoring_case(args: Arguments) -> Expr:
    lower = "lowerUTF8" if args.name.endswith("UTF8") else "lower"
    lowered = (args.call(lower, arg) for arg in args.exprs[:2])
    return args.call(args.name.replace("CaseInsensitive", ""), *lowered, *args.exprs[2:])


family.formula("positionCaseInsensitive", _POSITION, ignoring_case, aliases=("instr", "INSTR"))
family.formula("positionCaseInsensitiveUTF8", _POSITION, ignoring_case)
family.formula("countSubstringsCaseInsensitive", [TEXT, _NEEDLE], ignoring_case)


@family.signature(
    "multiSearchAny multiSearchAnyCaseInsensitive multiMatchAny", [TEXT, constant(ARRAY)]
)
def _any_of(args: Arguments) -> DataType:
    if args.types[1].elements[0].kind not in (Kind.STRING, Kind.NOTHING):
        raise args.illegal()
    return UINT8


family.define("hasToken", [TEXT, constant(TEXT, "token")], UINT8)
family.define("extract", [TEXT, PATTERN], STRING)
family.define(
    "regexpExtract",
    [TEXT, PATTERN, optional(constant(INTEGER, "group"))],
    STRING,
    aliases=("REGEXP_EXTRACT", "regexp_extract"),
)
family.define("extractAll", [TEXT, PATTERN], _STRINGS)
family.define("countMatches", [TEXT, PATTERN], UINT64)

family = Family("Replacing in strings")

_REPLACING = [TEXT, _ANY_PATTERN, replace(TEXT, name="replacement")]
family.define("replaceOne replaceRegexpOne", _REPLACING, STRING, can_fail=_pattern_varies)
family.define("replaceAll", _REPLACING, STRING, aliases=("replace",), any_case=True)
family.define(
    "replaceRegexpAll",
    _REPLACING,
    STRING,
    aliases=("REGEXP_REPLACE", "regexp_replace"),
    can_fail=_pattern_varies,
)

family = Family("Splitting strings")

_BY_SEPARATOR = ("splitByChar", "splitByString", "splitByRegexp")
_SEPARATOR = constant(TEXT, "separator")
family.define("splitByString splitByRegexp", [_SEPARATOR, TEXT, _LIMIT], _STRINGS)
family.define("splitByWhitespace splitByNonAlpha", [TEXT, _LIMIT], _STRINGS)
family.define("tokens", [TEXT], _STRINGS)
family.define("alphaTokens", [TEXT, _LIMIT], _STRINGS, aliases=("splitByAlpha",))


@family.signature("splitByChar", [_SEPARATOR, TEXT, _LIMIT])
def _split_by_char(args: Arguments) -> Expr:
    if len(args.text(0).encode()) != 1:
        raise Error(Code.BAD_ARGUMENTS, "The separator of splitByChar must be exactly one byte")
    return args.call("splitByString", *args)


def keeping_rest(name: str, arguments: int) -> str:
    """What a function is under splitby_max_substrings_includes_remaining_string."""
    if name in ("splitByChar", "splitByString") and arguments == 3:
        return "_splitKeepingRest"
    is_split = name.startswith("splitBy") or name == "alphaTokens"
    if is_split and arguments == (3 if name in _BY_SEPARATOR else 2):
        raise not_implemented(f"Keeping the rest of the string in {name}")
    return name


family.define("_splitKeepingRest", [_SEPARATOR, TEXT, _LIMIT], _STRINGS)
family.define(
    "arrayStringConcat", [ARRAY, optional(_SEPARATOR)], STRING, aliases=("array_to_string",)
)
