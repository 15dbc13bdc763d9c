"""The real client, unmodified."""

import uuid
from datetime import UTC, date, datetime
from decimal import Decimal
from ipaddress import ip_address

import clickhouse_connect
import pandas as pd
import pyarrow as pa
import pytest
from clickhouse_connect.driver.exceptions import ClickHouseError, DatabaseError, StreamFailureError
from clickhouse_connect.driver.external import ExternalData

NUMBERS = "SELECT number, toString(intHash64(number)) AS text FROM numbers(200000)"


def connect(server, **options):
    return clickhouse_connect.get_client(host="127.0.0.1", port=server.port, **options)


@pytest.fixture
def client(server):
    with connect(server) as client:
        yield client


def test_every_way_in_and_out(client):
    assert client.ping()
    assert client.insert("all_t", [[1, "a"], [2, "é"]]).written_rows == 2
    client.insert_df("all_t", pd.DataFrame({"name": ["c"], "id": [3]}))
    client.insert_arrow("all_t", pa.table({"id": [4], "name": ["d"]}))
    client.raw_insert("all_t", insert_block=b'5,"e"\n', fmt="CSV")
    client.command("INSERT INTO all_t FORMAT TSV", data="6\t f\n")
    sql = "SELECT a.id, b.name FROM all_t a JOIN all_t b ON a.id = b.id ORDER BY a.id"
    columns = {"id": [1, 2, 3, 4, 5, 6], "name": ["a", "é", "c", "d", "e", " f"]}

    result = client.query(sql + " SETTINGS max_threads = 1")
    assert result.result_rows == list(zip(*columns.values(), strict=True))
    assert (result.summary["result_rows"], result.summary["bytes_moved"]) == ("6", "0")
    assert client.query_df(sql).to_numpy().T.tolist() == list(columns.values())
    assert [c.to_pylist() for c in client.query_arrow(sql, use_strings=True).columns] == list(
        columns.values()
    )
    assert client.query_np("SELECT id FROM all_t").sum() == 21
    assert client.command("SELECT count() FROM all_t") == 6
    assert client.query("SELECT * FROM all_t LIMIT 0").column_names == ("id", "name")
    assert client.query("SELECT * FROM all_t WHERE id < 0").result_rows == []


def test_types_make_the_round_trip(client):
    values = {
        "UInt64": 2**64 - 1,
        "Nullable(Int8)": None,
        "Float64": 0.1,
        "Bool": True,
        "Decimal(18, 3)": Decimal("-1.250"),
        "LowCardinality(String)": "low",
        "FixedString(2)": b"ab",
        "Date": date(2024, 2, 29),
        "DateTime": datetime(2024, 2, 29, 1, 2, 3),
        "DateTime64(3)": datetime(2024, 2, 29, 1, 2, 3, 456000),
        "UUID": uuid.UUID(int=7),
        "Enum8('a' = 1, 'b' = 2)": "b",
        "Array(Nullable(String))": ["x", None],
        "Tuple(Int32, String)": (1, "y"),
    }
    columns = ", ".join(f"c{n} {type_}" for n, type_ in enumerate(values))
    client.command(f"CREATE TABLE typed ({columns}) ENGINE = MergeTree ORDER BY tuple()")
    row = [v.replace(tzinfo=UTC) if isinstance(v, datetime) else v for v in values.values()]
    client.insert("typed", [row])
    assert client.query("SELECT * FROM typed").first_row == tuple(values.values())


@pytest.mark.parametrize("compress", ["lz4", "zstd", "gzip", False])
def test_many_blocks_under_each_compression(server, compress):
    with connect(server, compress=compress) as client:
        with client.query_df_stream(NUMBERS) as stream:
            frames = list(stream)
        assert len(frames) > 1
        client.insert_df("all_t", pd.concat(frames), column_names=["id", "name"])
        wrong = "SELECT count(), countIf(name != toString(intHash64(id))) FROM all_t"
        assert client.query(wrong).first_row == (200000, 0)


def test_arrow_streams_and_large_results(client):
    with client.query_arrow_stream(NUMBERS) as stream:
        assert sum(batch.num_rows for batch in stream) == 200000
    result = client.query(NUMBERS)
    assert (result.row_count, result.summary["result_rows"]) == (200000, "200000")


@pytest.mark.parametrize("padding", ["", "x" * 10_000], ids=["in the URL", "in a form"])
def test_parameters_are_values(client, padding):
    text = f"'; DROP TABLE t; --\\n\t\r\n\\N é{padding}\r"
    parameters = {"s": text, "a": [text, "b"], "n": None, "d": date(2024, 1, 2), "t": "all_t"}
    sql = "SELECT {s:String}, {a:Array(String)}, {n:Nullable(Int8)}, {d:Date}, count() FROM {t:Identifier}"
    assert client.query(sql, parameters).first_row == (text, [text, "b"], None, date(2024, 1, 2), 0)
    with pytest.raises(DatabaseError, match="BAD_QUERY_PARAMETER"):
        client.query("SELECT {n:Int32}", {"n": "1 OR 1"})


def test_settings_hold_for_a_call_and_set_for_a_session(server, client):
    join = "SELECT count() FROM all_t a JOIN all_t b ON a.id = b.id"
    with pytest.raises(DatabaseError) as raised:
        client.query(join, settings={"distributed_product_mode": "deny"})
    assert (raised.value.code, raised.value.name) == (288, "DISTRIBUTED_IN_JOIN_SUBQUERY_DENIED")
    assert client.command(join) == 0
    client.command("SET distributed_product_mode = 'deny'")
    with pytest.raises(DatabaseError, match="288"):
        client.query(join)
    with connect(server) as other:
        assert other.command(join) == 0


def test_a_database_and_a_time_zone(server, client):
    client.command("CREATE DATABASE other")
    with connect(server, database="other", settings={"session_timezone": "Asia/Tokyo"}) as other:
        name, time = other.query("SELECT currentDatabase(), toDateTime(0)").first_row
    assert (name, time.isoformat()) == ("other", "1970-01-01T09:00:00+09:00")


@pytest.mark.parametrize("compress", ["lz4", "zstd", "gzip", False])
def test_an_error_in_mid_stream_reaches_the_reader(server, compress):
    sql = "SELECT intHash64(number), intDiv(1, 400000 - number) FROM numbers(500000)"
    with connect(server, compress=compress) as client:
        with pytest.raises(StreamFailureError, match="ILLEGAL_DIVISION"):  # noqa: SIM117
            with client.query_column_block_stream(sql) as stream:
                list(stream)
        with pytest.raises(DatabaseError) as raised:
            client.query(sql)  # this waits for the end, and so gets a status
        assert raised.value.code == 153


def test_an_insert_that_the_client_breaks_off_stores_nothing(client):
    with pytest.raises((ClickHouseError, TypeError, ValueError)):
        client.insert("all_t", [[n, "fine"] for n in range(300000)] + [["bad", "row"]])
    assert client.command("SELECT count() FROM all_t") == 0


def test_external_data(client):
    data = ExternalData(file_name="x.csv", data=b"1\n", fmt="CSV", structure="id Int8")
    assert client.query("SELECT * FROM x", external_data=data).result_rows == [(1,)]


def test_a_password(serve):
    server = serve(password="sésame")
    with connect(server, password="sésame") as client:
        assert client.command("SELECT 1") == 1
    with pytest.raises(DatabaseError, match="AUTHENTICATION_FAILED"):
        connect(server, password="wrong")


def test_maps_addresses_wide_numbers_and_documents(client):
    columns = """id UInt8, m Map(LowCardinality(String), Array(Int8)), a IPv4, b Nullable(IPv6),
        i Int128, u UInt256, d Decimal256(2), j JSON(n UInt8, at.day String), nj Nullable(JSON)"""
    client.command(f"CREATE TABLE rich ({columns}) ENGINE = MergeTree ORDER BY id")
    day = "Monday"
    document = {"n": 7, "at": {"day": day, "x": 1.5}, "tags": ["a", None], "o": [{"k": True}]}
    other = {"n": 0, "at": {"day": day, "x": "text"}}
    rows = [
        (1, {"k": [1]}, ip_address("1.2.3.4"), ip_address("1::2"), -(2**127), 2**256 - 1, Decimal("1.25"), document, None),
        (2, {}, ip_address("0.0.0.0"), None, 0, 0, Decimal(-(10**20)), other, {"a": 1}),
    ]  # fmt: skip
    client.insert("rich", rows)
    assert client.query("SELECT * FROM rich ORDER BY id").result_rows == rows
    assert client.query("SELECT j.at.x, j.no FROM rich ORDER BY id").result_rows == [
        (1.5, None),
        ("text", None),
    ]
