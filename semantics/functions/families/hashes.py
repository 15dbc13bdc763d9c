"""Hashes, random numbers and UUIDs."""

from __future__ import annotations

from shardjoin.semantics.functions.family import Family
from shardjoin.semantics.functions.parameters import (
    ANY,
    INTEGER,
    NATIVE,
    TEXT,
    Parameter,
    any_number_of,
    constant,
    optional,
    several,
)
from shardjoin.semantics.types import (
    FLOAT64,
    INT32,
    STRING,
    UINT32,
    UINT64,
    UUID,
    DataType,
    Kind,
    fixed_string,
)

family = Family("Hashes")

_COUNTED = Parameter(
    "integer",
    lambda t: t.is_integer or t.kind in (Kind.ENUM, Kind.DATE, Kind.DATE32, Kind.DATETIME),
)

family.define("intHash32", [_COUNTED], UINT32)
family.define("intHash64", [_COUNTED], UINT64)
family.define("cityHash64 sipHash64 xxHash64 halfMD5", [several(ANY)], UINT64)
family.define("farmHash64 farmFingerprint64 murmurHash2_64 murmurHash3_64", [several(ANY)], UINT64)
family.define("xxHash32 murmurHash2_32 murmurHash3_32", [several(ANY)], UINT32)
family.define("jumpConsistentHash", [INTEGER, constant(INTEGER, "buckets")], INT32)
family.define("CRC32", [TEXT], UINT32, any_case=True)
family.define("sipHash128 sipHash128Reference", [several(ANY)], fixed_string(16))
DIGEST_BYTES = {"MD5": 16, "SHA1": 20, "SHA224": 28, "SHA256": 32, "SHA384": 48, "SHA512": 64}
for _name, _length in DIGEST_BYTES.items():
    family.define(_name, [TEXT], fixed_string(_length), any_case=True)

# Sends rows to shards for a join or a grouping. It is unrelated to any hash that tables use.
family.define(
    "_shuffleHash", [any_number_of(ANY)], UINT64, strict=False, keeps_low_cardinality=False
)

family = Family("Random values")


def _random(name: str, result: DataType, *aliases: str) -> None:
    """The argument serves only to tell two calls apart."""
    family.define(
        name,
        [optional(ANY)],
        result,
        aliases=aliases,
        any_case=name == "rand",
        strict=False,
        keeps_low_cardinality=False,
        deterministic=False,
    )


_random("rand", UINT32, "rand32")
_random("rand64", UINT64)
_random("randCanonical", FLOAT64)
_random("generateUUIDv4", UUID)
_random("generateUUIDv7", UUID)
family.define(
    "randomString randomPrintableASCII",
    [INTEGER, optional(ANY)],
    STRING,
    deterministic=False,
    can_fail=True,
)
family.define(
    "randUniform randNormal",
    [constant(NATIVE), constant(NATIVE), optional(ANY)],
    FLOAT64,
    deterministic=False,
)
