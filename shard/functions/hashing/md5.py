"""MD5 (RFC 1321) of sixteen strings at once.

Each of a block's 64 steps needs the one before, so one string keeps a core mostly waiting, and
OpenSSL can do no better. Here every lane of a vector register works on a string of its own.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic

from shardjoin.shard.functions.vectors import Vector
from shardjoin.shard.keys.jit import inline, kernel, load_word

U = np.uint64
_LANES = 16
_START = np.array([0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476], np.uint32)
_SHIFTS = (7, 12, 17, 22), (5, 9, 14, 20), (4, 11, 16, 23), (6, 10, 15, 21)
_WORD_ORDER = (0, 1), (1, 5), (5, 3), (0, 7)  # a round's first word, and its stride
_VECTOR = ir.VectorType(ir.IntType(32), _LANES)


def _mixed(build: Any, round_: int, b: Any, c: Any, d: Any) -> Any:
    match round_:
        case 0:
            return build.xor(d, build.and_(b, build.xor(c, d)))
        case 1:
            return build.xor(c, build.and_(d, build.xor(b, c)))
        case 2:
            return build.xor(b, build.xor(c, d))
    return build.xor(c, build.or_(b, build.xor(d, _each(0xFFFFFFFF))))


def _each(number: int) -> Any:
    return _VECTOR([number] * _LANES)


@intrinsic  # type: ignore[untyped-decorator]
def _compress(_: Any, state: Any, block: Any) -> Any:
    """Takes the block's sixteen words into the state's four. Both have a column for each lane."""

    def generate(context: Any, build: Any, signature: Any, args: Any) -> None:
        def rows(argument: int, count: int) -> list[Any]:
            array = context.make_array(signature.args[argument])(context, build, args[argument])
            first = build.bitcast(array.data, _VECTOR.as_pointer())
            return [build.gep(first, [ir.IntType(32)(row)]) for row in range(count)]

        states, words = rows(0, 4), rows(1, 16)
        a, b, c, d = before = [build.load(row, align=4) for row in states]
        for step in range(64):
            (first, stride), shift = _WORD_ORDER[step // 16], _SHIFTS[step // 16][step % 4]
            word = build.load(words[(first + stride * step) % 16], align=4)
            a = build.add(a, build.add(word, _each(int(abs(math.sin(step + 1)) * 2**32))))
            a = build.add(a, _mixed(build, step // 16, b, c, d))
            a = build.or_(build.shl(a, _each(shift)), build.lshr(a, _each(32 - shift)))
            a, b, c, d = d, build.add(a, b), b, c
        for row, old, new in zip(states, before, (a, b, c, d), strict=True):
            build.store(build.add(old, new), row, align=4)

    return types.void(state, block), generate


@inline
def _padded_word(data: Vector, at: int, end: int) -> U:
    """The eight bytes from `at` of a string that is followed by 0x80 and zeros."""
    if at + 8 <= end:
        return load_word(data, at)
    if at > end:
        return U(0)
    word = U(0)
    if at + 8 <= len(data):
        word = load_word(data, at)
    else:
        for place in range(end - at):
            word |= U(data[U(at + place)]) << U(8 * place)
    mark = U(1) << U(8 * (end - at))
    return word & (mark - U(1)) | mark << U(7)


@kernel
def md5(offsets: Vector, data: Vector, out: Vector) -> None:
    """`out` has four words for each string. A lane that has finished one takes the next."""
    state, block = np.zeros((4, _LANES), np.uint32), np.zeros((16, _LANES), np.uint32)
    rows, places = np.full(_LANES, -1), np.zeros(_LANES, np.int64)
    started = finished = 0
    while finished < len(out):
        for lane in range(U(_LANES)):
            if rows[lane] < 0:
                if started == len(out):
                    continue
                rows[lane], places[lane], started = started, offsets[U(started)], started + 1
                for i in range(U(4)):
                    state[i, lane] = _START[i]
            at, start, end = places[lane], offsets[U(rows[lane])], offsets[U(rows[lane] + 1)]
            for i in range(8):
                word = _padded_word(data, at + 8 * i, end)
                if i == 7 and at + 56 > end:
                    word = U(8 * (end - start))
                block[U(2 * i), lane], block[U(2 * i + 1), lane] = word, word >> U(32)
            places[lane] = at + 64
        _compress(state, block)
        for lane in range(U(_LANES)):
            if rows[lane] >= 0 and places[lane] - 8 > offsets[U(rows[lane] + 1)]:
                for i in range(U(4)):
                    out[U(rows[lane]), i] = state[i, lane]
                rows[lane], finished = -1, finished + 1
