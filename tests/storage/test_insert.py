"""Where INSERT differs from ClickHouse, or goes beyond it. The rest is in tests/cases/storage."""

import pytest

from shardjoin import Error
from tests.storage.folders import SCHEMA, fill, value


@pytest.mark.parametrize(
    ("type_", "good", "bad"),
    [
        ("UInt8", "255", "256"),
        ("UInt8", "0", "-1"),
        ("Int8", "1", "100 + 100"),
        ("UInt64", "18446744073709551615", "18446744073709551616"),
        ("Int32", "1.5", "1e10"),
        ("Int32", "'1'", "'one'"),
        ("Date", "'2149-06-06'", "'2149-06-07'"),
        ("Decimal(4, 2)", "99.99", "100"),
        ("Enum8('a' = 1)", "'a'", "'b'"),
        ("FixedString(2)", "'ab'", "'abc'"),
        ("Array(UInt8)", "[]", "[1, 256]"),
        ("Tuple(Int8, Int8)", "(1, 2)", "(1, 2, 3)"),
    ],
)
def test_the_first_value_that_does_not_fit_is_named(db, type_, good, bad):
    db.query(f"CREATE TABLE t (id Int8, x {type_}) ENGINE = Log")
    rows = ",\n".join(f"(0, {cell})" for cell in [good] * 4 + [bad, good, bad])
    with pytest.raises(Error, match="row 5, column x") as refusal:
        db.query(f"INSERT INTO t VALUES\n{rows}")
    assert refusal.value.line == 6
    with pytest.raises(Error):
        db.query(f"INSERT INTO t SELECT 0, {bad}")
    assert value(db, "SELECT count() FROM t") == 0


def test_each_row_of_values_draws_its_own_random_number(db):
    db.query("CREATE TABLE t (x UInt64) ENGINE = Log")
    db.query("INSERT INTO t VALUES (rand64()), (rand64()), (rand64())")
    assert value(db, "SELECT uniqExact(x) FROM t") == 3


def test_a_distributed_table_may_declare_fewer_columns_and_other_types(db):
    db.script("""
        CREATE TABLE t_local (id Int64, twice Int64 DEFAULT id * 2) ENGINE = MergeTree ORDER BY id;
        CREATE TABLE t AS t_local ENGINE = Distributed(main, default, t_local, cityHash64(id));
        CREATE TABLE narrow (id Int8) ENGINE = Distributed(main, default, t_local, cityHash64(id));
        CREATE TABLE wide (id Int64, extra Int8) ENGINE = Distributed(main, default, t_local, id);
        INSERT INTO narrow SELECT -number FROM numbers(10);
    """)
    for table in ("t", "narrow"):
        assert [value(db, f"SELECT count() FROM {table} WHERE id = {-n}") for n in range(10)] == [
            1
        ] * 10
    assert value(db, "SELECT sum(twice) FROM t") == -90
    with pytest.raises(Error, match="column extra"):
        db.query("INSERT INTO wide VALUES (1, 1)")


def test_a_plain_table_is_the_sessions_shards_and_truncate_reaches_all(db):
    db.script(SCHEMA)
    fill(db.session(shard=2), "t_local", 0, 3)
    db.query("TRUNCATE TABLE t")
    assert db.query("SELECT _shard_num, count() FROM t GROUP BY 1").rows() == [(2, 3)]
    db.query("TRUNCATE TABLE t_local")
    assert value(db, "SELECT count() FROM t") == 0


def test_a_column_may_be_named_like_one_of_the_plans_own(db):
    db.query("CREATE TABLE t (`sort#0` Int8, x Int8) ENGINE = MergeTree ORDER BY -x")
    db.query("INSERT INTO t VALUES (1, 2)")
    db.query("INSERT INTO t SELECT 3 AS `x#new`, 4 AS `sort#0#new`")
    assert db.query("SELECT * FROM t ORDER BY x").rows() == [(1, 2), (3, 4)]


@pytest.mark.parametrize(
    "condition",
    [
        "id BETWEEN 5 AND 9",
        "day = '1970-01-02'",
        "name IN ('000001', '000002')",
        "maybe < 3 OR maybe = 7",
        "price < 1.5",
    ],
)
def test_a_filter_along_the_sorting_key_reads_one_batch(db, condition):
    columns = "id UInt32, day Date, name LowCardinality(String), maybe Nullable(Int64), price Decimal(12, 2)"
    db.query(f"CREATE TABLE t ({columns}) ENGINE = MergeTree ORDER BY id")
    db.query(
        "INSERT INTO t SELECT number, intDiv(number, 10), leftPad(toString(number), 6, '0'), number, number FROM numbers(70000)"
    )
    result = db.query(f"SELECT count() FROM t WHERE {condition}")
    assert result.stats.rows_read == 65536
    assert result.rows() == db.query(f"SELECT countIf({condition}) FROM t").rows() != [(0,)]
