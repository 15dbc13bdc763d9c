"""What needs no change reaches a real server as it was sent, and comes back as it left."""

import gzip
from http.client import IncompleteRead

import clickhouse_driver
import pytest

import shardjoin
from shardjoin.cli import main
from tests.gateway.support import ask
from tests.runtime.support import eventually

ODD = "SELECT sumState(number), toUUID('00000000-0000-0000-0000-000000000001'), 'a\\tb' FROM numbers(3)"


@pytest.mark.parametrize(
    "sql",
    [
        *(f"{ODD} FORMAT {name}" for name in ("Native", "RowBinary", "XML", "TSKV")),
        "SELECT geoToNothing(1)",
        "SELEC 1",
        "SELECT number FROM numbers(400000)",
        "SELECT 'Code: 1, e.displayText() = DB::Exception: no, e.what() = DB::Exception'",
    ],
)
def test_the_bytes_and_the_status_are_the_servers(pair, url, sql):
    def essence(answer):
        return (
            answer.status,
            answer.body.split(b"<statistics>")[0],
            answer.headers["Content-Type"].lower(),
        )

    assert essence(ask(url, sql)) == essence(ask(pair.urls[1], sql))


def test_compressed_data_goes_in_and_out(url, make_table):
    make_table("t", "SELECT 0, 0")
    rows = "".join(f"{n},1\n" for n in range(1, 200_000)).encode()
    sent = ask(
        url,
        gzip.compress(rows),
        query="INSERT INTO t FORMAT CSV",
        headers={"Content-Encoding": "gzip"},
    )
    assert sent.status == 200
    answer = ask(
        url, "SELECT sum(v) FROM t", headers={"Accept-Encoding": "gzip"}, enable_http_compression=1
    )
    assert gzip.decompress(answer.body) == b"199999\n"


def test_a_get_cannot_write(url):
    assert ask(url, query="SELECT 1").text == "1\n"
    assert "Code: 164" in ask(url, query="CREATE TABLE no (k Int8) ENGINE = Memory").text


def test_a_session_keeps_settings_a_database_and_temporary_tables(url, joined):
    def run(sql):
        return ask(url, sql, session_id="mine")

    assert "Code: 115" in run("SET no_such = 1").text
    for sql in ("SET max_threads = 3", "CREATE TEMPORARY TABLE few (k Int64)", "INSERT INTO few VALUES (1), (2)", "USE system"):  # fmt: skip
        assert run(sql).status == 200
    assert run("SELECT value FROM settings WHERE name = 'max_threads'").text == "3\n"
    assert run("SELECT count() FROM default.a JOIN few USING k").text == "2\n"
    assert "Code: 60" in ask(url, "SELECT * FROM few").text
    run("SET readonly = 1")
    assert "Code: 164" in run("SET readonly = 0").text


def test_external_data_is_sent_on(url, joined):
    form = b'--x\r\nContent-Disposition: form-data; name="few"; filename="few"\r\n\r\n1\n2\n\r\n--x--\r\n'
    headers = {"Content-Type": "multipart/form-data; boundary=x"}
    answer = ask(
        url,
        form,
        headers=headers,
        query="SELECT count() FROM a WHERE k IN few",
        few_structure="k Int64",
    )
    assert answer.lines == ["2"]


def test_an_error_late_in_a_result_breaks_the_reply(url):
    """The server itself ends such a reply as if it were whole."""
    with pytest.raises(IncompleteRead) as cut:
        ask(url, "SELECT number, throwIf(number = 900000) FROM numbers(1000000)")
    assert b"Code: 395" in cut.value.partial[-1000:]


def test_clickhouse_driver(listener, joined, make_table):
    make_table("t", "SELECT 0, 0", columns="k Int64, v Int64 DEFAULT 7")
    host, port = listener.tcp_address.split(":")
    with clickhouse_driver.Client(host, int(port)) as client:
        assert client.execute(joined) == [(5,)]
        client.execute("INSERT INTO t (k) VALUES", [(1,), (2,)])
        assert client.execute("SELECT sum(v) FROM t") == [(14,)]
        assert client.execute("SELECT k FROM t WHERE 0", with_column_types=True) == (
            [],
            [("k", "Int64")],
        )
    with pytest.raises(clickhouse_driver.errors.ServerException, match="Code: 193"):
        clickhouse_driver.Client(host, int(port), password="no").connection.connect()


def test_python(pair, make_table):
    make_table("t", "SELECT 0, 0", columns="k Int64, v Int64 DEFAULT 7")
    with shardjoin.connect(upstream=pair.urls) as db:
        db.insert("t", {"k": [1, 2]})
        result = db.query("SELECT v, count() FROM t GROUP BY v WITH TOTALS ORDER BY v FORMAT CSV")
        assert (result.rows(), result.totals) == ([(0, 1), (7, 2)], (0, 3))
        assert db.query("SELECT 1 AS x FORMAT CSVWithNames").format() == b'"x"\n1\n'
        with pytest.raises(shardjoin.Error) as error:
            db.query("SELECT number, throwIf(number = 900000) FROM numbers(1000000)")
        assert error.value.code == 395
        assert [node.alive for node in db.nodes()] == [True, True]
    with shardjoin.connect(runtime="inline") as own:
        assert own.query("SELECT 1").stats.route is None


def test_check_takes_all_from_the_cluster(pair, joined, tmp_path, capsys, monkeypatch):
    def check(*words):
        status = main(["check", "--upstream", *pair.urls, *words])
        return status, capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    (tmp_path / "q.sql").write_text("SELECT count() FROM a JOIN (SELECT k FROM b) USING k")
    assert "b_local" in check("q.sql", "--diff")[1].out
    pair.query("INSERT INTO b_local VALUES (1, 0)")
    _, said = check("q.sql", "--diff")
    assert "GLOBAL JOIN" in said.out and "Placement of default.b: misplaced" in said.err
    for _ in range(3):
        pair.query("SELECT count() FROM a JOIN (SELECT k FROM b_local) USING k", log_queries=1)
    secret = "SELECT k FROM a_local WHERE 0 AND remote('host', system.one, 'me', 'hunter2')"
    ask(pair.urls[0], f"SELECT count() FROM a JOIN ({secret}) USING k", log_queries=1)

    def are_logged():
        """A flush misses what is still in the log's queue."""
        pair.query("SYSTEM FLUSH LOGS")
        return (
            ask(pair.urls[0], "SELECT count() FROM system.query_log WHERE type != 1").text == "4\n"
        )

    eventually(are_logged)
    status, said = check("--query-log", "7")
    assert status == 1 and "may-lose-rows" in said.out and "ran 3 times" in said.out
    assert "'?'" in said.out and "hunter2" not in said.out + said.err


def test_a_native_client_sends_a_table_and_gets_a_time_zone(listener, joined):
    host, port = listener.tcp_address.rsplit(":", 1)
    client = clickhouse_driver.Client(host, int(port))
    table = {"name": "e", "structure": [("k", "Int64")], "data": [{"k": 1}, {"k": 99}]}
    sql = "SELECT count() FROM a ALL RIGHT JOIN e USING k"
    assert client.execute(sql, external_tables=[table]) == [(2,)]
    _, columns = client.execute("SELECT toDateTime(1, 'Asia/Tokyo') AS t", with_column_types=True)
    assert columns == [("t", "DateTime('Asia/Tokyo')")]
    client.disconnect()


def test_a_state_that_we_cannot_decode_comes_as_its_bytes(pair):
    sql = "SELECT uniqState(number) FROM numbers(5)"
    with shardjoin.connect(upstream=pair.urls, runtime="inline") as db:
        assert db.query(sql).format("TabSeparated") == ask(pair.urls[0], sql).body
