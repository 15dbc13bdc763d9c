"""Which route a statement takes on two real servers, and that placement is never assumed."""

import threading

import pytest

import shardjoin
from shardjoin.upstream.placement import Standing, Verifier
from tests.gateway.support import ask, logged, served
from tests.runtime.support import eventually

OFF_KEY = "SELECT count() FROM a JOIN (SELECT v AS k FROM b) USING k"
OUTER = "SELECT count() FROM a RIGHT JOIN (SELECT k AS v FROM b) USING v"
IN_PLACE = "in place, since placement is verified"


@pytest.fixture
def db(pair):
    with shardjoin.connect(upstream=pair.urls, runtime="inline") as gateway:
        yield gateway


@pytest.mark.parametrize(
    ("sql", "count", "route", "reason"),
    [
        ("SELECT count() FROM a", 10, "forwarded", "it needs no change"),
        ("SELECT count() FROM a JOIN b USING k", 5, "forwarded", IN_PLACE),
        ("SELECT count() FROM a WHERE k IN (SELECT k FROM b)", 5, "forwarded", IN_PLACE),
        (OFF_KEY, 10, "forwarded", "GLOBAL is exact"),
        (f"{OFF_KEY} SETTINGS gateway_broadcast_rows = 9", 10, "shuffled", "over 9 rows"),
        (f"{OFF_KEY} SETTINGS max_rows_in_join = 100, gateway_broadcast_rows = 10", 10, "forwarded", "GLOBAL"),
        ("SELECT count() FROM a WHERE k IN (SELECT v FROM b WHERE k < 7) SETTINGS gateway_broadcast_rows = 2", 2, "forwarded", "GLOBAL"),
        (OUTER, 10, "shuffled", "GLOBAL is not exact"),
        (f"{OUTER} SETTINGS gateway_route = 'forwarded'", 10, "forwarded", "the initiator joins"),
        ("SELECT count() FROM a JOIN b ON a.k = b.k", 5, "forwarded", "qualified names"),
        (f"{OFF_KEY} SETTINGS distributed_product_mode = 'auto'", 10, "forwarded", "GLOBAL"),
        ("SELECT count() FROM a JOIN (SELECT v AS k FROM b AS u) USING k SETTINGS distributed_product_mode = 'local'", 0, "forwarded", "the client set"),
    ],
)  # fmt: skip
def test_each_statement_takes_the_cheapest_exact_route(url, joined, sql, count, route, reason):
    answer = ask(url, sql)
    assert (answer.lines, answer.route) == ([str(count)], route)
    assert reason in answer.reason


def test_a_row_written_past_the_key_is_seen_by_the_next_query(pair, db, joined):
    assert db.query(joined).stats.reason == IN_PLACE
    pair.query("INSERT INTO b_local VALUES (1, 0)")
    result = db.query(joined)
    assert result.rows() == [(6,)]
    assert "b_local holds rows on the wrong shard" in result.stats.reason


def test_a_part_is_tested_once(db, joined):
    def tested():
        assert db.query(joined).stats.reason == IN_PLACE
        return db._gateway.verifier.parts_tested

    eventually(lambda: tested() == tested())


def test_a_part_that_takes_the_name_of_a_tested_one_is_tested(pair, db, joined):
    for keys, count in (("0), (2", 2), ("1), (3", 2)):
        pair.everywhere("DROP TABLE b_local")
        pair.everywhere("CREATE TABLE b_local (k Int64, v Int64) ENGINE = MergeTree ORDER BY k")
        pair.query(f"INSERT INTO b_local (k) VALUES ({keys})")
        assert db.query(joined).rows() == [(count,)]


def test_a_query_does_not_wait_for_a_long_test(pair, db, joined, monkeypatch):
    finish, test = threading.Event(), Verifier._test
    monkeypatch.setattr(Verifier, "_test", lambda *args: finish.wait() and test(*args))
    monkeypatch.setitem(Verifier.verify.__kwdefaults__, "patience", 0)
    result = db.query(joined)
    finish.set()
    assert result.rows() == [(5,)]
    assert "GLOBAL is exact" in result.stats.reason and "still being tested" in result.stats.reason
    eventually(lambda: db.query(joined).stats.reason == IN_PLACE)


def test_ddl_that_goes_round_the_gateway_is_followed(db, joined, make_table):
    assert db.query(joined).stats.reason == IN_PLACE
    make_table("b", "SELECT number + 5, number FROM numbers(10)", key="v")
    assert db.query(joined).rows() == [(5,)]
    make_table("later", "VALUES (-1, 0), (-2, 0), (3, 0)")
    result = db.query("SELECT count() FROM a JOIN later USING k")
    assert (result.rows(), result.stats.reason) == ([(1,)], IN_PLACE)


def test_a_join_in_a_view_is_exact_and_the_view_is_stored_as_written(pair, db, joined):
    db.query("CREATE VIEW both AS SELECT k FROM default.a JOIN default.b USING k")
    assert "b_local" not in pair.query("SHOW CREATE TABLE both")
    assert db.query("SELECT count() FROM both").rows() == [(5,)]


def test_a_join_that_is_not_run_is_not_denied(db, joined):
    sql = "SELECT k FROM default.a ALL INNER JOIN (SELECT k FROM default.b) USING k"
    assert db.query(f"DESCRIBE ({sql})").rows()[0][:2] == ("k", "Int64")
    db.query(f"CREATE VIEW matched AS {sql}")
    assert db.query("SELECT count() FROM matched").rows() == [(5,)]


def test_an_insert_selects_the_exact_rows(db, joined, make_table):
    make_table("copy", "SELECT 0, 0")
    db.query("INSERT INTO copy SELECT k, 1 FROM a JOIN (SELECT v AS k FROM b) USING k")
    assert db.query("SELECT sum(v) FROM copy").rows() == [(10,)]


@pytest.mark.parametrize("count", [1, 2])
def test_final_gives_one_row_for_a_key(pair, make_table, count):
    make_table("r", "VALUES (1, 1), (2, 1)", "ReplacingMergeTree(v) ORDER BY k")
    with shardjoin.connect(upstream=pair.urls[:count], runtime="inline") as db:
        result = db.query("SELECT * FROM r FINAL ORDER BY k")
        assert result.rows() == [(1, 1), (2, 1)] and "FINAL is exact" in result.stats.reason
        pair.query("INSERT INTO r_local VALUES (1, 5)")
        result = db.query("SELECT * FROM r FINAL ORDER BY k")
        assert result.rows() == [(1, 5), (2, 1)]
        assert result.stats.route == ("shuffled" if count == 2 else "forwarded")


def test_what_has_no_exact_form_is_refused(pair, make_table):
    make_table("s", "VALUES (1, 1), (1, 2)", "SummingMergeTree ORDER BY k", key="v")
    with shardjoin.connect(upstream=pair.urls[0]) as db:
        with pytest.raises(shardjoin.Error, match=r"wrong answer.*no URL is known for shard 2"):
            db.query("SELECT * FROM s FINAL")
        assert (
            len(db.query("SELECT * FROM s FINAL", {"distributed_product_mode": "deny"}).rows()) == 2
        )


def test_with_one_url_an_exact_form_is_forwarded(pair, joined):
    with shardjoin.connect({"upstream": [pair.urls[1]]}) as db:
        for sql, count in ((joined, 5), (OUTER, 10)):
            result = db.query(sql)
            assert (result.rows(), result.stats.route) == ([(count,)], "forwarded")
            assert "no URL is known for shard 1 of test" in result.stats.reason


def test_explain_gives_the_route_and_what_is_sent(url, joined):
    lines = ask(url, f"EXPLAIN {joined}").text.splitlines()
    assert lines[:2] == ["Route: forwarded", f"Reason: {IN_PLACE}"]
    assert lines[-1] == "SQL: SELECT count() FROM a JOIN default.b_local AS b USING k"
    assert "ReadFromUpstream" in ask(url, f"EXPLAIN {OUTER}").text


def test_what_cannot_be_analysed_is_marked_or_refused(pair, url, joined):
    port = pair.query("SELECT port FROM system.clusters WHERE is_local").strip()
    sql = f"SELECT count() FROM a JOIN remote('127.0.0.1:{port}', default, b) USING k"
    answer = ask(url, sql, query_id="odd")
    assert answer.headers["X-Shardjoin-Unchecked"] == "1"
    assert [entry["unchecked"] for entry in logged(url) if entry["query_id"] == "odd"] == [True]
    with served(pair.urls, strict=True) as strict:
        assert "is strict" in ask(strict.url, sql).text
        assert ask(strict.url, joined).lines == ["5"]


def test_observing_changes_nothing_and_logs_what_would_be_done(pair, joined):
    wrong = OUTER.replace("RIGHT", "GLOBAL RIGHT")
    with served(pair.urls, observe_only=True) as observer:
        assert ask(observer.url, wrong).lines == ask(pair.urls[0], wrong).lines == ["20"]
        assert ask(observer.url, OFF_KEY).body == ask(pair.urls[0], OFF_KEY).body
        reasons = [entry["reason"] for entry in logged(observer.url)]
    assert reasons == [
        "observed: it would be shuffled: GLOBAL is not exact here",
        "observed: it would be rewritten: GLOBAL is exact",
    ]


def test_the_log_and_the_metrics_count_routes_and_bytes(pair, joined):
    with served(pair.urls) as own:
        for sql in (joined, OUTER, "SELECT nothing"):
            ask(own.url, sql)
        entries, metrics = logged(own.url), ask(own.url, path="/metrics").text.splitlines()
    assert [(e["route"], e["rewritten"], e["bytes_moved"] > 0, e["error"]) for e in entries] == [
        ("forwarded", True, False, None),
        ("shuffled", False, True, None),
        ("forwarded", False, False, "UNKNOWN_IDENTIFIER"),
    ]
    assert 'shardjoin_statements_total{route="forwarded"} 2' in metrics
    assert 'shardjoin_errors_total{route="forwarded"} 1' in metrics
    assert f'shardjoin_moved_bytes_total{{route="shuffled"}} {entries[1]["bytes_moved"]}' in metrics


def test_a_table_with_no_parts_is_never_trusted(db, joined, make_table):
    make_table("m", "VALUES (1, 1)", "Memory")
    trust = db._gateway.placement(db._gateway.login, patience=60)
    assert (trust["default", "a"][0], trust["default", "m"][0]) == (
        Standing.VERIFIED,
        Standing.UNKNOWN,
    )


@pytest.mark.parametrize("protocol", ["Python", "HTTP"])
def test_a_table_that_became_a_view_is_seen_at_once(pair, db, url, joined, protocol):
    def answer():
        if protocol == "HTTP":
            return ask(url, "SELECT n FROM was").text
        return db.query("SELECT n FROM was").format().decode()

    pair.everywhere("DROP TABLE IF EXISTS was")
    pair.everywhere("CREATE TABLE was (n UInt64) ENGINE = Memory")
    assert answer() == answer() == ""
    pair.everywhere("DROP TABLE was")
    pair.everywhere(
        "CREATE VIEW was AS SELECT count() AS n FROM default.a "
        "ALL INNER JOIN (SELECT k FROM default.b_local) USING k"
    )
    pair.query("INSERT INTO b_local VALUES (0, 0), (1, 0)")
    assert answer() == "7\n"


def test_a_view_is_not_taken_for_its_namesake_in_another_database(pair, db, joined):
    pair.everywhere("CREATE DATABASE elsewhere")
    pair.everywhere("CREATE TABLE elsewhere.twin (n UInt64) ENGINE = Memory")
    assert db.query("SELECT n FROM elsewhere.twin").rows() == []
    pair.everywhere(
        "CREATE VIEW twin AS SELECT count() AS n FROM default.a WHERE v IN (SELECT v FROM default.b)",
        distributed_product_mode="allow",
    )
    assert db.query("SELECT n FROM twin").rows() == [(10,)]


def test_a_limit_on_joins_is_not_passed_by_shuffling(url, joined):
    assert "Code: 191" in ask(url, OFF_KEY, max_rows_in_join=9).text
    assert ask(url, OUTER, max_rows_in_join=10).route == "shuffled"


def test_qualified_names_in_a_join_that_is_already_in_place(db, joined):
    sql = "SELECT a.v, b.v FROM a FULL JOIN b_local AS b ON a.k = b.k"
    assert len(db.query(sql, {"gateway_route": "forwarded"}).rows()) == 15
