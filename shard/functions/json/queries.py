"""The JSON functions, over the values that their paths lead to."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.semantics.expr import Call
from shardjoin.semantics.functions.json_path import Step
from shardjoin.semantics.types import FLOAT64, INT64, UINT64, DataType, Kind
from shardjoin.shard.functions import strings, substrings, vectors
from shardjoin.shard.functions.json import copying
from shardjoin.shard.functions.json.nodes import JsonNodes, padded
from shardjoin.shard.functions.json.typed import NUMBERS, extract, numbers_of
from shardjoin.shard.functions.lists import Lists, as_counts
from shardjoin.shard.functions.registry import Result
from shardjoin.shard.functions.size_limit import check_size
from shardjoin.shard.functions.strings import BYTES
from shardjoin.shard.functions.text.reading import Reading, read
from shardjoin.shard.functions.vectors import Mask, Vector


def along_path(call: Call, texts: pa.Array, path: Sequence[pa.Array]) -> Result:
    """JSONExtract and its kin."""
    nodes = JsonNodes.parse(texts)
    if len(nodes) == 1:
        nodes = nodes[np.zeros(max(map(len, (texts, *path))), np.int64)]
    if call.name != "JSONKey":
        return _READERS[call.name](nodes.follow(path), call)
    if path and path[-1].type != BYTES:
        return nodes.follow(path[:-1]).child(as_counts(path[-1]))[0].tokens()
    empty = pa.array([b""], BYTES)
    return vectors.select(nodes.follow(path).found, path[-1], empty) if path else empty


def _number(nodes: JsonNodes, call: Call) -> Result:
    return vectors.fill_nulls(numbers_of(nodes, call.type.plain, call.zone), call.type.plain)


def _integers(nodes: JsonNodes, type_: DataType) -> pa.Array:
    """NULL for all but the numbers that are written as integers and fit the type."""
    tokens = vectors.with_validity(nodes.tokens(), nodes.starting(NUMBERS))
    return read(tokens, type_, "UTC", Reading.LENIENT)


def _boolean(nodes: JsonNodes, call: Call) -> Result:
    counts = (vectors.truth(_integers(nodes, type_)) for type_ in (INT64, UINT64))
    return np.logical_or.reduce([nodes.starting(b"t"), *counts])


def _type(nodes: JsonNodes, call: Call) -> Result:
    """The Enum's numbers are letters, and the first bytes of strings, arrays and objects."""
    kinds = {
        "i": vectors.validity(_integers(nodes, INT64)),
        "u": vectors.validity(_integers(nodes, UINT64)),
        "d": nodes.starting(NUMBERS),
        "b": nodes.starting(b"tf"),
        "\0": nodes.starting(b"n"),
    }
    return np.select(list(kinds.values()), list(map(ord, kinds)), nodes.first_bytes.astype(int))


def _array_length(nodes: JsonNodes, call: Call) -> Result:
    return vectors.with_validity(pa.array(np.diff(nodes.children[0])), nodes.starting(b"["))


def _children(nodes: JsonNodes, bracket: bytes) -> tuple[Vector, JsonNodes, JsonNodes]:
    return nodes.where(nodes.starting(bracket)).children


def _keys(nodes: JsonNodes, call: Call) -> Result:
    offsets, keys, _ = _children(nodes, b"{")
    return Lists(offsets, keys.tokens()).to_array()


def _raw_elements(nodes: JsonNodes, call: Call) -> Result:
    offsets, _, values = _children(nodes, b"[")
    return Lists(offsets, values.raw()).to_array()


def _entries(nodes: JsonNodes, call: Call) -> Result:
    offsets, keys, values = _children(nodes, b"{")
    if call.name.endswith("Raw"):
        items, kept = values.raw(), values.found
    else:
        items, kept = extract(values, call.type.elements[0].elements[1], call.zone)
    entries = pa.StructArray.from_arrays([keys.tokens(), items], ["1", "2"])
    return Lists(offsets, entries).filter(kept).to_array()


_READERS: dict[str, Callable[[JsonNodes, Call], Result]] = {
    **dict.fromkeys(("isValidJSON", "JSONHas"), lambda nodes, _: nodes.found),
    **dict.fromkeys(("JSONExtractInt", "JSONExtractUInt", "JSONExtractFloat"), _number),
    "JSONLength": lambda nodes, _: np.diff(nodes.children[0]),
    "JSONArrayLength": _array_length,
    "JSONType": _type,
    "JSONExtractBool": _boolean,
    "JSONExtractString": lambda nodes, _: nodes.where(~nodes.starting(b"n")).text(),
    "JSONExtractRaw": lambda nodes, _: nodes.raw(),
    "JSONExtractKeys": _keys,
    "JSONExtractArrayRaw": _raw_elements,
    **dict.fromkeys(("_jsonEntries", "JSONExtractKeysAndValuesRaw"), _entries),
    "_jsonValue": lambda nodes, call: extract(nodes, call.type, call.zone)[0],
}


def query(name: str, texts: pa.Array, steps: Sequence[Step]) -> Result:
    """JSON_EXISTS, JSON_VALUE and JSON_QUERY, whose path may lead to several values of a row."""
    nodes, rows = JsonNodes.parse(texts), np.arange(len(texts))
    for step in steps:
        if isinstance(step, bytes):
            nodes = nodes.member(pa.array([step], BYTES))
        else:
            nodes, parents = _in_ranges(nodes, step)
            rows = rows[parents]
    kept = nodes.found & ~nodes.starting(b"[{" * (name == "JSON_VALUE"))
    nodes, counts = nodes[kept], np.bincount(rows[kept], minlength=len(texts))
    if name == "JSON_EXISTS":
        return counts > 0
    if name == "JSON_VALUE":
        firsts = np.where(counts > 0, strings.offsets_of(counts)[:-1], -1)
        return JsonNodes(nodes.data, np.append(nodes.starts, -1)[firsts]).text()
    items = pc.binary_join(Lists.sized(counts, nodes.raw()).to_array(), pa.scalar(b", ", BYTES))
    return vectors.select(counts > 0, strings.join(b"[", items, b"]"), items)


def _in_ranges(nodes: JsonNodes, ranges: Sequence[range]) -> tuple[JsonNodes, Vector]:
    """The elements at these positions of each array, and the array that each is from."""
    offsets, _, values = _children(nodes, b"[")
    lists = Lists(offsets, pa.nulls(len(values)))
    check_size(16 * len(values) * len(ranges), "The matches of a JSON path")
    inside: list[Mask] = [(lists.positions >= r.start) & (lists.positions < r.stop) for r in ranges]
    chosen = np.concatenate([np.flatnonzero(mask) for mask in inside])
    chosen = chosen[np.argsort(lists.rows[chosen], kind="stable")]
    return values[chosen], lists.rows[chosen]


def after_name(call: Call, texts: pa.Array, name: bytes) -> Result:
    """The simpleJSON functions, which read what follows the first `"name":` at any depth."""
    needle, (offsets, data) = b'"%b":' % name, strings.parts(texts)
    places = substrings.find(texts, needle)
    if call.name == "simpleJSONHas":
        return places >= 0
    data, limits, type_ = padded(data), offsets[1:].copy(), call.type.plain
    starts = np.where(places >= 0, offsets[:-1] + places + len(needle), limits)
    if call.name == "simpleJSONExtractBool":
        return pc.equal(strings.cut(data, starts, np.minimum(starts + 4, limits)), b"true")
    if call.name == "simpleJSONExtractRaw":
        return strings.cut(data, starts, copying.loose_value_ends(data, starts, limits))
    if type_.kind is Kind.STRING:
        ends = copying.loose_string_ends(data, starts, limits)
        return strings.from_parts(*copying.unquoted(data, starts, ends))
    starts += (starts < limits) & (data[starts] == ord('"'))
    ends = copying.loose_number_ends(data, starts, limits, type_ != FLOAT64)
    tokens = vectors.with_validity(strings.cut(data, starts, ends), ends > starts)
    return vectors.fill_nulls(read(tokens, type_, call.zone, Reading.LENIENT), type_)
