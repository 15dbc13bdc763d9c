"""IP addresses and their networks."""

from __future__ import annotations

from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Call
from shardjoin.semantics.quoting import from_bytes
from shardjoin.semantics.types import Value
from shardjoin.semantics.types.addresses import MAPPED_PREFIX, ipv6_text, parse_ipv4, parse_ipv6
from shardjoin.shard.functions.registry import rowwise


def _network(address: int, bits: int, prefix: int) -> tuple[int, int]:
    """The first and the last address that share so many leading bits with one."""
    rest = (1 << bits - min(max(prefix, 0), bits)) - 1
    return address & ~rest, address | rest


@rowwise("IPv4CIDRToRange")
def _range_of_ipv4(call: Call, address: int, prefix: int) -> Value:
    return _network(address, 32, prefix)


@rowwise("IPv6CIDRToRange")
def _range_of_ipv6(call: Call, address: bytes, prefix: int) -> Value:
    return tuple(end.to_bytes(16) for end in _network(int.from_bytes(address), 128, prefix))


@rowwise("isIPv6String")
def _is_ipv6(call: Call, text: bytes) -> Value:
    return int(b":" in text and parse_ipv6(from_bytes(text)) is not None)


@rowwise("cutIPv6")
def _cut(call: Call, address: bytes, of_ipv6: int, of_ipv4: int) -> Value:
    count = of_ipv4 if address.startswith(MAPPED_PREFIX) else of_ipv6
    return ipv6_text(address[: 16 - count].ljust(16, b"\0")).encode()


def _read(text: str) -> tuple[int, int]:
    """An address of either version, and its bits."""
    if (number := parse_ipv4(text)) is not None:
        return number, 32
    if (data := parse_ipv6(text)) is None:
        raise Error(Code.CANNOT_PARSE_TEXT, f"Neither an IPv4 nor an IPv6 address: {text[:100]!r}")
    return int.from_bytes(data), 128


@rowwise("isIPAddressInRange")
def _in_range(call: Call, text: bytes, network: bytes) -> Value:
    start, _, prefix = from_bytes(network).partition("/")
    (address, bits), (base, base_bits) = _read(from_bytes(text)), _read(start)
    if not (prefix.isdecimal() and len(prefix) < 4 and int(prefix) <= base_bits):
        raise Error(Code.CANNOT_PARSE_TEXT, f"No prefix length after a slash in {network[:100]!r}")
    first, last = _network(base, base_bits, int(prefix))
    return int(bits == base_bits and first <= address <= last)
