"""Strings are bytes; the functions that count characters end in UTF8."""

from __future__ import annotations

from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Expr
from shardjoin.semantics.functions.calls import Arguments
from shardjoin.semantics.functions.constants import literal
from shardjoin.semantics.functions.family import Family
from shardjoin.semantics.functions.parameters import (
    ANY,
    ARRAY,
    DOCUMENT,
    INTEGER,
    LABEL,
    MAP,
    MOMENT,
    NATIVE,
    NUMBER,
    REAL,
    TEXT,
    any_number_of,
    constant,
    either,
    of_kind,
    optional,
    several,
)
from shardjoin.semantics.types import INT32, STRING, UINT8, UINT64, DataType, Kind

family = Family("Strings")

_SEQUENCE = either(TEXT, ARRAY)
_NORMAL_FORMS = ("NFC", "NFD", "NFKC", "NFKD")
_IDENTIFIER = of_kind("UUID or address", Kind.UUID, Kind.IPV4, Kind.IPV6)


def _empty(args: Arguments) -> DataType | Expr:
    is_document = args.types[0].kind is Kind.JSON
    return args.call(args.name, args.call("JSONAllPaths", *args)) if is_document else UINT8


def _same_type(args: Arguments) -> DataType:
    return args.types[0]


family.define(
    "length",
    [either(_SEQUENCE, MAP)],
    UINT64,
    aliases=("OCTET_LENGTH", "CARDINALITY"),
    any_case=True,
)
family.define(
    "lengthUTF8", [TEXT], UINT64, aliases=("CHAR_LENGTH", "CHARACTER_LENGTH"), any_case=True
)
family.define("empty notEmpty", [either(_SEQUENCE, MAP, DOCUMENT, _IDENTIFIER)], _empty)
family.define("lower", [TEXT], _same_type, aliases=("lcase",), any_case=True)
family.define("upper", [TEXT], _same_type, aliases=("ucase",), any_case=True)
family.define("lowerUTF8 upperUTF8 reverseUTF8 toValidUTF8", [TEXT], STRING)
family.define("initcap", [TEXT], _same_type, any_case=True)
family.define("isValidUTF8", [TEXT], UINT8)
family.define("ascii", [TEXT], INT32, any_case=True)
family.define("char", [several(NATIVE)], STRING, any_case=True)


@family.signature("reverse", [_SEQUENCE], any_case=True)
def _reverse(args: Arguments) -> DataType | Expr:
    return args.types[0] if args.types[0].is_string else args.call("arrayReverse", *args)


def _as_text(args: Arguments, expr: Expr) -> Expr:
    return expr if expr.type.is_string else args.convert(expr, STRING)


@family.signature("concat", [any_number_of(ANY)], any_case=True)
def _concat(args: Arguments) -> Expr:
    kinds = {type_.kind for type_ in args.types}
    if len(args) > 1 and kinds in ({Kind.ARRAY}, {Kind.TUPLE}, {Kind.MAP}):
        return args.call(f"{kinds.pop().value.lower()}Concat", *args)
    if len(args) < 2:
        return args.convert(args[0], STRING) if len(args) else literal("")
    return args.build(STRING, *(_as_text(args, arg) for arg in args))


@family.signature(
    "concatWithSeparator",
    [constant(TEXT, "separator"), any_number_of(ANY)],
    aliases=("concat_ws", "CONCAT_WS"),
)
def _concat_with_separator(args: Arguments) -> Expr:
    pieces = [piece for arg in args.exprs[1:] for piece in (args[0], arg)]
    return args.call("concat", *pieces[1:])


def _format(args: Arguments) -> Expr:
    from string import Formatter

    pieces: list[Expr] = []
    automatic = iter(range(len(args)))
    try:
        for text, field, style, conversion in Formatter().parse(args.text(0)):
            if style or conversion or (field and not field.isdecimal()):
                raise ValueError
            pieces.append(literal(text))
            if field is not None:
                pieces.append(args[1 + (int(field) if field else next(automatic))])
    except (ValueError, IndexError):
        message = "The pattern of format must have {} or {N} for arguments that are given"
        raise Error(Code.BAD_ARGUMENTS, message) from None
    return args.call("concat", *pieces)


family.formula("format", [constant(TEXT, "pattern"), several(ANY)], _format)

_SLICE = [either(TEXT, LABEL), INTEGER, optional(INTEGER)]


def _substring(args: Arguments) -> Expr:
    return args.build(STRING, _as_text(args, args[0]), *args.exprs[1:])


family.define(
    "substring", _SLICE, _substring, aliases=("substr", "mid", "byteSlice"), any_case=True
)
family.define("substringUTF8", _SLICE, _substring)
family.define("left right", [TEXT, INTEGER], STRING, any_case=True)
family.define("leftUTF8 rightUTF8", [TEXT, INTEGER], STRING)
family.define(
    "substringIndex",
    [TEXT, constant(TEXT, "delimiter"), INTEGER],
    STRING,
    aliases=("SUBSTRING_INDEX", "substring_index"),
    can_fail=True,
)

_PADDING = [TEXT, INTEGER, optional(constant(TEXT, "padding"))]
family.define("leftPad", _PADDING, STRING, aliases=("lpad",), any_case=True, can_fail=True)
family.define("rightPad", _PADDING, STRING, aliases=("rpad",), any_case=True, can_fail=True)
family.define("leftPadUTF8 rightPadUTF8", _PADDING, STRING, can_fail=True)

_TRIMMING = [TEXT, optional(constant(TEXT, "characters"))]
family.define("trimBoth", _TRIMMING, STRING, aliases=("trim",), any_case=True)
family.define("trimLeft", _TRIMMING, STRING, aliases=("ltrim",), any_case=True)
family.define("trimRight", _TRIMMING, STRING, aliases=("rtrim",), any_case=True)

family.define("repeat", [TEXT, INTEGER], STRING, any_case=True, can_fail=True)
family.define("space", [INTEGER], lambda args: args.call("repeat", " ", *args), any_case=True)
family.define("translate", [TEXT, constant(TEXT), constant(TEXT)], STRING)
family.define("editDistance", [TEXT, TEXT], UINT64, aliases=("levenshteinDistance",), can_fail=True)
family.formula(
    "appendTrailingCharIfAbsent",
    [TEXT, constant(TEXT, "character")],
    lambda a: a.call(
        "if",
        a.call("or", a.call("empty", a[0]), a.call("endsWith", *a)),
        a[0],
        a.call("concat", *a),
    ),
)

family.define(" ".join(f"normalizeUTF8{form}" for form in _NORMAL_FORMS), [TEXT], STRING)
family.formula("firstLine", [TEXT], lambda args: args.call("extract", *args, r"^[^\r\n]*"))
family.formula("basename", [TEXT], lambda args: args.call("extract", *args, r"[^/\\]*$"))
family.formula(
    "regexpQuoteMeta",
    [TEXT],
    lambda a: a.call("replaceRegexpAll", *a, r"[\x00\\|()^$.\[\]?*+{:-]", r"\\\0"),
)

family = Family("Encoding")

family.formula(
    "base64URLEncode",
    [TEXT],
    lambda a: a.call("trimRight", a.call("translate", a.call("base64Encode", *a), "+/", "-_"), "="),
)
family.define(
    "formatReadableTimeDelta", [REAL, optional(constant(TEXT, "unit"))], STRING, can_fail=True
)
family.define("bar", [REAL, REAL, REAL, optional(constant(REAL, "width"))], STRING, can_fail=True)
family.define("hex bin", [either(TEXT, NUMBER, MOMENT, _IDENTIFIER)], STRING, any_case=True)
family.define("unhex", [TEXT], STRING, any_case=True, can_fail=True)
family.define("base64Encode", [TEXT], STRING, aliases=("TO_BASE64", "to_base64"))
family.define("base64Decode", [TEXT], STRING, aliases=("FROM_BASE64", "from_base64"), can_fail=True)
family.define("tryBase64Decode encodeURLComponent decodeURLComponent", [TEXT], STRING)
family.define("formatReadableSize formatReadableDecimalSize formatReadableQuantity", [REAL], STRING)
family.define(
    "toDecimalString", [NUMBER, constant(INTEGER, "scale")], STRING, any_case=True, can_fail=True
)
family.define("UUIDStringToNum", [TEXT], DataType(Kind.FIXED_STRING, length=16), can_fail=True)


@family.signature("UUIDNumToString", [of_kind("FixedString(16)", Kind.FIXED_STRING)])
def _uuid_to_string(args: Arguments) -> DataType:
    if args.types[0].length != 16:
        raise args.illegal()
    return STRING
