"""What tools ask about tables gets ClickHouse's answer."""

import pytest

import shardjoin
from tests.support.clickhouse import empty_clickhouse

SCHEMA = [
    "CREATE DATABASE r",
    """CREATE TABLE r.t (a Int8 COMMENT 'first', b Nullable(UInt64), c Float32 DEFAULT a + 1,
        d Decimal(10, 2), e FixedString(3), f DateTime, g DateTime64(3) MATERIALIZED f, h Date,
        i LowCardinality(Nullable(String)), j Bool, k Int128 ALIAS a, l Enum8('x' = 1), u UInt32,
        INDEX ix (a, c) TYPE bloom_filter(0.1) GRANULARITY 2,
        PROJECTION p (SELECT a, count() GROUP BY a), PROJECTION q (SELECT * ORDER BY c))
       ENGINE = MergeTree PARTITION BY (h, j) PRIMARY KEY (a, u) ORDER BY (a, u, toDate(f)) SAMPLE BY u COMMENT 'it''s\\n (here)'""",
    "CREATE TABLE r.m (a Int8) ENGINE = Log",
    "CREATE TEMPORARY TABLE passing (a Int8)",
    "INSERT INTO passing VALUES (1)",
    "CREATE VIEW r.v AS SELECT a FROM r.t WHERE a > 1",
    "CREATE MATERIALIZED VIEW r.mv TO r.m AS SELECT a FROM r.t",
]
QUESTIONS = [
    """SELECT name, engine, as_select, partition_key, sorting_key, primary_key, sampling_key, comment, has_own_data,
       dependencies_table, target_table FROM system.tables WHERE database = 'r' ORDER BY name""",
    "SELECT create_table_query FROM system.tables WHERE database = 'r' AND name != 't' ORDER BY name",
    "SELECT splitByString(' SETTINGS', engine_full)[1] FROM system.tables WHERE database = 'r' ORDER BY name",
    """SELECT name, is_in_partition_key, is_in_sorting_key, is_in_primary_key, is_in_sampling_key, character_octet_length,
       numeric_precision, numeric_precision_radix, numeric_scale, datetime_precision FROM system.columns WHERE database = 'r' AND table = 't' ORDER BY position""",
    "SELECT table, name, type, type_full, expr, creation, granularity FROM system.data_skipping_indices WHERE database = 'r'",
    "SELECT table, name, type, query, settings FROM system.projections WHERE database = 'r' ORDER BY name",
    "SELECT CATALOG_NAME, schema_name, schema_owner, sql_path FROM INFORMATION_SCHEMA.SCHEMATA WHERE schema_name = 'r'",
    "SELECT table_name, TABLE_TYPE, table_rows, table_comment, engine FROM information_schema.tables WHERE table_schema = 'r' ORDER BY 1",
    "SELECT table_name, view_definition, is_updatable, is_insertable_into FROM information_schema.VIEWS WHERE table_schema = 'r' ORDER BY 1",
    """SELECT column_name, ordinal_position, column_default, is_nullable, data_type, character_maximum_length, numeric_scale, extra, column_comment,
       column_key, generation_expression FROM information_schema.columns WHERE table_schema = 'r' AND table_name = 't' ORDER BY 2""",
    "SELECT * EXCEPT '^[A-Z]' FROM information_schema.key_column_usage WHERE table_schema = 'r' ORDER BY column_name",
    "SELECT name, case_insensitive, alias_to FROM system.data_type_families WHERE name IN ('Int8', 'BIGINT', 'Date', 'TEXT') ORDER BY name",
    "SELECT name, is_input, is_output FROM system.formats WHERE name IN ('TSV', 'Pretty', 'RowBinaryWithDefaults') ORDER BY name",
    "SELECT database, engine, create_table_query, total_rows, has_own_data FROM system.tables WHERE is_temporary AND name = 'passing'",
    # As JDBC finds tables and their keys
    "SELECT t.name, d.engine != '' FROM system.tables t JOIN system.databases d ON system.tables.database = system.databases.name WHERE t.database LIKE 'r' ORDER BY 1",
    """SELECT trim(c.1), CAST(c.2 AS Int16) FROM system.tables ARRAY JOIN arrayZip(splitByChar(',', primary_key), arrayEnumerate(splitByChar(',', primary_key))) AS c
       WHERE system.tables.primary_key <> '' AND system.tables.database ILIKE 'r' ORDER BY 2""",
]


@pytest.fixture(scope="module")
def both():
    clickhouse = empty_clickhouse()
    with shardjoin.connect(runtime="inline") as db:
        for sql in SCHEMA:
            db.query(sql)
            clickhouse.tsv(sql)
        yield db, clickhouse


@pytest.mark.parametrize("sql", QUESTIONS, ids=lambda sql: sql[7:40])
def test_the_answer_is_clickhouses(both, sql):
    db, clickhouse = both
    assert db.query(sql).format().decode() == clickhouse.tsv(sql) != ""
