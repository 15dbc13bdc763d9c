"""Sort and merge_sorted against Python's stable sort."""

import math
import random
from functools import cmp_to_key
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from shardjoin.plan.relation import Sort, SortKey
from shardjoin.semantics.errors import Error
from shardjoin.semantics.expr import Column
from shardjoin.semantics.types import INT32, INT64, STRING, Kind
from shardjoin.shard.batch import Batch
from shardjoin.shard.sort import argsort, merge_sorted
from tests.joins.support import TYPES, bits, random_value, table
from tests.operators.plans import make_context, rows_of, run_batches, run_rows


def compare(a, b, type_, key):
    ranks = [2 if v is None else isinstance(v, float) and math.isnan(v) for v in (a, b)]
    if any(ranks):
        return (ranks[0] - ranks[1]) * (-1 if key.nulls_first else 1)
    if isinstance(a, tuple):
        types = type_.elements * (len(a) if type_.kind is Kind.ARRAY else 1)
        for x, y, element in zip(a, b, types, strict=False):
            if order := compare(x, y, element, key):
                return order
        a, b = len(a), len(b)
    elif type_.kind is Kind.UUID:
        a, b = a[8:] + a[:8], b[8:] + b[:8]
    return ((a > b) - (a < b)) * (-1 if key.descending else 1)


def naive_sort(rows, keys):
    def by_keys(a, b):
        orders = (compare(x, y, k.column.type, k) for x, y, k in zip(a, b, keys, strict=False))
        return next(filter(None, orders), 0)

    return sorted(rows, key=cmp_to_key(by_keys))


def random_table(rng, first):
    types = [first, *rng.sample(TYPES, rng.randrange(3))]
    types = [t.or_null() if rng.random() < 0.4 else t for t in types]
    rows = [[*(random_value(rng, t) for t in types), i] for i in range(rng.choice([0, 1, 9, 70]))]
    source = table("c", [*types, INT32], rows)
    return source, tuple(
        SortKey(c, rng.random() < 0.4, rng.random() < 0.4) for c in source.columns[:-1]
    )


@pytest.mark.parametrize("first", TYPES, ids=str)
def test_sort_is_stable_in_memory_spilled_and_limited(first, tmp_path):
    rng = random.Random(str(first))
    for _ in range(12):
        source, keys = random_table(rng, first)
        limit = rng.choice([None, None, 0, 1, 5, 1000])
        context = make_context(
            tmp_path,
            max_block_size=rng.choice([5, 20, 65536]),
            max_bytes_before_external_sort=rng.choice([0, 1, 3000]),
        )
        assert bits(run_rows(Sort(source, keys, limit), context)) == bits(
            naive_sort(source.rows, keys)[:limit]
        )


@pytest.mark.parametrize("first", TYPES, ids=str)
def test_merge_takes_equal_rows_from_earlier_streams_first(first, tmp_path):
    rng = random.Random(f"merge {first}")
    for _ in range(4):
        source, keys = random_table(rng, first)
        context = make_context(tmp_path, max_block_size=rng.choice([3, 8]))
        types = [column.type for column in source.columns]
        cuts = [0, *sorted(rng.choices(range(71), k=3)), 70]
        parts = [table("c", types, naive_sort(source.rows[a:b], keys)) for a, b in pairwise(cuts)]
        merged = merge_sorted([run_batches(part, context) for part in parts], keys, context)
        assert bits(rows_of(merged, source.columns)) == bits(naive_sort(source.rows, keys))


@pytest.mark.parametrize("spread", ["uniform", "few", "exponential", "descending"])
@pytest.mark.parametrize("type_", [INT64, STRING], ids=str)
def test_radix_passes_agree_with_arrow(spread, type_):
    rng = np.random.default_rng(1)
    numbers = rng.integers(-(2**63), 2**63, 150_000)
    numbers = {
        "uniform": numbers,
        "few": numbers % 1000,
        "exponential": numbers >> rng.integers(0, 64, len(numbers)),
        "descending": np.sort(numbers)[::-1],
    }[spread]
    array = pa.array(numbers)
    if type_ is STRING:
        array = array.cast(pa.large_string()).cast(pa.large_binary())
    order = argsort(Batch({"x": array}, len(array)), [SortKey(Column("x", type_))])
    assert np.array_equal(order, pc.sort_indices(array))


@pytest.mark.parametrize(
    ("numbers", "limit", "settings", "method"),
    [
        (range(50), None, {}, "already sorted"),
        (range(50, 0, -1), None, {}, "in memory"),
        (range(50, 0, -1), 3, {}, "top 3"),
        (range(50, 0, -1), None, {"spill_at": 1}, "25 spilled runs"),
        (range(300, 0, -1), None, {"max_bytes_before_external_sort": 1}, "150 spilled runs"),
    ],
)
def test_method(numbers, limit, settings, method, tmp_path):
    source = table("c", [INT64], [[number] for number in numbers])
    node, context = (
        Sort(source, (SortKey(source.columns[0]),), limit),
        make_context(tmp_path, max_block_size=2, **settings),
    )
    assert run_rows(node, context) == sorted(source.rows)[:limit]
    assert context.stats[node].method == method
    assert bool(context.stats[node].bytes_spilled) == ("spilled" in method)
    assert not list(tmp_path.iterdir())


def test_a_sort_past_the_memory_limit_raises(tmp_path):
    source = table("c", [INT64], [[-number] for number in range(1000)])
    with pytest.raises(Error, match="MEMORY_LIMIT_EXCEEDED"):
        run_rows(Sort(source, (SortKey(source.columns[0]),)), make_context(tmp_path, limit=5000))


def test_wide_rows_are_merged_a_few_at_a_step(tmp_path):
    context = make_context(tmp_path, limit=16 << 20)
    key, text = Column("key", INT64), pa.array([b"x" * 10_000] * 200, pa.large_binary())
    streams = [
        [Batch({"key": pa.array(range(first, 400, 2)), "text": text}, 200)] for first in (0, 1)
    ]
    merged = list(merge_sorted(streams, (SortKey(key),), context))
    assert Batch.concat(merged)[key].to_pylist() == list(range(400))
    assert max(batch.nbytes for batch in merged) <= context.memory.batch_bytes
