"""What the page is told of a statement."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import shardjoin
from shardjoin.server.play import comparison
from tests.runtime.support import eventually
from tests.server.support import ENDLESS, TABLES

ON_KEY = "SELECT count() FROM all_t a JOIN all_t b ON a.id = b.id"
OFF_KEY = "SELECT count() FROM all_t a JOIN all_t b ON a.id + 1 = b.id"
FILL = "INSERT INTO all_t SELECT number, toString(number) FROM numbers(10)"


def view(server, name, sql, mode="auto", **fields):
    return json.loads(
        server.text(sql, path=f"/play/{name}", distributed_product_mode=mode, **fields)
    )


def rewrite(server, sql, mode):
    return view(server, "run", sql, mode)["rewrite"]


@pytest.mark.parametrize("mode", ["auto", "local", "global", "allow"])
@pytest.mark.parametrize(
    "sql",
    [
        "SELECT '😀', all_t.name FROM all_t a\nJOIN`all_t`ON a.id = all_t.id",
        "SELECT 1 FROM all_t a LOCAL RIGHT JOIN all_t b ON a.name = b.name WHERE a.id IN (SELECT id FROM all_t)",
        "WITH c AS (SELECT * FROM all_t) SELECT 1 FROM all_t a JOIN c ON a.id = c.id JOIN c d ON a.name = d.name",
        "SELECT 1 FROM all_t WHERE id IN(SELECT id FROM all_t WHERE name GLOBAL IN (SELECT name FROM all_t))",
    ],
)
def test_the_pieces_make_the_query_and_its_preview(server, sql, mode):
    shown, preview = rewrite(server, sql, mode), shardjoin.rewrite(sql, TABLES, mode)
    before, after = (
        "".join(p.get(side, "") for p in shown["pieces"]) for side in ("before", "after")
    )
    assert (before, after) == (sql, preview.sql)
    assert [p["decision"] for p in shown["pieces"] if "decision" in p] == list(
        range(len(preview.decisions))
    )


def test_the_rewrite_knows_of_rows_that_went_past_the_sharding_key(server):
    sql = "SELECT 1 FROM all_t a JOIN all_t b ON a.id = b.id"
    assert rewrite(server, sql, "auto")["decisions"][0]["action"] == "local"
    server.text("INSERT INTO t VALUES (1, 'a')")
    assert rewrite(server, sql, "auto")["decisions"][0]["action"] == "global"
    assert not view(server, "run", sql, "local")["isProved"]


@pytest.mark.parametrize(
    ("sql", "mode", "release", "kinds", "levels"),
    [
        (ON_KEY, "local", "26.11", [], ["safe"]),
        (OFF_KEY, "auto", "26.11", [], ["safe"]),
        (OFF_KEY, "local", "26.11", ["may-lose-rows"], ["wrong"]),
        (
            f"{ON_KEY} JOIN all_t c ON a.name = c.name",
            "local",
            "26.11",
            ["may-lose-rows"],
            ["unproved", "wrong"],
        ),
        (
            f"{OFF_KEY} SETTINGS distributed_product_mode = 'local'",
            "auto",
            "26.11",
            ["may-lose-rows"],
            ["wrong"],
        ),
        (
            f"SELECT * FROM ({OFF_KEY} SETTINGS distributed_product_mode = 'local')",
            "auto",
            "26.11",
            ["may-lose-rows"],
            ["wrong"],
        ),
        (OFF_KEY.replace("JOIN", "RIGHT JOIN"), "global", "25.8", ["repeats-rows"], ["wrong"]),
        (OFF_KEY.replace("JOIN", "RIGHT JOIN"), "global", "26.11", [], ["safe"]),
    ],
)
def test_a_join_is_safe_only_where_that_is_proved(server, sql, mode, release, kinds, levels):
    server.text(FILL)
    shown = view(server, "run", sql, mode, clickhouse_release=release)
    assert [f["kind"] for f in shown["findings"] if f["level"] != "advice"] == kinds
    assert [decision["level"] for decision in shown["rewrite"]["decisions"]] == levels
    assert (shown["isProved"], shown["release"], shown["error"]) == (not kinds, release, None)


@pytest.mark.parametrize(
    ("value", "chosen"), [("'GLOBAL'", "global"), ("DEFAULT", "auto"), ("'zip'", None)]
)
def test_the_switch_is_told_only_of_a_mode_that_exists(server, value, chosen):
    shown = view(server, "run", f"SELECT 1 SETTINGS distributed_product_mode = {value}", "local")
    assert (shown["chosen"].get("mode"), shown["mode"], shown["innerModes"]) == (
        chosen,
        chosen or "local",
        [],
    )


def test_the_query_of_a_write_is_checked_too(server):
    shown = view(
        server,
        "run",
        "INSERT INTO all_t SELECT a.* FROM all_t a JOIN all_t b ON a.name = b.name",
        "local",
    )
    assert "may-lose-rows" in [finding["kind"] for finding in shown["findings"]]


def test_check_sees_the_temporary_tables_and_parameters_of_the_session(server):
    for sql in ("CREATE TEMPORARY TABLE ids (id Int64)", "SET param_t = 'all_t'"):
        assert view(server, "run", sql, session_id="s")["changesSession"]
    shown = view(
        server,
        "run",
        "SELECT 1 FROM all_t a JOIN {t:Identifier} b ON a.id = b.id WHERE a.id IN ids",
        "local",
        session_id="s",
        close_session=1,
    )
    assert (shown["error"], shown["findings"], shown["isProved"]) == (None, [], True)


@pytest.mark.parametrize(
    "sql",
    [
        FILL,
        "WITH 1 AS x INSERT INTO all_t SELECT x, ''",
        f"SELECT 1; {FILL}",
        "DROP TABLE all_t",
        "SELECT 1 INTO OUTFILE 'x'",
    ],
)
def test_a_comparison_never_writes(server, sql):
    answer = server.ask(sql, path="/play/compare")
    assert answer.code == 36 or all(mode["error"] for mode in json.loads(answer.body)["modes"])
    assert server.text("SELECT count() FROM all_t") == "0\n"


def test_a_comparison_goes_over_the_mode_in_the_query(server):
    server.text(FILL)
    sql = "SELECT a.id, [nan], (1, 'a'), map(1, 2) FROM all_t a JOIN all_t b ON a.id + 1 = b.id SETTINGS distributed_product_mode = 'local'"
    auto, local, global_, allow, deny = view(server, "compare", sql)["modes"]
    assert [each["rowCount"] for each in (auto, local, global_, allow, deny)] == [9, 0, 9, 9, None]
    assert sorted(local["difference"]["lost"]["rows"])[0] == ["0", "[nan]", "(1,'a')", "{1:2}"]
    assert [global_["difference"][sort]["count"] for sort in ("lost", "repeated", "foreign")] == [
        0,
        0,
        0,
    ]


def test_answers_that_are_not_whole_are_not_compared(server, monkeypatch):
    monkeypatch.setattr(comparison, "COMPARED_ROWS", 5)
    local = view(server, "compare", "SELECT * FROM numbers(6)")["modes"][1]
    assert (local["rowCount"], local["difference"]) == (6, None)


def test_a_reply_is_bounded_and_its_count_is_true(server):
    shown = view(server, "run", "SELECT repeat('x', 3000) AS a, a AS b, a AS c FROM numbers(900)")
    assert shown["rowCount"] == 900 > shown["shownRows"] == len(shown["rows"])
    assert shown["rows"][0][0] == {"start": "x" * 2000, "bytes": 3000}


def test_only_its_own_page_can_stop_a_run(server):
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(
            server.text,
            ENDLESS,
            path="/play/run",
            query_id="mine",
            headers={"X-Shardjoin-Run": "a"},
        )
        eventually(lambda: server.is_running("mine"))
        server.ask(path="/play/stop", headers={"X-Shardjoin-Run": "b"})
        server.ask(
            path="/play/stop", headers={"X-Shardjoin-Run": "a", "Sec-Fetch-Site": "cross-site"}
        )
        was_cancelled = server.db._coordinator.processes.find("mine").cancelled.is_set()
        server.ask(path="/play/stop", headers={"X-Shardjoin-Run": "a"})
        assert (was_cancelled, json.loads(running.result())["error"]["code"]) == (False, 394)
