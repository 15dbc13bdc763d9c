"""IPv4, which is its 32-bit number, and IPv6, which is its sixteen bytes."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Callable, Sequence
from typing import Any

from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.types.base import (
    DataType,
    Descriptor,
    Kind,
    Physical,
    Value,
    ValueLayout,
    describes,
)
from shardjoin.semantics.types.names import named
from shardjoin.semantics.types.numbers import UINT32, UINT128, common_number
from shardjoin.semantics.types.strings import fixed_string

IPV6_BYTES = fixed_string(16)
_DOTTED = re.compile(r"\.".join([r"([0-9]{1,4})"] * 4))
MAPPED_PREFIX = bytes(10) + b"\xff\xff"  # how an IPv4 address starts among the IPv6 ones


def parse_ipv4(text: str) -> int | None:
    found = _DOTTED.fullmatch(text)
    octets = [int(octet) for octet in found.groups()] if found else []
    return int.from_bytes(octets) if octets and max(octets) < 256 else None


def parse_ipv6(text: str) -> bytes | None:
    """An IPv4 address is read too."""
    try:
        if ":" not in text:
            return _mapped(int(ipaddress.IPv4Address(text)))
        return None if "%" in text else ipaddress.IPv6Address(text).packed
    except ValueError:
        return None


def ipv4_text(number: int) -> str:
    return ".".join(map(str, number.to_bytes(4)))


def ipv6_text(data: bytes) -> str:
    if data.startswith(MAPPED_PREFIX):
        return f"::ffff:{ipv4_text(int.from_bytes(data[12:]))}"
    if not any(data[:12]) and any(data[12:14]):
        return f"::{ipv4_text(int.from_bytes(data[12:]))}"
    return ipaddress.IPv6Address(data).compressed


def _mapped(number: int) -> bytes:
    return MAPPED_PREFIX + number.to_bytes(4)


def _unmapped(data: bytes) -> int:
    if not data.startswith(MAPPED_PREFIX):
        raise Error(Code.CANNOT_CONVERT_TYPE, f"IPv6 {ipv6_text(data)} is no IPv4 address")
    return int.from_bytes(data[12:])


@describes(Kind.IPV4)
class _Ipv4(Descriptor):
    is_textual = is_countable = has_python_value = True
    parse_error = Code.CANNOT_PARSE_IPV4

    def layout(self, type_: DataType) -> ValueLayout:
        return ValueLayout(Physical.UNSIGNED, 32)

    def common(self, types: Sequence[DataType]) -> DataType | None:
        return common_number([UINT32 if t == IPV4 else t for t in types])

    def parse(self, text: str, type_: DataType, zone: str) -> Value:
        return parse_ipv4(text)

    def show(self, value: Value, type_: DataType, zone: str) -> str:
        assert isinstance(value, int)
        return ipv4_text(value)

    def python_value(self, value: Value, type_: DataType) -> object:
        return ipaddress.IPv4Address(value)


@describes(Kind.IPV6)
class _Ipv6(Descriptor):
    is_textual = has_python_value = True
    parse_error = Code.CANNOT_PARSE_IPV6

    def layout(self, type_: DataType) -> ValueLayout:
        return ValueLayout(Physical.BYTES, 128)

    def common(self, types: Sequence[DataType]) -> DataType | None:
        return IPV6 if set(types) <= {IPV4, IPV6, IPV6_BYTES} else None

    def parse(self, text: str, type_: DataType, zone: str) -> Value:
        return parse_ipv6(text)

    def show(self, value: Value, type_: DataType, zone: str) -> str:
        assert isinstance(value, bytes)
        return ipv6_text(value)

    def converter(self, source: DataType, target: DataType) -> Callable[[Value], Value] | None:
        return _CONVERTERS.get((source, target))

    def python_value(self, value: Value, type_: DataType) -> object:
        return ipaddress.IPv6Address(value)


IPV4 = named(DataType(Kind.IPV4, 32), "INET4")
IPV6 = named(DataType(Kind.IPV6), "INET6")
_CONVERTERS: dict[tuple[DataType, DataType], Callable[[Any], Value]] = {
    (IPV4, IPV6): _mapped,
    (IPV6, IPV4): _unmapped,
    (IPV6, UINT128): int.from_bytes,
    (UINT128, IPV6): lambda number: number.to_bytes(16),
    (IPV6_BYTES, IPV6): bytes,
    (IPV6, IPV6_BYTES): bytes,
}
