"""Under a tight limit, batches are bounded by their bytes as well as their rows."""

import numpy as np
import pyarrow as pa
import pytest

import shardjoin
from shardjoin.shard import dispatch
from shardjoin.shard.batch import Batch
from shardjoin.shard.keys.deferred import Picked, held_in, pick_rows
from shardjoin.shard.keys.sizes import within_bytes
from shardjoin.shard.storage import writer
from shardjoin.shard.storage.reader import PartFile

LIMIT = 16 << 20
ROWS, WIDTH = 5000, 4000


def test_a_batch_is_cut_where_its_rows_are_wide_and_nothing_is_gathered():
    texts = pa.array([b"x" * 900, b"y", b"z" * 5000], pa.large_binary())
    rows = np.repeat(np.array([1, 0, 2, 1], np.int32), [500, 20, 1, 500])
    pieces = list(within_bytes(pick_rows(Batch({"t": texts}, 3), rows), 4000))
    assert all(isinstance(held_in(piece)["t"], Picked) for piece in pieces)
    assert all(piece.nbytes <= 4000 or piece.rows == 1 for piece in pieces)
    assert Batch.concat(pieces).arrays["t"] == texts.take(rows)


@pytest.mark.parametrize(("width", "sizes"), [(1016, [8192, 8192, 3616]), (200, [20_000])])
@pytest.mark.parametrize("given", [20_000, 700])
def test_long_values_are_stored_in_short_batches(width, sizes, given, tmp_path):
    texts = pa.repeat(pa.scalar(b"x" * width, pa.large_binary()), 20_000)
    batches = pa.table({"t": texts}).to_batches(given)
    part = writer.write_part(tmp_path / "p", "p", [writer.ColumnFormat("t", texts.type)], batches)
    assert [entry.rows for entry in PartFile(tmp_path / "p", part).index.entries] == sizes


@pytest.fixture(scope="module")
def db():
    with shardjoin.connect(shards=2, runtime="inline") as db:
        db.script(f"""
            CREATE TABLE l (id UInt64, body String) ENGINE = MergeTree ORDER BY id;
            CREATE TABLE t AS l ENGINE = Distributed(c, default, l, id);
            INSERT INTO t SELECT number, concat(toString(number), repeat('x', {WIDTH}))
            FROM numbers({ROWS})""")
        yield db


@pytest.mark.parametrize(
    "rows",
    [
        "SELECT body FROM t",
        "SELECT b.body FROM t a JOIN (SELECT * FROM t WHERE id < 9) b ON a.id % 9 = b.id",
        "SELECT body FROM (SELECT body FROM t WHERE id < 50) ARRAY JOIN range(100) AS n",
        "SELECT body FROM t GROUP BY body HAVING count() = 1",
        "SELECT DISTINCT body FROM t",
        "SELECT body FROM t ORDER BY intHash32(id)",
    ],
)
def test_no_step_gives_a_large_batch(db, rows, monkeypatch):
    sizes, watched = [], dispatch.watched

    def noted(*args):
        for batch in watched(*args):
            sizes.append(batch.nbytes)
            yield batch

    monkeypatch.setattr(dispatch, "watched", noted)
    assert len(db.query(rows, {"max_memory_usage": LIMIT}).rows()) == ROWS
    assert WIDTH < max(sizes) <= LIMIT // 64


def test_a_query_with_a_limit_does_not_fill_the_cache(db):
    def cached(settings):
        db.query("SYSTEM DROP UNCOMPRESSED CACHE")
        db.query("SELECT sum(length(body)) FROM t", settings)
        return max(s.store.cache.used for s in db._session.coordinator.runtime._shards.values())

    assert cached({"max_memory_usage": LIMIT}) <= LIMIT // 8 < ROWS * WIDTH // 2 < cached({})
