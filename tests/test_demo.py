import subprocess
import sys

from tests.runtime.support import eventually
from tests.server.support import command


def test_the_demo_shows_each_mode_and_the_lost_rows(tmp_path):
    line = [sys.executable, "-m", "shardjoin", "demo", "--rows", "20000", "--runtime", "inline"]
    out = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    for shown in ("from default.local_t t", "global inner join", "0 bytes moved"):
        assert shown in out.lower()
    assert "The answers agree: 100 groups." in out
    assert "auto finds 20,000 rows, and loses none." in out
    assert out.count("loses none") == 1


def test_the_demo_opens_the_page_on_its_data(tmp_path):
    (browser := tmp_path / "browser").write_text('#!/bin/sh\necho "$1" > opened\n')
    browser.chmod(0o700)
    words = ["demo", "--serve", "--rows", "1000", "--runtime", "inline"]
    with command(*words, folder=tmp_path, BROWSER=str(browser)) as (process, server, _):
        opened = tmp_path / "opened"
        eventually(lambda: opened.exists() and opened.read_text() == f"{server.url}/play\n")
        assert "<title>shardjoin</title>" in server.text(method="GET", path="/play")
        assert "Join on the sharding key" in server.text(path="/play/overview")
        assert server.text("SELECT count() FROM all_t") == "1000\n"
        process.terminate()
        assert process.wait(timeout=60) == 0
