"""Bytes and numbers written for people and for other programs."""

from __future__ import annotations

import base64
import binascii
import unicodedata
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import Any
from urllib.parse import quote_from_bytes, unquote_to_bytes

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Call
from shardjoin.semantics.quoting import from_bytes, to_bytes
from shardjoin.semantics.types import STRING, UUID, Kind
from shardjoin.semantics.wording import QUANTITIES, in_units
from shardjoin.shard.functions import strings
from shardjoin.shard.functions.registry import Result, kernel, rowwise
from shardjoin.shard.functions.size_limit import check_size
from shardjoin.shard.functions.text import from_text, to_text
from shardjoin.shard.functions.vectors import map_rows

_UNITS = {
    "formatReadableSize": (1024, [" B", *(f" {prefix}iB" for prefix in "KMGTPEZY")]),
    "formatReadableDecimalSize": (1000, [" B", *(f" {prefix}B" for prefix in "KMGTPEZY")]),
    "formatReadableQuantity": (1000, QUANTITIES),
}
_COUNTED = (Kind.IPV4, Kind.DATE, Kind.DATE32, Kind.DATETIME)
_SECONDS = {
    "year": 31536000,
    "month": 2635200,
    "day": 86400,
    "hour": 3600,
    "minute": 60,
    "second": 1,
}
_MAX_PLACES = 77
_MAX_BAR = 1000


@kernel("hex bin")
def _digits(call: Call, array: pa.Array) -> Result:
    type_ = call.args[0].type
    if not (type_.is_string or type_.kind is Kind.UUID):
        array = strings.stored_bytes(array, type_)
    if type_.is_integer or type_.is_wide_integer or type_.kind in _COUNTED:
        significant = pc.ascii_rpad(strings.as_text(strings.without_padding(array)), 1, "\0")
        array = pc.binary_reverse(significant.view(strings.BYTES))
    offsets, data = strings.parts(array)
    if call.name == "hex":
        check_size(2 * len(data), "The result of hex")
        return strings.from_parts(2 * offsets, strings.hexadecimal(data, b"0123456789ABCDEF"))
    check_size(8 * len(data), "The result of bin")
    return strings.from_parts(8 * offsets, np.unpackbits(data) + np.uint8(ord("0")))


@rowwise("unhex")
def _unhex(call: Call, value: bytes) -> bytes:
    try:
        return binascii.unhexlify(b"0" * (len(value) % 2) + value)
    except binascii.Error:
        raise Error(Code.INCORRECT_DATA, f"{value[:100]!r} is not hexadecimal") from None


@rowwise("base64Encode")
def _to_base64(call: Call, value: bytes) -> bytes:
    return base64.b64encode(value)


@rowwise("base64Decode tryBase64Decode")
def _from_base64(call: Call, value: bytes) -> bytes:
    try:
        return base64.b64decode(value, validate=True)
    except binascii.Error:
        if call.name == "tryBase64Decode":
            return b""
        raise Error(Code.INCORRECT_DATA, f"{value[:100]!r} is not Base64") from None


@rowwise("encodeURLComponent")
def _encode_url(call: Call, value: bytes) -> bytes:
    return quote_from_bytes(value, safe="").encode()


@rowwise("decodeURLComponent")
def _decode_url(call: Call, value: bytes) -> bytes:
    return unquote_to_bytes(value)


@rowwise(" ".join(_UNITS))
def _readable(call: Call, value: float) -> bytes:
    return in_units(value, *_UNITS[call.name]).encode()


@rowwise("formatReadableTimeDelta")
def _time_delta(call: Call, seconds: float, largest: bytes = b"") -> bytes:
    units, unit = list(_SECONDS), largest.decode(errors="replace").removesuffix("s") or "year"
    if unit not in _SECONDS:
        raise Error(Code.BAD_ARGUMENTS, f"formatReadableTimeDelta has no unit {unit!r}")
    if not np.isfinite(seconds):
        return str(seconds).encode()
    rest, parts = int(abs(seconds)), []
    for name in units[units.index(unit) :]:
        count, rest = divmod(rest, _SECONDS[name])
        parts += [f"{count} {name}{'s' * (count > 1)}"] * (count > 0)
    *leading, last = parts or ["0 seconds"]
    text = f"{', '.join(leading)} and {last}" if leading else last
    return ("-" * (seconds < 0) + text).encode()


@kernel("normalizeUTF8NFC normalizeUTF8NFD normalizeUTF8NFKC normalizeUTF8NFKD")
def _normalize(call: Call, array: pa.Array) -> Result:
    def normal(value: bytes) -> bytes:
        return to_bytes(unicodedata.normalize(form, from_bytes(value)))

    form: Any = call.name.removeprefix("normalizeUTF8")
    return array if strings.is_ascii(array) else map_rows(normal, [array], STRING)


@rowwise("toDecimalString")
def _decimal_string(call: Call, value: float, places: int) -> bytes:
    if not 0 <= places <= _MAX_PLACES:
        raise Error(Code.BAD_ARGUMENTS, f"toDecimalString writes 0 to {_MAX_PLACES} places")
    context = Context(400, ROUND_HALF_UP)
    number = Decimal(value).scaleb(-call.args[0].type.scale, context)
    if not number.is_finite():
        raise Error(Code.BAD_ARGUMENTS, f"toDecimalString cannot write {value}")
    return f"{number.quantize(Decimal(1).scaleb(-places), context=context):f}".encode()


@kernel("UUIDStringToNum")
def _uuid_bytes(call: Call, array: pa.Array) -> Result:
    return from_text(array, UUID, call.zone)


@kernel("UUIDNumToString")
def _uuid_text(call: Call, array: pa.Array) -> Result:
    return to_text(array, UUID, call.zone)


@rowwise("bar")
def _bar(call: Call, value: float, low: float, high: float, width: float = 80) -> bytes:
    if not 1 <= width <= _MAX_BAR:
        raise Error(Code.ARGUMENT_OUT_OF_BOUND, f"The width of a bar must be from 1 to {_MAX_BAR}")
    share = 0 if not value > low else 1 if value >= high else (value - low) / (high - low)
    blocks, eighths = divmod(int(np.nan_to_num(share * width) * 8), 8)
    return ("█" * blocks + " ▏▎▍▌▋▊▉"[eighths].strip()).encode()
