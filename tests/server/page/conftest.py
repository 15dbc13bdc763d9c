import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.server.page.actions import opened

CHROMIUM = shutil.which("chromium")
FLAGS = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync"
# Loopback needs no look-up, and nothing else may be reached.
NO_NAMES = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM, args=[*FLAGS.split(), NO_NAMES]
        )
        yield browser
        browser.close()


@pytest.fixture
def tab(browser, server):
    """Any fault in a script, anything that the policy blocks, and any other host fail the test."""
    faults = []

    def on_console(message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    page = browser.new_page(viewport={"width": 1280, "height": 800})
    page.set_default_timeout(60_000)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", on_console)
    page.on("request", lambda r: r.url.startswith("http://127.0.0.1:") or faults.append(r.url))
    yield page
    page.close()
    assert faults == []


@pytest.fixture
def page(tab, server):
    return opened(tab, server.url)
