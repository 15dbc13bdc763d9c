"""Users, secrets, failures and cancellation, on real servers."""

import json
import threading
from collections import deque
from concurrent.futures import ThreadPoolExecutor

import pytest

import shardjoin
from tests.gateway.support import ask, connection, logged, served
from tests.runtime.support import eventually
from tests.support.clickhouse_pair import PASSWORD, RealCluster

ENDLESS = (
    "SELECT sum(sleepEachRow(0.05)) AS endless FROM numbers(100000) SETTINGS max_block_size = 1"
)
OUTER = "SELECT count() FROM a RIGHT JOIN (SELECT k AS v FROM b) USING v"


def as_(user):
    return {"user": user, "password": PASSWORD}


def running(real, word, node=1):
    sql = f"SELECT count() FROM system.processes WHERE query LIKE '%{word}%' AND query NOT LIKE '%processes%'"
    return int(real.query(sql, node))


def test_a_statement_runs_as_its_client(url, joined):
    assert ask(url, joined).lines == ["5"]  # and so its analysis is kept
    for sql in ("SELECT 1", joined, OUTER, f"EXPLAIN {joined}"):
        assert ask(url, sql, user="reader", password="no").status == 401
    for sql in (joined, OUTER, f"EXPLAIN {joined}", f"EXPLAIN {OUTER}"):
        refused = ask(url, sql, **as_("outsider"))
        assert "Code: 291" in refused.text and "_local" not in refused.text
    assert "in place" in ask(url, joined, **as_("reader")).reason
    assert ask(url, OUTER, **as_("reader")).lines == ["10"]
    assert "Code: 164" in ask(url, "DROP TABLE a", **as_("reader")).text


def test_no_client_gets_the_gateways_own_user(pair):
    urls = [url.replace("//", f"//reader:{PASSWORD}@") for url in pair.urls]
    with served(urls) as own:
        assert ask(
            own.url, "SELECT user FROM system.processes WHERE query LIKE '%whoami%'"
        ).lines == ["default"]
        assert ask(own.url, "SELECT 1", user="reader").status == 401


def test_beyond_loopback_a_user_needs_a_password(pair):
    with served(pair.urls, loopback=False) as own:
        assert ask(own.url, "SELECT 1").status == 403
        assert ask(own.url, "SELECT 1", **as_("reader")).text == "1\n"


def test_host_and_origin_are_guarded(url):
    for headers in ({"Host": "other.invalid"}, {"Origin": "http://other.invalid"}):
        for path in ("/metrics", "/query_log"):
            assert ask(url, path=path, headers=headers).status == 403
        assert ask(url, "SELECT 1", headers=headers).status == 403


def test_the_log_is_its_users_own_and_holds_no_password(url, caplog):
    caplog.set_level("DEBUG")
    ask(url, f"CREATE USER x IDENTIFIED BY '{PASSWORD}' -- {PASSWORD}", **as_("reader"))
    ask(url, "SELECT 1", user=PASSWORD)
    explained = ask(url, f"EXPLAIN SELECT '{PASSWORD}' AS password", **as_("reader"))
    assert explained.status == 200
    entries = logged(url, **as_("reader"))
    assert {entry["user"] for entry in entries} == {"reader"}
    shown = json.dumps(entries) + caplog.text + explained.text + ask(url, path="/metrics").text
    assert "CREATE USER x" in shown and PASSWORD not in shown
    assert ask(url, path="/query_log", user="reader").status == 401


def test_a_hang_up_stops_the_work_upstream(pair, url):
    with connection(url) as link:
        link.request("POST", "/", ENDLESS)
        eventually(lambda: running(pair, "endless"))
    eventually(lambda: not running(pair, "endless"))


@pytest.mark.parametrize("route", ["forwarded", "shuffled"])
def test_kill_stops_the_work_upstream(pair, url, make_table, route):
    make_table(
        "slow",
        "SELECT number, 0 FROM numbers(8000)",
        "MergeTree ORDER BY k SETTINGS index_granularity = 1",
    )
    sql = "SELECT count() FROM slow WHERE NOT sleepEachRow(0.05)"
    options = {"query_id": route, "gateway_route": route, "max_block_size": 1, "max_threads": 1}
    if route == "shuffled":  # where sleepEachRow would not be pushed down
        sql = "SELECT count() FROM slow WHERE arraySum(arrayMap(x -> sipHash64(x, k), range(2000000))) != 1"
    with ThreadPoolExecutor(1) as thread:
        answer = thread.submit(ask, url, sql, **options)
        eventually(
            lambda: running(pair, "slow_local WHERE (array" if route == "shuffled" else "sleep", 0)
        )
        ask(url, f"KILL QUERY WHERE query_id = '{route}'", **as_("nulls") | {"password": "no"})
        assert not answer.done(), answer.result()
        assert ask(url, f"KILL QUERY WHERE query_id = '{route}' ASYNC").status == 200
        assert "Code: 394" in answer.result().text
    assert [entry["route"] for entry in logged(url) if entry["query_id"] == route] == [route]
    eventually(lambda: not running(pair, "slow", 0) and not running(pair, "slow", 1))


def test_an_insert_that_is_cut_short_stores_nothing(pair, url, make_table):
    make_table("t", "SELECT 0, 0")
    with connection(url) as link:
        link.request(
            "POST",
            "/?query=INSERT+INTO+t+FORMAT+CSV",
            b"1,1\n" * 600_000,
            {"Content-Length": "9000000"},
        )
        eventually(lambda: running(pair, "INSERT INTO t"))
    eventually(lambda: not running(pair, "INSERT INTO t"))
    assert pair.query("SELECT count() FROM t") == "1\n"


def test_reads_fail_over_and_a_lost_shard_is_an_error(pair, tmp_path):
    with RealCluster(tmp_path, replicas=(2, 1)) as real:
        real.everywhere("CREATE TABLE a_local (k Int64, v Int64) ENGINE = MergeTree ORDER BY k")
        real.everywhere("CREATE TABLE a AS a_local ENGINE = Distributed(test, default, a_local, k)")
        real.query("INSERT INTO a SELECT number, number FROM numbers(10)")
        real.everywhere("CREATE VIEW many_local AS SELECT number FROM system.numbers")
        real.everywhere(
            "CREATE TABLE many (number UInt64) ENGINE = Distributed(test, default, many_local)"
        )
        join = "SELECT count() FROM a JOIN (SELECT k FROM a) USING k"
        with shardjoin.connect(upstream=real.urls, runtime="inline") as db:
            assert "in place" in db.query(join).stats.reason
            real.query("INSERT INTO a_local VALUES (1, 1)", 1)  # on the second replica alone
            assert "wrong shard" in db.query(join).stats.reason
            real.query("TRUNCATE TABLE a_local", 1)
            real.query("INSERT INTO a_local SELECT number * 2, 0 FROM numbers(5)", 1)

            def kill_amid():
                eventually(lambda: running(real, "endless", 0))
                real.kill(0)

            threading.Thread(target=kill_amid).start()
            with pytest.raises(shardjoin.Error, match="not sent again"):
                db.query(f"INSERT INTO a_local (k) {ENDLESS}")
            assert not running(real, "endless", 1)
            for route in ("forwarded", "shuffled"):
                assert db.query(join, {"gateway_route": route}).rows() == [(10,)]
            with db.stream("SELECT number FROM many") as rows:
                next(rows)
                real.kill(2)
                with pytest.raises(shardjoin.Error):
                    deque(rows, maxlen=0)
            for route in ("forwarded", "shuffled"):
                with pytest.raises(shardjoin.Error) as error:
                    db.query(join, {"gateway_route": route})
                assert error.value.code in (210, 279)
            with db.stream("SELECT number FROM system.numbers") as rows:
                next(rows)
                real.kill(1)
                with pytest.raises(shardjoin.Error, match="broke off its reply"):
                    list(rows)
