"""The HTTP interface, as curl and a bare socket see it."""

import gzip
import io
import json
import zlib
from contextlib import closing
from http.client import HTTPResponse

import pytest
from clickhouse_driver.bufferedreader import BufferedSocketReader
from clickhouse_driver.compression import get_compressor_cls
from clickhouse_driver.streams.compressed import (
    CompressedBlockInputStream,
    CompressedBlockOutputStream,
)

from shardjoin.cli import main
from shardjoin.server import connection, limits
from shardjoin.server.early_headers import EarlyHeaders
from tests.runtime.support import eventually
from tests.server.support import ENDLESS, curl

INSERT = "INSERT INTO all_t FORMAT TSV"
ROWS = "SELECT * FROM all_t ORDER BY id"


def test_a_statement_in_the_url_the_body_or_both(server):
    assert curl(server.url).stdout == curl(f"{server.url}/ping").stdout == b"Ok.\n"
    assert curl(f"{server.url}/?query=SELECT%201").stdout == b"1\n"
    assert curl(server.url, "-d", "SELECT 1 + 1, 'a&b=%41';").stdout == b"2\ta&b=%41\n"
    assert curl(f"{server.url}/?query=SELECT", "-d", "3").stdout == b"3\n"
    assert curl(server.url, "-F", "query=SELECT {n:Int8}", "-F", "param_n=4").stdout == b"4\n"
    assert curl(f"{server.url}/?query=SELECT+hex({{s:String}})&param_s=%FF", "-g").stdout == b"FF\n"
    assert server.ask("\ufeffSELECT 5\r\n").body == b"5\n"
    assert server.ask(path="/nothing").status == 404


def test_formats_and_headers(server):
    answer = server.ask("SELECT 'a' AS x", default_format="JSONEachRow", query_id="mine é")
    assert answer.body == b'{"x":"a"}\n'
    assert answer.headers["X-ClickHouse-Query-Id"] == "mine%20%C3%A9"
    assert answer.headers["X-ClickHouse-Format"] == "JSONEachRow"
    assert answer.headers["Content-Type"].startswith("application/x-ndjson")
    assert json.loads(answer.headers["X-ClickHouse-Summary"])["result_rows"] == "1"
    assert server.text("SELECT 'a'", headers={"X-ClickHouse-Format": "CSV"}) == '"a"\n'
    assert server.text("SELECT 'a' FORMAT TSV", default_format="CSV") == "a\n"


def test_the_format_header_goes_over_the_statement_unless_told_not_to(server):
    sql, header = "SELECT 'a' FORMAT TSV", {"X-ClickHouse-Format": "CSV"}
    assert server.text(sql, headers=header, output_format="Values") == '"a"\n'
    assert server.text(sql, output_format="Values") == "('a')"
    older = {"headers": header, "http_x_clickhouse_format_overrides_output_format": 0}
    assert server.text(sql, **older) == "a\n"
    assert server.text("SELECT 'a'", default_format="Values", **older) == '"a"\n'
    server.text("1\tx", query=INSERT, headers=header)
    assert server.text(ROWS) == "1\tx\n"


def test_files_in_a_form_are_external_tables(server, tmp_path):
    server.text("INSERT INTO all_t VALUES (1, 'a'), (2, 'b'), (13, 'c')")
    (tmp_path / "ids").write_bytes(
        server.ask("SELECT 13 AS id, '\\r\\n--' AS s FORMAT Native").body
    )
    (tmp_path / "more").write_text("1\t2.5\n")
    sql = "SELECT name, hex(s), (SELECT _2 FROM more) FROM all_t JOIN ids USING id"
    fields = (
        f"query={sql}",
        "ids_structure=id Int64, s String",
        "ids_format=Native",
        "ids=@ids",
        "more=@more",
    )
    form = [word for field in fields for word in ("-F", field)]
    url = f"{server.url}/?more_types=Int8,Decimal(3,1)"
    assert curl(url, *form, cwd=tmp_path).stdout == b"c\t0D0A2D2D\t2.5\n"
    assert b"needs more_structure or more_types" in curl(server.url, *form, cwd=tmp_path).stdout
    (tmp_path / "more").write_text("x\t1\n")
    assert b"External table more: Row 1" in curl(url, *form, cwd=tmp_path).stdout


def test_native_blocks_follow_the_client_s_revision(server):
    def block(**fields):
        return server.ask("SELECT 7 AS a FORMAT Native", **fields).body

    info, column = b"\1\0\2\xff\xff\xff\xff\0", b"\1\1\1a\5UInt8"
    assert block() == column + b"\7"
    assert block(client_protocol_version=54405) == info + column + b"\7"
    assert block(client_protocol_version=54460) == info + column + b"\0\7"


def test_compress_and_decompress_are_clickhouse_s_frames(server):
    """The frames on the client's side are made and read by clickhouse-driver."""

    def frame(data, method):
        stream = CompressedBlockOutputStream(
            get_compressor_cls(method), 1 << 20, io.BytesIO(), None
        )
        stream.fout.write(data)
        stream.finalize()
        return stream.raw_fout.getvalue()

    data = b"".join(b"%d\t%030d\n" % (n, n) for n in range(60000))
    body = frame(f"{INSERT}\n".encode() + data[:999], "lz4") + frame(data[999:], "zstd")
    assert server.ask(body[:-1] + b"?", decompress=1).code == 40
    assert server.ask(body[:-1], decompress=1).code == 33
    assert server.text(body, decompress=1, compress=1) == ""
    packed = server.ask(ROWS, compress=1).body
    frames = CompressedBlockInputStream(BufferedSocketReader(Replayed(packed), 1 << 20), None)
    assert frames.fin.read(len(data)) == data


class Replayed(io.BytesIO):
    recv_into = io.BytesIO.readinto


def test_progress_headers_come_while_the_statement_runs(server, monkeypatch):
    progress = {"send_progress_in_http_headers": 1, "http_headers_progress_interval_ms": 20}
    with server.begin(ENDLESS.encode(), query_id="slow", **progress) as client:
        with client.makefile("rb") as lines:
            assert lines.readline() == b"HTTP/1.1 200 OK\r\n"
            name, _, value = lines.readline().partition(b": ")
            assert name == b"X-ClickHouse-Progress" and "read_rows" in json.loads(value)
            server.text("KILL QUERY WHERE query_id = 'slow'")
            rest = b"".join(iter(lines.readline, b"\r\n"))
        assert b"x-clickhouse-exception-code: 394" in rest and b"HTTP/1.1" not in rest
    released, send = server.hold_ends(monkeypatch, "SELECT 0"), EarlyHeaders.send
    monkeypatch.setattr(EarlyHeaders, "send", lambda *args: (send(*args), released.set()))
    answer = server.ask("SELECT 0", **progress)
    assert (answer.body, "X-ClickHouse-Progress" in answer.headers) == (b"0\n", True)


@pytest.mark.parametrize(
    ("sql", "fields", "status", "code"),
    [
        ("", {}, 400, 62),
        ("SELECT 1; SELECT 2", {}, 400, 62),
        ("SELECT 1" + " " * 2000, {"max_query_size": 1000}, 400, 62),
        ("SELECT * FROM nothing", {}, 404, 60),
        ("SELECT 1", {"database": "nothing"}, 404, 81),
        ("SELECT 1", {"max_thread": 1}, 404, 115),
        ("SELECT 1", {"default_format": "Nothing"}, 404, 73),
        ("SELECT 1", {"query_id": "a\r\nSet-Cookie: b"}, 400, 36),
        ("SELECT 1", {"session_id": "a", "session_timeout": 4000}, 400, 36),
        ("SELECT 1", {"session_id": "new", "session_check": 1}, 500, 372),
        ("SELECT 1", {"decompress": 1}, 500, 33),
        ("SELECT 1", {"headers": {"Content-Encoding": "xz"}}, 501, 48),
        ("SELECT 1", {"headers": {"Content-Encoding": "gzip"}}, 400, 271),
        ("SELECT 1", {"headers": {"Content-Type": "multipart/form-data"}}, 400, 36),
        ("SELECT intDiv(1, number) FROM numbers(1)", {}, 500, 153),
        (ENDLESS, {"max_execution_time": 0.05}, 408, 159),
    ],
    ids=lambda value: str(value)[:30],
)
def test_errors_have_a_status_and_a_code(server, sql, fields, status, code):
    answer = server.ask(sql, **fields)
    assert (answer.status, answer.code) == (status, code)
    assert answer.body.startswith(f"Code: {code}. DB::Exception: ".encode())


def test_the_forms_of_an_insert(server):
    server.text("INSERT INTO all_t VALUES (1, concat('a', 'b'))")
    server.text("(2, 'c')", query="INSERT INTO all_t VALUES")
    server.text("INSERT INTO all_t FORMAT CSV\r\n3,d\r\n")
    server.text('INSERT INTO all_t FORMAT JSONEachRow {"id": 4, "name": "é"}')
    server.text("5\te;\n", query=INSERT + "\n")
    server.text(gzip.compress(b"6\tf\n"), query=INSERT, headers={"Content-Encoding": "gzip"})
    server.text(zlib.compress(b"7\tg\n"), query=INSERT, headers={"Content-Encoding": "deflate"})
    server.text("", query=INSERT)
    server.text("\n", query="INSERT INTO all_t (name) FORMAT TSV")
    assert server.text(ROWS) == "0\t\n1\tab\n2\tc\n3\td\n4\té\n5\te;\n6\tf\n7\tg\n"


def test_values_too_long_to_parse_whole_are_streamed(server, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TEXT_BYTES", 1000)
    server.text("INSERT INTO all_t VALUES " + ", ".join(f"({n}, 'é')" for n in range(1000)))
    assert server.text("SELECT sum(id), uniqExact(name) FROM all_t") == "499500\t1\n"


def test_curl_uploads_in_chunks_and_takes_compressed_results(server):
    data = b"".join(b"%d\t%030d\n" % (n, n) for n in range(60000))
    sent = curl(f"{server.url}/?query=INSERT+INTO+all_t+FORMAT+TSV", "-XPOST", "-T-", input=data)
    assert (sent.stdout, sent.stderr) == (b"", b"")
    assert curl(server.url, "--compressed", "-d", ROWS).stdout == data
    accept = {"Accept-Encoding": "zstd;q=0, gzip;q=0.5"}
    assert gzip.decompress(server.ask("SELECT 1", headers=accept).body) == b"1\n"
    assert server.text("SELECT 1", headers=accept, enable_http_compression=0) == "1\n"


def test_an_error_in_mid_stream_fails_curl(server):
    done = curl(server.url, "-d", "SELECT number, intDiv(1, 400000 - number) FROM numbers(500000)")
    assert done.returncode == 18  # the transfer was cut short
    assert done.stdout.startswith(b"0\t0\n")
    message, size, mark = done.stdout.splitlines()[-3:]
    assert message.endswith(b"(ILLEGAL_DIVISION)")
    assert (int(size.split()[0]), mark) == (len(message) + 1, b"__exception__")


def test_an_endless_result_streams_and_stops_with_its_reader(server):
    with server.begin(b"SELECT * FROM system.numbers", query_id="endless") as client:  # noqa: SIM117
        with closing(HTTPResponse(client)) as response:
            response.begin()
            assert response.read(4) == b"0\n1\n"
            assert server.is_running("endless")
    eventually(lambda: not server.is_running("endless"))


def test_hanging_up_cancels_a_query_that_has_sent_nothing(server):
    with server.begin(ENDLESS.encode(), query_id="silent", session_id="s"):
        eventually(lambda: server.is_running("silent"))
        assert server.ask("SELECT 1", query_id="silent").code == 216
        assert server.ask("SELECT 1", session_id="s").code == 373
        assert server.is_running("silent")
    eventually(lambda: not server.is_running("silent"))
    log = "SELECT exception_code FROM system.query_log WHERE query_id = 'silent'"
    assert server.text(log, session_id="s") == "394\n"


def test_an_insert_starts_before_its_end_and_stores_nothing_if_cut_short(server):
    data = b"1\t" + b"a" * 97 + b"\n"
    with server.begin(data * 20000, length=10**8, query=INSERT, query_id="upload"):
        eventually(lambda: server.is_running("upload"))
    eventually(lambda: not server.is_running("upload"))
    cut = gzip.compress(data * 20000)[:-8]
    assert server.ask(cut, query=INSERT, headers={"Content-Encoding": "gzip"}).code == 271
    assert server.ask(data * 20000 + b"bad\trow\n", query=INSERT).status == 400
    assert server.text(ROWS) == ""


@pytest.mark.parametrize("sql", [INSERT, "SELECT * FROM system.numbers"])
def test_a_client_that_stalls_loses_its_statement(server, monkeypatch, sql):
    monkeypatch.setattr(limits, "IDLE_SECONDS", 0.3)
    sent, length = (b"1\ta\n" * 300000, 10**8) if sql == INSERT else (b"", 0)
    query_id, log = f"stalled in {sql}", server.db._coordinator.processes.log
    with server.begin(sent, length, query=sql, query_id=query_id):
        [record] = eventually(lambda: [each for each in log() if each.query_id == query_id])
    assert record.error.name == "QUERY_WAS_CANCELLED"


def test_sessions(server):
    server.text("CREATE DATABASE other")
    server.text("USE other", session_id="a")
    current = "SELECT currentDatabase()"
    assert server.text(current, session_id="a", database="default") == "default\n"
    assert server.text(current, session_id="a", session_check=1, close_session=1) == "other\n"
    assert server.text(current, session_id="a") == "default\n"
    server.text("USE other", session_id="b", session_timeout=0.05)
    eventually(lambda: server.text(current, session_id="b", session_timeout=0.01) == "default\n")


def test_the_sql_command_talks_to_a_server(serve, capsys, monkeypatch):
    server = serve(password="secret")
    monkeypatch.setattr("sys.stdin", None)

    def run(sql):
        return main(["sql", "--url", server.url, "-q", sql]), *capsys.readouterr()

    assert "AUTHENTICATION_FAILED" in run("SELECT 1")[2]
    monkeypatch.setenv("SHARDJOIN_PASSWORD", "secret")
    script = f"SET param_n = 7; INSERT INTO all_t VALUES ({{n:Int8}}, 'a'); {ROWS}"
    assert run(script) == (0, "7\ta\n", "")
    status, _, err = run("SELECT 1;\n  SELECT nothing")
    assert status == 1 and "(line 2, column 10). (UNKNOWN_IDENTIFIER)" in err
    status, out, err = run("SELECT number, intDiv(1, 400000 - number) FROM numbers(500000)")
    assert status == 1 and "ILLEGAL_DIVISION" in err and "exception" not in out


def test_the_sql_command_warns_of_skipped_shards(server, capsys, monkeypatch):
    def skip_a_shard(_, process):
        process.stats.shards_skipped = ("node2",)

    monkeypatch.setattr(connection.HttpConnection, "attach", skip_a_shard)
    monkeypatch.setattr("sys.stdin", None)
    assert main(["sql", "--url", server.url, "-q", "EXISTS all_t"]) == 0
    assert "Warning" in capsys.readouterr().err
