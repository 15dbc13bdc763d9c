"""The loops that clear bits. Numbers come as unsigned, so that a width needs one variant."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from shardjoin.shard.keys.jit import kernel
from shardjoin.shard.keys.views import Bytes, Rows

Bits: TypeAlias = NDArray[
    np.uint64
]  # row i is bit i % 64 of word i // 64; none is set past the end
Numbers: TypeAlias = NDArray[Any]

ALL = np.uint64(2**64 - 1)
_ONE = np.uint64(1)


def all_set(rows: int) -> Bits:
    bits = np.full((rows + 63) // 64, ALL)
    bits[-1] >>= np.uint64(-rows % 64)
    return bits


def as_mask(bits: Bits, rows: int) -> pa.BooleanArray:
    return pa.Array.from_buffers(pa.bool_(), rows, [None, pa.py_buffer(bits)], 0)


def keep_flagged(flags: Numbers, bits: Bits) -> None:
    packed = np.packbits(flags, bitorder="little")
    bits.view(np.uint8)[: len(packed)] &= packed


def _lanes(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    """The 64 numbers from array[index] on."""
    vector = ir.VectorType(context.get_data_type(array_type.dtype), 64)
    address = builder.gep(context.make_array(array_type)(context, builder, array).data, [index])
    return builder.load(builder.bitcast(address, vector.as_pointer()), align=1)


def _in_each_lane(builder: Any, number: Any) -> Any:
    vector, place = ir.VectorType(number.type, 64), ir.IntType(32)
    one = builder.insert_element(vector(ir.Undefined), number, place(0))
    return builder.shuffle_vector(one, one, ir.VectorType(place, 64)(None))


def _within(_: Any, numbers: Any, index: Any, low: Any, span: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = _lanes(context, builder, numbers, args[0], args[1])
        above = builder.sub(lanes, _in_each_lane(builder, args[2]))
        holds = builder.icmp_unsigned("<=", above, _in_each_lane(builder, args[3]))
        return builder.bitcast(holds, ir.IntType(64))

    return types.uint64(numbers, types.intp, numbers.dtype, numbers.dtype), generate


def _less(_: Any, left: Any, right: Any, index: Any, sign: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        signs = _in_each_lane(builder, args[3])
        first = builder.xor(_lanes(context, builder, left, args[0], args[2]), signs)
        second = builder.xor(_lanes(context, builder, right, args[1], args[2]), signs)
        return builder.bitcast(builder.icmp_unsigned("<", first, second), ir.IntType(64))

    return types.uint64(left, right, types.intp, left.dtype), generate


_within_64: Callable[[Numbers, int, Any, Any], np.uint64] = intrinsic(_within)
_less_64: Callable[[Numbers, Numbers, int, Any], np.uint64] = intrinsic(_less)


@kernel
def keep_within(numbers: Numbers, low: Any, span: Any, bits: Bits) -> None:
    """From `low` to `low + span`, which may wrap round the type's end."""
    whole = len(numbers) // 64
    for word in range(whole):
        if bits[word]:
            bits[word] &= _within_64(numbers, 64 * word, low, span)
    for row in range(64 * whole, len(numbers)):
        if numbers.dtype.type(numbers[row] - low) > span:
            bits[whole] &= ~(_ONE << np.uint64(row % 64))


@kernel
def keep_less(left: Numbers, right: Numbers, sign: Any, negation: np.uint64, bits: Bits) -> None:
    """`sign` is the sign bit of signed numbers. A `negation` of ALL keeps those not less."""
    whole = len(left) // 64
    for word in range(whole):
        if bits[word]:
            bits[word] &= _less_64(left, right, 64 * word, sign) ^ negation
    for row in range(64 * whole, len(left)):
        if (left[row] ^ sign < right[row] ^ sign) == (negation != 0):
            bits[whole] &= ~(_ONE << np.uint64(row % 64))


@kernel
def keep_codes(codes: Rows, passes: Bytes, bits: Bits) -> None:
    """`passes` is 1 for each code whose rows are kept."""
    for word in range(len(bits)):
        if bits[word]:
            kept, start = np.uint64(0), 64 * word
            for row in range(min(64, len(codes) - start)):
                code = np.uint32(codes[np.uint64(start + row)])
                kept |= np.uint64(passes[code]) << np.uint64(row)
            bits[word] &= kept


@kernel
def keep_rows(rows: Rows, passes: Bytes, bits: Bits) -> None:
    """Of these rows, those for which `passes` is 1."""
    for i in range(len(rows)):
        row = np.uint64(rows[i])
        bits[row >> np.uint64(6)] &= ~(np.uint64(passes[i] ^ 1) << (row & np.uint64(63)))
