"""IP addresses. toIPv4, toIPv6 and their variants are casts."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from shardjoin.semantics.expr import Expr
from shardjoin.semantics.functions.calls import Arguments
from shardjoin.semantics.functions.family import Family
from shardjoin.semantics.functions.parameters import INTEGER, TEXT, Parameter, constant
from shardjoin.semantics.types import STRING, UINT8, UINT32, DataType, Kind, tuple_of
from shardjoin.semantics.types.addresses import IPV4, IPV6, IPV6_BYTES

family = Family("IP addresses")

_V4 = Parameter("IPv4", lambda type_: type_.kind in (Kind.IPV4, Kind.UINT), IPV4)
_V6 = Parameter("IPv6", lambda type_: type_.plain in (IPV6, IPV6_BYTES), IPV6)


def _text(args: Arguments) -> Expr:
    return args.convert(args[0], STRING)


family.define("IPv4NumToString", [_V4], _text, aliases=("INET_NTOA",), any_case=True)
family.define("IPv6NumToString", [_V6], _text, aliases=("INET6_NTOA",), any_case=True)
family.define(
    "IPv4NumToStringClassC",
    [_V4],
    lambda args: args.call("replaceRegexpOne", _text(args), r"\d+$", "xxx"),
)


@family.signature("IPv4ToIPv6", [replace(_V4, cast_to=None)])
def _to_ipv6(args: Arguments) -> Expr:
    address = args.convert(args.convert(args[0], IPV4), IPV6)
    return address if args.types[0] == IPV4 else args.convert(address, IPV6_BYTES)


def _number(cast: str, stored: DataType) -> Callable[[Arguments], Expr]:
    def read(args: Arguments) -> Expr:
        # Unlike a cast, these take no zero in front of a number of an IPv4 address.
        text = args.call(
            "replaceRegexpOne", args.convert(args[0], STRING), r"^((\d+\.)*0\d+(\.|$))", r"\1?"
        )
        return args.convert(args.call(cast, text), stored)

    return read


for _name, _stored, _alias in (("IPv4", UINT32, "INET_ATON"), ("IPv6", IPV6_BYTES, "INET6_ATON")):
    _read = f"{_name}StringToNum"
    family.formula(_read, [TEXT], _number(f"to{_name}", _stored), aliases=(_alias,), any_case=True)
    family.formula(f"{_read}OrNull", [TEXT], _number(f"to{_name}OrNull", _stored))
    family.formula(f"{_read}OrDefault", [TEXT], _number(f"to{_name}OrZero", _stored))

family.formula(
    "isIPv4String", [TEXT], lambda a: a.call("isNotNull", a.call("IPv4StringToNumOrNull", *a))
)
family.define("isIPv6String", [TEXT], UINT8)
family.define("IPv4CIDRToRange", [_V4, INTEGER], tuple_of(IPV4, IPV4))
family.define("IPv6CIDRToRange", [_V6, INTEGER], tuple_of(IPV6, IPV6))


@family.signature("cutIPv6", [_V6, constant(INTEGER, "bytes"), constant(INTEGER, "bytes")])
def _cut(args: Arguments) -> DataType:
    if not all(0 <= args.integer(index) <= 16 for index in (1, 2)):
        raise args.illegal("an address has sixteen bytes")
    return STRING


_ADDRESS = Parameter("address", lambda t: t.is_string or t.kind in (Kind.IPV4, Kind.IPV6), STRING)
family.define("isIPAddressInRange", [_ADDRESS, TEXT], UINT8, can_fail=True)
