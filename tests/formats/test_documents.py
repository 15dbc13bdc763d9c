"""The JSON type and its Dynamic paths, in and out of each format."""

import pytest

import shardjoin
from shardjoin.semantics.errors import Error
from tests.support.clickhouse import empty_clickhouse

CREATE = """CREATE TABLE docs (id UInt8, j JSON(max_dynamic_paths = 8, t Decimal(9, 2),
    at.time DateTime('Asia/Tokyo'), m Map(String, Int8), SKIP secret), many Array(JSON))
    ENGINE = MergeTree ORDER BY id"""
INSERT = r"""INSERT INTO docs VALUES
    (1, '{"s": "it\'s \\"x\\"/é", "a": {"b": 1, "none": null}, "t": 0.29, "secret": {"x": 1}}', []),
    (2, '{"s": [1, 2.5], "at": {"time": "2020-01-02 03:04:05"}, "m": {"k": 1}}', ['{"z": 1}', '{}']),
    (3, '{}', ['{"o": [{"deep": {"er": true}}]}'])"""
SELECT = "SELECT * FROM docs ORDER BY id"


@pytest.fixture(scope="module")
def docs():
    clickhouse = empty_clickhouse()
    with shardjoin.connect(runtime="inline") as db:
        for sql in (CREATE, INSERT):
            db.query(sql)
            clickhouse.tsv(sql)
        yield db, clickhouse


@pytest.mark.parametrize("format", ["TSVWithNamesAndTypes", "CSV", "JSONEachRow", "Values"])
def test_text_is_clickhouses(docs, format):
    db, clickhouse = docs
    sql = "SELECT *, j.s, j.a.b, j.t, j.m.keys, j.^a AS o, [j.s] AS l FROM docs ORDER BY id"
    assert db.query(sql).format(format) == clickhouse.output(sql, format)


@pytest.mark.parametrize("format", ["Native", "RowBinaryWithNamesAndTypes", "Parquet", "Arrow"])
def test_clickhouse_reads_what_we_write(docs, format, tmp_path):
    db, clickhouse = docs
    (tmp_path / "data").write_bytes(db.query(SELECT).format(format))
    clickhouse.tsv("CREATE OR REPLACE TABLE back AS docs")
    clickhouse.tsv(f"INSERT INTO back SELECT * FROM file('{tmp_path}/data', {format})")
    assert clickhouse.tsv("SELECT * FROM back ORDER BY id") == clickhouse.tsv(SELECT)


@pytest.mark.parametrize("format", ["TSV", "CSV", "JSONEachRow", "Values", "Native", "Parquet"])
def test_we_read_what_clickhouse_writes(docs, db, send, format):
    clickhouse = docs[1]
    db.query(CREATE)
    as_text = "SETTINGS output_format_native_write_json_as_string = 1"
    send(f"INSERT INTO docs FORMAT {format}", clickhouse.output(f"{SELECT} {as_text}", format))
    assert db.query(SELECT).format() == clickhouse.output(SELECT)


def test_documents_in_native_columns_are_refused_with_the_remedy(docs, db, send):
    db.query(CREATE)
    with pytest.raises(
        Error, match=r"Column j holds JSON with a column.*append each document as a"
    ):
        send("INSERT INTO docs FORMAT Native", docs[1].output(SELECT, "Native"))


def test_a_dynamic_value_in_row_binary_is_clickhouses(docs):
    db, clickhouse = docs
    sql = "SELECT j.s, j.a.b, j.none FROM docs ORDER BY id"
    assert db.query(sql).format("RowBinary") == clickhouse.output(sql, "RowBinary")


def test_row_binary_has_documents_as_text_on_request(docs, db, send):
    ours, clickhouse = docs
    sql = f"{SELECT} SETTINGS output_format_binary_write_json_as_string = 1"
    data = ours.query(sql).format("RowBinary")
    assert data == clickhouse.output(sql, "RowBinary")
    db.query(CREATE)
    send("INSERT INTO docs FORMAT RowBinary", data, input_format_binary_read_json_as_string=1)
    assert db.query(SELECT).format() == clickhouse.output(SELECT)


def test_python_gives_and_takes_dicts(db):
    db.query("CREATE TABLE t (j JSON(n UInt8)) ENGINE = Memory")
    db.insert("t", {"j": [{"a": {"b": [1, 2]}, "n": 3}, '{"a": "x"}']})
    assert db.query("SELECT j, j.a.b, j.a FROM t").rows() == [
        ({"a": {"b": [1, 2]}, "n": 3}, [1, 2], None),
        ({"a": "x", "n": 0}, None, "x"),
    ]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("[1]", "not an object"),
        ('{"a": 1', "not JSON"),
        ('{"a": {"b": 1}, "a.b": 2}', "repeats"),
        ('{"n": 256}', "no UInt8"),
        ('{"a": 1e999}', "too large"),
        ('{"a": ' + "[" * 10_000 + "]" * 10_000 + "}", "nested more than"),
    ],
    ids=lambda value: value[:12],
)
def test_a_bad_document_is_refused_with_its_cause(db, text, reason):
    with pytest.raises(Error, match=reason) as caught:
        db.query(f"SELECT CAST('{text}', 'JSON(n UInt8)')")
    assert caught.value.name == "INCORRECT_DATA"
