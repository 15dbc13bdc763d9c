"""Values in JSON text. A path of arguments is keys, and positions from 1 or from -1."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from shardjoin.semantics.errors import not_implemented
from shardjoin.semantics.expr import Call, Expr, Literal
from shardjoin.semantics.functions.calls import Arguments
from shardjoin.semantics.functions.family import Family
from shardjoin.semantics.functions.json_path import parse_path
from shardjoin.semantics.functions.parameters import (
    ANY,
    DOCUMENT,
    INTEGER,
    TEXT,
    any_number_of,
    constant,
    either,
    several,
)
from shardjoin.semantics.type_parser import parse_type
from shardjoin.semantics.types import (
    FLOAT64,
    INT64,
    STRING,
    UINT8,
    UINT64,
    DataType,
    Kind,
    array_of,
    key_and_value,
    tuple_of,
)

family = Family("JSON")

_JSON = replace(either(TEXT, DOCUMENT), cast_to=STRING)
_STEP = either(TEXT, INTEGER)
_PATH = [_JSON, any_number_of(_STEP)]
_KINDS = parse_type(
    "Enum8('Null' = 0, 'String' = 34, 'Array' = 91, 'Bool' = 98, 'Double' = 100, 'Int64' = 105, "
    "'UInt64' = 117, 'Object' = 123)"
)
SIMPLE_READERS = {
    "Has": UINT8,
    "ExtractBool": UINT8,
    "ExtractInt": INT64,
    "ExtractUInt": UINT64,
    "ExtractFloat": FLOAT64,
    "ExtractString": STRING,
    "ExtractRaw": STRING,
}

_define = partial(family.define, keeps_low_cardinality=False)
_define("isValidJSON", [TEXT], UINT8)
_define("JSONHas JSONExtractBool", _PATH, UINT8)
_define("JSONLength JSONExtractUInt", _PATH, UINT64)
_define("JSONExtractInt", _PATH, INT64)
_define("JSONExtractFloat", _PATH, FLOAT64)
_define("JSONType", _PATH, _KINDS)
_define("JSONExtractString JSONExtractRaw JSONKey", _PATH, STRING)
_define("JSONExtractKeys JSONExtractArrayRaw", _PATH, array_of(STRING))
_define("JSONExtractKeysAndValuesRaw", _PATH, array_of(tuple_of(STRING, STRING)))
family.define("JSONArrayLength", [TEXT], UINT64.or_null(), aliases=("JSON_ARRAY_LENGTH",))
family.define("toJSONString", [ANY], STRING)
# The two functions below, once their last argument has become the type of the call.
_define("_jsonValue _jsonEntries", _PATH, STRING)


@family.signature("JSONExtract JSONExtractKeysAndValues", [_JSON, several(_STEP)])
def _typed(args: Arguments) -> Expr:
    type_, inputs = parse_type(args.text(len(args) - 1)), args.exprs[:-1]
    _check_readable(args, type_)
    if args.name == "JSONExtractKeysAndValues":
        return Call("_jsonEntries", inputs, array_of(tuple_of(STRING, type_)), args.zone)
    value = Call("_jsonValue", inputs, type_, args.zone)
    if type_.nullable or type_.elements or not any(arg.type.nullable for arg in inputs):
        return value
    is_null = args.call("or", 0, *(args.call("isNull", arg) for arg in inputs))
    return args.cast(args.call("if", is_null, None, value), type_.or_null())


def _check_readable(args: Arguments, type_: DataType) -> None:
    if type_.is_opaque or type_.kind is Kind.AGGREGATE_FUNCTION:
        raise not_implemented(f"Type {type_} in {args.name}")
    if type_.kind is Kind.MAP and key_and_value(type_)[0].kind is not Kind.STRING:
        raise args.illegal("the keys of a Map must be String")
    for element in type_.elements:
        _check_readable(args, element)


@family.signature("JSON_EXISTS JSON_VALUE JSON_QUERY", [_JSON, constant(TEXT, "path")])
def _query(args: Arguments) -> DataType:
    if isinstance(args[1], Literal):
        parse_path(args.text(1))
    return UINT8 if args.name == "JSON_EXISTS" else STRING


for _name, _type in SIMPLE_READERS.items():
    family.define(
        f"simpleJSON{_name}", [TEXT, constant(TEXT, "name")], _type, aliases=(f"visitParam{_name}",)
    )
