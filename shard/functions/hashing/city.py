"""CityHash64, version 1.0.2: the one that ClickHouse keeps."""

from __future__ import annotations

from shardjoin.shard.functions.hashing.bits import LOW8, LOW32, U
from shardjoin.shard.functions.vectors import Vector
from shardjoin.shard.keys.jit import kernel

K0, K1 = U(0xC3A5C85C97CB3127), U(0xB492B66FBE98F273)
K2, K3 = U(0x9AE16A3B2F90404F), U(0xC949D7C7509E6557)
PAIR = U(0x9DDFEA08EB382D69)


@kernel
def _rotate(value: U, bits: U) -> U:
    return value >> bits | value << (U(64) - bits)


@kernel
def _mix(value: U) -> U:
    return value ^ value >> U(47)


@kernel
def _pair(low: U, high: U) -> U:
    return _mix((high ^ _mix((low ^ high) * PAIR)) * PAIR) * PAIR


@kernel
def _up_to_32(w: Vector, at: int, end: int) -> U:
    size = U(end - at)
    if size > 16:
        a, b, c, d = w[at] * K1, w[at + 8], w[end - 8] * K2, w[end - 16] * K0
        low = _rotate(a - b, U(43)) + _rotate(c, U(30)) + d
        return _pair(low, a + _rotate(b ^ K3, U(20)) - c + size)
    if size > 8:
        return U(_pair(w[at], _rotate(w[end - 8] + size, size)) ^ w[end - 8])
    if size >= 4:
        return _pair(size + ((w[at] & LOW32) << U(3)), w[end - 4] & LOW32)
    if size > 0:
        y = (w[at] & LOW8) + ((w[at + (end - at) // 2] & LOW8) << U(8))
        return _mix(y * K2 ^ (size + ((w[end - 1] & LOW8) << U(2))) * K3) * K2
    return K2


@kernel
def _lane(a: U, z: U, second: U, third: U) -> tuple[U, U]:
    b = _rotate(a + z, U(52))
    c = _rotate(a, U(37)) + _rotate(a + second, U(7))
    a += second + third
    return a + z, b + _rotate(a, U(31)) + c


@kernel
def _up_to_64(w: Vector, at: int, end: int) -> U:
    v = _lane(w[at] + (U(end - at) + w[end - 16]) * K0, w[at + 24], w[at + 8], w[at + 16])
    u = _lane(w[at + 16] + w[end - 32], w[end - 8], w[end - 24], w[end - 16])
    return _mix(_mix((v[0] + u[1]) * K2 + (u[0] + v[1]) * K0) * K0 + v[1]) * K2


@kernel
def _weak(w: Vector, at: int, a: U, b: U) -> tuple[U, U]:
    a += w[at]
    total = a + w[at + 8] + w[at + 16]
    return total + w[at + 24], _rotate(b + a + w[at + 24], U(21)) + _rotate(total, U(44)) + a


@kernel
def _long(w: Vector, start: int, end: int) -> U:
    size = U(end - start)
    x, y, z = w[start], w[end - 16] ^ K1, w[end - 56] ^ K0
    v, u = _weak(w, end - 64, size, y), _weak(w, end - 32, size * K1, K0)
    z += _mix(v[1]) * K1
    x, y = _rotate(z + x, U(39)) * K1, _rotate(y, U(33)) * K1
    for at in range(start, end - 64, 64):
        x = _rotate(x + y + v[0] + w[at + 16], U(37)) * K1 ^ u[1]
        y = _rotate(y + v[1] + w[at + 48], U(42)) * K1 ^ v[0]
        z = _rotate(z ^ u[0], U(33))
        v, u = _weak(w, at, v[1] * K1, x + u[0]), _weak(w, at + 32, z + u[1], y)
        x, z = z, x
    return _pair(_pair(v[0], u[0]) + _mix(y) * K1 + z, _pair(v[1], u[1]) + x)


@kernel
def city64(offsets: Vector, words: Vector, hashes: Vector) -> None:
    for row in range(len(hashes)):
        at, end = offsets[row], offsets[row + 1]
        if end - at <= 32:
            hashes[row] = _up_to_32(words, at, end)
        elif end - at <= 64:
            hashes[row] = _up_to_64(words, at, end)
        else:
            hashes[row] = _long(words, at, end)
