"""The parts of URLs, as regular expressions."""

from __future__ import annotations

from collections.abc import Callable

from shardjoin.semantics.expr import Expr
from shardjoin.semantics.functions.calls import Arguments
from shardjoin.semantics.functions.constants import literal
from shardjoin.semantics.functions.family import Family
from shardjoin.semantics.functions.parameters import INTEGER, TEXT, constant, optional
from shardjoin.semantics.types import UINT16

family = Family("URLs")

_SCHEME = r"[a-zA-Z][a-zA-Z0-9+.-]*"
_HOST = rf"^(?:(?:{_SCHEME}:)?//)?(?:[^/?#@]*@)?"
_URL_PARTS = {
    "protocol": rf"^({_SCHEME}):",
    "domain": _HOST + r"([^/?#:@\s]*\.[^/?#:@\s.]+)(?:[/?#:]|$)",
    "domainWithoutWWW": _HOST + r"(?:www\.)?([^/?#:@\s]*\.[^/?#:@\s.]+)(?:[/?#:]|$)",
    "topLevelDomain": _HOST + r"[^/?#:@\s]*\.([^/?#:@\s.0-9][^/?#:@\s.]*)(?:[/?#:]|$)",
    "path": r"^[^/]*(?://[^/]*)?(/(?:[^/?#][^?#]*)?)(?:[?#]|$)",
    "pathFull": r"^[^/]*(?://[^/]*)?(/(?:[^/].*)?)$",
    "queryString": r"\?([^#]*)",
    "fragment": r"#(.*)",
    "queryStringAndFragment": r"^[^?#]*\??(.*)",
    "netloc": rf"^(?:(?:{_SCHEME}:)?//)?([^/?#]*)",
}


def _parameters(args: Arguments) -> Expr:
    """A last one with no `=` does not count."""
    rest = args.call("queryStringAndFragment", *args)
    return args.call("replaceRegexpOne", rest, "(^|[&#])[^&#=]*$", "")


def _extracting(pattern: str) -> Callable[[Arguments], Expr]:
    return lambda args: args.call("extract", args[0], pattern)


for _name, _pattern in _URL_PARTS.items():
    family.formula(_name, [TEXT], _extracting(_pattern))
family.formula("cutQueryString", [TEXT], lambda a: a.call("replaceRegexpOne", *a, r"\?[^#]*", ""))
family.formula("cutFragment", [TEXT], lambda a: a.call("replaceRegexpOne", *a, "#.*", ""))
family.formula(
    "extractURLParameter",
    [TEXT, constant(TEXT, "name")],
    lambda a: a.call("extract", a[0], rf"[?#](?:.*?[?#&])??\Q{a.text(1)}\E=([^&#]*)"),
)
family.formula(
    "cutQueryStringAndFragment", [TEXT], lambda a: a.call("replaceRegexpOne", *a, "[?#].*", "")
)
family.formula(
    "cutWWW", [TEXT], lambda a: a.call("replaceRegexpOne", *a, rf"({_HOST})www\.", r"\1")
)
family.formula(
    "extractURLParameters",
    [TEXT],
    lambda a: a.call("extractAll", _parameters(a), "[^&#]+"),
)
family.formula(
    "extractURLParameterNames",
    [TEXT],
    lambda a: a.call("extractAll", _parameters(a), "([^&#=]+)[^&#]*"),
)


def _port(args: Arguments) -> Expr:
    digits = args.call("extract", args[0], _HOST + r"[^/?#:@\s]*\.[^/?#:@\s.]+:(\d+)(?:[/?#]|$)")
    default = args.cast(args[1] if len(args) > 1 else literal(0), UINT16)
    return args.call("ifNull", args.call("toUInt16OrNull", digits), default)


family.formula("port", [TEXT, optional(constant(INTEGER, "default"))], _port)
