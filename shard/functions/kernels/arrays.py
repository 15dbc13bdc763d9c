"""Arrays. Each kernel works on all the elements of a batch at once."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Call, Literal
from shardjoin.semantics.types import Kind
from shardjoin.shard.batch import layout
from shardjoin.shard.functions import exact, vectors
from shardjoin.shard.functions.kernels.membership import set_of
from shardjoin.shard.functions.lists import Lists, as_counts, paired_ranks, ranks, slice_bounds
from shardjoin.shard.functions.registry import Compute, Result, kernel, numeric, prepared
from shardjoin.shard.functions.size_limit import check_size
from shardjoin.shard.functions.strings import count_per_row
from shardjoin.shard.functions.vectors import Mask, Vector, indices, numbers


def _spans(source: pa.Array, starts: Vector, sizes: Vector, step: int = 1) -> pa.Array:
    """For each row, `sizes` elements of the source from `starts` on."""
    shape = Lists.sized(sizes, source)
    return shape.holding(vectors.expand(source, starts[shape.rows] + step * shape.positions))


def _check_count(sizes: Vector, code: Code = Code.TOO_LARGE_ARRAY_SIZE) -> Vector:
    check_size(sizes.sum(dtype=np.float64) * 32, "An array", code)
    return sizes.astype(np.int64)


@kernel("array")
def _array(call: Call, *items: pa.Array) -> Result:
    return Lists.sized(np.full(len(items[0]), len(items)), _interleaved(items)).to_array()


def _interleaved(arrays: Sequence[pa.Array]) -> pa.Array:
    """The first row of each, then the second of each, and so on."""
    joined = pa.concat_arrays(arrays)
    if len(joined) == len(arrays):  # one row, which may be huge, needs no second copy
        return joined
    return joined.take(indices(np.arange(len(joined)).reshape(len(arrays), -1).T.ravel()))


@kernel("arrayElement arrayElementOrNull", broadcasts=True)
def _element(call: Call, array: pa.Array, position: pa.Array) -> Result:
    lists, positions = Lists.of(array), as_counts(position)
    places = np.where(positions > 0, positions - 1, lists.sizes + positions)
    present = (places >= 0) & (places < lists.sizes)
    found = vectors.expand(lists.elements, (lists.offsets[:-1] + places)[present])
    filler = call.type if call.name.endswith("OrNull") else call.args[0].type.elements[0]
    return vectors.scatter(found, present, filler)


@numeric("range")
def _range(call: Call, *bounds: Vector) -> Result:
    given = [np.zeros(1, np.int64), *bounds] if len(bounds) == 1 else list(bounds)
    start, end, step = np.broadcast_arrays(*[*given, np.ones(1, np.int64)][:3])
    span = exact.subtract(end, start)
    if (span[step == 0] > 0).any():
        raise Error(Code.ARGUMENT_OUT_OF_BOUND, "The step of range must not be zero")
    span, stride = exact.holding(max(map(exact.magnitude, (span, step))), span, step)
    counts = -(-span // np.where(stride == 0, 1, stride))
    sizes = _check_count(np.maximum(counts, 0), Code.ARGUMENT_OUT_OF_BOUND)
    shape = Lists.sized(sizes, pa.nulls(0))
    values = (
        start.astype(np.int64)[shape.rows] + step.astype(np.int64)[shape.rows] * shape.positions
    )
    return shape.holding(vectors.from_numbers(values, layout(call.type.elements[0])))


@kernel("arrayWithConstant")
def _with_constant(call: Call, size: pa.Array, item: pa.Array) -> Result:
    sizes = as_counts(vectors.fill_nulls(size, call.args[0].type.plain))
    if sizes.min() < 0:
        raise Error(Code.TOO_LARGE_ARRAY_SIZE, "The size of an array must not be negative")
    return _spans(item, np.arange(len(item)), _check_count(sizes), step=0)


def _equal(left: pa.Array, right: pa.Array) -> Mask:
    """NULL equals NULL. The right side may be one constant."""
    if pa.types.is_nested(left.type) or left.type == pa.null():
        return np.asarray(np.equal(*paired_ranks(left, right)))
    same = vectors.from_bits(pc.equal(left, right[0] if len(right) == 1 else right))
    return same | ~(vectors.validity(left) | vectors.validity(right))


@prepared("has indexOf countEqual", broadcasts=True)
def _search(call: Call) -> Compute:
    haystack = call.args[0]
    if call.name == "has" and isinstance(haystack, Literal) and isinstance(haystack.value, tuple):
        contains = set_of(haystack.value, call.args[1].type)
        return lambda array, needle: contains(needle)

    def compute(array: pa.Array, needle: pa.Array) -> Result:
        if len(array) == 1 < len(needle):
            return _search_constant(call, Lists.of(array).elements, needle)
        lists = Lists.of(array)
        found = _equal(
            lists.elements, needle if len(needle) == 1 else vectors.expand(needle, lists.rows)
        )
        if call.name == "indexOf":
            return lists.first_marked(found) + 1
        counts = count_per_row(lists.offsets, found)
        return counts > 0 if call.name == "has" else counts

    return compute


def _search_constant(call: Call, elements: pa.Array, needles: pa.Array) -> Vector:
    keys, wanted = paired_ranks(elements, needles)
    table = np.bincount(keys, minlength=len(keys) + len(wanted) + 1)
    if call.name == "indexOf":
        distinct, first = np.unique(keys, return_index=True)
        table[distinct] = first + 1
    return np.asarray(table[wanted] > 0 if call.name == "has" else table[wanted])


def _keys(lists: Lists, value_ranks: Vector) -> Vector:
    """A number for each element, equal for equal elements of one row."""
    return np.asarray(lists.rows << 32 | value_ranks)


def _among(lists: Lists, others: Lists) -> Mask:
    """Which elements are also in the same row of the others."""
    mine, theirs = paired_ranks(lists.elements, others.elements)
    return np.isin(_keys(lists, mine), _keys(others, theirs))


@kernel("hasAny hasAll")
def _has_some(call: Call, array: pa.Array, wanted: pa.Array) -> Result:
    lists = Lists.of(wanted)
    counts = count_per_row(lists.offsets, _among(lists, Lists.of(array)))
    return counts > 0 if call.name == "hasAny" else counts == lists.sizes


def _occurrences(lists: Lists) -> Vector:
    """For each element, how many equal ones its row has had so far."""
    keys = _keys(lists, ranks(lists.elements))
    order = np.argsort(keys, kind="stable")
    counts = np.empty(len(keys), np.int64)
    counts[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order]) + 1
    return counts


@kernel("arrayDistinct")
def _distinct(call: Call, array: pa.Array) -> Result:
    lists = Lists.of(array)
    return lists.filter((_occurrences(lists) == 1) & vectors.validity(lists.elements)).to_array()


@kernel("arrayUniq")
def _count_distinct(call: Call, array: pa.Array) -> Result:
    lists = Lists.of(array)
    return count_per_row(lists.offsets, _occurrences(lists) == 1)


@kernel("arrayIntersect")
def _intersect(call: Call, array: pa.Array, *others: pa.Array) -> Result:
    lists = Lists.of(array)
    kept = _occurrences(lists) == 1
    for other in others:
        kept &= _among(lists, Lists.of(other))
    return lists.filter(kept).to_array()


@kernel("arrayEnumerate arrayEnumerateUniq")
def _enumerate(call: Call, array: pa.Array) -> Result:
    lists = Lists.of(array)
    counts = _occurrences(lists) if call.name == "arrayEnumerateUniq" else lists.positions + 1
    return lists.holding(vectors.from_numbers(counts, pa.uint32()))


@kernel("arrayCompact")
def _compact(call: Call, array: pa.Array) -> Result:
    lists = Lists.of(array)
    return lists.filter(np.diff(_keys(lists, ranks(lists.elements)), prepend=-1) != 0).to_array()


def _concatenated(parts: Sequence[Lists]) -> pa.Array:
    elements = _interleaved([part.to_array() for part in parts]).flatten()
    return Lists.sized(np.sum([part.sizes for part in parts], axis=0), elements).to_array()


@kernel("arrayConcat")
def _concat(call: Call, *arrays: pa.Array) -> Result:
    check_size(sum(array.nbytes for array in arrays), "A concatenation")
    return _concatenated([Lists.of(array) for array in arrays])


@kernel("arraySlice")
def _slice(call: Call, array: pa.Array, offset: pa.Array, count: pa.Array | None = None) -> Result:
    lists = Lists.of(array)
    offsets = np.where(vectors.validity(offset), as_counts(offset), 1)
    counts = None if count is None else np.where(vectors.validity(count), as_counts(count), 1 << 61)
    starts, ends = slice_bounds(lists.sizes, offsets, counts)
    return _spans(lists.elements, lists.offsets[:-1] + starts, ends - starts)


@kernel("arrayResize")
def _resize(call: Call, array: pa.Array, size: pa.Array, filler: pa.Array) -> Result:
    """A negative size adds or drops elements at the front."""
    lists, wanted = Lists.of(array), as_counts(vectors.fill_nulls(size, call.args[1].type.plain))
    shape = Lists.sized(_check_count(np.abs(wanted)), lists.elements)
    places = shape.positions + np.where(wanted < 0, lists.sizes + wanted, 0)[shape.rows]
    present = (places >= 0) & (places < lists.sizes[shape.rows])
    picks = np.where(present, lists.offsets[shape.rows] + places, len(lists.elements) + shape.rows)
    return shape.holding(vectors.expand(pa.concat_arrays([lists.elements, filler]), picks))


@kernel("arrayReverse")
def _reverse(call: Call, array: pa.Array) -> Result:
    lists = Lists.of(array)
    return _spans(lists.elements, lists.offsets[1:] - 1, lists.sizes, step=-1)


@kernel("arrayFlatten")
def _flatten(call: Call, array: pa.Array) -> Result:
    lists = Lists.of(array)
    while lists.elements.type != layout(call.type.elements[0]):
        inner = Lists.of(lists.elements)
        lists = Lists(inner.offsets[lists.offsets], inner.elements)
    return lists.to_array()


@kernel("arrayZip")
def _zip(call: Call, *arrays: pa.Array) -> Result:
    parts = Lists.alike(arrays, call.name)
    fields = list(layout(call.type.elements[0]))
    return parts[0].holding(pa.StructArray.from_arrays([p.elements for p in parts], fields=fields))


@kernel("arrayDifference")
def _difference(call: Call, array: pa.Array) -> Result:
    lists, element = Lists.of(array), call.type.elements[0]
    values = numbers(lists.elements)
    subtract = np.subtract if element.kind is Kind.FLOAT else exact.subtract
    steps = np.where(lists.positions > 0, subtract(values, np.roll(values, 1)), 0)
    return lists.holding(vectors.from_numbers(steps, layout(element)))
