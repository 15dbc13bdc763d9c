"""Every algorithm gives the rows of the naive join, on seeded random tables."""

import os
import random
from collections import Counter
from dataclasses import replace

import pytest

from shardjoin.plan.physical import Algorithm, Asof, JoinKey, JoinRows
from shardjoin.plan.relation import JoinKind, Strictness
from shardjoin.semantics.expr import conjunction
from shardjoin.semantics.functions import call
from shardjoin.semantics.types import FLOAT64, INT32, INT64, STRING, UINT64
from shardjoin.shard.join import band
from tests.joins.naive import COMPARISONS, naive_join
from tests.joins.support import TYPES, WIDE, bits, random_value, table
from tests.operators.plans import make_context, run_rows

EXAMPLES = int(os.environ.get("JOIN_EXAMPLES", 12))  # of each kind of join with each shape of ON
KINDS = [
    (Strictness[strictness], JoinKind[kind])
    for strictness, kinds in {
        "ALL": "INNER LEFT RIGHT FULL",
        "ANY": "INNER LEFT RIGHT",
        "SEMI": "LEFT RIGHT",
        "ANTI": "LEFT RIGHT",
        "ASOF": "INNER LEFT",
    }.items()
    for kind in kinds.split()
]
SHAPES = ["one key", "several keys", "presorted", "alternatives", "no key"]
CASES = [
    pytest.param(strictness, kind, shape, id=f"{strictness.name} {kind.name}, {shape}")
    for strictness, kind in KINDS
    for shape in SHAPES
    if (strictness, shape) != (Strictness.ASOF, "alternatives")
]


@pytest.mark.parametrize(("strictness", "kind", "shape"), CASES)
def test_agrees_with_the_naive_join(strictness, kind, shape, tmp_path):
    for example in range(EXAMPLES):
        rng = random.Random(f"{strictness} {kind} {shape} {example}")
        compare(rng, random_join(rng, strictness, kind, shape), tmp_path)


@pytest.mark.parametrize(("strictness", "kind"), [k for k in KINDS if k[0] is not Strictness.ASOF])
def test_inequalities_agree_with_the_naive_join(strictness, kind, tmp_path, monkeypatch):
    monkeypatch.setattr(band, "MANY_CANDIDATES", 1)
    for example in range(3 * EXAMPLES):
        rng = random.Random(f"{strictness} {kind} {example}")
        compare(rng, random_band_join(rng, strictness, kind), tmp_path)


def compare(rng, node, tmp_path):
    expected = Counter(map(bits, naive_join(node)))
    for variant in variants(rng, node):
        block = rng.choice([2, 3, 7, 65536])
        context = make_context(tmp_path, threads=rng.choice([1, 3]), max_block_size=block)
        actual = Counter(map(bits, run_rows(variant, context)))
        assert actual == expected, (block, context.stats[variant].method)


def variants(rng, node):
    yield replace(node, algorithm=Algorithm.HASH)
    yield replace(node, **rng.choice([{"max_bytes": 1}, {"max_rows": 1}, {"max_rows": 5}]))
    if node.keys:
        yield replace(node, algorithm=Algorithm.MERGE, max_rows=rng.choice([0, 0, 4]))


def random_join(rng, strictness, kind, shape):
    """Each side has its keys, then a column to compare, a payload and its row number."""
    count = {"several keys": rng.choice([2, 3]), "alternatives": 3, "no key": 0}.get(shape, 1)
    keys = [
        rng.choice([INT32, INT64, UINT64, STRING] if shape == "presorted" else TYPES)
        for _ in range(count)
    ]
    compared = rng.choice(
        [INT32, UINT64, FLOAT64, WIDE] if strictness is Strictness.ASOF else [INT32]
    )
    left, right = (random_side(rng, name, keys, compared, shape) for name in "lr")
    equalities = tuple(
        JoinKey(a, b, null_safe=rng.random() < 0.3)
        for a, b in zip(left.columns[:count], right.columns, strict=False)
    )
    output = tuple(column for column in left.columns + right.columns if rng.random() < 0.7)
    node = JoinRows(
        left, right, kind, strictness, output, equalities, presorted=shape == "presorted"
    )
    if shape == "alternatives":
        node = replace(node, keys=(), alternatives=(equalities[:1], equalities[1:]))
    position = count
    if strictness is Strictness.ASOF:
        operator = rng.choice(["less", "lessOrEquals", "greater", "greaterOrEquals"])
        node, position = (
            replace(node, asof=Asof(left.columns[count], right.columns[count], operator)),
            -1,
        )
    if rng.random() < 0.5:
        name = rng.choice(list(COMPARISONS))
        node = replace(node, residual=call(name, left.columns[position], right.columns[position]))
    return node


def random_band_join(rng, strictness, kind):
    """Each side has a key, two numbers to compare and its row number."""
    numbers = rng.choice([[WIDE], [INT32, INT64, UINT64, FLOAT64], [INT64]])
    sides = []
    for name in "lr":
        types = [
            t.or_null() if rng.random() < 0.3 else t for t in [INT32, *rng.choices(numbers, k=2)]
        ]
        rows = [[*(random_value(rng, t) for t in types), n] for n in range(rng.choice([4, 25]))]
        sides.append(table(name, [*types, INT32], rows))
    tests = [
        call(
            rng.choice(["less", "lessOrEquals", "greater", "greaterOrEquals"]),
            *(rng.choice(side.columns[1:3]) for side in rng.sample(sides, 2)),
        )
        for _ in range(rng.choice([1, 2, 2, 3]))
    ]
    left, right = sides
    keys = (JoinKey(left.columns[0], right.columns[0]),) * rng.randrange(2)
    output = left.columns + right.columns[-1:] * rng.randrange(2)
    return JoinRows(left, right, kind, strictness, output, keys, residual=conjunction(tests))


def random_side(rng, name, keys, compared, shape):
    types = [t.or_null() if rng.random() < 0.3 else t for t in [*keys, compared, rng.choice(TYPES)]]
    rows = [[random_value(rng, t) for t in types] for _ in range(rng.choice([0, 1, 4, 12, 12, 25]))]
    if keys and rng.random() < 0.3:
        rows = list({bits(row[0]): row for row in rows}.values())
    if shape == "presorted":
        rows = sorted((row for row in rows if row[0] is not None), key=lambda row: row[0])
    return table(name, [*types, INT32], [[*row, number] for number, row in enumerate(rows)])
