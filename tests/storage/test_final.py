"""FINAL gives the one-node answer under `auto`, and ClickHouse's under its four modes."""

import pytest

import shardjoin
from shardjoin.shard.storage import merging
from tests.storage.folders import connect, value

TABLES = """
CREATE TABLE r_local (k UInt32, v UInt32) ENGINE = ReplacingMergeTree ORDER BY k;
CREATE TABLE r AS r_local ENGINE = Distributed(main, default, r_local, {key});
"""
TOTAL = "SELECT count(), sum(v) FROM r FINAL"


def put(db, version, rows=100, table="r"):
    db.query(f"INSERT INTO {table} SELECT number, {version} FROM numbers({rows})")


def plan(db, sql):
    return "\n".join(line for (line,) in db.query(f"EXPLAIN {sql}").rows())


@pytest.mark.parametrize(
    ("key", "moves"), [("cityHash64(k)", False), ("v", True), ("rand()", True)]
)
def test_rows_move_only_where_placement_proves_nothing(db, key, moves):
    db.script(TABLES.format(key=key))
    for version in (1, 2):
        put(db, version)
    result = db.query(TOTAL)
    assert (result.rows(), result.stats.bytes_moved > 0) == ([(100, 200)], moves)
    explained = plan(db, TOTAL)
    assert "ReplacingFinal" in explained and ("in place" in explained) != moves
    assert ("repartition" in explained) == moves


@pytest.mark.parametrize("mode", ["deny", "local", "global", "allow"])
def test_the_four_modes_keep_the_fault_and_a_test_can_see_it(db, mode):
    db.script(TABLES.format(key="v"))
    for version in (1, 2):
        put(db, version)
    shardjoin.assert_same_on_one_node(db, TOTAL)
    session = db.session({"distributed_product_mode": mode})
    assert session.query(TOTAL).rows() == [(200, 300)]
    with pytest.raises(AssertionError):
        shardjoin.assert_same_on_one_node(session, TOTAL)


def test_only_a_filter_on_the_key_goes_first(db):
    db.script(TABLES.format(key="k"))
    put(db, 1)
    explained = plan(db, "SELECT v FROM r FINAL WHERE k < 5 AND v = 1")
    assert explained.index("equals(r.v") < explained.index("Final") < explained.index("less(r.k")


def test_the_last_insert_wins_through_merges_rebalancing_and_reopening(tmp_path):
    with connect(tmp_path, ["a", "c"], ["b"]) as db:
        db.script(TABLES.format(key="k"))
        for version in range(1, 20):  # by turns placed, and straight into either shard
            put(
                db.session(shard=1 + version % 2),
                version,
                100 - version,
                ("r_local", "r")[version % 3 > 1],
            )
        expected = [(99, sum(range(1, 20)) + 19 * 80)]
        assert db.query(TOTAL).rows() == expected
    with connect(tmp_path, ["c"], ["b"], ["d"]) as db:
        for change in ("SELECT 1", "OPTIMIZE TABLE r REBALANCE", "OPTIMIZE TABLE r FINAL"):
            db.query(change)
            assert db.query(TOTAL).rows() == expected
        assert db.query(TOTAL).stats.bytes_moved == 0
        assert value(db, "SELECT count() FROM r") == 99


@pytest.mark.parametrize("streams", [1, 32])
@pytest.mark.parametrize(
    ("engine", "row"),
    [
        ("ReplacingMergeTree", (0, 2999, 1)),
        ("SummingMergeTree(v)", (0, sum(range(3000)), 1)),
        ("CollapsingMergeTree(s)", (0, 2999, 1)),
    ],
)
def test_a_key_may_span_many_batches(db, monkeypatch, streams, engine, row):
    monkeypatch.setattr(merging, "MOST_STREAMS", streams)
    session = db.session({"max_block_size": 64, "optimize_on_insert": 0})
    session.query(f"CREATE TABLE t (k UInt8, v UInt64, s Int8) ENGINE = {engine} ORDER BY k")
    for start in (0, 1000, 2000):
        session.query(f"INSERT INTO t SELECT 0, number, 1 FROM numbers({start}, 1000)")
    assert session.query("SELECT * FROM t FINAL").rows() == [row]


@pytest.mark.parametrize("settings", [{}, {"optimize_on_insert": 0}])
def test_a_sharding_key_that_is_summed_places_nothing(db, settings):
    db.script(TABLES.format(key="v").replace("Replacing", "Summing"))
    db.query("INSERT INTO r VALUES (1, 1), (1, 1)", settings)
    db.query("OPTIMIZE TABLE r FINAL")
    assert db.query("SELECT k FROM r WHERE v = 2").rows() == [(1,)]


def test_collapsing_waits_for_rows_that_a_rebalance_put_in_another_part(db):
    db.script("""
        CREATE TABLE c_local (k UInt8, v UInt8, s Int8) ENGINE = CollapsingMergeTree(s) ORDER BY k;
        CREATE TABLE c AS c_local ENGINE = Distributed(main, default, c_local, k);
        SYSTEM STOP MERGES;
        INSERT INTO c_local SELECT number * 2 + 3, 0, 1 FROM numbers(100);
    """)
    for v in range(4):
        db.script(f"INSERT INTO c_local VALUES (1, {v}, 1); INSERT INTO c VALUES (1, {v}, -1)")
    db.script("OPTIMIZE TABLE c REBALANCE; SYSTEM START MERGES")
    for v in range(4):
        db.query(f"INSERT INTO c VALUES (3, {v}, 1)")
    assert value(db, "SELECT count() FROM system.parts") == 2
    assert db.query("SELECT * FROM c FINAL WHERE k = 1").rows() == []


def test_parts_are_not_chosen_by_a_subquery_in_where(db):
    db.query(
        "CREATE TABLE r (k UInt8, p UInt8) ENGINE = ReplacingMergeTree PARTITION BY p ORDER BY k"
    )
    db.query("INSERT INTO r VALUES (1, 1), (1, 2)")
    sql = "SELECT p FROM r FINAL WHERE _partition_id IN (SELECT '1')"
    with pytest.raises(shardjoin.Error, match="write it in PREWHERE"):
        db.query(sql)
    assert value(db, f"{sql} SETTINGS do_not_merge_across_partitions_select_final = 1") == 1
