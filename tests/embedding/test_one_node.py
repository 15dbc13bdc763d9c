import pytest

import shardjoin
from shardjoin.testing import assert_same_on_one_node


@pytest.fixture
def db(db):
    db.script("""
        CREATE TABLE t (id Int64, other Int64, chance UInt32 MATERIALIZED rand()) ENGINE = MergeTree ORDER BY id;
        CREATE TABLE all_t AS t ENGINE = Distributed(test, default, t, id);
        INSERT INTO all_t VALUES (0, 1), (1, 1), (2, 9), (3, 0)
    """)
    return db


def message(db, sql, mode="auto"):
    with pytest.raises(AssertionError) as raised:
        assert_same_on_one_node(db, sql, {"distributed_product_mode": mode})
    return str(raised.value).split("\n", 3)[3]


def test_it_is_one_function_under_three_names(request):
    assert shardjoin.assert_same_on_one_node is assert_same_on_one_node
    assert request.getfixturevalue("assert_same_on_one_node") is assert_same_on_one_node


def test_rows_that_global_repeats_and_invents(db):
    sql = "SELECT a.id, b.id FROM all_t a RIGHT JOIN all_t b ON a.id = b.other WHERE b.id >= 1"
    assert_same_on_one_node(db, sql)
    db.query("SET clickhouse_release = '25.8'")  # from 26.9, ClickHouse gets this right
    counts, heading, *repeated, other, invented = message(db, sql, "global").splitlines()
    assert counts == "Rows: 6 on the cluster, 3 on one node"
    assert (heading, sorted(repeated)) == ("Repeated, 2 rows:", ["  (0, 2)", "  (0, 3)"])
    assert (other, invented) == ("Not on one node, 1 row:", "  (0, 1)")


def test_a_local_table_named_by_hand_is_whole_on_one_node(db):
    sql = "SELECT count() FROM all_t a JOIN t b ON a.other = b.id"
    assert message(db, sql).endswith("Lost, 1 row:\n  (3,)\nNot on one node, 1 row:\n  (1,)")


def test_the_copy_has_the_sessions_tables_and_stored_values(db):
    session = db.session({"join_use_nulls": 1}, shard=2)
    session.script("""
        CREATE DATABASE `my db`; USE `my db`; SET param_least = 1;
        CREATE TABLE `a.b` (id Int64, `the tag` Array(String)) ENGINE = Memory;
        INSERT INTO `a.b` VALUES (1, ['x']);
        CREATE VIEW v AS SELECT *, chance FROM default.all_t
    """)
    db.query("INSERT INTO `my db`.`a.b` VALUES (2, ['on the other shard'])")
    sql = "SELECT * FROM v LEFT JOIN `a.b` p ON v.id = p.id WHERE v.id >= {least:Int8}"
    assert_same_on_one_node(session, sql)


def test_floats_may_differ_in_their_last_digits_only(db):
    db.query("INSERT INTO all_t SELECT number, number FROM numbers(4, 1000)")
    assert_same_on_one_node(
        db, "SELECT id % 7 AS k, sum(1 / (id + 3)), [nan, inf] FROM all_t GROUP BY k WITH TOTALS"
    )
    assert_same_on_one_node(db, "SELECT 0.3 + _shard_num * 1e-16 FROM all_t")
    assert "Lost, 502 rows" in message(db, "SELECT 0.3 + _shard_num * 1e-6 FROM all_t")


def test_only_a_select_is_run(db):
    with pytest.raises(shardjoin.Error, match="SELECT"):
        assert_same_on_one_node(db, "TRUNCATE TABLE t")
    assert db.query("SELECT count() FROM all_t").rows() == [(4,)]
