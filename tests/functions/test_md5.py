"""MD5 in lanes gives OpenSSL's digests."""

import hashlib
import random

import pyarrow as pa

from shardjoin.shard.functions.hashing.digests import digests


def test_every_length_around_a_block_in_any_lane():
    rng = random.Random(0)
    texts = [rng.randbytes(size) for size in [*range(200), 5000, 0, 0]]
    rng.shuffle(texts)
    for last in range(16, 60):
        array = pa.array(texts[: 4 * last], pa.large_binary())[3:]
        expected = b"".join(hashlib.md5(text).digest() for text in array.to_pylist())
        assert digests("MD5", array).tobytes() == expected
