"""The page, in Chromium. To renew its picture in the docs, set PLAY_SCREENSHOT=docs/play.png."""

import os
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect, sync_playwright

import shardjoin
from shardjoin.cli import demo
from shardjoin.server.play import Example
from tests.runtime.support import eventually
from tests.server.support import ENDLESS, server_for

CHROMIUM = shutil.which("chromium")
FLAGS = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync"
# Loopback needs no look-up, and nothing else may be reached.
NO_NAMES = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on PATH")
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def _page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM, args=[*FLAGS.split(), NO_NAMES]
        )
        page = browser.new_page(viewport={"width": 1360, "height": 762})
        page.set_default_timeout(60_000)
        yield page
        browser.close()


@pytest.fixture
def page(_page):
    """Any fault in a script, and anything that the security policy blocks, fails the test."""
    faults = []

    def on_console(message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    _page.on("pageerror", on_error := lambda error: faults.append(error))
    _page.on("console", on_console)
    yield _page
    _page.remove_listener("pageerror", on_error)
    _page.remove_listener("console", on_console)
    assert faults == []


def finished(page):
    expect(page.locator("main")).to_have_attribute("aria-busy", "false")


def run(page, sql):
    page.fill("#sql", sql)
    page.press("#sql", "Control+Enter")
    finished(page)


def cells(page):
    return page.locator("#result tbody td").all_text_contents()


def test_each_mode_of_a_join(page):
    examples = [Example(*example) for example in demo.EXAMPLES]
    with shardjoin.connect(runtime="inline") as db, server_for(db, examples) as server:
        db.script(demo.SCHEMA)
        db.query(demo.FILL, parameters={"start": 0, "count": 100_000})
        page.goto(f"{server.url}/play")
        finished(page)
        expect(page.locator("#rewrite del")).to_have_text("all_t")
        expect(page.locator("#rewrite ins")).to_have_text("default.local_t")
        (decision,) = shardjoin.rewrite(examples[0].sql, demo.SCHEMA).decisions
        expect(page.locator("#rewrite .action")).to_have_text("local")
        expect(page.locator("#rewrite .reason")).to_contain_text(decision.reason[:20])
        expect(page.locator("#plan header")).to_contain_text("0 B between shards")
        expect(page.locator("#shards .rows")).to_have_text(["50,000"] * 6)
        expect(page.locator("#tables .rows")).to_have_text(["50,000"] * 4)
        assert page.locator("#result tbody tr").count() == 100

        page.get_by_role("radio", name="global").check()
        finished(page)
        expect(page.locator("#rewrite ins")).to_have_text("GLOBAL")
        expect(page.locator("#plan .costly .name")).to_have_text("Exchange: broadcast")
        expect(page.locator("#plan .costly .carried")).to_have_text("200,000 rows · 1.2 MB")

        page.get_by_role("radio", name="deny").check()
        finished(page)
        expect(page.get_by_role("alert")).to_contain_text("DISTRIBUTED_IN_JOIN_SUBQUERY_DENIED")
        assert page.locator("#plan svg").count() == 0

        joined = {}
        for example in reversed(examples):
            page.get_by_role("button", name=example.title).click()
            finished(page)
            joined[example.title] = cells(page)
            if example.title == "Join off the key" and (picture := os.getenv("PLAY_SCREENSHOT")):
                page.screenshot(path=picture)
        assert sum(map(int, joined["Join off the key"][1::3])) == 100_000
        assert sum(map(int, joined["local loses rows"][1::3])) < 100_000
        assert int(joined["global repeats rows"][0]) > 100_000


def test_names_and_values_are_shown_as_text(page, server):
    markup = "<img src=x onerror=alert(1)><b>"
    page.goto(f"{server.url}/play")
    run(
        page,
        f"""CREATE TABLE `{markup}` (`{markup}` String) ENGINE = Distributed(test, default, `l{markup}`, rand());
        CREATE TABLE `l{markup}` (`{markup}` String) ENGINE = MergeTree ORDER BY tuple();
        INSERT INTO `{markup}` VALUES ('{markup}');
        SELECT *, '😀\\t\\'', NULL, 18446744073709551615, ['a\\'b'] FROM `{markup}`
        WHERE `{markup}` IN (SELECT * FROM `{markup}`)""",
    )
    assert cells(page) == [markup, "😀\t'", "NULL", "18446744073709551615", "['a\\'b']"]
    for panel in ("#tables", "#rewrite", "#plan", "#shards", "#result thead"):
        expect(page.locator(panel)).to_contain_text(markup)
    run(page, f"SELECT `{markup}`")
    expect(page.get_by_role("alert")).to_contain_text(markup)
    assert page.locator("img").count() == 1  # the logo


def test_mistakes_long_results_and_stopping(page, server):
    page.goto(f"{server.url}/play")
    run(page, "SELECT 1;\nSELECT 2; SELECT nothing")
    expect(page.get_by_role("alert")).to_contain_text("(line 2, column 18)")
    assert (
        page.eval_on_selector("#sql", "e => e.value.slice(e.selectionStart, e.selectionEnd)")
        == "nothing"
    )

    run(page, "SELECT number % 2 AS k, count() FROM numbers(5) GROUP BY k WITH TOTALS ORDER BY k")
    assert cells(page) == ["0", "3", "1", "2"]
    expect(page.locator("#result tfoot td")).to_have_text(["0", "5"])
    run(page, "SELECT 'a' FORMAT CSV")
    expect(page.locator("#result pre")).to_have_text('"a"')
    run(page, "SELECT * FROM system.numbers")
    expect(page.get_by_role("status")).to_have_text("the first 1,000 rows")
    expect(page.locator("#plan header")).to_contain_text("not run to its end")

    run(page, "INSERT INTO all_t VALUES (1, 'a')")
    page.get_by_role("radio", name="local").check()  # must not insert again
    finished(page)
    assert server.text("SELECT count() FROM all_t") == "1\n"

    page.fill("#sql", ENDLESS)
    page.click("#run")
    running = "SELECT count() FROM system.processes WHERE query LIKE 'SELECT count() FROM system.numbers%'"
    eventually(lambda: server.text(running) == "1\n")
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_role("alert")).to_have_text("Stopped.")
    eventually(lambda: server.text(running) == "0\n")


def test_the_page_asks_for_the_password(page, serve):
    page.goto(f"{serve(password='sésame').url}/play")
    page.fill("#password", "sésame")
    page.press("#password", "Enter")
    expect(page.locator("#tables")).to_contain_text("all_t")


def test_a_page_of_another_origin_runs_nothing(page, server, tmp_path):
    (tmp_path / "index.html").write_text(f"""
        <form method="post" action="{server.url}/?query=DROP+TABLE+all_t"><button>form</button></form>
        <a rel="noreferrer" href="{server.url}/?query=SELECT+1">link</a>""")
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as other:
        threading.Thread(target=other.serve_forever, args=[0.05]).start()
        try:
            for way in ("button", "a"):
                page.goto(f"http://127.0.0.1:{other.server_port}/")
                page.click(way)
                expect(page.locator("body")).to_contain_text("another origin cannot run SQL")
        finally:
            other.shutdown()
    assert server.text("EXISTS all_t") == "1\n"
