import math
from datetime import UTC, date, datetime
from decimal import Decimal
from ipaddress import ip_address
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import shardjoin
from tests.formats.samples import CREATE, SELECT

TOKYO = ZoneInfo("Asia/Tokyo")


def test_rows_have_natural_values(both):
    db, _ = both
    result = db.query(SELECT)
    row = dict(zip(result.columns, result.rows()[0], strict=True))
    expected = {
        "u": 2**64 - 1,
        "b": True,
        "d": Decimal("1.50"),
        "wide": Decimal("1234567890123456789012345678.0123456789"),
        "ns": None,
        "fs": "a\0\0",
        "e": "no",
        "uuid": UUID("00010203-0405-0607-0809-0a0b0c0d0e0f"),
        "day": date(2020, 2, 29),
        "at": datetime(2020, 1, 2, 3, 4, 5),
        "tokyo": datetime(2020, 1, 2, 3, 4, 5, tzinfo=TOKYO),
        "fine": datetime(1969, 12, 31, 23, 59, 59, 250_000),
        "a": ["a'\"", None],
        "t": (1, 'x"', (date(2020, 1, 1), [1])),
        "ant": [(1, "x"), (2, "y")],
    }
    assert {name: repr(row[name]) for name in expected} == {n: repr(v) for n, v in expected.items()}


def test_a_string_is_bytes_only_where_it_is_not_utf8(db):
    result = db.query(
        r"SELECT if(number = 2, '\xff', 'é') AS s FROM numbers(3) SETTINGS max_block_size = 2"
    )
    assert result.rows() == [("é",), ("é",), (b"\xff",)]
    assert result.to_arrow().schema.types == [pa.binary()]
    assert result.to_pandas()["s"].tolist() == ["é", "é", b"\xff"]


def test_pandas_keeps_digits_and_repeated_names(both):
    db, _ = both
    frame = db.query("SELECT u, id, id, t FROM every ORDER BY id").to_pandas()
    assert list(frame.columns) == ["u", "id", "id", "t"]
    assert frame["u"].tolist() == [2**64 - 1, pd.NA, 0]
    assert frame["t"][0] == (1, 'x"', (date(2020, 1, 1), [1]))


def columns_of(result):
    return dict(zip(result.columns, zip(*result.rows(), strict=True), strict=True))


def without_decimal256(table):
    """Polars has no such type."""
    return table.set_column(table.column_names.index("d256"), "d256", table["d256"].cast("string"))


@pytest.mark.parametrize(
    "export",
    [
        columns_of,
        lambda result: result.to_arrow(),
        lambda result: result.to_arrow().to_reader(max_chunksize=1),
        lambda result: result.to_pandas(),
        lambda result: pl.from_arrow(without_decimal256(result.to_arrow())),
    ],
    ids=["dict", "table", "stream", "pandas", "polars"],
)
def test_what_comes_out_goes_back_in(both, db, export):
    result = both[0].query(SELECT)
    db.query(CREATE)
    db.insert("every", export(result))
    assert db.query(SELECT).format() == result.format()


@pytest.mark.parametrize(
    ("type_", "values", "stored"),
    [
        ("UInt8", np.array([1.0, 255.0]), [1, 255]),
        ("UInt64", [1, 2**64 - 1], [1, 2**64 - 1]),
        ("Int32", range(2), [0, 1]),
        ("Int32", ["7", None], [7, 0]),
        ("Nullable(Int32)", pd.Series([1, math.nan]), [1, None]),
        ("Float64", [1, 2.5], [1.0, 2.5]),
        ("Decimal(9, 2)", [19.99, 0.1 + 0.2], [Decimal("19.99"), Decimal("0.30")]),
        ("String", pd.Series(["a", "b", "a"], dtype="category"), ["a", "b", "a"]),
        ("String", [7, None], ["7", ""]),
        ("Date", pd.to_datetime(["2020-01-02"]), [date(2020, 1, 2)]),
        ("DateTime", [datetime(2020, 1, 1, 9, 0, 0, 999, TOKYO)], [datetime(2020, 1, 1)]),
        (
            "DateTime",
            [datetime(2020, 1, 1, tzinfo=UTC), date(2020, 1, 2)],
            [datetime(2020, 1, 1), datetime(2020, 1, 2)],
        ),
        (
            "DateTime('Asia/Tokyo')",
            [datetime(2020, 1, 1, 9)],
            [datetime(2020, 1, 1, 9, tzinfo=TOKYO)],
        ),
        ("Enum8('a' = 1, 'b' = 2)", [2, 1], ["b", "a"]),
        ("Array(Int8)", np.array([[1, 2], [3, 4]]), [[1, 2], [3, 4]]),
        ("Array(Int8)", pa.array([[9], None, [1]])[1:], [[], [1]]),
        ("Tuple(a Int8, b String)", [{"b": "x", "a": 1}], [(1, "x")]),
    ],
)
def test_values_that_fit_are_converted(db, type_, values, stored):
    db.query(f"CREATE TABLE t (x {type_}) ENGINE = Memory")
    db.insert("t", {"x": values})
    assert [x for (x,) in db.query("SELECT x FROM t").rows()] == stored


@pytest.mark.parametrize(
    ("type_", "values"),
    [
        ("UInt8", [1, 256]),
        ("UInt64", [1, -1]),
        ("Int64", [1, 2**70]),
        ("Int32", [1.0, 1.5]),
        ("Int32", [1, "x"]),
        ("Int32", [None, date(2020, 1, 1)]),
        ("Bool", [1, 2]),
        ("Float32", [1.0, 1e300]),
        ("Decimal(9, 2)", [Decimal("1.23"), Decimal("1.239")]),
        ("Decimal(4, 2)", [1, 100]),
        ("FixedString(2)", ["ab", "abc"]),
        ("Date", [date(2020, 1, 1), date(1969, 12, 31)]),
        ("Date", [datetime(2020, 1, 1), datetime(2020, 1, 1, 12)]),
        ("Date", ["2020-02-29", "2021-02-29"]),
        ("DateTime", [datetime(2020, 1, 1), datetime(2200, 1, 1)]),
        ("Enum8('a' = 1)", ["a", "b"]),
        ("Enum8('a' = 1)", [1, 2]),
        ("Array(UInt8)", [[1, 2], [3, 300]]),
        ("Tuple(Int8, Int8)", [(1, 2), (1, 2, 3)]),
    ],
)
def test_a_value_that_would_change_is_refused_by_its_row(db, type_, values):
    db.query(f"CREATE TABLE t (x {type_}) ENGINE = Memory")
    with pytest.raises(shardjoin.Error, match="Row 2, column x: Cannot read"):
        db.insert("t", {"x": values})
    assert db.query("SELECT count() FROM t").rows() == [(0,)]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"id": [1], "nmae": ["x"]}, "no column nmae. Maybe you meant name"),
        ({"id": [1, 2], "name": ["x"]}, "id has 2, name has 1"),
        ({"id": [1], "name": "x"}, "must be a sequence"),
        ([(1, "x")], "Cannot insert a list"),
    ],
)
def test_data_of_the_wrong_shape(db, data, message):
    db.query("CREATE TABLE t (id Int32, name String) ENGINE = Memory")
    with pytest.raises(shardjoin.Error, match=message):
        db.insert("t", data)


def test_columns_go_by_name_and_the_rest_get_defaults(db):
    db.query(
        "CREATE TABLE t (a Int32, b Int32 DEFAULT intDiv(6, c), c Int32, d String) ENGINE = Memory"
    )
    db.insert("t", pd.DataFrame({"c": [0, 2], "b": [5, None], "a": [1, 2]}, index=[7, 9]))
    assert db.query("SELECT * FROM t ORDER BY a").rows() == [(1, 5, 0, ""), (2, 3, 2, "")]


def test_the_year_0_has_no_python_value(db):
    sql = "SELECT toDate32(-719528) + number FROM numbers(1)"
    assert db.query(sql).format() == b"0000-01-01\n"
    assert db.query(f"EXPLAIN {sql}").rows()
    with pytest.raises(shardjoin.Error, match="years 1 to 9999"):
        db.query(sql).rows()


def test_an_enum_whose_name_is_not_utf_8(db):
    result = db.query(r"SELECT CAST(1 AS Enum8('\xff' = 1)) AS e, e IN ('\xff')")
    assert result.rows() == [(b"\xff", 1)]


def test_a_naive_time_has_daylight_saving_after_2037(db):
    db.query("CREATE TABLE t (at DateTime('Europe/Berlin')) ENGINE = Memory")
    db.insert("t", {"at": [datetime(2050, 7, 1, 12)]})
    assert db.query("SELECT toString(at, 'UTC') FROM t").rows() == [("2050-07-01 10:00:00",)]


def test_maps_addresses_and_wide_numbers_as_values_and_as_parameters(db):
    given = {"m": {"a": [1], "b": []}, "a": ip_address("::1"), "n": -(2**200), "j": {"k": 1}}
    sql = "SELECT {m:Map(String, Array(Int8))}, {a:IPv6}, {n:Int256}, {j:JSON}, map(1, 2, 1, 3)"
    assert db.query(sql, parameters=given).rows() == [(*given.values(), {1: 2})]
