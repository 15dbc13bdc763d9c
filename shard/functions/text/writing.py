"""Values as text."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.semantics.quoting import ESCAPES, to_bytes
from shardjoin.semantics.types import STRING, DataType, Kind, key_and_value
from shardjoin.semantics.types.numbers import float_text
from shardjoin.shard.batch import WIDE_DECIMAL
from shardjoin.shard.functions import exact, strings, vectors
from shardjoin.shard.functions.calendar import local_seconds
from shardjoin.shard.functions.dynamic import spelled_by_type
from shardjoin.shard.functions.lists import Lists
from shardjoin.shard.functions.size_limit import check_size
from shardjoin.shard.functions.strings import BYTES, as_text, digits, join
from shardjoin.shard.functions.vectors import Vector, indices, numbers

PADDED = "padded"  # the label of a Decimal that is written with all the digits of its scale


def to_text(array: pa.Array, type_: DataType, zone: str) -> pa.Array:
    """Unescaped, as toString gives it, but a FixedString keeps its zeros. NULL stays NULL."""
    if type_.is_string or type_.kind is Kind.AGGREGATE_FUNCTION:
        return array
    if array.null_count == len(array):
        return pa.nulls(len(array), BYTES)
    if type_.kind is Kind.DYNAMIC:
        return spelled_by_type(array, to_text, zone)
    text = _write(vectors.fill_nulls(array, type_.plain), type_, zone)
    return vectors.with_validity(text, vectors.validity(array)) if array.null_count else text


def is_textual(type_: DataType) -> bool:
    """Whether its values go in quotes, in SQL and in JSON."""
    return type_.descriptor.is_textual


def to_quoted_text(array: pa.Array, type_: DataType, zone: str) -> pa.Array:
    """As a value is written inside an array, or in SQL."""
    if type_.kind is Kind.DYNAMIC:
        return spelled_by_type(array, to_quoted_text, zone)
    text = to_text(array, type_, zone)
    if type_.descriptor.is_escaped:
        text = _escaped(text)
    if is_textual(type_):
        text = join(b"'", text, b"'")
    return pc.fill_null(text, b"NULL") if text.null_count else text


def _escaped(text: pa.Array) -> pa.Array:
    data = strings.parts(text)[1]
    counts = {character: np.count_nonzero(data == ord(character)) for character in ESCAPES}
    # Escapes double with each array or tuple around a string, so they are stopped early.
    check_size(len(data) + 32 * int(sum(counts.values())), "Escaping text")
    for character in filter(counts.get, ESCAPES):
        text = pc.replace_substring(text, character, ESCAPES[character])
    return text


def _write(array: pa.Array, type_: DataType, zone: str) -> pa.Array:
    """The common types in bulk, and any other as its descriptor shows it."""
    match type_.kind:
        case Kind.INT | Kind.UINT | Kind.INTERVAL:
            return digits(array)
        case Kind.FLOAT:
            return _floats(array)
        case Kind.DECIMAL if type_.precision <= 38:
            return _decimals(numbers(array), type_) if type_.scale else digits(array)
        case Kind.DECIMAL if type_.label == PADDED and type_.scale:
            return _padded(_write(array, replace(type_, label=""), zone), type_.scale)
        case Kind.BOOL:
            return pa.array([b"false", b"true"], BYTES).take(indices(numbers(array) != 0))
        case Kind.ENUM:
            names, codes = zip(*type_.members, strict=True)
            places = np.searchsorted(codes[:-1], numbers(array))
            return pa.array([to_bytes(n) for n in names], BYTES).take(places)
        case Kind.UUID:
            text = strings.hexadecimal(strings.parts(array)[1], b"0123456789abcdef")
            return strings.from_matrix(np.insert(text.reshape(-1, 32), [8, 12, 16, 20], 45, axis=1))
        case Kind.IPV4:
            octets = (digits(indices(numbers(array) >> shift & 255)) for shift in (24, 16, 8, 0))
            return join(*[piece for octet in octets for piece in (b".", octet)][1:])
        case Kind.DATE | Kind.DATE32:
            return digits(vectors.from_numbers(numbers(array), pa.int32()).view(pa.date32()))
        case Kind.DATETIME | Kind.DATETIME64:
            return _times(numbers(array), type_, zone)
        case Kind.ARRAY:
            lists = Lists.of(array)
            items = lists.holding(to_quoted_text(lists.elements, type_.elements[0], zone))
            return join(b"[", pc.binary_join(items, pa.scalar(b",", BYTES)), b"]")
        case Kind.MAP:
            lists = Lists.of(array)
            pair = zip(lists.elements.flatten(), key_and_value(type_), strict=True)
            keys, values = (to_quoted_text(part, own, zone) for part, own in pair)
            items = lists.holding(join(keys, b":", values))
            return join(b"{", pc.binary_join(items, pa.scalar(b",", BYTES)), b"}")
        case Kind.TUPLE:
            fields = (to_quoted_text(array.field(i), e, zone) for i, e in enumerate(type_.elements))
            pieces = [piece for field in fields for piece in (b",", field)]
            return vectors.broadcast(join(b"(", *pieces[1:], b")"), len(array))
    show = type_.descriptor.show
    return vectors.map_rows(lambda value: to_bytes(show(value, type_, zone)), [array], STRING)


def _floats(array: pa.Array) -> pa.Array:
    """Arrow finds the shortest digits, but turns to exponents at 1e10, and ClickHouse at 1e21."""
    text, size = digits(array), np.abs(numbers(array))
    large = (size >= 1e10) & np.isfinite(size)
    if not large.any():
        return text
    bits = vectors.to_bits(large)
    written = [float_text(item.decode()) for item in text.filter(bits).to_pylist()]
    return pc.replace_with_mask(text, bits, pa.array(written, BYTES))


def _decimals(values: Vector, type_: DataType) -> pa.Array:
    scale = type_.scale
    (size,) = exact.holding(max(exact.magnitude(values), 10**scale), values)
    arrow_type = WIDE_DECIMAL if size.dtype == object else pa.int64()
    whole = digits(vectors.from_numbers(abs(size) // 10**scale, arrow_type))
    fraction = digits(vectors.from_numbers(abs(size) % 10**scale, arrow_type), scale)
    sign = pa.array([b"", b"-"], BYTES).take(indices(np.asarray(values < 0, bool)))
    text = join(sign, whole, b".", fraction)
    if type_.label == PADDED:
        return text
    return pc.ascii_rtrim(pc.ascii_rtrim(as_text(text), "0"), ".").view(BYTES)


def _padded(text: pa.Array, scale: int) -> pa.Array:
    parts = (number.partition(b".") for number in text.to_pylist())
    return pa.array(
        [b"%s.%s" % (whole, rest.ljust(scale, b"0")) for whole, _, rest in parts], BYTES
    )


def _times(values: Vector, type_: DataType, zone: str) -> pa.Array:
    text = digits(indices(local_seconds(values, type_, zone)).view(pa.timestamp("s")))
    if not type_.scale:
        return text
    return join(text, b".", digits(indices(values % 10**type_.scale), type_.scale))
