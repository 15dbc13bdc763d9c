"""The native protocol, through clickhouse-driver."""

import os
import random
import socket
import struct
from contextlib import ExitStack, closing
from datetime import date

import pytest
from clickhouse_driver import Client
from clickhouse_driver.errors import ServerException

from shardjoin.formats.wire import string, varint
from shardjoin.server import limits, running
from shardjoin.server.tcp import server as tcp_server
from tests.formats import samples
from tests.runtime.support import eventually
from tests.server.support import ENDLESS, server_for

ROWS = "SELECT * FROM all_t ORDER BY id"
EMPTY_BLOCK = b"\2\0" + b"\1\0\2\xff\xff\xff\xff\0" + b"\0\0"


@pytest.fixture
def connect(server):
    with ExitStack() as clients:
        yield lambda to=server, **options: clients.enter_context(
            Client("127.0.0.1", to.tcp_port, **options)
        )


def code_of(call, *arguments, **named):
    with pytest.raises(ServerException) as failure:
        call(*arguments, **named)
    return failure.value.code


@pytest.mark.parametrize("compression", [False, "lz4", "zstd"])
def test_every_type_comes_out_and_goes_back_in(server, connect, compression):
    server.db.script(f"{samples.CREATE}; {samples.INSERT}; CREATE TABLE back AS every")
    client = connect(compression=compression)
    rows = client.execute(samples.SELECT, settings={"namedtuple_as_json": False})
    client.execute("INSERT INTO back VALUES", rows)
    columns = "* EXCEPT (fine)"  # the driver moves a fraction before 1970
    assert server.text(f"SELECT {columns} FROM back ORDER BY id") == server.text(
        f"SELECT {columns} FROM every ORDER BY id"
    )


@pytest.mark.parametrize("revision", [54406, 54429, 54441, 54449, 54454, 54456, 54459, 54468])
def test_each_revision(connect, revision):
    client = connect(client_revision=revision)
    client.execute(
        "INSERT INTO all_t VALUES", [(n, "a") for n in range(5)], settings={"insert_block_size": 2}
    )
    sql = "SELECT toLowCardinality(name), count(), getSetting('max_threads') FROM all_t GROUP BY 1 WITH TOTALS"
    assert client.execute(sql, settings={"max_threads": 3})[0] == ("a", 5, 3)
    assert (client.last_query.progress.rows, client.last_query.profile_info.rows) == (5, 1)
    assert client.connection.ping()


def test_a_connection_is_a_session(server, connect):
    server.text("CREATE DATABASE other")
    client = connect(database="other")
    client.execute("SET join_use_nulls = 1")
    assert client.execute("SELECT currentDatabase(), getSetting('join_use_nulls')") == [
        ("other", True)
    ]
    assert code_of(connect(database="none").execute, "SELECT 1") == 81


def test_totals_and_the_types_of_no_rows(connect):
    client = connect()
    assert client.execute(
        "SELECT number % 2 AS k, count() FROM numbers(3) GROUP BY k WITH TOTALS ORDER BY k"
    ) == [(0, 2), (1, 1), (0, 3)]
    assert client.execute(ROWS, with_column_types=True) == (
        [],
        [("id", "Int64"), ("name", "String")],
    )


def test_parameters_are_values(connect):
    client = connect(settings={"server_side_params": True})
    values = {"s": "it's\t\\ }", "n": -5, "a": ["x'", ""], "d": date(2020, 1, 2)}
    sql = "SELECT {s:String}, {n:Int8}, {a:Array(String)}, {d:Date}"
    assert client.execute(sql, values) == [tuple(values.values())]


def test_external_tables_last_for_one_statement(connect):
    client = connect(compression="lz4")
    client.execute("INSERT INTO all_t VALUES", [(1, "a"), (2, "b"), (3, "c")])
    tables = [
        {
            "name": "t",
            "structure": [("id", "Int64"), ("a b", "Array(String)")],
            "data": [(3, ["x"]), (2, [])],
        },
        {"name": "none", "structure": [("id", "Int64")], "data": []},
    ]
    sql = "SELECT name, `a b` FROM all_t JOIN t USING id WHERE id NOT IN none ORDER BY id"
    assert client.execute(sql, external_tables=tables) == [("b", []), ("c", ["x"])]
    assert code_of(client.execute, "SELECT * FROM none") == 60


def test_an_unknown_setting_is_refused_if_it_is_marked_important(connect):
    assert connect().execute("SELECT 1", settings={"no_such": 1}) == [(1,)]
    assert (
        code_of(connect(settings_is_important=True).execute, "SELECT 1", settings={"no_such": 1})
        == 115
    )
    assert code_of(connect().execute, "SELECT 1", settings={"extremes": 1}) == 48


def test_errors_before_and_among_the_rows(connect):
    client = connect()
    with pytest.raises(ServerException, match=r"Code: 47\.\nDB::Exception: Unknown .*nothing"):
        client.execute("SELECT nothing")
    assert code_of(client.execute, "SELECT intDiv(1, 200000 - number) FROM numbers(300000)") == 153
    assert code_of(client.execute, "INSERT INTO missing VALUES", [(1,)]) == 60
    client.execute("INSERT INTO all_t VALUES (1, upper('a'))")
    assert client.execute(ROWS) == [(1, "A")]


def test_a_repeated_insert_is_still_asked_for_its_blocks(connect):
    client = connect(settings={"insert_deduplication_token": "once"})
    for _ in range(2):
        client.execute("INSERT INTO all_t VALUES", [(1, "a")])
    assert client.execute(ROWS) == [(1, "a")]


def test_an_insert_that_fails_or_is_cut_short_stores_nothing(server, connect):
    server.text("CREATE TABLE checked (n Int64, inverse DEFAULT intDiv(1, n)) ENGINE = Memory")
    settings = {"insert_block_size": 1}
    assert (
        code_of(
            connect().execute,
            "INSERT INTO checked (n) VALUES",
            [(1,), (0,), (2,)],
            settings=settings,
        )
        == 153
    )

    def rows():
        yield from [(1, "a"), (2, "b")]
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        connect().execute("INSERT INTO all_t VALUES", rows(), settings=settings, query_id="cut")
    eventually(lambda: not server.is_running("cut"))
    assert server.text("SELECT (SELECT count() FROM checked), count() FROM all_t") == "0\t0\n"


@pytest.mark.parametrize("sql", [ENDLESS, "SELECT * FROM system.numbers"])
def test_cancel_keeps_the_connection(server, connect, sql):
    client = connect(settings={"max_block_size": 100})
    progress = client.execute_with_progress(sql, query_id="endless")
    assert next(iter(progress))[0] >= 0
    used = client.connection.socket
    client.cancel()
    assert not server.is_running("endless")
    assert client.execute("SELECT 1") == [(1,)] and client.connection.socket is used


def test_hanging_up_cancels(server, connect):
    client = connect()
    client.execute_with_progress(ENDLESS, query_id="left")
    eventually(lambda: server.is_running("left"))
    client.disconnect()
    eventually(lambda: not server.is_running("left"))


def test_the_password_and_the_limits_are_those_of_http(serve, connect):
    server = serve(password="secret", max_body_bytes=10_000, max_sessions=4)
    assert code_of(connect(server).execute, "SELECT 1") == 516
    for compression in (False, "lz4"):
        client = connect(server, password="secret", compression=compression)
        assert code_of(client.execute, "INSERT INTO all_t VALUES", [(1, "a" * 10_000)]) == 307
    assert code_of(client.execute, "SELECT 1 INTO OUTFILE 'x'") == 481
    server = serve(max_sessions=1)
    connect(server).execute("SELECT 1")
    assert code_of(connect(server).execute, "SELECT 1") == 202


def test_kill_ends_a_stalled_insert_on_a_full_server(serve, connect):
    server = serve(max_concurrent_queries=1)
    stalled = connect(server).connection
    stalled.connect()
    stalled.context.settings, stalled.context.client_settings = {}, connect().client_settings
    stalled.send_query("INSERT INTO all_t VALUES", query_id="stalled")
    stalled.send_external_tables(None)
    eventually(lambda: server.is_running("stalled"))
    assert server.ask("SELECT 1").code == code_of(connect(server).execute, "SELECT 1") == 202
    connect(server).execute("KILL QUERY WHERE query_id = 'stalled' SYNC")
    assert [stalled.receive_packet() for _ in range(2)][1].exception.code == 394


def test_a_server_that_stops_tells_its_clients(server, connect, monkeypatch):
    monkeypatch.setattr(running, "GRACE_SECONDS", 0.2)
    with server_for(server.db) as stopping:
        connect(stopping).execute("SELECT 1")
        endless = connect(stopping).execute_with_progress(ENDLESS, query_id="endless")
        eventually(lambda: server.is_running("endless"))
    with pytest.raises(ServerException, match="shutting down"):
        endless.get_result()


def hello(revision=54460):
    return b"\0" + string("test") + b"\1\1" + varint(revision) + string("") * 3 + string("")


def query(sql):
    """With no client info, one setting and one parameter, and the block that ends its tables."""
    setting, parameter = (
        string("max_threads") + b"\1" + string("1"),
        string("p") + b"\2" + string("'1'"),
    )
    return (
        b"\1"
        + string("")
        + b"\0"
        + setting
        + b"\0\0\2\0"
        + string(sql)
        + parameter
        + b"\0"
        + EMPTY_BLOCK
    )


def block(rows, type_, data):
    return EMPTY_BLOCK[:-2] + b"\1" + varint(rows) + string("name") + string(type_) + b"\0" + data


def exchange(server, sent, *, ends=True):
    """All that the server says until it closes the connection."""
    with closing(socket.create_connection(("127.0.0.1", server.tcp_port), timeout=20)) as client:
        client.sendall(sent)
        if ends:
            client.shutdown(socket.SHUT_WR)
        return b"".join(iter(lambda: client.recv(1 << 16), b""))


LONG_KEY = (
    struct.pack("<3Q", 1, 1 << 9, 1)
    + string("x" * 99_999)
    + struct.pack("<Q", 1 << 16)
    + bytes(1 << 16)
)
INSERT = hello() + query("INSERT INTO all_t (name) VALUES")


@pytest.mark.parametrize(
    ("sent", "said"),
    [
        (b"GET / HTTP/1.1\r\n\r\n", b"HTTP is on"),
        (b"\4", b"UNEXPECTED_PACKET_FROM_CLIENT"),
        (b"\0" + varint(1 << 19), b"TOO_MANY_BYTES"),
        (b"\0" + b"\xff" * 11, b"never ends"),
        (hello(50000), b"NOT_IMPLEMENTED"),
        (hello() + b"\x63", b"UNKNOWN_PACKET_FROM_CLIENT"),
        (hello() + b"\1\0\0\0\0\2\0" + varint(1 << 40), b"TOO_LARGE_STRING"),
        (INSERT + block(1 << 40, "String", b""), b"TOO_MANY_BYTES"),
        (INSERT + block(1, "String", varint(1 << 40)), b"TOO_MANY_BYTES"),
        (INSERT + block(1, "Array(String)", (1 << 50).to_bytes(8, "little")), b"TOO_MANY_BYTES"),
        (INSERT + block(1 << 16, "LowCardinality(String)", LONG_KEY), b"TOO_MANY_BYTES"),
        (INSERT + block(1, "Strung", b""), b"UNKNOWN_TYPE"),
        (INSERT + block(1, "String", b"\1a") + b"\3", b"QUERY_WAS_CANCELLED"),
    ],
    ids=lambda value: value[-20:].hex(),
)
def test_a_bad_packet_is_refused_without_waiting_for_the_rest(server, sent, said):
    assert said in exchange(server, sent, ends=False)
    assert server.text(ROWS) == ""


def test_a_silent_client_is_dropped(server, monkeypatch):
    monkeypatch.setattr(tcp_server, "HELLO_SECONDS", 0.1)
    monkeypatch.setattr(limits, "IDLE_SECONDS", 0.1)
    for sent in (hello()[:5], INSERT):
        assert b"sent nothing" in exchange(server, sent, ends=False)


def test_damaged_conversations_get_only_our_errors(server, caplog):
    data = (2).to_bytes(8, "little") + b"\0\1" + b"\1a\0"
    sound = INSERT + block(1, "Array(Nullable(String))", data) + EMPTY_BLOCK + b"\4"
    chance = random.Random(1)
    for _ in range(int(os.environ.get("FUZZ_EXAMPLES", 100))):
        sent = bytearray(sound)
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(sent))
            sent[at : at + chance.randint(0, 2)] = chance.randbytes(chance.randint(0, 2))
        assert b"LOGICAL_ERROR" not in exchange(server, sent), sent.hex()
    assert exchange(server, sound, ends=True).endswith(b"\5\4")  # EndOfStream, and Pong
    assert not caplog.records
