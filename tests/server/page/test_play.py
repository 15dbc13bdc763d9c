"""The page, in Chromium: `make page`. PLAY_SCREENSHOTS=FOLDER saves pictures, docs/play.png among them."""

import re
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from shardjoin.cli import demo
from shardjoin.server.play import Example
from tests.gateway.support import served
from tests.runtime.support import eventually
from tests.server.page.actions import (
    cells,
    choose,
    finished,
    opened,
    picture,
    run,
    shows,
    write,
    written,
)
from tests.server.support import ENDLESS, server_for
from tests.support.clickhouse_pair import PASSWORD, SERVER, RealCluster

EXAMPLES = [Example(*example) for example in demo.EXAMPLES]
OFF_KEY = "SELECT count() FROM all_t a JOIN all_t b ON a.id + 1 = b.id"
FILL = "INSERT INTO all_t SELECT number, toString(number) FROM numbers(10)"

pytestmark = pytest.mark.page


def times_run(server, start):
    return sum(record.query.startswith(start) for record in server.db._coordinator.processes.log())


def is_endless_running(server):
    return any(record.query == ENDLESS for record in server.db._coordinator.processes.running())


def test_the_examples_show_what_their_titles_say(tab, server, serve):
    server.db.script(f"DROP TABLE all_t; DROP TABLE t; {demo.SCHEMA}")
    server.db.query(demo.FILL, parameters={"start": 0, "count": 100_000})
    page = opened(tab, serve(examples=EXAMPLES).url)
    shows(page, "#verdict .safe", "No JOIN or IN loses")
    expect(page.locator("#rewrite ins")).to_have_text("default.local_t")
    shows(page, "#plan header", "0 B between shards")
    expect(page.locator("#shards .count")).to_have_text(["50,000"] * 6)
    expect(page.locator("#tables .count")).to_have_text(["50,000"] * 4)

    choose(page, "local")
    shows(page, "#verdict .safe", "check proves")
    choose(page, "global")
    expect(page.locator("#rewrite ins")).to_have_text("GLOBAL")
    expect(page.locator("#plan .costly .name")).to_have_text("Exchange: broadcast")
    shows(page, "#plan .costly .carried", "200,000 rows")
    choose(page, "deny")
    shows(page, "#result .error", "DISTRIBUTED_IN_JOIN_SUBQUERY_DENIED")
    assert page.locator("#plan .step").count() == 0

    def example(title):
        page.get_by_role("button", name=title, exact=True).click()
        finished(page)
        return cells(page)

    assert sum(map(int, example("Join off the key")[1::3])) == 100_000
    assert "#" not in page.inner_text("#plan") + page.inner_text("#shards")
    assert sum(map(int, example("local loses rows")[1::3])) < 100_000
    shows(page, "#verdict .wrong", "May lose rows")
    shows(page, "#rewrite .tag", "not safe")
    assert page.locator("main .safe").count() == 0
    picture(page, "play")
    page.get_by_role("button", name="Show the difference").click()
    shows(page, "[data-mode=local] .tag", "loses")
    picture(page, "comparison")

    assert int(example("global repeats rows")[0]) > 100_000
    shows(page, "#verdict .wrong", "Repeats rows")
    page.select_option("#release", "26.11")
    shows(page, "#label", "global · 26.11")
    assert cells(page) == ["100000"]
    shows(page, "#plan", "swaps its sides")
    expect(page.locator("#verdict .safe")).to_be_visible()


def test_the_comparison_shows_lost_and_repeated_rows_and_runs_no_write(page, server):
    server.text(FILL)
    page.select_option("#release", "25.8")
    sql = "SELECT a.name, b.id FROM all_t a RIGHT JOIN all_t b ON a.id + 9 = b.id"
    run(page, f"TRUNCATE TABLE t ON CLUSTER test; {sql}", "Control+Shift+Enter")
    shows(page, "#comparison header", "on 25.8 · only the last statement was run")
    shows(page, "[data-mode=local] .tag", "loses 1 row, makes up 1 row")
    expect(page.locator("[data-mode=local] .lost td")).to_have_text(["0", "9"])
    shows(page, "[data-mode=global] .tag", "repeats 9 rows")
    shows(page, "[data-mode=deny] .tag", "refused")
    page.select_option("#release", "26.11")
    expect(page.locator("[data-mode=global] .tag")).to_have_text("the same rows")

    run(page, FILL, "Control+Shift+Enter")
    shows(page, "#result .error", "Only a SELECT can be compared")
    assert server.text("SELECT count() FROM all_t") == "10\n"


def test_an_answer_is_labelled_with_its_own_mode(page, server):
    server.text(FILL)
    choose(page, "local")
    run(page, OFF_KEY)
    page.type("#sql", " ")
    choose(page, "auto")
    shows(page, "#outdated", "the answer under local")
    assert (cells(page), page.inner_text("#label")) == (["0"], "local · 26.11")

    run(page, OFF_KEY)
    page.evaluate(
        "for (const mode of ['local', 'global']) document.querySelector(`[value=${mode}]`).click()"
    )
    shows(page, "#label", "global")
    finished(page)
    assert (cells(page), page.is_hidden("#outdated")) == (["9"], True)


def test_the_controls_follow_set_settings_and_use(page, server):
    server.text(FILL)
    run(page, f"SET distributed_product_mode = 'local', clickhouse_release = '24.1'; {OFF_KEY}")
    expect(page.get_by_role("radio", name="local")).to_be_checked()
    assert (cells(page), page.input_value("#release")) == (["0"], "24.1")
    choose(page, "auto")
    run(page, OFF_KEY)
    assert cells(page) == ["9"]
    run(page, f"{OFF_KEY} SETTINGS distributed_product_mode = 'global'")
    expect(page.get_by_role("radio", name="global")).to_be_checked()
    shows(page, "#label", "global by SETTINGS")
    run(page, "CREATE DATABASE other; USE other")
    expect(page.locator("#database")).to_have_text("other")
    shows(page, "#tables", "default.all_t")


@pytest.mark.parametrize(
    "sql", ["SELECT id, sleepEachRow(0.2) FROM all_t", "SELECT number FROM all_t, system.numbers"]
)
def test_a_skipped_shard_is_told_however_long_the_query_takes(page, server, monkeypatch, sql):
    server.text(FILL)
    runtime = server.db._coordinator.runtime
    monkeypatch.setattr(runtime.health, "alive", lambda node: node != runtime.nodes[1])
    run(
        page,
        f"{sql} SETTINGS skip_unavailable_shards = 1, max_block_size = {1 if 'sleep' in sql else 65536}",
    )
    shows(page, "#verdict .wrong", "This answer is incomplete. No rows came from shard 2")
    shows(page, "#result header", "incomplete: 1 shard down")
    assert re.search(r"\d m?s", page.inner_text("#result header"))


@pytest.mark.parametrize("is_quick", [False, True])
def test_a_double_click_stores_once(page, server, is_quick):
    write(
        page,
        "INSERT INTO all_t VALUES (1, 'a')"
        if is_quick
        else "INSERT INTO all_t SELECT sleep(0.5), 'a'",
    )
    page.hover("#run")
    for click in (1, 2):
        page.mouse.down(click_count=click)
        page.mouse.up(click_count=click)
        if is_quick:  # over before the second click
            finished(page)
    shows(page, "#result .body", "Stored 1 row")
    choose(page, "local")  # which must not insert again either
    run(page, "SELECT count() FROM all_t")
    assert cells(page) == ["1"]


def test_each_statement_of_a_script_has_its_outcome(page, server):
    run(page, f"{FILL};\nSELECT 7; SELECT nothing;\nSELECT 3")
    expect(page.locator("#script .outcome")).to_have_text(
        ["Stored 10 rows", "1 row", "Failed with code 47", "Not run"]
    )
    shows(page, "#result .error", "(line 2, column 18)")
    picture(page, "script")
    page.locator("#script button").nth(1).click()
    assert cells(page) == ["7"]

    write(page, f"{FILL}; {ENDLESS}; {FILL}")
    page.click("#run")
    eventually(lambda: page.is_visible("#timer") and is_endless_running(server))
    page.click("#stop")
    expect(page.locator("#script .outcome")).to_have_text(["Stored 10 rows", "Stopped", "Not run"])
    assert server.text("SELECT count() FROM all_t") == "20\n"


def test_an_error_after_the_first_rows_is_shown(page):
    run(page, "SELECT number, throwIf(number = 500000, 'late') FROM system.numbers")
    shows(page, "#result .error", re.compile("Code: 395.*late"))
    shows(page, "#result header", "before it ended")


def test_signing_in(tab, serve):
    tab.goto(f"{serve(password='sésame').url}/play")
    tab.fill("#password", "sesame")
    tab.press("#password", "Enter")
    shows(tab, "#login-message", "wrong")
    picture(tab, "login")
    tab.keyboard.press("Escape")
    shows(tab, "#tables", "Sign in")
    tab.click("#problem button")
    tab.fill("#password", "sésame")
    tab.press("#password", "Enter")
    shows(tab, "#tables", "all_t")
    expect(tab.locator("#login")).to_be_hidden()
    run(tab, "SELECT 1")
    assert cells(tab) == ["1"]
    assert "sésame" not in tab.evaluate("JSON.stringify([localStorage, sessionStorage])")


def test_the_page_follows_other_clients_and_the_server_itself(tab, server):
    with server_for(server.db) as own:
        page = opened(tab, own.url)
        server.text("RENAME TABLE all_t TO theirs")
        shows(page, "#tables", "theirs")
    shows(page, "#problem", "cannot be reached")
    run(page, "SELECT 1")
    shows(page, "#result .error", "cannot be reached")


def test_a_lost_session_is_not_replaced_in_silence(page, server):
    run(page, "CREATE DATABASE other; USE other")
    with page.expect_request("**/run?*") as request:
        run(page, "SELECT 1")
    server.text(
        "SELECT 1",
        session_id=re.search(r"session_id=([\d-]+)", request.value.url)[1],
        close_session=1,
    )
    run(page, "SELECT currentDatabase()")
    shows(page, "#result .error", "The session has ended")
    expect(page.locator("#database")).to_have_text("default")
    run(page, "SELECT currentDatabase()")
    assert cells(page) == ["default"]


def test_my_text_can_be_had_back(tab, server, serve):
    page = opened(tab, serve(examples=[Example("One", "SELECT 1"), Example("Two", "SELECT 2")]).url)
    shows(page, "#result tbody", "1")
    write(page, FILL)
    page.reload()
    shows(page, "#examples", "Two")
    assert written(page) == FILL
    page.get_by_role("button", name="Two").click()
    shows(page, "#result tbody", "2")
    page.keyboard.press("Control+z")
    assert written(page) == FILL
    page.get_by_role("button", name="Two").click()
    page.reload()
    page.locator("#history button", has_text="INSERT").click()
    assert (written(page), server.text("SELECT count() FROM all_t")) == (FILL, "0\n")


def test_a_mistake_is_scrolled_into_view(page):
    write(page, "SELECT 1,\n" + "  2,\n" * 200 + "  '😀', nothing")
    page.press("#sql", "Control+Home")
    page.click("#run")
    expect(page.locator(".mistake")).to_have_text("nothing")
    expect(page.locator(".mistake")).to_be_in_viewport()
    expect(page.locator(".cm-lineNumbers").get_by_text("202")).to_be_in_viewport()


def test_a_run_straight_after_stop_waits_for_the_session(page, server, monkeypatch):
    processes = server.db._coordinator.processes
    retire = processes.retire

    def slowly(process):
        time.sleep(1.5 * (process.record.query == ENDLESS))  # longer than a session is waited for
        retire(process)

    monkeypatch.setattr(processes, "retire", slowly)
    write(page, f"{FILL}; {ENDLESS}")
    page.click("#run")
    eventually(lambda: page.is_visible("#timer") and is_endless_running(server))
    page.click("#stop")
    run(page, "SELECT 5")
    assert (cells(page), is_endless_running(server)) == (["5"], False)
    shows(page, "#verdict", "The run stopped before this one: line 1: Stored 10 rows")


def test_the_true_number_of_rows(page):
    for sql, note, shown in [
        ("SELECT toString(number % 2) AS k FROM numbers(5) GROUP BY k WITH TOTALS", "2 rows", 2),
        ("SELECT CAST(arrayJoin([2, 1, 2]), 'Enum8(\\'\\' = 1, \\'a\\' = 2)')", "3 rows", 3),
        ("SELECT repeat('abcdefghij', 900000)", "1 row", 1),
        ("SELECT 1 WHERE 0", "0 rows", 0),
        ("SELECT * FROM numbers(123456)", "the first 1,000 of 123,456 rows", 1000),
        ("SELECT * FROM system.numbers", "the first 1,000 of over 1,0", 1000),
    ]:
        run(page, sql)
        assert page.inner_text("#result header .note").startswith(note)
        assert page.locator("#result tbody tr").count() == shown
        assert page.locator("#result tfoot tr").count() == ("TOTALS" in sql)
    shows(page, "#plan header", "not run to its end")
    run(page, "SELECT 'a' FORMAT CSV")
    expect(page.locator("#result .body pre")).to_have_text('"a"')


def test_a_slow_query_runs_once_with_a_timer(page, server, monkeypatch):
    sql = "SELECT 1 AS slow FROM numbers(1)"
    released = server.hold_ends(monkeypatch, sql)
    write(page, sql)
    page.click("#run")
    shows(page, "#timer", re.compile(r"Running… (?!0\.0)"))
    released.set()
    shows(page, "#plan .step:last-child", "1 row")
    assert (times_run(server, sql), times_run(server, f"EXPLAIN ANALYZE json = 1 {sql}")) == (1, 0)


def test_a_plan_of_four_tables_fits(page, server):
    server.text("INSERT INTO all_t SELECT number, toString(number) FROM numbers(5000)")
    run(
        page,
        "SELECT count() FROM all_t a\nJOIN all_t b ON a.id + 1 = b.id\nJOIN all_t c ON b.name = c.name\nLEFT JOIN all_t d ON c.id * 2 = d.id WHERE a.id < 9 AND a.name != 'no#1'",
    )
    picture(page, "four-tables")
    assert page.locator("#plan .name", has_text="Read").count() >= 4
    assert page.eval_on_selector_all(
        "html, #plan .body", "all => all.every(e => e.scrollWidth <= e.clientWidth)"
    )
    shows(page, "#plan", "sides swapped")
    assert set(re.findall(r"\w*#\w*", page.text_content("#plan"))) == {"no#1"}


def test_names_and_values_are_shown_as_text(page):
    markup = "<img src=x onerror=alert(1)><b>"
    run(
        page,
        f"""CREATE TABLE `{markup}` (`{markup}` String) ENGINE = Distributed(test, default, `l{markup}`, rand());
        CREATE TABLE `l{markup}` (`{markup}` String) ENGINE = MergeTree ORDER BY tuple();
        INSERT INTO `{markup}` VALUES ('{markup}');
        SELECT *, '😀\\t\\'', NULL, '\\\\N', 18446744073709551615, ['a\\'b'] FROM `{markup}`
        WHERE `{markup}` IN (SELECT * FROM `{markup}`)""",
    )
    assert cells(page) == [markup, "😀\t'", "NULL", "\\N", "18446744073709551615", "['a\\'b']"]
    for panel in (
        "#tables",
        "#rewrite",
        "#plan",
        "#shards",
        "#result thead",
        "#script",
        "#history",
    ):
        shows(page, panel, markup)
    run(page, f"SELECT `{markup}`")
    shows(page, "#result .error", markup)
    assert page.locator("img").count() == 1  # the logo


@pytest.mark.skipif(not SERVER, reason="needs clickhouse-server")
def test_in_front_of_an_upstream(tab, tmp_path):
    with RealCluster(tmp_path) as real:
        for name in ("good", "astray"):
            real.everywhere(f"CREATE TABLE {name}_local (id UInt64) ENGINE = MergeTree ORDER BY id")
            real.everywhere(
                f"CREATE TABLE {name} AS {name}_local ENGINE = Distributed(test, default, {name}_local, id)"
            )
        real.query("INSERT INTO good SELECT number FROM numbers(10)", insert_distributed_sync=1)
        real.query("INSERT INTO astray_local SELECT number FROM numbers(10)")
        join = "SELECT count() FROM good ALL INNER JOIN (SELECT id FROM {} AS r) AS b USING id"
        with served(real.urls) as listener:
            page = opened(tab, listener.url)
            run(page, join.format("good"))
            shows(
                page, "#verdict .route", "Route: forwarded; in place, since placement is verified"
            )
            shows(page, "#rewrite .after", "good_local")
            run(page, join.format("astray") + " SETTINGS gateway_route = 'shuffled'")
            shows(page, "#verdict .route", "Route: shuffled")
            shows(page, "#plan", "Exchange")
            assert cells(page) == ["10"]
            expect(page.locator("#tables .tag")).to_have_text(
                ["rows misplaced", "placement verified"]
            )
            picture(page, "gateway")

            run(page, "SELECT count() FROM good SETTINGS skip_unavailable_shards = 1")
            shows(page, "#verdict .unproved", "May be incomplete")

            choose(page, "local")
            run(page, join.format("astray"))
            shows(page, "#verdict .wrong", "May lose rows")
            page.click("#compare")
            shows(page, "[data-mode=local] .lost tbody", "10")

            page.click("#account")
            page.fill("#user", "reader")
            for password, message in (
                ("other", "The user or the password is wrong."),
                (PASSWORD, ""),
            ):
                page.fill("#password", password)
                page.press("#password", "Enter")
                expect(page.locator("#login-message")).to_have_text(message)
            run(page, "DROP TABLE good")
            shows(page, "#result .error", "readonly")


def test_a_page_of_another_origin_runs_nothing(tab, server, tmp_path):
    (tmp_path / "index.html").write_text(f"""
        <form method="post" action="{server.url}/?query=DROP+TABLE+all_t"><button>form</button></form>
        <a rel="noreferrer" href="{server.url}/?query=SELECT+1">link</a>""")
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as other:
        threading.Thread(target=other.serve_forever, args=[0.05]).start()
        try:
            for way in ("button", "a"):
                tab.goto(f"http://127.0.0.1:{other.server_port}/")
                tab.click(way)
                expect(tab.locator("body")).to_contain_text("another origin cannot run SQL")
        finally:
            other.shutdown()
    assert server.text("EXISTS all_t") == "1\n"
