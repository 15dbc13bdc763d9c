"""The prompt and the progress displays, through a real terminal."""

import os
import sys

import pexpect
import pytest

PROMPT = "shardjoin>"
UP, SEARCH = "\x1b[A", "\x12"


def spawn(folder, *arguments):
    environment = os.environ | {
        "TERM": "xterm-256color",
        "XDG_STATE_HOME": str(folder),
        "PROMPT_TOOLKIT_NO_CPR": "1",
    }
    command = ["-m", "shardjoin", *arguments]
    return pexpect.spawn(
        sys.executable,
        command,
        cwd=folder,
        env=environment,
        encoding="utf-8",
        timeout=60,
        dimensions=(30, 120),
    )


def ended(terminal):
    terminal.expect(pexpect.EOF)
    terminal.close()
    return terminal.exitstatus


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("prompt")
    (home / "shardjoin").mkdir()
    (home / "shardjoin" / "history").write_text("\n+SELECT 111 * 3 AS n /* long ago */;\n")
    return home


@pytest.fixture(scope="module")
def shared_prompt(home):
    terminal = spawn(home, "sql", "--runtime", "inline")
    terminal.expect("2 shards. Tables are kept in shardjoin-data")
    terminal.expect(PROMPT)
    for sql in (
        "CREATE TABLE l (customer UInt32, amount UInt32) ENGINE = Memory;",
        "CREATE TABLE purchases AS l ENGINE = Distributed(c, default, l, customer);",
        "INSERT INTO purchases SELECT number, number + 1 FROM numbers(1000);",
    ):
        enter(terminal, sql, r"in [\d.]+ s\.")
    yield terminal
    terminal.sendeof()
    try:
        assert ended(terminal) == 0
    finally:
        terminal.close(force=True)


def enter(terminal, keys, *patterns):
    """Type, press Enter, and see the patterns before the next prompt."""
    terminal.send(keys + "\r")
    for pattern in patterns:
        terminal.expect(pattern)
    terminal.expect(PROMPT)


def test_a_table_and_a_closing_line(shared_prompt):
    enter(
        shared_prompt,
        "SELECT count() AS n FROM purchases a JOIN purchases b ON a.amount = b.customer;",
        "│ 999 │",
        r"1 row in [\d.]+ s\. 2,000 rows read, [\d.]+ kB moved between shards\.",
    )


def test_input_goes_on_until_a_semicolon_outside_quotes(shared_prompt):
    enter(shared_prompt, "SELECT length('a;\rb') * 111 -- not yet;\rAS n;", r"\.\.\.>", "│ 444 │")
    enter(shared_prompt, "SELECT 6 * 7 AS answer\\G", "answer: 42")


def test_keywords_are_highlighted(shared_prompt):
    enter(shared_prompt, "SELECT 2 + 3;", r"\x1b\[[\d;]*38;5;\d+[\d;]*mSELECT", "│ +5 │")


def test_tab_completes_tables_and_columns(shared_prompt):
    shared_prompt.send("SELECT 1 FROM purc\t")
    shared_prompt.expect("hases")
    shared_prompt.send(" p WHERE p.amo\t")
    shared_prompt.expect("unt")
    enter(shared_prompt, " <= 3;", "3 rows in")


def test_an_error_is_shown_and_the_prompt_goes_on(shared_prompt):
    enter(shared_prompt, "SELECT amuont FROM purchases;", "Maybe you meant amount", r"\| {8}\^")


def test_ctrl_c_cancels_a_query_that_shows_progress(shared_prompt):
    shared_prompt.send("SELECT sum(number) FROM system.numbers;\r")
    shared_prompt.expect(r"Running: [\d.]+ s")
    shared_prompt.sendintr()
    shared_prompt.expect("Cancelled")
    shared_prompt.expect(PROMPT)
    enter(shared_prompt, "SELECT count() + 700 AS n FROM system.processes;", "│ 701 │")


def test_history_is_read_and_kept(shared_prompt, home):
    enter(shared_prompt, "SELECT 111 * 2 AS n;", "│ 222 │")
    enter(shared_prompt, UP, "│ 222 │")
    assert "+SELECT 111 * 2 AS n;" in (home / "shardjoin" / "history").read_text()
    shared_prompt.send(SEARCH + "long ago\r")
    enter(shared_prompt, "", "│ 333 │")


def test_load_shows_a_bar(folder):
    (folder / "a.csv").write_text("id\n1\n2\n")
    terminal = spawn(folder, "load", "t", "a.csv", "--create")
    terminal.expect("Loading.*━.*100%.*2 rows")
    terminal.expect("Loaded 2 rows")
    assert ended(terminal) == 0
