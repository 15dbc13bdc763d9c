"""What only a recent release has, on ClickHouse 26.11 in one process. b has misplaced rows."""

import clickhouse_connect
import pytest

import shardjoin
from tests.gateway.stand_in import stand_in
from tests.gateway.support import ask, served


@pytest.fixture(scope="module")
def urls():
    with stand_in("b") as found:
        yield found


@pytest.fixture(scope="module")
def db(urls):
    with shardjoin.connect(upstream=urls, runtime="inline") as gateway:
        yield gateway


@pytest.fixture
def strict(urls):
    with shardjoin.connect(upstream=urls, runtime="inline", strict=True) as gateway:
        yield gateway


def test_a_parameter_may_name_a_table(db):
    sql = (
        "SELECT count() FROM a JOIN {right:Identifier} AS r ON a.k = r.k WHERE a.v > {least:Int64}"
    )
    for table, reason in (("c", "in place"), ("b", "GLOBAL")):
        result = db.query(sql, parameters={"right": table, "least": 3})
        assert result.rows() == [(34,)] and result.stats.reason.startswith(reason)


def test_final_is_not_left_to_shards_that_hold_different_partitions(db):
    """It merges across partitions, so a key that follows from the partition is not enough."""
    for sql in (
        "SELECT * FROM latest FINAL ORDER BY k",
        "SELECT * FROM latest ORDER BY k SETTINGS final = 1",
    ):
        result = db.query(sql)
        assert (result.rows(), result.stats.route) == ([(1, 2), (2, 4)], "shuffled")


@pytest.mark.parametrize("route", ["forwarded", "shuffled"])
def test_a_views_row_policy_is_not_passed_by(db, route):
    result = db.query("SELECT count() FROM pairs", {"gateway_route": route})
    assert (result.rows(), result.stats.route) == ([(8,)], route)
    with pytest.raises(shardjoin.Error, match="DISTRIBUTED_IN_JOIN_SUBQUERY_DENIED"):
        db.query("SELECT count() FROM guarded_local", {"gateway_route": route})


def test_final_in_a_view_that_a_parameter_names(db):
    result = db.query("SELECT * FROM {v:Identifier} ORDER BY k", parameters={"v": "the-latest"})
    assert (result.rows(), result.stats.route) == ([(1, 2), (2, 4)], "shuffled")


def test_a_filter_by_a_tables_name_holds(db):
    sql = "SELECT count() FROM a WHERE k IN (SELECT k FROM c)"
    assert db.query(sql).rows() != [(0,)]
    assert db.query(f"{sql} SETTINGS additional_table_filters = {{'c': 'k > 999'}}").rows() == [
        (0,)
    ]


def test_a_test_under_a_row_policy_does_not_hold_for_another_role(db):
    sql = "SELECT count() FROM a JOIN c ON a.k = c.k"
    assert "a row policy hides" in db.query(sql, {"role": "other"}).stats.reason


def test_shards_are_skipped_only_where_placement_is_verified(db):
    sql = "EXPLAIN SELECT count() FROM {} WHERE k = 1 SETTINGS optimize_skip_unused_shards = 1"
    sent = [db.query(sql.format(table)).format().decode() for table in "ab"]
    assert ["optimize_skip_unused_shards" in text for text in sent] == [True, False]


def test_unknown_functions_and_types_pass(db):
    result = db.query(
        "SELECT h3IsValid(toUInt64(a.v + c.v)) AS x, 5::Dynamic FROM a JOIN c ON a.k = c.k LIMIT 1"
    )
    assert (result.rows(), result.stats.unchecked) == ([(0, "5")], False)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT k NOT IN (SELECT x FROM {0}b), not(k IN (SELECT x FROM {0}b)) FROM {0}a ORDER BY v",
        "SELECT countIf(k = ANY (SELECT x FROM {0}b)), max(k GLOBAL IN (SELECT k FROM {0}c)) FROM {0}a",
        "SELECT * FROM (SELECT v, notIn(k, (SELECT x FROM {0}b)) FROM {0}a) ORDER BY v",
        "WITH s AS (SELECT x FROM {0}b) SELECT k IN s, k IN s, count() FROM {0}a GROUP BY k IN s ORDER BY 1",
        "SELECT count() AS n FROM {0}a JOIN {0}b ON a.x = b.x SETTINGS additional_result_filter = 'n > 0'",
        "SELECT a.v, c.v FROM {0}a JOIN {0}c ON a.k = c.k ORDER BY 1 DESC, 2 LIMIT 9 SETTINGS max_threads = 2, additional_result_filter = 'v % 2 -- odd' FORMAT CSVWithNames;",
        "SELECT k FROM {0}a ORDER BY k SETTINGS additional_result_filter = 'k > 0'",
    ],
)
def test_a_forwarded_result_has_the_names_and_rows_of_one_node(db, urls, sql):
    expected = ask(urls[0], sql.format("one.").removesuffix(" FORMAT CSVWithNames;"), default_format="TSVWithNames")  # fmt: skip
    result = db.query(sql.format(""))
    assert (result.format("TSVWithNames"), result.stats.route) == (expected.body, "forwarded")


def test_a_function_that_came_to_hold_a_query_is_seen_at_once(strict, urls):
    ask(urls[0], "CREATE FUNCTION has_x AS n -> 0")
    ask(urls[0], "CREATE FUNCTION is_known AS n -> has_x(n)")
    sql = "SELECT countIf(is_known(k)) FROM a"
    assert strict.query(sql).rows() == [(0,)]
    ask(urls[0], "CREATE OR REPLACE FUNCTION has_x AS n -> n IN (SELECT x FROM default.b)")
    with pytest.raises(shardjoin.Error, match=r"strict.*the function is_known holds"):
        strict.query(sql)


def test_a_table_that_became_distributed_is_seen_at_once(db, urls):
    sql = "SELECT count() FROM became WHERE k = 1 SETTINGS optimize_skip_unused_shards = 1"
    ask(urls[0], "CREATE TABLE became (k Int64) ENGINE = Memory")
    assert db.query(sql).stats.reason == "it needs no change"
    ask(urls[0], "DROP TABLE became")
    ask(urls[0], "CREATE TABLE became AS b ENGINE = Distributed(test, default, b_local, k + 1)")
    result = db.query(sql)
    assert result.rows() == db.query("SELECT count() FROM one.b WHERE k = 1").rows() != [(0,)]


def test_clickhouse_connect(urls):
    with served(urls) as listener:
        client = clickhouse_connect.get_client(host="127.0.0.1", port=listener.port)
        for route in ("forwarded", "shuffled"):
            sql = (
                f"SELECT count() FROM a FULL JOIN b ON a.x = b.x SETTINGS gateway_route = '{route}'"
            )
            assert client.query(sql).result_rows == [(48,)]
