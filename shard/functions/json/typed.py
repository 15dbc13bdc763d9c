"""JSON values as values of a type, as JSONExtract reads them."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.semantics.quoting import to_bytes
from shardjoin.semantics.types import FLOAT64, UINT8, DataType, Kind
from shardjoin.shard.batch import layout, to_array
from shardjoin.shard.functions import strings, vectors
from shardjoin.shard.functions.convert import OverflowPolicy, convert
from shardjoin.shard.functions.json.nodes import JsonNodes
from shardjoin.shard.functions.lists import Lists
from shardjoin.shard.functions.text.reading import Reading, read
from shardjoin.shard.functions.vectors import Mask

NUMBERS = b"-0123456789"


def extract(nodes: JsonNodes, type_: DataType, zone: str) -> tuple[pa.Array, Mask]:
    """The values, and which of them were read. The others are the type's default."""
    if not nodes.found.any():
        return to_array([type_.default], type_).take(np.zeros(len(nodes), np.int8)), nodes.found
    if type_.is_list:
        return _lists(nodes, type_, zone)
    if type_.kind is Kind.TUPLE:
        return _tuples(nodes, type_, zone)
    is_null = nodes.starting(b"n")
    values = _scalars(nodes.where(~is_null), type_.plain, zone)
    was_read = vectors.validity(values) | is_null & type_.nullable
    return vectors.fill_nulls(values, type_), was_read


def _lists(nodes: JsonNodes, type_: DataType, zone: str) -> tuple[pa.Array, Mask]:
    """An array none of whose elements can be read is not read either."""
    is_map, (element,) = type_.kind is Kind.MAP, type_.elements
    fits = nodes.starting(b"{" if is_map else b"[")
    offsets, keys, values = nodes.where(fits).children
    if is_map:
        entries = [keys.tokens(), extract(values, element.elements[1], zone)[0]]
        return Lists(offsets, _struct(entries, element, len(keys))).to_array(), fits
    elements, was_read = extract(values, element, zone)
    lists = Lists(offsets, elements)
    if was_read.all():
        return lists.to_array(), fits
    fits &= (strings.count_per_row(offsets, was_read) > 0) | (lists.sizes == 0)
    return lists.filter(fits[lists.rows]).to_array(), fits


def _tuples(nodes: JsonNodes, type_: DataType, zone: str) -> tuple[pa.Array, Mask]:
    """By name from an object, if the tuple has names, and else by position."""
    by_name = nodes.starting(b"{") & bool(type_.names)
    positional, fields, any_read = nodes.where(~by_name), [], np.zeros(len(nodes), np.bool_)
    for place, (name, element) in enumerate(zip(type_.element_names, type_.elements, strict=True)):
        named = nodes.where(by_name).member(pa.array([to_bytes(name)], strings.BYTES))
        starts = np.maximum(named.starts, positional.child(np.array(place + 1))[1].starts)
        field, was_read = extract(JsonNodes(nodes.data, starts), element, zone)
        fields.append(field)
        any_read |= was_read
    return _struct(fields, type_, len(nodes)), any_read


def _struct(fields: list[pa.Array], type_: DataType, rows: int) -> pa.Array:
    return pa.Array.from_buffers(layout(type_), rows, [None], children=fields)


def _scalars(nodes: JsonNodes, type_: DataType, zone: str) -> pa.Array:
    """NULL where there is no value of the type."""
    if type_.kind is Kind.STRING:
        return vectors.with_validity(nodes.text(), nodes.found)
    if type_.kind in (Kind.JSON, Kind.DYNAMIC):
        return _read(nodes.raw(), nodes.found, type_, zone)
    if type_.is_number:
        return numbers_of(nodes, type_, zone, with_booleans=type_.kind is not Kind.DECIMAL)
    if type_.kind in (Kind.DATETIME, Kind.DATETIME64):
        seconds = numbers_of(nodes.where(nodes.starting(NUMBERS)), FLOAT64, zone)
        written = _read(nodes.tokens(), nodes.starting(b'"'), type_, zone)
        return pc.coalesce(
            written, convert(seconds, FLOAT64, type_.or_null(), zone, OverflowPolicy.OR_NULL)
        )
    takes_numbers = type_.kind in (Kind.ENUM, Kind.FIXED_STRING)
    return _read(nodes.text(), nodes.starting(b'"' + NUMBERS * takes_numbers), type_, zone)


def numbers_of(
    nodes: JsonNodes, type_: DataType, zone: str, with_booleans: bool = False
) -> pa.Array:
    """From numbers, and from strings that hold one. An integer drops a fraction."""
    if type_.kind is Kind.BOOL:
        return pc.not_equal(numbers_of(nodes, UINT8, zone, with_booleans), 0).cast(pa.uint8())
    tokens, candidates = nodes.tokens(), nodes.starting(b'"' + NUMBERS)
    values = _read(tokens, candidates, type_, zone)
    others = candidates & ~vectors.validity(values)
    if type_.is_integer and others.any():
        others &= vectors.from_bits(pc.match_substring_regex(tokens, "[.eE]"))
        whole = pc.trunc(_read(tokens, others, FLOAT64, zone))
        values = pc.coalesce(
            values, convert(whole, FLOAT64, type_.or_null(), zone, OverflowPolicy.OR_NULL)
        )
    if with_booleans and (is_boolean := nodes.starting(b"tf")).any():
        flags = pa.array(nodes.starting(b"t").view(np.uint8))
        values = vectors.select(is_boolean, convert(flags, UINT8, type_, zone), values)
    return values


def _read(texts: pa.Array, wanted: Mask, type_: DataType, zone: str) -> pa.Array:
    if wanted.all():
        return read(texts, type_, zone, Reading.LENIENT)
    values = read(texts.filter(vectors.to_bits(wanted)), type_, zone, Reading.LENIENT)
    return vectors.scatter(values, wanted, type_.or_null())
