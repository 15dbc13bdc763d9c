"""Small random tables."""

import math
import struct

from shardjoin.plan.relation import Values
from shardjoin.semantics.expr import Column
from shardjoin.semantics.types import (
    FLOAT32,
    FLOAT64,
    INT8,
    INT32,
    INT64,
    STRING,
    UINT8,
    UINT16,
    UINT64,
    UUID,
    Kind,
    array_of,
    decimal,
    tuple_of,
)

WIDE = decimal(38, 2)
TYPES = [
    INT8, UINT8, UINT16, INT32, INT64, UINT64, FLOAT32, FLOAT64, STRING, UUID, WIDE,
    array_of(INT8), array_of(STRING.or_null()), array_of(array_of(UUID)),
    tuple_of(STRING, FLOAT64.or_null()), tuple_of(array_of(UINT8), UUID),
]  # fmt: skip
TEXTS = [b"", b"\0", b"\1", b"a", b"a\0", b"a\0b", b"\xff", b"1234567", b"12345678", b"123456789"]
TEXTS += [b"a long shared prefix" + end for end in (b"", b"\0", b" one", b" two", b"\xfe" * 9)]


def random_value(rng, type_):
    """From so few that equal values are common."""
    if type_.nullable and rng.random() < 0.2:
        return None
    match type_.kind:
        case Kind.INT:
            most = 2 ** (type_.bits - 1)
            return rng.choice([-most, most - 1, -1, 0, 1, 2, most // 3])
        case Kind.UINT:
            return rng.choice([0, 1, 2, 2**type_.bits - 1, 2 ** (type_.bits - 1), 77])
        case Kind.FLOAT:
            return rng.choice([0.0, -0.0, 1.5, -1.5, -8.0, math.inf, -math.inf, math.nan])
        case Kind.STRING:
            return rng.choice(TEXTS)
        case Kind.UUID:
            return rng.choice([bytes(8), b"\1" * 8, b"\xff" * 8]) + rng.choice(
                [bytes(8), b"\2" * 8]
            )
        case Kind.DECIMAL:
            return rng.choice([0, 1, -1, 2**63, 2**64, -(2**64), 2**64 + 1, 10**37, -(10**37)])
        case Kind.ARRAY:
            return tuple(random_value(rng, type_.elements[0]) for _ in range(rng.randrange(3)))
    return tuple(random_value(rng, element) for element in type_.elements)


def bits(value):
    """A value that is equal to another exactly when the two are the same key."""
    if isinstance(value, tuple | list):
        return tuple(map(bits, value))
    return struct.pack("d", value) if isinstance(value, float) else value


def table(name, types, rows):
    header = tuple(Column(f"{name}{number}", type_) for number, type_ in enumerate(types))
    return Values(header, tuple(map(tuple, rows)))
