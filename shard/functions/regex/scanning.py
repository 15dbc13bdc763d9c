"""Passes over the bytes of a set 32 at a time. A loop over single bytes mispredicts its end."""

from __future__ import annotations

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from shardjoin.shard.functions.regex.program import HAS_RANGES, IS_NEGATED, MOST_RANGES, RANGES
from shardjoin.shard.functions.vectors import Vector
from shardjoin.shard.keys.jit import inline

U = np.uint64
_WIDTH = 32
_BYTES, _MASK = ir.VectorType(ir.IntType(8), _WIDTH), ir.IntType(_WIDTH)


@intrinsic  # type: ignore[untyped-decorator]
def _leading_members(_: Any, set_address: Any, text_address: Any) -> Any:
    """How many of the text's first 32 bytes are in a set, before one that is not."""

    def generate(context: Any, build: Any, signature: Any, args: Any) -> Any:
        row, zero = build.inttoptr(args[0], cgutils.voidptr_t), ir.IntType(32)(0)

        def column(number: int) -> Any:
            return build.load(build.gep(row, [ir.IntType(32)(number)]))

        def repeated(byte: Any) -> Any:
            one = build.insert_element(_BYTES(ir.Undefined), byte, zero)
            return build.shuffle_vector(one, one, ir.VectorType(zero.type, _WIDTH)(None))

        text = build.load(build.inttoptr(args[1], _BYTES.as_pointer()), align=1)
        outside = ir.VectorType(ir.IntType(1), _WIDTH)([1] * _WIDTH)
        for at in range(RANGES, RANGES + 2 * MOST_RANGES, 2):
            above_low = build.sub(text, repeated(column(at)))
            beyond = build.icmp_unsigned(">", above_low, repeated(column(at + 1)))
            outside = build.and_(outside, beyond)
        flip = build.neg(build.zext(column(IS_NEGATED), _MASK))
        stops = build.xor(build.bitcast(outside, _MASK), flip)
        return build.zext(build.cttz(stops, cgutils.false_bit), ir.IntType(64))

    return types.int64(set_address, text_address), generate


@inline
def takes(sets: Vector, members: int, data: Vector, at: int) -> bool:
    return bool(sets[U(members), data[U(at)]])


@inline
def run_end(sets: Vector, members: int, data: Vector, at: int, limit: int) -> int:
    """The first place from `at` whose byte is not in the set, or else `limit`."""
    if sets[U(members), HAS_RANGES]:
        row = sets.ctypes.data + U(members * sets.shape[1])
        while at + _WIDTH <= len(data):
            passed = _leading_members(row, data.ctypes.data + U(at))
            at += passed
            if passed < _WIDTH or at >= limit:
                return min(at, limit)
    while at < limit and takes(sets, members, data, at):
        at += 1
    return at
