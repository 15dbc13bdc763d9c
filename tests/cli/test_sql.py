import signal
import socket
import subprocess
import sys

import pytest

SQL = "sql --runtime inline"


def test_files_then_queries_share_a_session(shardjoin, folder):
    script = (
        "\ufeffCREATE TABLE t (s String) ENGINE = Memory;\r\nINSERT INTO t VALUES ('a\r\nb');\r\n"
    )
    (folder / "a.sql").write_bytes(script.encode())
    done = shardjoin(f"{SQL} a.sql -q 'SELECT * FROM t; SELECT 2 FORMAT JSONEachRow'")
    assert (done.status, done.out, done.err) == (0, 'a\\nb\n{"2":2}\n', "")


def test_standard_input_is_the_script_or_the_data(shardjoin):
    assert shardjoin(f"{SQL} --format CSV", b"SELECT 'a', 1").out == '"a",1\n'
    script = (
        "CREATE TABLE t (x Int8) ENGINE = Memory; INSERT INTO t FORMAT CSV; SELECT sum(x) FROM t"
    )
    assert shardjoin(f"{SQL} -q '{script}'", b"1\n2\n").out == "3\n"


def test_settings_and_parameters(shardjoin):
    query = "SELECT {s:String}, toDateTime({n:UInt32})"
    done = shardjoin(
        f"""{SQL} --set session_timezone=Asia/Tokyo --param "s=';--" --param n=0 -q '{query}'"""
    )
    assert done.out == "\\';--\t1970-01-01 09:00:00\n"


def test_an_error_stops_the_script_and_shows_its_line(shardjoin, folder):
    (folder / "a.sql").write_text("SELECT 1;\nSELECT '中', nubmer FROM numbers(1);\nSELECT 3;")
    done = shardjoin(f"{SQL} a.sql")
    assert (done.status, done.out) == (1, "1\n")
    assert done.err.startswith("Code: 47.")
    assert done.err.endswith(
        " --> a.sql:2:13\n2 | SELECT '中', nubmer FROM numbers(1);\n  |              ^\n"
    )


def test_a_script_in_another_encoding(shardjoin, folder):
    (folder / "a.sql").write_text("SELECT 'é'", encoding="cp1252")
    assert "--encoding" in shardjoin(f"{SQL} a.sql").err
    assert shardjoin(f"{SQL} a.sql --encoding cp1252").out == "é\n"


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("", 2),
        ("slq", 2),
        ("sql --shards 0", 2),
        ("sql --set x", 2),
        ("sql --format Nope -q 'SELECT 1'", 2),
        ("sql --url ftp://127.0.0.1", 2),
        ("sql --url http://me:secret@127.0.0.1", 2),
        ("sql --url http://127.0.0.1 --shards 2", 2),
        ("load t", 2),
        ("load t a.csv --shard-by id", 2),
        ("load t a.csv --encoding rot13", 2),
        ("load t a.csv --date-format %d%d", 2),
        ("load t missing.csv", 1),
        ("load t . --format CSV --create", 1),
        ("sql missing.sql", 1),
        ("sql --config missing.yaml -q 'SELECT 1'", 1),
        (f"{SQL} --set nope=1 -q 'SELECT 1'", 1),
    ],
)
def test_mistakes_go_to_stderr(shardjoin, line, status):
    done = shardjoin(line)
    assert (done.status, done.out) == (status, "")
    assert done.err and "secret" not in done.err


def test_a_server_that_is_not_there(shardjoin):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        done = shardjoin(f"sql --url 127.0.0.1:{reserved.getsockname()[1]} -q 'SELECT 1'")
    assert done.status == 1 and "Connection refused" in done.err


def test_version(shardjoin):
    assert shardjoin("--version").out.startswith("shardjoin 0.")


@pytest.mark.parametrize("ending", [signal.SIGPIPE, signal.SIGINT], ids=["pipe", "ctrl-c"])
def test_an_endless_result_can_be_cut_off(folder, ending):
    command = [
        sys.executable,
        "-m",
        "shardjoin",
        *SQL.split(),
        "-q",
        "SELECT * FROM system.numbers",
    ]
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        assert process.stdout.readline() == b"0\n"
        if ending == signal.SIGINT:
            process.send_signal(ending)
            process.stdout.read()
        process.stdout.close()
        assert process.wait(30) == 128 + ending
        assert process.stderr.read() == (b"Interrupted.\n" if ending == signal.SIGINT else b"")
