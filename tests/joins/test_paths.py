"""Which path the data chooses, and the bounds on work and memory that each keeps."""

import threading
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from shardjoin.plan.physical import Algorithm, Input, JoinKey, JoinRows
from shardjoin.plan.relation import JoinKind, Strictness
from shardjoin.semantics.errors import Error
from shardjoin.semantics.expr import Column
from shardjoin.semantics.functions import call
from shardjoin.semantics.types import INT64, STRING
from shardjoin.shard.batch import Batch, layout
from shardjoin.shard.execute import run
from shardjoin.shard.join import probe
from shardjoin.shard.join.tables import text
from tests.operators.plans import make_context, run_batches, run_rows


def sparse(numbers):
    """In the same order, so far and so unevenly apart that they need a hash table."""
    return numbers * 1_000_003 + numbers % 7


class Setup:
    """A join of two lists of keys. Each side has its key and its row's number."""

    def __init__(self, folder, left, right, kind="INNER", strictness="ALL", type_=INT64, **context):
        self.rows_read = {"l": 0, "r": 0}
        sides = [
            Input(name, (Column(f"{name}.key", type_), Column(f"{name}.row", INT64)))
            for name in "lr"
        ]
        self.numbers = tuple(side.header[1] for side in sides)
        key = JoinKey(*(side.header[0] for side in sides))
        self.node = JoinRows(*sides, JoinKind[kind], Strictness[strictness], self.numbers, (key,))
        inputs = {
            side.name: self._input(side, keys)
            for side, keys in zip(sides, (left, right), strict=True)
        }
        self.context = replace(make_context(folder, **context), inputs=inputs)

    def _input(self, side, keys):
        arrays = [pa.array(keys, layout(side.header[0].type)), pa.array(np.arange(len(keys)))]
        whole = Batch(
            {column.id: array for column, array in zip(side.header, arrays, strict=True)}, len(keys)
        )

        def batches():
            for start in range(0, whole.rows, self.context.settings.max_block_size):
                batch = whole.slice(start, self.context.settings.max_block_size)
                self.rows_read[side.name] += batch.rows
                yield batch

        return batches

    def change(self, **fields):
        self.node = replace(self.node, **fields)
        return self

    def rows(self):
        return run_rows(self.node, self.context)

    def count(self):
        return sum(batch.rows for batch in run_batches(self.node, self.context))

    @property
    def stats(self):
        return self.context.stats[self.node]


@pytest.mark.parametrize(
    ("spread", "every", "fields", "method"),
    [
        (lambda n: n, 1, {}, "direct table"),
        (lambda n: n * 24 + 5, 3, {}, "direct table"),
        (lambda n: n * 2**53, 7, {}, "direct table"),
        (lambda n: n * 2 + (n == 1), 1, {}, "direct table"),  # the odd key is in no sample
        (lambda n: n * 100 + (n == 1), 1, {}, "ranked bitmap"),
        (lambda n: n * 1000 + (n == 1), 1, {}, "hash table"),
        (sparse, 1, {}, "hash table"),
        (sparse, 20, {}, "hash table with Bloom filter"),
        (sparse, 3, {"presorted": True}, "streaming merge"),
        (sparse, 1, {"presorted": True, "algorithm": Algorithm.HASH}, "hash table"),
        (sparse, 1, {"algorithm": Algorithm.MERGE}, "sort-merge"),
        (sparse, 1, {"max_rows": 2000}, "hash table"),
        (sparse, 1, {"max_rows": 1999}, "sort-merge"),
        (sparse, 1, {"max_bytes": 1}, "sort-merge"),
    ],
)
def test_method(spread, every, fields, method, tmp_path):
    keys = spread(np.arange(-1000, 1000))
    join = Setup(tmp_path, keys, keys[::every], max_block_size=128).change(**fields)
    assert sorted(join.rows()) == [(row, row // every) for row in range(0, 2000, every)]
    assert join.stats.method == method
    assert join.rows_read["r"] == len(keys[::every])
    assert bool(join.stats.bytes_spilled) == (method == "sort-merge" and "algorithm" not in fields)
    assert not list(tmp_path.iterdir())


def test_threads_keep_the_order_of_the_left_side(tmp_path):
    keys = np.random.default_rng(0).permutation(3000)
    join = Setup(
        tmp_path, sparse(keys), sparse(np.arange(4000) // 2), "LEFT", threads=4, max_block_size=50
    )
    assert join.rows() == [
        (row, match)
        for row, key in enumerate(keys)
        for match in ([2 * key, 2 * key + 1] if key < 2000 else [0])
    ]


def test_left_columns_are_not_copied_when_each_row_matches_once(tmp_path):
    join = Setup(tmp_path, [3, 1, 2, 1], [1, 2, 3])
    (source,), (batch,) = join.context.inputs["l"](), run_batches(join.node, join.context)
    assert batch.arrays["l.row"].buffers()[1].address == source.arrays["l.row"].buffers()[1].address


@pytest.mark.parametrize(
    "fields", [{}, {"algorithm": Algorithm.MERGE}, {"presorted": True}, {"keys": ()}]
)
def test_an_empty_right_side_leaves_the_left_unread(fields, tmp_path):
    join = Setup(tmp_path, [1, 2], [], "RIGHT").change(**fields)
    assert (join.rows(), join.rows_read["l"]) == ([], 0)


@pytest.mark.parametrize("setting", ["rows", "bytes"])
def test_hash_raises_past_a_limit(setting, tmp_path):
    join = Setup(tmp_path, [1], range(100)).change(
        algorithm=Algorithm.HASH, **{f"max_{setting}": 99}
    )
    with pytest.raises(Error, match=f"Code: 191.*max_{setting}_in_join.*join_algorithm = 'auto'"):
        join.rows()
    assert join.context.memory.used == 0


def test_past_the_memory_limit_hash_raises_and_auto_spills(tmp_path):
    join = Setup(tmp_path, range(100_000), range(100_000), limit=2 << 20, spill_at=512 << 10)
    assert join.count() == 100_000
    assert join.stats.bytes_spilled
    with pytest.raises(Error, match="Code: 241"):
        join.change(algorithm=Algorithm.HASH).rows()


@pytest.mark.parametrize(
    "fields", [{}, {"presorted": True}, {"keys": ()}], ids=["sorted", "presorted", "cross"]
)
def test_one_hot_key_stays_within_the_limit(fields, tmp_path):
    limit = 1 << 20
    join = Setup(tmp_path, [7, 7, 7], [7] * 300_000, "FULL", max_block_size=4096).change(
        max_bytes=limit, **fields
    )
    assert join.count() == 900_000
    assert join.stats.bytes_spilled
    assert join.context.memory.peak <= 2 * limit


@pytest.mark.parametrize("max_rows", [0, 20_000])
@pytest.mark.parametrize("residual", [False, True])
@pytest.mark.parametrize(
    ("strictness", "kind", "rows"),
    [("SEMI", "LEFT", 50_000), ("ANTI", "LEFT", 0), ("ANY", "RIGHT", 50_000), ("ANTI", "RIGHT", 0)],
)
def test_one_match_a_row_is_not_quadratic(
    strictness, kind, rows, residual, max_rows, tmp_path, monkeypatch
):
    tried, evaluate = [], probe.evaluate_mask
    monkeypatch.setattr(
        probe, "evaluate_mask", lambda e, batch: tried.append(batch.rows) or evaluate(e, batch)
    )
    join = Setup(tmp_path, [7] * 50_000, [7] * 50_000, kind, strictness).change(max_rows=max_rows)
    join.change(residual=call("notEquals", *join.numbers) if residual else None)
    assert join.count() == rows
    assert sum(tried) < 10 * 50_000


def test_a_long_string_is_not_repeated_for_a_whole_batch(tmp_path):
    join = Setup(tmp_path, [b"x" * (1 << 20)], [b"x" * (1 << 20)], type_=STRING)
    numbers = Setup(tmp_path, range(100), [])
    node = replace(join.node, left=numbers.node.left, keys=(), output=join.node.right.header)
    context = replace(
        join.context, inputs={**join.context.inputs, "l": numbers.context.inputs["l"]}
    )
    sizes = [batch.rows for batch in run(node, context)]
    assert sum(sizes) == 100
    assert max(sizes) <= 16


def test_strings_that_share_a_hash_do_not_match(tmp_path, monkeypatch):
    def weak_hash(rows, seed):
        return (
            np.diff(rows.offsets).astype(np.uint64)
            if seed == 0
            else rows.data[rows.offsets[:-1]].astype(np.uint64)
        )

    monkeypatch.setattr(text, "hash_rows", weak_hash)
    join = Setup(tmp_path, [b"ax", b"bb", b"aa"], [b"aa", b"bb", b"aa"], type_=STRING)
    assert join.rows() == [(1, 1), (2, 0), (2, 2)]


def test_a_join_that_gives_no_rows_can_be_cancelled(tmp_path):
    join = Setup(tmp_path, range(1_000_000), range(1_000_000), max_block_size=1 << 20)
    join.change(
        keys=(),
        residual=call("less", call("plus", *join.numbers), call("minus", *join.numbers[:1] * 2)),
    )
    threading.Timer(0.05, join.context.cancelled.set).start()
    with pytest.raises(Error, match="QUERY_WAS_CANCELLED"):
        join.rows()
    assert join.context.memory.used == 0


def test_a_failure_to_spill_is_an_error(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(Error, match="Cannot spill to"):
        Setup(tmp_path / "file" / "spill", [1, 2], [1, 2]).change(max_rows=1).rows()


def test_the_range_of_the_right_keys_skips_stored_batches(db):
    db.script("""
        CREATE TABLE big (id UInt64, v UInt64) ENGINE = MergeTree ORDER BY id;
        INSERT INTO big SELECT number, number FROM numbers(300000);
        CREATE TABLE few ENGINE = Memory AS SELECT number + 150000 AS id FROM numbers(10)
    """)
    inner = db.query("SELECT count(), min(v) FROM big JOIN few USING id WHERE v != 150000")
    assert inner.rows() == [(9, 150001)]
    assert inner.stats.rows_read < 100_000
    assert db.query("SELECT count() FROM big LEFT ANTI JOIN few USING id").rows() == [(299_990,)]


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("type_", [INT64, STRING])
@pytest.mark.parametrize(
    ("kind", "strictness"), [("INNER", "ALL"), ("INNER", "ANY"), ("RIGHT", "ALL"), ("LEFT", "SEMI")]
)
def test_screening_loses_no_match_when_matches_turn_plentiful(
    kind, strictness, type_, threads, tmp_path
):
    def keys(numbers):
        return [sparse(n) if type_ is INT64 else b"%d" % n for n in numbers]

    matched = [*range(0, 3000, 50), *range(3000, 6000)]
    join = Setup(
        tmp_path,
        keys(range(6000)),
        keys(matched),
        kind,
        strictness,
        type_,
        threads=threads,
        max_block_size=100,
    )
    assert join.rows() == [(row, match) for match, row in enumerate(matched)]
    assert join.stats.method == "hash table with Bloom filter"
