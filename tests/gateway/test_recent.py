"""What only a recent release has, on ClickHouse 26.11 in one process. b has misplaced rows."""

import clickhouse_connect
import pytest

import shardjoin
from tests.gateway.stand_in import stand_in
from tests.gateway.support import served


@pytest.fixture(scope="module")
def urls():
    with stand_in("b") as found:
        yield found


@pytest.fixture(scope="module")
def db(urls):
    with shardjoin.connect(upstream=urls, runtime="inline") as gateway:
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


def test_clickhouse_connect(urls):
    with served(urls) as listener:
        client = clickhouse_connect.get_client(host="127.0.0.1", port=listener.port)
        for route in ("forwarded", "shuffled"):
            sql = (
                f"SELECT count() FROM a FULL JOIN b ON a.x = b.x SETTINGS gateway_route = '{route}'"
            )
            assert client.query(sql).result_rows == [(48,)]
