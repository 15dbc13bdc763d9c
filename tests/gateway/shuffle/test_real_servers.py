"""The shuffled route before real servers: their old SQL, their users, and their deaths."""

import logging
import os
import random
import threading

import pytest
from clickhouse_driver import Client

from shardjoin.coordinator.shuffle import Declined, reading
from shardjoin.semantics.errors import Code, Error
from shardjoin.upstream.address import Login
from tests.check.servers import SERVER, ServerError
from tests.gateway.shuffle.route import TYPED, Route, in_any_order, new_process, run, text_of
from tests.gateway.support import served
from tests.runtime.support import eventually
from tests.support.clickhouse_pair import PASSWORD, RealCluster

pytestmark = pytest.mark.skipif(SERVER is None, reason="needs clickhouse-server")

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "300")) // 10
COLUMNS = (
    "k UInt64, j UInt64, x Int32, s String, n Nullable(Int32), d DateTime, "
    "e Enum8('no' = 0, 'yes' = 1), list Array(UInt8), money Decimal(9, 2), id FixedString(2)"
)
ROWS = """SELECT number % 9, intHash32(number) % 7, toInt32(number) - 9, toString(number % 4),
    nullIf(toInt32(number % 5), 2), 1500000000 + number * 9000, number % 2, range(number % 3),
    toDecimal32(number, 2) / 4, toFixedString(toString(number % 9), 2) FROM numbers({}, {})"""
LONG = 2_000_000  # rows on each shard
# With it a reply outgrows all the buffers on its way, of which a socket's alone may take 32 MB.
PADDING = "toFixedString('', 64) AS pad"
JOIN = "SELECT count(), sum(y) FROM a ALL LEFT JOIN (SELECT j, x AS y FROM b) USING j"
LONG_JOIN = "SELECT k FROM {} ALL INNER JOIN (SELECT DISTINCT j FROM b) USING j"


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    """Server 0 is the first shard, and 1 and 2 the second. Rows of `b` are misplaced."""
    with RealCluster(tmp_path_factory.mktemp("servers"), (1, 2), "Asia/Tokyo") as cluster:
        cluster.everywhere("CREATE DATABASE front")
        cluster.query("CREATE DATABASE one")
        for name, start in (("a", 0), ("b", 20)):
            table = f"({COLUMNS}) ENGINE = MergeTree ORDER BY k"
            cluster.everywhere(f"CREATE TABLE {name}_local {table}")
            cluster.query(f"CREATE TABLE one.{name} {table}")
            _distribute(cluster, name)
            for target in (name, f"one.{name}"):
                cluster.query(f"INSERT INTO {target} {ROWS.format(start, 25)}")
        for target in ("b_local", "one.b"):
            cluster.query(f"INSERT INTO {target} {ROWS.format(70, 6)}")
        for name, source in (("long", f"numbers({LONG})"), ("endless", "system.numbers")):
            select = f"SELECT number AS k, toUInt64(number % 7) AS j, {PADDING} FROM {source}"
            cluster.everywhere(f"CREATE VIEW {name}_local AS {select}")
            _distribute(cluster, name)
        for database in ("default", "one"):
            select = f"SELECT k, y FROM {database}.a ALL INNER JOIN (SELECT j, x AS y FROM {database}.b) USING j"
            cluster.query(
                f"CREATE VIEW {database}.pairs AS {select}", distributed_product_mode="allow"
            )
        cluster.everywhere("CREATE TABLE front.a AS default.a")
        yield cluster


def _distribute(cluster, name):
    engine = f"Distributed(test, default, {name}_local, k)"
    cluster.everywhere(f"CREATE TABLE {name} AS {name}_local ENGINE = {engine}")


@pytest.fixture(scope="module")
def route(servers):
    with Route(servers.urls, placed=("a",)) as route:
        yield route


def on_one_node(servers, sql, **options):
    return servers.query(sql, database="one", default_format=TYPED, **options)


def login(user):
    return Login(user, PASSWORD.encode())


def reads_running(servers):
    sql = "SELECT count() FROM system.processes WHERE query_id LIKE 'stopped:%'"
    return sum(map(int, servers.everywhere(sql)))


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM a ALL LEFT JOIN (SELECT j, s AS t FROM b) USING j",
        "SELECT x, y FROM a ANY INNER JOIN (SELECT j, j + 1 AS y FROM b) USING j",
        "SELECT toHour(d), max(d) FROM a WHERE j IN (SELECT k FROM b) GROUP BY toHour(d)",
        "SELECT x FROM a WHERE d > '2017-07-15 00:00:00' AND e = 'yes' AND k IN (SELECT j FROM b)",
        "SELECT bits, y FROM (SELECT j, bitmaskToList(k) AS bits FROM a) "
        "ALL FULL JOIN (SELECT j + 3 AS j, money AS y FROM b) USING j",
        "SELECT j, count() FROM a ALL INNER JOIN b USING j GROUP BY j WITH TOTALS",
        "SELECT toLowCardinality(s) AS t FROM a WHERE x > (SELECT min(x) FROM b)",
        "SELECT k, bits FROM (SELECT k, bitmaskToList(y + 3) AS bits FROM a "
        "ALL LEFT JOIN (SELECT j, k AS y FROM b WHERE j < 2) USING j)",
        "SELECT sum(y) FROM pairs",
    ],
)
def test_one_node_answer(servers, route, sql):
    assert in_any_order(route.query(sql)) == in_any_order(on_one_node(servers, sql))


def generated(draw):
    pick = draw.choice

    def where():
        tests = (
            *("x > 3", "s != '1'", "k = 4", "j IN (1, 2, 5)", "n < 3", "isNull(n)", "e = 'no'"),
            *("has(list, 1)", "toDate(d) > '2017-07-15'", "s LIKE '%2'", "money > 2", "1"),
            f"{pick('kj')} {pick(('IN', 'NOT IN'))} (SELECT {pick('kj')} FROM {pick('ab')} WHERE x % 3 = 0)",
        )
        return " AND ".join(draw.sample(tests, pick((1, 1, 2))))

    def side(value):
        key = pick(keys)
        column = pick(("x", "s", "n", "d", "e", "list", "money", "id", "length(s)"))
        return f"(SELECT {key} AS key, {column} AS {value}, x + 0 AS {value}x FROM {pick('ab')} WHERE {where()})"

    keys = pick((("k", "k", "j", "k + 2"), ("s", "toString(j)"), ("n",)))
    # This release loses the right rows whose key is NULL.
    kind = pick(("INNER", "LEFT", *(() if "n" in keys else ("RIGHT", "FULL"))))
    join = f"{side('l')} ALL {kind} JOIN {side('r')} USING key"
    return pick(
        (
            f"SELECT key, l, r FROM {join}",
            f"SELECT * FROM {join} WHERE {pick(('lx > 2', 'rx < 20', 'lx < rx'))}",
            f"SELECT key, count(), sum(lx), max(rx) FROM {join} GROUP BY key",
            f"SELECT count(), uniqExact(lx), min(rx) FROM {join}",
        )
    )


def test_generated_queries(servers, route):
    draw, ran = random.Random(int(os.environ.get("FUZZ_SEED", "0"))), 0
    for _ in range(EXAMPLES):
        sql = generated(draw)
        # With the left side Nullable, this release reads memory that it never wrote.
        options = {"join_use_nulls": 0 if "RIGHT" in sql or "FULL" in sql else draw.choice((0, 1))}
        try:
            expected = on_one_node(servers, sql, **options)
        except ServerError:
            continue
        if not isinstance(prepared := route.prepare(sql, **options), Declined):
            assert in_any_order(text_of(prepared)) == in_any_order(expected), (sql, options)
            ran += 1
    print(f"{ran} of {EXAMPLES} ran")
    assert ran >= EXAMPLES // 2


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        ("SELECT x FROM a ANY FULL JOIN (SELECT j FROM b) USING j", "ANY FULL"),
        ("SELECT x FROM a WHERE n NOT IN (SELECT x FROM b)", "NULL in IN"),
        ("SELECT k + 1 AS j FROM a ALL INNER JOIN (SELECT j FROM b) USING j", "alias"),
    ],
)
def test_what_this_release_means_otherwise_is_declined(route, sql, reason):
    assert reason in route.why_not(sql)


def test_a_users_profile_holds(servers, route):
    sql = "SELECT k, y FROM a ALL LEFT JOIN (SELECT j, max(x) AS y FROM b WHERE j < 3 GROUP BY j) USING j"
    expected = on_one_node(servers, sql, join_use_nulls=1)
    assert in_any_order(route.query(sql, login=login("nulls"))) == in_any_order(expected)
    assert route.query("SELECT count() FROM long", "TSV", login=login("nulls")) == f"{2 * LONG}\n"
    with pytest.raises(Error, match="max_result_rows"):
        route.query("SELECT k FROM long", login=login("nulls"))
    assert route.query(JOIN, login=login("reader")) == on_one_node(servers, JOIN)


def test_grants_and_quotas_hold_and_no_password_shows(route, caplog):
    caplog.set_level(logging.DEBUG)
    denied = route.why_not("SELECT count() FROM a", login=login("outsider"), database="front")
    assert "denied" in denied
    wrong = route.why_not(JOIN, login=Login("reader", f"{PASSWORD}!".encode()))
    assert "Wrong password" in wrong
    with pytest.raises(Error, match="Quota") as exceeded:
        route.query("SELECT sum(k) FROM long", login=login("limited"))
    prepared = route.prepared(JOIN, login=login("reader"))
    shown = (denied, wrong, exceeded.value, prepared.explain(), vars(prepared))
    assert PASSWORD not in f"{shown}{prepared._query.plan}{caplog.text}"


def test_a_native_client_is_told_the_servers_version_and_time_zone(servers):
    with served(servers.urls) as listener, Client(*listener.tcp_address.split(":")) as client:
        [(moment, version)] = client.execute("SELECT toDateTime('2020-01-02 03:04:05'), version()")
        told = ".".join(map(str, client.connection.server_info.version_tuple()))
    assert (str(moment), told) == ("2020-01-02 03:04:05", version)


def test_an_error_amid_a_reply_is_the_servers_own(route):
    with pytest.raises(Error) as failure:
        route.query(f"SELECT sum(k) FROM long WHERE intDiv(1, k - {LONG - 1}) < 5")
    assert failure.value.code == Code.ILLEGAL_DIVISION


def test_a_stalled_read_keeps_its_server_sending(servers, route, monkeypatch):
    monkeypatch.setattr(reading, "_PATIENCE_SECONDS", 0)
    output = run(route.prepared("SELECT k, pad FROM long", query_id="stopped"))
    batches = [next(output.batches)]
    eventually(lambda: not reads_running(servers))
    batches += output.batches
    total = sum(int(batch.arrays["0"].to_numpy().sum()) for batch in batches)
    assert (total, output.stats.bytes_spilled > 0) == (LONG * (LONG - 1), True)


def test_a_hang_up_stops_the_reads(servers, route):
    output = run(route.prepared(LONG_JOIN.format("endless"), query_id="stopped"))
    next(output.batches)
    assert reads_running(servers)
    output.close()
    eventually(lambda: not reads_running(servers))


def test_kill_stops_reads_that_send_nothing(servers, route):
    prepared = route.prepared("SELECT k FROM endless WHERE j > 7", query_id="stopped")
    process = new_process()

    def kill():
        eventually(lambda: reads_running(servers) == 2)
        process.cancel()

    threading.Thread(target=kill).start()
    with pytest.raises(Error) as failure:
        list(run(prepared, process).batches)
    assert failure.value.code == Code.QUERY_WAS_CANCELLED
    eventually(lambda: not reads_running(servers))


def test_ray_actors_read_and_spill(servers):
    side = "(SELECT k + {} AS k FROM long WHERE k < 100000)"
    sql = f"SELECT count() FROM {side.format(0)} ALL INNER JOIN {side.format(1)} USING k"
    with Route(servers.urls, runtime="ray") as route:
        assert route.query(JOIN, login=login("reader")) == on_one_node(servers, JOIN)
        output = run(route.prepared(sql, max_bytes_in_join=1 << 19))
        assert next(output.batches).arrays["0"].to_pylist() == [4 * 99_999]
        assert not list(output.batches)
        assert (
            min(output.stats.bytes_spilled, output.stats.bytes_moved, output.stats.bytes_read) > 0
        )


def test_a_replica_takes_over_amid_a_query_and_a_lost_shard_is_an_error(servers, route):
    """It is the last test here, since it leaves servers dead."""

    def rows_with_death_of(node):
        output = run(route.prepared("SELECT k, pad FROM long", query_id=f"dies{node}"))
        rows = next(output.batches).rows
        # Until its reply has begun, a read goes to the next replica with no second run.
        sending = f"SELECT count() FROM system.processes WHERE query_id LIKE 'dies{node}:%' AND read_rows > 200000"
        eventually(lambda: int(servers.query(sending, node)))
        servers.kill(node)
        return rows + sum(batch.rows for batch in output.batches), output.stats.retries

    assert rows_with_death_of(1) == (2 * LONG, 1)
    assert route.query(JOIN) == on_one_node(servers, JOIN)
    with pytest.raises(Error) as failure:
        rows_with_death_of(2)
    assert failure.value.code == Code.ALL_CONNECTION_TRIES_FAILED
