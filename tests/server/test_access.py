"""Who is let in, what they may touch, and how much."""

import base64
import gzip
import shutil
import subprocess
from contextlib import ExitStack

import pytest
from clickhouse_driver import Client
from clickhouse_driver.errors import NetworkError
from starlette.datastructures import Headers

from shardjoin.cli import main
from shardjoin.semantics.errors import Error
from shardjoin.server.access import Access
from shardjoin.server.options import Options
from tests.runtime.support import eventually
from tests.server.support import ENDLESS, curl

INSERT = "INSERT INTO all_t FORMAT TSV"


def basic(text):
    return {"Authorization": "Basic " + base64.b64encode(text.encode()).decode()}


def test_the_password_in_each_of_its_places(serve):
    server = serve(password="a:b c")
    for way in (
        {"headers": basic("default:a:b c")},
        {"headers": {"X-ClickHouse-User": "default", "X-ClickHouse-Key": "a:b c"}},
        {"user": "default", "password": "a:b c"},
    ):
        assert server.text("SELECT 1", **way) == "1\n"
    for way in (
        {},
        {"password": "a:b"},
        {"headers": basic("root:a:b c")},
        {"headers": {"Authorization": "Bearer a:b c"}},
        {"headers": {"Authorization": "Basic é"}},
        *({"path": f"/play/{view}"} for view in ("overview", "run", "compare")),
    ):
        answer = server.ask("SELECT 1", **way)
        assert (answer.status, answer.code) == (403, 516), way
    assert server.text(method="GET", path="/ping") == "Ok.\n"


def test_no_listening_beyond_loopback_without_a_password(capsys, monkeypatch):
    monkeypatch.setenv("SHARDJOIN_PASSWORD", "")
    assert main(["serve", "--host", "0.0.0.0", "--port", "0"]) == 1
    assert "needs a password" in capsys.readouterr().err


def test_mistakes_in_starting_are_named(server, capsys, tmp_path):
    (config := tmp_path / "cluster.yaml").write_text("server: {files: nowhere}")
    for words, cause in (
        (["--port", str(server.port)], "Address already in use"),
        (["--config", str(config)], "not a folder"),
        (["--tls-key", str(config)], "needs its certificate"),
        (["--tls-certificate", str(config)], "must be PEM"),
        (["--tls-certificate", str(tmp_path / "none")], "No such file"),
    ):
        assert main(["serve", "--port", "0", *words]) == 1
        assert cause in capsys.readouterr().err


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_tls(serve, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [*make.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True
    )
    server = serve(tls_certificate=certificate, tls_key=key)
    url = f"https://127.0.0.1:{server.port}"
    assert curl(url, "--cacert", certificate, "-d", "SELECT 1").stdout == b"1\n"
    assert curl(server.url, "-d", "SELECT 1").returncode
    with Client("127.0.0.1", server.tcp_port, secure=True, ca_certs=certificate) as client:
        slow = "SELECT number, sleep(0.06) FROM numbers(200000)"  # with progress in between
        assert len(client.execute(slow)) == 200_000
    with Client("127.0.0.1", server.tcp_port) as client, pytest.raises((EOFError, NetworkError)):
        client.execute("SELECT 1")


@pytest.mark.parametrize("method", ["GET", "HEAD"])
def test_get_only_reads(server, method):
    assert server.ask(method=method, query="SELECT 1 SETTINGS max_threads = 1").status == 200
    server.ask(method=method, query="SET readonly = 0", session_id=method)
    for fields in (
        {"query": "INSERT INTO all_t VALUES (1, 'a')"},
        {"query": "DROP TABLE all_t", "readonly": 0},
        {"query": "DROP TABLE all_t", "session_id": method},
        {"query": "INSERT INTO all_t SETTINGS readonly = 0 VALUES (1, 'a')"},
        {"query": "KILL QUERY WHERE 1"},
        {"query": "SYSTEM STOP MERGES"},
    ):
        assert server.ask(method=method, **fields).code == 164, fields
    assert server.text("SELECT count() FROM all_t") == "0\n"


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "elsewhere.example"},
        {"Host": "localhost.elsewhere.example:8123"},
        {"Host": "elsewhere.example@localhost"},
        {"Host": "elsewhere.example", "Origin": "http://elsewhere.example"},
        {"Host": "192.0.2.1"},
        {"Host": "["},
        {"Origin": "http://elsewhere.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Referer": "http://elsewhere.example/page"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
    ids=str,
)
def test_foreign_pages_and_names_run_nothing(server, headers):
    for way in ({}, {"method": "GET", "query": "SELECT 1"}, {"path": "/play/overview"}):
        answer = server.ask("DROP TABLE all_t", headers=headers, **way)
        assert (answer.status, answer.code) == (403, 497)
        assert "Access-Control-Allow-Origin" not in answer.headers
    assert server.text("EXISTS all_t") == "1\n"


def test_the_names_that_a_server_answers_to(serve):
    server = serve(allowed_hosts=("DB.example",))
    for host in ("localhost:1", "LOCALHOST.", "[::1]:8123", "db.example"):
        assert server.text("SELECT 1", headers={"Host": host, "Origin": f"https://{host}"}) == "1\n"
    public = Access(Options(host="0.0.0.0", password="x"), loopback=False)
    public.admit(Headers({"host": "192.0.2.1:8123"}), {"password": "x"})
    with pytest.raises(Error, match="--allow-host"):
        public.admit(Headers({"host": "elsewhere.example"}), {"password": "x"})


def test_files_only_below_the_folder(server, serve, tmp_path):
    (folder := tmp_path / "files").mkdir()
    (folder / "inside.tsv").write_text("1\ta\n")
    (outside := tmp_path / "outside.tsv").write_text("2\tsecret\n")
    (folder / "link.tsv").symlink_to(outside)
    (folder / "up").symlink_to(tmp_path)
    opened = serve(files=folder)
    select = "SELECT * FROM file('{}', TSV, 'id Int64, name String')"
    insert = "INSERT INTO all_t FROM INFILE '{}'"
    assert opened.text(select.format("inside.tsv")) == "1\ta\n"
    opened.text(insert.format("inside.tsv"))
    for sql in (select, insert, "DESCRIBE file('{}')"):
        assert server.ask(sql.format(folder / "inside.tsv")).code == 481
        for path in (
            outside,
            "../outside.tsv",
            "link.tsv",
            "up/outside.tsv",
            "*.tsv",
            "../none.tsv",
        ):
            assert opened.ask(sql.format(path)).code == 481, (sql, path)
    for each in (server, opened):
        assert each.ask(f"SELECT 1 INTO OUTFILE '{folder / 'new.tsv'}'").code == 481
    assert not (folder / "new.tsv").exists()
    assert server.text("SELECT * FROM all_t") == "1\ta\n"


def test_the_limit_on_a_body(serve):
    server = serve(max_body_bytes=2_000_000)
    row = b"1\t" + b"a" * 97 + b"\n"
    for way in (
        {"body": row * 20001},
        {"body": row * 200000, "headers": {"Connection": "close"}},
        {"body": iter([row * 10000] * 3)},
        {"body": gzip.compress(row * 20001), "headers": {"Content-Encoding": "gzip"}},
    ):
        answer = server.ask(query=INSERT, **way)
        assert (answer.status, answer.code) == (413, 307)
        assert b"max_body_bytes" in answer.body
    server.text(row * 20000, query=INSERT)
    assert server.text("SELECT count() FROM all_t") == "20000\n"


def test_the_limit_on_sessions(serve):
    server = serve(max_sessions=2)
    answers = [server.ask("SELECT 1", session_id=name) for name in ("a", "b", "c", "a", "")]
    assert [answer.code for answer in answers] == [0, 0, 202, 0, 0]
    assert b"max_sessions" in answers[2].body
    server.text("SELECT 1", session_id="a", close_session=1)
    server.text("SELECT 1", session_id="c")


def test_a_full_server_refuses_all_but_kill_and_ping(serve):
    server = serve(max_concurrent_queries=1)
    for _ in range(20):  # a place is free again by the time its client has the answer
        server.text("SELECT 1")
    with server.begin(ENDLESS.encode(), query_id="long") as client:
        eventually(lambda: server.is_running("long"))
        answer = server.ask("SELECT 1")
        assert (answer.status, answer.code) == (503, 202)
        assert b"max_concurrent_queries" in answer.body
        assert server.text(method="GET", path="/ping") == "Ok.\n"
        server.text("KILL QUERY WHERE query_id = 'long' SYNC")
        assert b"x-clickhouse-exception-code: 394" in client.recv(4096)
    server.text("SELECT 1")


@pytest.mark.parametrize(
    ("sent", "query"),
    [(b"", "INSERT INTO all_t FORMAT CSV"), (b"INSERT INTO all_t FORMAT CSV\n1,", "")],
    ids=["text in the URL", "text in the body"],
)
def test_kill_gets_past_stalled_uploads_and_ends_them(serve, sent, query):
    server = serve(max_concurrent_queries=2)
    with ExitStack() as clients:
        for _ in range(10):  # these have not said what they want, and so hold no place
            clients.enter_context(server.begin(b"INSERT INTO", length=1000))
        for name in "ab":
            clients.enter_context(server.begin(sent, length=1000, query=query, query_id=name))
        eventually(lambda: server.is_running("a") and server.is_running("b"))
        for _ in range(10):
            clients.enter_context(server.begin(sent, length=1000, query=query))
        assert server.ask("SELECT 1").status == 503
        server.text("KILL QUERY WHERE query_id IN ('a', 'b') SYNC")
        eventually(lambda: server.ask("SELECT count() FROM all_t").body == b"0\n")


def test_kill_frees_the_place_of_a_client_that_does_not_read(serve, monkeypatch):
    monkeypatch.setattr("shardjoin.server.limits.CANCELLED_SECONDS", 0)
    server = serve(max_concurrent_queries=1)
    with server.begin(b"SELECT repeat('x', 999) FROM system.numbers", query_id="unread") as client:
        client.recv(1)
        server.text("KILL QUERY WHERE query_id = 'unread' SYNC")
        eventually(lambda: server.ask("SELECT 1").status == 200)
