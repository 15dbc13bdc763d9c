"""What the SQL cases cannot show: result headers, places of errors, parameters and refusals."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

import shardjoin
from shardjoin.rewriter.resolve import Escaped
from tests.support.cases import CASES, statements


@pytest.fixture
def users(db):
    db.script(
        "CREATE TABLE local (id Int64, name String, twice ALIAS id * 2, at Tuple(Int8, Int8)) ENGINE = MergeTree ORDER BY id;"
        "CREATE TABLE users AS local ENGINE = Distributed(test, default, local, id);"
        "INSERT INTO users (id, name) VALUES (1, 'a'), (2, 'b'), (3, 'c')"
    )
    return db


@pytest.mark.parametrize("case", sorted((CASES / "sql").glob("*.sql")), ids=lambda case: case.stem)
def test_names_and_types_are_those_of_clickhouse(case, db, clickhouse):
    for sql, error in statements(case):
        if error:
            continue
        if sql.startswith(("CREATE", "INSERT")):
            db.query(sql)
            clickhouse.tsv(sql.partition(" ENGINE = Distributed")[0])
        else:
            header = db.query(sql).format("TSVWithNamesAndTypes").split(b"\n")[:2]
            theirs = clickhouse.output(sql, "TSVWithNamesAndTypes").split(b"\n")
            assert header[0] in theirs, sql
            assert header[1] in theirs, sql


@pytest.mark.parametrize(
    ("sql", "name", "column", "words"),
    [
        ("SELECT id, nmae FROM users", "UNKNOWN_IDENTIFIER", 12, "Maybe you meant name"),
        ("SELECT u.nam FROM users u", "UNKNOWN_IDENTIFIER", 8, "Maybe you meant u.name"),
        ("SELECT 1 FROM user", "UNKNOWN_TABLE", 15, "Maybe you meant users"),
        ("SELECT 1 + lenght(name) FROM users", "UNKNOWN_FUNCTION", 12, "Maybe you meant length"),
        ("SELECT max(name), name FROM users", "NOT_AN_AGGREGATE", 19, "users.name"),
        ("SELECT 1 FROM users a JOIN users b USING (idd)", "UNKNOWN_IDENTIFIER", 43, "left side"),
        (
            "SELECT 1, id FROM users a, users b, users c",
            "AMBIGUOUS_IDENTIFIER",
            11,
            "a and b and c",
        ),
        ("SELECT 1, abs(name) FROM users", "ILLEGAL_TYPE_OF_ARGUMENT", 11, "String"),
        (
            "SELECT 1 SETTINGS max_threads = 1, join_use_null = 1",
            "UNKNOWN_SETTING",
            36,
            "join_use_nulls",
        ),
        ("SELECT 1 FROM users SAMPLE 0.1", "SAMPLING_NOT_SUPPORTED", 15, "SAMPLE BY"),
        ("SELECT 1 FROM s3('x')", "NOT_IMPLEMENTED", 15, "s3"),
        ("SELECT groupBitmap(id) FROM users", "NOT_IMPLEMENTED", 8, "groupBitmap"),
        ("SELECT 1, id::Time64 FROM users", "NOT_IMPLEMENTED", 11, "Time64"),
        ("SELECT 1 FROM users ORDER BY name COLLATE 'en'", "NOT_IMPLEMENTED", 30, "COLLATE"),
        ("SELECT 1 FROM users ORDER BY id::Decimal32(1) WITH FILL", "NOT_IMPLEMENTED", 30, "Dec"),
        ("SELECT 1 FROM users ORDER BY nope(id) WITH FILL", "UNKNOWN_FUNCTION", 30, "nope"),
        ("SELECT rank() OVER (ORDER BY 1 WITH FILL)", "NOT_IMPLEMENTED", 30, "in a window"),
        ("SELECT 1 FROM users LIMIT -1", "NOT_IMPLEMENTED", 21, "negative"),
        ("SELECT * FROM (EXPLAIN SELECT 1) JOIN users ON 1", "NOT_IMPLEMENTED", 16, "EXPLAIN"),
        ("SELECT (EXPLAIN SELECT 1)", "NOT_IMPLEMENTED", 9, "EXPLAIN"),
        ("DROP TABLE a PARALLEL WITH DROP TABLE b", "NOT_IMPLEMENTED", 14, "PARALLEL WITH"),
        (
            "CREATE VIEW a AS SELECT 1 PARALLEL WITH DROP TABLE b",
            "NOT_IMPLEMENTED",
            27,
            "PARALLEL WITH",
        ),
        ("SELECT 1 FROM users a PASTE JOIN users b", "NOT_IMPLEMENTED", 23, "PASTE JOIN"),
        (
            "SELECT b.at FROM users a LEFT JOIN users b ON 0 SETTINGS join_use_nulls = 1",
            "NOT_IMPLEMENTED",
            8,
            "Tuple",
        ),
    ],
)
def test_errors_say_where_and_what(users, sql, name, column, words):
    with pytest.raises(shardjoin.Error) as raised:
        users.query("\n" + sql)
    error = raised.value
    assert (error.name, error.line, error.column) == (name, 2, column)
    assert words in error.message


@pytest.mark.parametrize(
    ("type_", "given", "value"),
    [
        ("String", "'; DROP TABLE t -- \\n", "'; DROP TABLE t -- \\n"),
        ("String", Escaped("a\\tb"), "a\tb"),
        ("Nullable(Int8)", Escaped("\\N"), None),
        ("UInt8", "7", 7),
        ("Bool", True, True),
        ("Float64", 1e-7, 1e-7),
        ("Decimal(9, 2)", Decimal("1.10"), Decimal("1.10")),
        ("Date", date(2024, 2, 29), date(2024, 2, 29)),
        ("Array(Nullable(String))", ["it's", None], ["it's", None]),
        ("Array(Tuple(Int8, String))", Escaped("[(1,'a\\'b')]"), [(1, "a'b")]),
    ],
)
def test_parameters_are_values(db, type_, given, value):
    result = db.query(f"SELECT {{p:{type_}}}", parameters={"p": given})
    assert (result.rows(), list(map(str, result.types))) == ([(value,)], [type_])


def test_an_aware_time_is_the_same_instant_in_any_zone(db):
    given = {"p": datetime(1970, 1, 2, tzinfo=UTC)}
    assert db.query("SELECT toUInt32({p:DateTime('Asia/Tokyo')})", parameters=given).rows() == [
        (86400,)
    ]


def test_parameters_as_names_lists_and_limits(users):
    sql = "SELECT {c:Identifier} FROM {t:Identifier} WHERE id IN {ids:Array(Int64)} ORDER BY id LIMIT {n:UInt8}"
    assert users.query(
        sql, parameters={"c": "name", "t": "users", "ids": [3, 2], "n": 1}
    ).rows() == [("b",)]


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ({}, "UNKNOWN_QUERY_PARAMETER"),
        *(({"p": p}, "BAD_QUERY_PARAMETER") for p in (256, "1 + 1", None, [1])),
    ],
)
def test_wrong_parameters(db, given, name):
    with pytest.raises(shardjoin.Error, match=name):
        db.query("SELECT {p:UInt8}", parameters=given)


def test_rand_has_one_value_for_a_row(db):
    assert db.query("SELECT DISTINCT rand() % 2 AS r FROM numbers(200) WHERE r = 0").rows() == [
        (0,)
    ]


def test_where_a_row_lies(users):
    rows = users.query(
        "SELECT id, _shard_num, shardNum(), shardCount(), hostName() FROM users ORDER BY id LIMIT 2"
    ).rows()
    assert rows == [(1, 2, 2, 2, "node2"), (2, 1, 1, 2, "node1")]


def test_an_outer_join_fills_an_alias_column_like_any_other(users):
    users.query("CREATE TABLE plus (id Int64, next ALIAS id + 1) ENGINE = Log")
    assert users.query(
        "SELECT twice, next FROM users LEFT JOIN plus USING id WHERE id = 2"
    ).rows() == [(4, 0)]


def test_a_distributed_table_may_declare_wider_types(users):
    users.query(
        "CREATE TABLE wide (name Nullable(String), id Float64) ENGINE = Distributed(test, default, local)"
    )
    assert users.query("SELECT *, toTypeName(id) FROM wide WHERE id < 1.5").rows() == [
        ("a", 1.0, "Float64")
    ]
