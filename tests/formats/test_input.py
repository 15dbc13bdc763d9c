import random

import pytest

import shardjoin
from tests.formats.samples import CREATE, INSERT, SELECT

READABLE = [
    *("TSV", "TSVWithNames", "TSVWithNamesAndTypes", "CSV", "CSVWithNames", "CSVWithNamesAndTypes"),
    *("JSONEachRow", "Values", "Parquet", "Arrow", "ArrowStream", "Native"),
    *("RowBinary", "RowBinaryWithNames", "RowBinaryWithNamesAndTypes", "JSONStringsEachRow"),
    *("JSONCompactEachRow", "JSONCompactStringsEachRowWithNamesAndTypes", "JSONObjectEachRow"),
    *("JSON", "JSONCompact", "JSONColumns", "JSONCompactColumns", "JSONColumnsWithMetadata"),
]
SMALL = "CREATE TABLE t (id Int32, s String DEFAULT 'none', n Nullable(Int32) DEFAULT id * 2) ENGINE = Memory"


@pytest.mark.parametrize("format", READABLE)
def test_reads_what_clickhouse_writes(both, db, send, format):
    _, clickhouse = both
    db.query(CREATE)
    sql = f"{SELECT} SETTINGS output_format_json_quote_denormals = 1"
    send(f"INSERT INTO every FORMAT {format}", clickhouse.output(sql, format))
    assert db.query(SELECT).format("TSV") == clickhouse.output(SELECT)


@pytest.mark.parametrize(
    ("format", "data"),
    [
        ("CSV", '1,,\n2,"",\\N\n3,\\N,"4"\n'),
        ("CSV", ' 1 , a b ,2\r\n"2", "x, ""y"" " ,3\r\n3,5" pipe,4'),
        ("CSV", '\ufeff1,"two\nlines",2,\n'),
        ("CSV", "n,id,s\n1,2,x\n"),
        ("CSV", "id,s,n\nInt32,String,Nullable(Int32)\n1,x,2\n"),
        ("CSVWithNames", "id,extra\n1,x\n"),
        ("CSVWithNames", "id,s,n\n"),
        (
            "TSV",
            "1\t\t\\N\n2\t\\N\t3\n3\ta\\\nb\\\tc\\x41\\q\\\\N\t4\n4\té\\n\\0\\\\t\t5\n5\t\\01\\\\\t6\n",
        ),
        ("TSV", '1\t"quoted"\t2\n'),
        ("TSVRaw", "1\ta\\tb\t\\N\n"),
        ("JSONEachRow", '{"id":1}\n{"n":null,"id":2,"s":null}\n'),
        ("JSONEachRow", '{"id":1,"s":"x","n":null}\n{"id":2,"s":"y","n":3}\n'),
        ("JSONEachRow", '[{"id":"1","s":1.50},\n {\n"id":2,"s":{"k":[1.50,"a",null]},"other":1}]'),
        ("JSONEachRow", '{"id":1,"s":true} {"id":2,"s":"\\u00e9\\ud83d\\ude00"}'),
        ("Values", "(1,'it''s \\'x\\'',NULL) (2, '', -3),\n(3,'(,)',4)"),
        ("JSONCompactEachRowWithNames", '["s", "id"]\n["x", 1], [null, 2]'),
        ("JSON", '{"id":1} {"id":2,"s":"rows alone"}'),
        ("RowBinaryWithDefaults", "\0\1\0\0\0\1\1" + "\0\2\0\0\0\0\1x\0\1"),
        ("Values", "(1 + 1,upper('x'),DEFAULT), (0x10, [1, 2.50], true), ((17),('a'),+4);"),
    ],
)
def test_reads_as_clickhouse_does(both, db, send, tmp_path, format, data):
    _, clickhouse = both
    (tmp_path / "data").write_bytes(data.encode())
    db.query(SMALL)
    send(f"INSERT INTO t FORMAT {format}", data.encode())
    structure = SMALL[SMALL.index("(") + 1 : SMALL.rindex(")")]
    expected = clickhouse.tsv(f"SELECT * FROM file('{tmp_path}/data', {format}, $${structure}$$)")
    assert db.query("SELECT * FROM t ORDER BY id").format().decode() == expected


TIMES = [
    *("02/03/2024 10:00:00", "02/13/2024", "31.01.2024", "2024-01-31", "2024/1/31", "20240131"),
    *("2024-01-31T10:00:00Z", "2024-01-31 10:00:00.25+02:00", "2024-01-31T10:00:00-0330"),
    *("1709373600", "1709373600123", "1709373600123456", "1709373600123456789", "170937360"),
    *("31 Jan 2024", "Jan 31, 2024", "2024-01-31 10:00", "2024-01-31 10:00:00.123456789"),
    *("2024-03-31 02:30:00", "2024-10-27 02:30:00", "2050-07-01 12:00:00", "2024-01-31 24:00:00"),
    *("2024-01-31 23:59:60", "2024-01-31Z", "Wed Jan 31 10:00:00 2024", "2024-01-31 1:02 PM"),
    *("2024-01-31T10:00:00.123456789Z", "Wed, 31 Jan 2024 10:00:00 GMT", "24-01-31"),
]


@pytest.mark.parametrize("type_", ["DateTime('Europe/Berlin')", "DateTime64(9, 'Europe/Berlin')"])
def test_a_time_reads_as_in_clickhouse_whatever_its_neighbours(both, db, send, type_):
    """Each leads a file once, since the first value chooses what is read in bulk."""
    _, clickhouse = both
    db.query(f"CREATE TABLE t (n UInt8, at {type_}) ENGINE = Memory")
    lines = [f"{n}\t{text}\n" for n, text in enumerate(TIMES)]
    for first in range(len(lines)):
        send("INSERT INTO t FORMAT TSV", "".join(lines[first:] + lines[:first]).encode())
    send("INSERT INTO t FORMAT Values", ",".join(map(str, enumerate(TIMES))).encode())
    db.insert("t", {"n": range(len(TIMES)), "at": TIMES})
    given = f"format(TSV, $$n UInt8, at {type_}$$, $${''.join(lines)}$$)"
    stored = db.query("SELECT DISTINCT * FROM t ORDER BY n").format().decode()
    assert stored == clickhouse.tsv(f"SELECT * FROM {given}")


def test_values_may_be_cut_anywhere(db, send, monkeypatch):
    data = "(1,['é',''], (-0, inf)) -- one\n, /* two */ (2 , [lower('(A]')],(1e2,.5))(3,[],(1,2));"
    db.query("CREATE TABLE t (id Int8, a Array(String), t Tuple(Float64, Float32)) ENGINE = Memory")
    sizes = range(1, len(data))
    for size in sizes:
        monkeypatch.setattr("shardjoin.formats.input.values.CHUNK_BYTES", size)
        send("INSERT INTO t FORMAT Values", data.encode())
    assert db.query("SELECT *, count() FROM t GROUP BY ALL ORDER BY id").format().decode() == (
        "1\t['é','']\t(-0,inf)\t{0}\n2\t['(a]']\t(100,0.5)\t{0}\n3\t[]\t(1,2)\t{0}\n"
    ).format(len(sizes))


def test_a_file_may_hold_whatever_values_may(db, send):
    db.query("CREATE TABLE t (day Date32, at DateTime64(3), flag Bool) ENGINE = Memory")
    rows = "1801-01-01\t2400-01-01 00:00:00.000\t{}\n9999-12-31\t1800-01-01 00:00:00.000\t{}\n"
    send("INSERT INTO t FORMAT TSV", rows.format("enabled", "No").encode())
    stored = db.query("SELECT * FROM t ORDER BY day").format().decode()
    assert stored == rows.format("true", "false")


@pytest.mark.parametrize(
    ("format", "data", "message"),
    [
        ("CSV", '1,"a\nb",1\n\nx,b,2\n', r"Row 2 \(line 4\), column id: Cannot read 'x' as Int32"),
        ("CSV", "1,a,1\n3000000000,b,2\n", "Row 2.*column id.*OUT_OF_RANGE"),
        ("CSV", "1,a,1\n2,b\n", "Line 2: Expected 3 fields, found 2"),
        ("CSV", '1,a,1\n2,b,"3\n4,c,5\n', "Line 2: A quote is never closed"),
        ("CSV", '1,"a,1\n2,"b,2\n', "Line 1: A quote is never closed"),
        ("CSVWithNames", "id,id\n1,2\n", "Column id is given twice"),
        ("CSV", "1;a;1\n", "found 1. For another delimiter set format_csv_delimiter"),
        ("CSVWithNames", "id;s\n1;a\n", "no column id;s.*set format_csv_delimiter"),
        ("CSVWithNames", "a,b\n1,2\n", "no column a"),
        ("JSONEachRow", '{"id":1}\n\n{"id":1.5}\n', r"Row 2 \(line 3\), column id"),
        ("JSONEachRow", '{"id":1}\n{"id":\n', "Line 3: Cannot read JSON"),
        ("JSONEachRow", '{"id":' + "[" * 100_000, "Nested too deeply"),
        ("Values", "(1,'a',1),(2,'b')", "Row 2 has 2 values for 3 columns"),
        ("Values", "(1,'a',1),(nope(),'b',2)", "row 2, column id: .*nope"),
        ("Values", "(1,'a", r"Row 1: .* expected \) to end the row"),
        ("Parquet", "id,s\n", "Cannot read the data as Parquet"),
        ("Native", "\x01\x7f\x02id\x05Int32abc", "ends in the middle"),
        ("RowBinary", "\1\0\0\0\x7fabc", "ends in the middle of a RowBinary row"),
        ("JSONCompactEachRow", '[1,"a",1]\n[2]', "Line 2: Expected an array of 3 values"),
        ("JSONColumns", '{"id":[1,2],"s":["a"]}', "not of the shape of JSONColumns"),
        ("Pretty", "", "Reading the format Pretty is not implemented"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_data_is_placed_and_stores_nothing(db, send, format, data, message):
    db.query(SMALL)
    with pytest.raises(shardjoin.Error, match=message):
        send(f"INSERT INTO t FORMAT {format}", data.encode())
    assert db.query("SELECT count() FROM t").rows() == [(0,)]


@pytest.mark.parametrize(
    "format",
    ["CSV", "TSV", "JSONEachRow", "JSONCompactEachRowWithNames", "Values", "Native", "RowBinary"],
)
def test_rows_straddle_chunks(db, send, format):
    text = "concat(repeat('é\"\\\\\\'\\r\\n,', if(number = 7, 160000, number % 90)), 'x')"
    rows = db.query(f"SELECT number AS id, {text} AS s FROM numbers(3000)")
    db.query("CREATE TABLE t (id UInt64, s String) ENGINE = Memory")
    send(f"INSERT INTO t FORMAT {format}", rows.format(format))
    assert db.query("SELECT * FROM t ORDER BY id").to_arrow().equals(rows.to_arrow())


def test_a_late_bad_value_has_its_row(db, send):
    db.query(SMALL)
    with pytest.raises(shardjoin.Error, match=r"Row 300001 \(line 300002\), column n"):
        send("INSERT INTO t FORMAT CSVWithNames", b"id,n\n" + b"123,456\n" * 300_000 + b"1,x\n")
    assert db.query("SELECT count() FROM t").rows() == [(0,)]


@pytest.mark.parametrize(
    "format",
    [
        "CSV",
        "TSV",
        "JSONEachRow",
        "JSONCompact",
        "Values",
        "Native",
        "RowBinaryWithNamesAndTypes",
        "Parquet",
        "ArrowStream",
    ],
)
def test_damaged_data_raises_only_our_error(db, send, format):
    db.script(f"{CREATE}; {INSERT}")
    sound, chance = db.query(SELECT).format(format), random.Random(format)
    for _ in range(12):
        data = bytearray(sound)
        data[chance.randrange(len(data))] = chance.randrange(256)
        try:
            send(f"INSERT INTO every FORMAT {format}", bytes(data))
        except shardjoin.Error as error:
            assert error.name != "LOGICAL_ERROR"
    assert len(db.query(SELECT).rows()) % 3 == 0


def test_inline_data_and_a_column_list(db):
    db.script(
        f"{SMALL}; INSERT INTO t (s, id) FORMAT CSV\nx,1\ny;z,2\n\nINSERT INTO t (id) VALUES (3)"
    )
    assert db.query("SELECT * FROM t ORDER BY id").rows() == [
        (1, "x", 2),
        (2, "y;z", 4),
        (3, "none", 6),
    ]


@pytest.mark.parametrize("format", ["Native", "RowBinary", "RowBinaryWithNamesAndTypes"])
def test_an_aggregate_s_state_travels_as_a_string(db, send, format):
    states = db.query("SELECT uniqExactState(number) AS s FROM numbers(5)").format(format)
    assert b"AggregateFunction" not in states
    db.query("CREATE TABLE t (s AggregateFunction(uniqExact, UInt64)) ENGINE = Memory")
    send(f"INSERT INTO t FORMAT {format}", states)
    assert db.query("SELECT uniqExactMerge(s) FROM t").rows() == [(5,)]
