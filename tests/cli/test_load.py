import gzip
from datetime import datetime

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

CLEAN = "id,name,born,price\n1,Zoë,2020-01-31,1234.5\n2,Bob,2020-02-03,0.25\n"
ROWS = "1\tZoë\t2020-01-31\t1234.5\n2\tBob\t2020-02-03\t0.25\n"
TABLE = "CREATE TABLE t (id Int64, name String, born Date, price Float64) ENGINE = Memory"


def dated(first, second):
    return CLEAN.replace("2020-01-31", first).replace("2020-02-03", second)


SAME = {
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr and no last break": CLEAN.replace("\n", "\r").rstrip(),
    "semicolons and decimal commas": "id;name;born;price\n1;Zoë;31.01.2020;1.234,5\n2;Bob;03.02.2020;0,25\n",
    "tabs": CLEAN.replace(",", "\t"),
    "excel's hint": "sep=|\n" + CLEAN.replace(",", "|"),
    "empty rows": "\n,,,\n" + CLEAN.replace("\n", "\n\n,,,\n  \n,\n"),
    "padding": CLEAN.replace(",", " , ").replace("Bob", '"Bob"'),
    "delimiter at line ends": CLEAN.replace("\n", ",\n"),
    "all quoted": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "title": "People\nExported 2020-03-01,,,\n\n" + CLEAN,
    "day first": dated("31/01/2020", "3/2/2020"),
    "month first": dated("1/31/2020", "2/3/2020"),
    "month names": dated("31-Jan-2020", '"February 3, 2020"'),
    "year first": dated("2020/1/31", "2020-02-03 00:00:00"),
    "spaced thousands": "id;name;born;price\n1;Zoë;31.01.2020;1\u00a0234,5\n2;Bob;03.02.2020;0,25\n",
    "thousands": CLEAN.replace("1234.5", '"1,234.50"'),
}
SETTLED = {
    "cp1252": (CLEAN.encode("cp1252"), "Line 2: The text is not UTF-8", "--encoding cp1252"),
    "utf-16": (CLEAN.encode("utf-16"), "not UTF-8", "--encoding utf-16"),
    "two-digit years": (
        dated("31/01/20", "03/02/20").encode(),
        "column born",
        "--date-format %d/%m/%y",
    ),
    "title like a row": (b"a,b,c,d\n" + CLEAN.encode(), "header", "--skip-rows 1"),
}


@pytest.fixture
def load(shardjoin, folder):
    def run(data, options="", name="t.csv"):
        (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
        return shardjoin(f"load t {name} {options}")

    return run


@pytest.fixture
def table(folder, sql):
    sql(TABLE)


@pytest.fixture(params=["", "--create --shard-by id"], ids=["existing", "created"])
def either_way(request):
    if not request.param:
        request.getfixturevalue("table")
    return request.param


@pytest.mark.parametrize("variant", SAME)
def test_a_file_as_people_save_it(load, sql, either_way, variant):
    done = load(SAME[variant], either_way)
    assert (done.status, done.out) == (0, ""), done.err
    assert sql("SELECT id, name, toDate(born), price FROM t ORDER BY id") == ROWS


@pytest.mark.parametrize("variant", SETTLED)
def test_a_refusal_names_the_option_that_settles_it(load, sql, either_way, variant):
    data, cause, option = SETTLED[variant]
    refused = load(data, either_way)
    assert refused.status == 1
    assert "t.csv" in refused.err and cause in refused.err and option.split()[0] in refused.err
    assert load(data, f"{either_way} {option}").status == 0
    assert sql("SELECT * FROM t ORDER BY id") == ROWS


@pytest.mark.parametrize(
    ("name", "data", "option", "value"),
    [
        ("t.csv", "id,x\n1,01/02/2024\n", "--date-format %m/%d/%Y", "2024-01-02"),
        ("t.csv", "id;x\n1;1.234\n", "--decimal-point ,", "1234"),
        ("t.csv", 'id,x\n1,"1,234"\n', "--decimal-point ,", "1.234"),
        ("t.csv", "id;x;a,b\n1;c;d,e\n", "--delimiter ;", "c"),
        ("t.csv", "id,x,2020\n1,5,6\n", "--format CSVWithNames", "5"),
        ("t.csv", "id,x\nid,x\n", "--format CSVWithNames", "x"),
        ("t.csv", "People\nid,x\na,b\n", "--skip-rows 1", "b"),
        ("t.csv", "id,x\n1,a\n".encode("utf-16-le"), "--encoding utf-16-le", "a"),
        ("t.csv", "id,x\nTotal,5\n", "--format CSVWithNames", "5"),
        ("t.tsv", "id\tx\n1\tC:\\Users\\new\n", "--format TSVRawWithNames", "C:\\\\Users\\\\new"),
        ("t.tsv", 'id\tx\n1\t"a, b"\n', "--format CSVWithNames --delimiter tab", "a, b"),
    ],
)
def test_what_can_be_read_in_two_ways_is_not_guessed(load, sql, name, data, option, value):
    refused = load(data, "--create", name)
    assert refused.status == 1 and option.split()[0] in refused.err
    assert load(data, f"--create {option}", name).status == 0
    assert sql("SELECT x FROM t") == f"{value}\n"


@pytest.mark.parametrize(
    "data",
    [
        " Price ,NAME,Id,born\n1234.5,Zoë,1,2020-01-31\n0.25,Bob,2,2020-02-03\n",
        CLEAN.partition("\n")[2],
        CLEAN.replace("\n1,", "\n1.0,"),
    ],
    ids=["other case and order", "no header", "whole numbers as floats"],
)
def test_columns_are_matched(load, sql, table, data):
    assert load(data).status == 0
    assert sql("SELECT * FROM t ORDER BY id") == ROWS


def test_an_unknown_column_is_refused_and_a_missing_one_noted(load, sql, table):
    assert "Maybe you meant price" in load("id,prize\n1,2\n").err
    assert (
        "t.csv: no column name, born, price"
        in load("id,prize\n1,2\n", "--skip-unknown-columns").err
    )
    assert sql("SELECT * FROM t") == "1\t\t1970-01-01\t0\n"
    assert (
        "t.tsv: price is empty in 1 of 2 rows"
        in load("id\tprice\n1\t\n  \n2\t3\n", name="t.tsv").err
    )


@pytest.mark.parametrize(
    ("values", "type_"),
    [
        (["1", "-2"], "Int64"),
        (["1", "\\N"], "Nullable(Int64)"),
        (["1", "007"], "String"),
        (["1", "+4930123"], "String"),
        (["1", "18446744073709551615"], "UInt64"),
        (["1", "98765432109876543210"], "String"),
        (["0.5", "12345678901234567"], "String"),
        (["0.5", "0.12345678901234567891"], "String"),
        (["1", "0.30000000000000004"], "Float64"),
        (["true", "false"], "Bool"),
        (["1969-12-31", "2020-01-01"], "Date32"),
        (["2020-02-30", "2020-01-01"], "String"),
        (["1.2.10", "1.2.11"], "String"),
        (["2020-01-01 10:00:00", "2020-01-01 10:00:01"], "DateTime"),
        (["2020-01-01 10:00:00.000", "2020-01-01 10:00:00.125"], "DateTime64(3)"),
        (["NA", "None"], "String"),
    ],
)
def test_created_columns_keep_every_value(load, sql, values, type_):
    data = "id,x\n" + "".join(f"{n},{value}\n" for n, value in enumerate(values))
    assert load(data, "--create").status == 0
    assert sql("SELECT x, toTypeName(x) FROM t ORDER BY id") == "".join(
        f"{v}\t{type_}\n" for v in values
    )


def test_types_come_from_all_rows(load, sql):
    assert load("id,zip\n" + "1,12345\n" * 200_000 + "2,00123\n", "--create").status == 0
    assert sql("SELECT zip FROM t WHERE id = 2") == "00123\n"


def test_times_in_other_spellings(load, sql):
    spellings = [
        "2020-01-31T13:05:00Z",
        "2020-01-31 14:05+01:00",
        "1/31/2020 1:05 PM",
        "31 Jan 2020 13:05:00.000",
    ]
    assert load("id,at\n" + "".join(f"1,{text}\n" for text in spellings), "--create").status == 0
    assert sql("SELECT at, count() FROM t GROUP BY at") == "2020-01-31 13:05:00\t4\n"


def test_two_files_become_a_join_that_moves_nothing(shardjoin, folder):
    (folder / "users.csv").write_text("Email,Age\n" + "".join(f"u{n}@x,{n}\n" for n in range(20)))
    orders = pd.DataFrame({"email": [f"u{n % 20}@x" for n in range(60)], "total": range(60)})
    orders.sample(frac=1, random_state=1).to_parquet(folder / "orders.parquet")
    for table, file in (("users", "users.csv"), ("orders", "orders.parquet")):
        assert shardjoin(f"load {table} {file} --create --shard-by email --shards 3").status == 0
    done = shardjoin(
        "sql --runtime inline --stats -q 'SELECT sum(total), uniqExact(o._shard_num) FROM orders o JOIN users u ON o.email = u.Email'"
    )
    assert done.out == "1770\t3\n"
    assert "0 bytes moved" in done.err


def test_globs_compression_and_standard_input(shardjoin, sql, folder):
    (folder / "a1.csv.gz").write_bytes(gzip.compress(b"id,x\n1,a\n"))
    (folder / "a2.csv.zst").write_bytes(pa.compress(b"X,ID\nb,2\n", "zstd", asbytes=True))
    (folder / "b.json").write_text('[{"id": 3, "x": "c"}]')
    assert "3 rows from 3 files" in shardjoin("load t 'a*' b.json --create").err
    assert shardjoin("load t - --format TSV", stdin=b"4\td\n").status == 0
    assert sql("SELECT * FROM t ORDER BY id") == "1\ta\n2\tb\n3\tc\n4\td\n"


def test_a_bad_value_in_the_last_file_stores_nothing(shardjoin, sql, folder, table):
    (folder / "a.csv").write_text(CLEAN)
    (folder / "b.csv").write_text(CLEAN.replace("2020-02-03", "2020-02-30"))
    done = shardjoin("load t a.csv b.csv")
    assert done.status == 1
    assert "b.csv: Row 2 (line 3), column born: Cannot read '2020-02-30' as Date" in done.err
    assert sql("SELECT count() FROM t") == "0\n"


@pytest.mark.parametrize(
    ("data", "key"),
    [
        ("id,x\n1,01/02/2024\n", "id"),
        (",,\n\n", "id"),
        (CLEAN, "idd"),
        (CLEAN, "id); DROP TABLE (x"),
    ],
)
def test_a_failed_create_leaves_nothing(load, shardjoin, folder, data, key):
    assert load(data, f"--create --shard-by '{key}'").status == 1
    assert not (folder / "shardjoin-data").exists()
    assert load(data, f"--create --shard-by '{key}' --path kept").status == 1
    assert shardjoin("sql --runtime inline --path kept -q 'SHOW TABLES'").out == ""


def test_create_spares_a_table_that_exists(load, sql):
    assert load(CLEAN, "--create").status == 0
    assert "Leave out --create" in load(CLEAN, "--create").err
    assert sql("SELECT count() FROM t") == "2\n"


def test_a_header_is_never_read_as_sql(load, sql):
    assert load('id,"a` Int8) ENGINE = Log --\\"\n1,2\n', "--create").status == 0
    assert sql("SELECT * FROM t FORMAT TSVRawWithNames") == "id\ta` Int8) ENGINE = Log --\\\n1\t2\n"


def test_an_exponent_counts_towards_a_decimals_digits(load, sql, folder):
    sql("CREATE TABLE t (id Int64, price Decimal(9, 2)) ENGINE = Memory")
    for too_fine in ("1.5e-2", "0.125"):
        assert "more than 2 digits after the point" in load(f"id,price\n1,{too_fine}\n", "").err
    assert load("id,price\n1,1.23450E+03\n2,\n3,1.5e-1\n", "").status == 0
    assert sql("SELECT price FROM t ORDER BY id") == "1234.5\n0\n0.15\n"


def parquet(table, **options):
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, **options)
    return sink.getvalue().to_pybytes()


def test_int96_times_keep_their_year_and_their_nanoseconds(load, sql):
    far = pa.array([datetime(9999, 12, 31), datetime(1500, 1, 1)], pa.timestamp("us"))
    table = pa.table({"far": far, "fine": pa.array([1, 2], pa.timestamp("ns"))})
    data = parquet(table, use_deprecated_int96_timestamps=True, store_schema=False)
    assert load(data, "--create", "t.parquet").status == 0
    assert sql("SELECT * FROM t ORDER BY fine") == (
        "9999-12-31 00:00:00.000000\t1970-01-01 00:00:00.000000001\n"
        "1500-01-01 00:00:00.000000\t1970-01-01 00:00:00.000000002\n"
    )


def test_a_null_at_any_depth_gets_a_note(load):
    table = pa.table({"top": [None, {"a": 1}], "inner": [[None], [{"a": 1}]]})
    notes = load(parquet(table), "--create", "t.parquet").err
    assert "top is empty in 1 of 2 rows" in notes and "top has NULL" not in notes
    assert "inner has NULL inside" in notes


def test_a_damaged_parquet_page_is_refused(load):
    plain = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    data = parquet(pa.table({"s": ["payload"]}), write_page_checksum=True, **plain)
    refused = load(data.replace(b"payload", b"paylord"), "--create", "t.parquet")
    assert refused.status == 1 and "checksum" in refused.err


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        ("31.03.2024 2:30", "clocks in Europe/Berlin skip that time"),
        ("31.03.2024 2:30 UTC", "2024-03-31 04:30:00.000"),
        ("1/31/2050 1:02:03,5 PM", "2050-01-31 13:02:03.500"),
        ("2050-07-01 12:00+0100", "2050-07-01 13:00:00.000"),
        ("2024-01-31 13:00 PM", "Cannot read"),
    ],
)
def test_times_on_a_zone_s_clock(load, sql, folder, text, outcome):
    (folder / "shardjoin-data").mkdir()
    sql("CREATE TABLE t (id Int8, at DateTime64(3, 'Europe/Berlin')) ENGINE = Memory")
    assert outcome in load(f"id;at\n1;{text}\n").err + sql("SELECT at FROM t")
