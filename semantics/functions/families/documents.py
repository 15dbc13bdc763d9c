"""The paths of the JSON type, and the Dynamic values that they hold."""

from __future__ import annotations

from shardjoin.semantics.expr import Call, Expr, Literal
from shardjoin.semantics.functions.calls import Arguments, call
from shardjoin.semantics.functions.constants import literal
from shardjoin.semantics.functions.family import Family
from shardjoin.semantics.functions.parameters import ANY, DOCUMENT, TEXT, constant, of_kind, several
from shardjoin.semantics.quoting import from_bytes, unquote
from shardjoin.semantics.type_parser import parse_type
from shardjoin.semantics.types import STRING, DataType, Kind, array_of, map_of
from shardjoin.semantics.types.documents import inner_type, paths_of
from shardjoin.semantics.types.json_nodes import DYNAMIC, INNER_JSON

family = Family("The JSON type")

_PATH = constant(TEXT, "path")
_DYNAMIC = of_kind("Dynamic", Kind.DYNAMIC)

family.define("JSONAllPaths JSONDynamicPaths", [DOCUMENT], array_of(STRING))
family.define("JSONAllPathsWithTypes JSONDynamicPathsWithTypes", [DOCUMENT], map_of(STRING, STRING))
family.define("dynamicType", [_DYNAMIC], DataType(Kind.STRING, low_cardinality=True), strict=False)
family.define("_jsonObject", [DOCUMENT, _PATH], lambda a: inner_type(a.types[0], a.text(1)))


@family.signature("_jsonPath _jsonMember", [DOCUMENT, _PATH])
def _path(args: Arguments) -> DataType:
    """`json.a`, and `json['a']`, which is also the object of the paths that start so."""
    return paths_of(args.types[0]).types.get(args.text(1), DYNAMIC)


@family.signature("dynamicElement", [_DYNAMIC, constant(TEXT, "type")], strict=False)
def _element(args: Arguments) -> Expr:
    """The values of just that type."""
    type_ = parse_type(args.text(1))
    if type_.is_list and type_.elements[0].kind is Kind.JSON:
        type_ = array_of(INNER_JSON)
    return args.build(type_.or_null(), *args)


def path_step(whole: Expr, name: str) -> Expr | None:
    """`whole.name`, where that is a step into a document, or `.^name` or `.:Type`."""
    sign = name[:1] if name.startswith(("^", ":")) else ""
    name = name.removeprefix(sign)
    name = unquote(name) if sign and name.startswith(("`", '"')) else name
    if sign == ":":
        is_dynamic = whole.type.kind is Kind.DYNAMIC
        return call("dynamicElement", whole, literal(name)) if is_dynamic else None
    if isinstance(whole, Call) and whole.name in ("_jsonPath", "_jsonObject", "_jsonMember"):
        document, path = whole.args
        assert isinstance(path, Literal) and isinstance(path.value, bytes)
        if not sign and (whole.name == "_jsonObject" or whole.type.kind is not Kind.JSON):
            return call(whole.name, document, literal(f"{from_bytes(path.value)}.{name}"))
    if whole.type.kind is Kind.JSON:
        return call("_jsonObject" if sign else "_jsonPath", whole, literal(name))
    return None


# `call` makes these: a function's name, and its arguments, of which some are Dynamic.
family.define("_forEachType", [several(ANY)], DYNAMIC, strict=False, can_fail=True)
