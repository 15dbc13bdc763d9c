"""Large batches take other paths than small ones, and must give the same answers."""

import random

import pyarrow as pa
import pytest

from shardjoin.shard.batch import Batch, to_array
from shardjoin.shard.functions import evaluate
from shardjoin.shard.functions.substrings import MIN_COMPILED_ROWS
from tests.functions.samples import resolved, sample_columns

ROWS = MIN_COMPILED_ROWS + 500


@pytest.fixture(scope="module")
def batch():
    rng = random.Random(7)
    values = {
        "s": [bytes(rng.choices(b"aab", k=rng.randrange(12))) for _ in range(ROWS + 1)],
        "ns": [rng.choice([None, b"", b"ab", b"abab"]) for _ in range(ROWS + 1)],
        "i8": [rng.randrange(-10, 10) for _ in range(ROWS + 1)],
        "wide_day": [rng.randrange(-800, 800) for _ in range(ROWS + 1)],
    }
    return Batch(
        {n: to_array(v, sample_columns()[n].type).slice(1) for n, v in values.items()}, ROWS
    )


PATTERNS = ["", "a", "ab", "aba", "abaab", "b" * 20]
CALLS = [
    *(f"{name}({column}, '{text}')" for name in ("equals", "startsWith", "endsWith", "position") for column in ("s", "ns") for text in PATTERNS),
    *(f"s LIKE '{pattern}'" for pattern in ("%", "%b%", "a%a", "ab%ba", "%ab%ba%", "a%b%%b%a", "%aba%aba", "%bbbbbbbbbbbbbbbbbb%a%")),
    *("position(s, ns)", "position(ns, s)", "position(s, left(s, i8))"),
    "s IN ('a', 'bb', '')",
    "i8 = 3 AND s LIKE '%ab%'",
    "if(i8 = 3, concat(s, 'x'), ns)",
    "if(i8 = 0, 0, intDiv(100, i8))",
    "toYYYYMMDD(wide_day + INTERVAL 1 MONTH)",
]  # fmt: skip


@pytest.mark.parametrize("sql", CALLS)
def test_one_large_batch_is_like_many_small(batch, sql):
    expr = resolved(sql)
    pieces = [evaluate(expr, batch.slice(start, 500)) for start in range(0, ROWS, 500)]
    assert evaluate(expr, batch) == pa.concat_arrays(pieces)
