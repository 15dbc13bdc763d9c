import io
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import shardjoin
from tests.formats.samples import COLUMNS, SELECT

TEXT = [
    *("TSV", "TSVWithNames", "TSVWithNamesAndTypes", "TSVRaw", "TSVRawWithNames"),
    *("CSV", "CSVWithNames", "CSVWithNamesAndTypes", "Values", "Markdown", "Vertical", "TSKV"),
    *("JSONEachRow", "JSONCompactEachRowWithNamesAndTypes", "JSON", "JSONCompact"),
    *("Pretty", "PrettyCompact", "Null", "JSONStrings", "JSONCompactStrings", "JSONStringsEachRow"),
    *(
        "JSONCompactStringsEachRowWithNames",
        "JSONObjectEachRow",
        "JSONColumns",
        "JSONCompactColumns",
    ),
    *("JSONEachRowWithProgress", "JSONCompactStringsEachRowWithProgress", "RowBinary"),
    *("RowBinaryWithNames", "RowBinaryWithNamesAndTypes"),
]
QUERIES = [
    SELECT,
    "SELECT id FROM every WHERE id > 5",
    "SELECT b, count() AS n, max(day) AS last FROM every GROUP BY b WITH TOTALS ORDER BY b",
    r"SELECT '\xff\xfea' AS `odd\t'name`, NULL AS n, [] AS nothing",
    "SELECT number FROM numbers(5) SETTINGS max_block_size = 2",
]
TABLES = [
    *(f"SELECT {name}, id FROM every ORDER BY id" for name in COLUMNS),
    "SELECT number, toString(number) AS s FROM numbers(50)",
    "SELECT CAST((number, 'x'), 'Tuple(p Int8, q String)') AS t, 1 AS z FROM numbers(50)",
    "SELECT number FROM numbers(1000)",
    "SELECT number, 'ab' AS s FROM numbers(2500) SETTINGS max_block_size = 700",
    "SELECT 1000000 AS a, 'x' AS s, -999999999 * number AS b FROM numbers(2)",
    r"SELECT 'a\r\nb\x7f' AS a, 12 AS n, 'c\n\nd\n' AS b, 'é中\tx' AS c, '\x1b[31mred' AS d",
    "SELECT repeat('x', 260 * number) AS a, 1 AS b FROM numbers(2)",
    "SELECT repeat('x', 10005) AS a, 1 AS b",
    "SELECT repeat('x', 10005) AS a",
    *(f"SELECT repeat('x', {n}) AS a, 1 AS b, 1 AS c, 1 AS d, 1 AS e" for n in (245, 246)),
    "SELECT CAST((1, ('x', 2), 3), 'Tuple(p Int8, q Tuple(r String, s Int8), longer Int8)') AS t, 1 AS z",
    "SELECT CAST((1, 2), 'Tuple(p Int8, q Int8)') AS a_rather_long_name",
]


def without_statistics(text):
    return re.sub(rb'"(elapsed|rows_read|bytes_read)": [\d.]+|{"progress".*\n', b"", text)


@pytest.mark.parametrize("format", TEXT)
def test_text_is_clickhouses(both, format):
    db, clickhouse = both
    for sql in QUERIES:
        ours, theirs = db.query(sql).format(format), clickhouse.output(sql, format)
        assert without_statistics(ours) == without_statistics(theirs), sql


@pytest.mark.parametrize("sql", TABLES)
def test_tables_are_clickhouses(both, sql):
    db, clickhouse = both
    result = db.query(sql)
    for format in ("PrettyCompact", "Pretty", "Vertical"):
        assert result.format(format).decode() == clickhouse.output(sql, format).decode()


@pytest.mark.parametrize(
    ("settings", "formats"),
    [
        ("format_csv_delimiter = ';'", "CSVWithNames"),
        ("date_time_output_format = 'iso'", "CSVWithNamesAndTypes JSON Values Pretty RowBinary"),
        ("date_time_output_format = 'unix_timestamp'", "TSVWithNamesAndTypes JSONEachRow Markdown"),
        ("output_format_json_quote_64bit_integers = 1", "JSON JSONColumnsWithMetadata"),
        ("output_format_json_quote_64bit_floats = 1", "JSONEachRow"),
        ("output_format_json_quote_decimals = 1, output_format_json_quote_denormals = 1", "JSON"),
        ("output_format_decimal_trailing_zeros = 1", "TSVWithNamesAndTypes"),
        ("output_format_json_escape_forward_slashes = 0", "JSONCompact"),
        ("output_format_json_named_tuples_as_objects = 0", "JSONEachRow"),
    ],
)
def test_settings_of_formats(both, settings, formats):
    db, clickhouse = both
    # ClickHouse drops the sign of the first row's Unix time, -0.75.
    sql = f"SELECT *, [(at, fine)] AS times FROM every WHERE id > 1 OR {'unix' not in settings} ORDER BY id SETTINGS {settings}"
    for format in formats.split():
        ours, theirs = db.query(sql).format(format), clickhouse.output(sql, format)
        assert without_statistics(ours) == without_statistics(theirs), format


@pytest.mark.parametrize("format", ["Native", "Parquet", "Arrow", "ArrowStream"])
def test_clickhouse_reads_our_binary_formats(both, format, tmp_path):
    db, clickhouse = both
    (tmp_path / "data").write_bytes(db.query(SELECT).format(format))
    clickhouse.tsv("CREATE OR REPLACE TABLE back AS every")
    clickhouse.tsv(f"INSERT INTO back SELECT * FROM file('{tmp_path}/data', {format})")
    assert clickhouse.tsv("SELECT * FROM back ORDER BY id") == clickhouse.tsv(SELECT)


def test_native_is_clickhouses_byte_for_byte(both):
    db, clickhouse = both
    for sql in (
        "SELECT * EXCEPT (tokyo), NULL AS n, [] AS none FROM every ORDER BY id",
        "SELECT toLowCardinality(toString(number)) AS wide, repeat('x', number) AS long FROM numbers(300)",
    ):
        assert db.query(sql).format("Native") == clickhouse.output(sql, "Native")


def test_arrow_has_clickhouses_types(both):
    db, clickhouse = both
    sql = "SELECT u, b, d, s, fs, lc, e, uuid, day, at FROM every ORDER BY id"
    ours, theirs = db.query(sql).format("Arrow"), clickhouse.output(sql, "Arrow")
    assert pa.ipc.open_file(ours).read_all().equals(pa.ipc.open_file(theirs).read_all())


def test_parquet_of_many_batches_and_of_none(db):
    for count in (200_000, 0):
        data = db.query(f"SELECT number FROM numbers({count})").format("Parquet")
        assert pq.read_table(io.BytesIO(data))["number"].to_pylist() == list(range(count))


def test_a_statement_with_no_result_gives_no_bytes(db):
    assert db.query("SET join_use_nulls = 1").format("JSON") == b""


def test_a_format_we_lack_is_told_from_a_typo(db):
    result = db.query("SELECT 1")
    with pytest.raises(shardjoin.Error, match=r"Maybe you meant Parquet.*UNKNOWN_FORMAT"):
        result.format("Parqet")
    with pytest.raises(shardjoin.Error, match=r"Avro.*NOT_IMPLEMENTED"):
        result.format("Avro")
