import json
from dataclasses import replace

import pytest

from shardjoin.plan.topology import Topology
from shardjoin.rewriter import ddl
from shardjoin.rewriter.catalog import Catalog
from shardjoin.rewriter.resolve import Scope
from shardjoin.rewriter.sql import parse, split
from shardjoin.semantics.errors import Error
from shardjoin.semantics.settings import Settings

SCHEMA = """
CREATE DATABASE `my-db`;
CREATE TABLE t (
    id Int64, `a``b` Enum('x', 'it''s') COMMENT 'c\\n', next DEFAULT id + 1, m Int8 MATERIALIZED 1,
    twice ALIAS next * 2, s VARCHAR(9) NULL CODEC(ZSTD(3)), n Nested(k UInt8), p Tuple(`x y` Int8, z Date),
    INDEX i id TYPE minmax GRANULARITY 1
) ENGINE = MergeTree PARTITION BY id % 2 PRIMARY KEY id ORDER BY (id, m) SETTINGS index_granularity = 64 COMMENT 'all';
CREATE TABLE copy AS t;
CREATE TABLE made ENGINE = Memory AS SELECT id + 1, s AS `select` FROM t;
CREATE VIEW v AS WITH c AS (SELECT id FROM t) SELECT id, 'é\\xff' AS s FROM c WHERE id IN c;
CREATE TABLE full (
    k UInt32, d Date, sign Int8, old String TTL d + INTERVAL 1 DAY, `from` Nested(a UInt8),
    PROJECTION p (SELECT k ORDER BY d), CONSTRAINT c CHECK k > 0
) ENGINE = VersionedCollapsingMergeTree(sign, d) ORDER BY (k, d) SAMPLE BY k TTL d + 1 WHERE k = 2, d + 2 TO DISK 'default'
SETTINGS deduplicate_merge_projection_mode = 'drop', allow_suspicious_low_cardinality_types = 1;
ALTER TABLE full RENAME COLUMN old TO `new one`, ADD INDEX i (k, lower(`new one`)) TYPE set(3);
CREATE TABLE sums (k UInt8, a UInt8, b UInt8) ENGINE = SummingMergeTree((a, b)) ORDER BY k;
CREATE MATERIALIZED VIEW feed TO sums AS SELECT k FROM full COMMENT 'no alias';
CREATE TABLE front AS sums ENGINE = Buffer(currentDatabase(), sums, 1, 1, 2, 3, 4, 5, 6);
RENAME TABLE copy TO `my-db`.`a copy`;
"""
DISTRIBUTED = "CREATE TABLE d ENGINE = Distributed(test, currentDatabase(), t, cityHash64(id))"


def applied(script):
    scope = Scope(Catalog(), Topology.uniform(2), "default", Settings())
    for source in split(script):
        scope = replace(scope, catalog=ddl.apply(scope.catalog, parse(source), scope))
    return scope.catalog


def test_columns_are_those_of_clickhouse(db, clickhouse):
    for source in split(SCHEMA):
        db.query(source.text)
        clickhouse.tsv(source.text)
    for table in ("t", "made", "v", "full", "feed", "`my-db`.`a copy`"):
        ours = [row[:5] for row in db.query(f"DESCRIBE {table}").rows()]
        theirs = json.loads(
            clickhouse.output(
                f"DESCRIBE {table} SETTINGS print_pretty_type_names = 0", "JSONCompact"
            )
        )["data"]
        assert ours == [tuple(row[:5]) for row in theirs]


def test_a_definition_makes_its_table_again():
    catalog = applied(SCHEMA + DISTRIBUTED)
    for table in catalog.tables.values():
        assert ddl.restore(table.ddl) == table
    again = applied(
        "CREATE DATABASE `my-db`;" + ";".join(table.ddl for table in catalog.tables.values())
    )
    assert [table.ddl for table in again.tables.values()] == [
        table.ddl for table in catalog.tables.values()
    ]


@pytest.mark.parametrize(
    "text",
    [
        "    `x` Int8 CODEC(AES_128_GCM_SIV)\n)\nENGINE = MergeTree\nORDER BY x\nSETTINGS nope = 'a'",
        "    `x` Int8,\n    INDEX not an index TYPE\n)\nENGINE = MergeTree\nORDER BY (x)",
        "    `x` Int8,\n    FOREIGN KEY (x) REFERENCES u (y)\n)\nENGINE = Log",
        "    `x` Int8\n)\nENGINE = ReplicatedMergeTree(concat('/a', '/b'), replica)\nORDER BY x",
    ],
)
def test_what_was_once_accepted_still_opens(text):
    table = ddl.restore(f"CREATE TABLE default.t\n(\n{text}")
    assert [column.name for column in table.columns] == ["x"] and table.engine.holds_rows


def test_a_view_reads_the_tables_of_its_own_database(db):
    db.script(
        "CREATE TABLE t ENGINE = Log AS SELECT 1 AS x; CREATE VIEW v AS WITH t AS (SELECT x + 1 AS x FROM t) SELECT x FROM t"
    )
    db.script("CREATE DATABASE other; USE other; CREATE TABLE t ENGINE = Log AS SELECT 5 AS x")
    assert db.query("SELECT x FROM default.v").rows() == [(2,)]


@pytest.mark.parametrize(
    ("sql", "name"),
    [
        ("CREATE TABLE t (x Int8) ENGINE = Log", "TABLE_ALREADY_EXISTS"),
        ("CREATE TABLE nowhere.e (x Int8) ENGINE = Log", "UNKNOWN_DATABASE"),
        ("CREATE TABLE e AS missing", "UNKNOWN_TABLE"),
        ("CREATE TABLE e ENGINE = Log", "INCORRECT_QUERY"),
        ("CREATE TABLE e (x Int8, x Int8) ENGINE = Log", "ILLEGAL_COLUMN"),
        ("CREATE TABLE e (x Int9) ENGINE = Log", "UNKNOWN_TYPE"),
        ("CREATE TABLE e (x Int8 ALIAS 1) ENGINE = Log", "EMPTY_LIST_OF_COLUMNS_PASSED"),
        ("CREATE TABLE e (x Int8 DEFAULT y, y Int8 DEFAULT x) ENGINE = Log", "CYCLIC_ALIASES"),
        ("CREATE TABLE e (x Int8 DEFAULT z) ENGINE = Log", "UNKNOWN_IDENTIFIER"),
        ("CREATE TABLE e ENGINE = Log AS SELECT NULL", "DATA_TYPE_CANNOT_BE_USED_IN_TABLES"),
        ("CREATE TABLE e (x Int8) ENGINE = MergeTre", "UNKNOWN_STORAGE"),
        ("CREATE TABLE e (x Int8) ENGINE = Memory ORDER BY x", "BAD_ARGUMENTS"),
        ("CREATE TABLE e (x Int8) ENGINE = MergeTree ORDER BY y", "UNKNOWN_IDENTIFIER"),
        ("CREATE TABLE e (x Int8) ENGINE = MergeTree ORDER BY rand()", "BAD_ARGUMENTS"),
        ("CREATE TABLE e (x Nullable(Int8)) ENGINE = MergeTree ORDER BY x", "ILLEGAL_COLUMN"),
        (
            "CREATE TABLE e (x Int8, y Int8) ENGINE = MergeTree PRIMARY KEY y ORDER BY x",
            "BAD_ARGUMENTS",
        ),
        (
            "CREATE TABLE e AS t ENGINE = Distributed(test, default)",
            "NUMBER_OF_ARGUMENTS_DOESNT_MATCH",
        ),
        ("CREATE TABLE e AS t ENGINE = Distributed(test, default, e, id)", "INFINITE_LOOP"),
        ("CREATE TABLE e AS t ENGINE = Distributed(test, default, t, s)", "TYPE_MISMATCH"),
        ("CREATE TABLE e AS t ENGINE = Distributed(test, default, t, now())", "BAD_ARGUMENTS"),
        ("CREATE TABLE e (x Variant(String, Int8)) ENGINE = Log", "NOT_IMPLEMENTED"),
        ("CREATE VIEW e AS SELECT nosuch(1)", "UNKNOWN_FUNCTION"),
        ("CREATE TABLE e (x Int8) ENGINE = Kafka", "NOT_IMPLEMENTED"),
        (
            "CREATE TABLE e (x Int8) ENGINE = ReplacingMergeTree(y) ORDER BY x",
            "NO_SUCH_COLUMN_IN_TABLE",
        ),
        (
            "CREATE TABLE e (x UInt8) ENGINE = CollapsingMergeTree(x) ORDER BY ()",
            "BAD_TYPE_OF_FIELD",
        ),
        ("CREATE TABLE e (x Int8) ORDER BY x TTL x", "BAD_TTL_EXPRESSION"),
        ("CREATE TABLE e (x Date) ORDER BY x TTL x + 1 GROUP BY x", "NOT_IMPLEMENTED"),
        ("CREATE TABLE e (x UInt8, y UInt8) ORDER BY x SAMPLE BY y", "BAD_ARGUMENTS"),
        ("CREATE TABLE e (x Int8 CODEC(ZSTD, AES_256_GCM_SIV)) ORDER BY x", "NOT_IMPLEMENTED"),
        ("CREATE TABLE e (x Int8 CODEC(ZTSD(1))) ORDER BY x", "UNKNOWN_CODEC"),
        ("CREATE TABLE e (x Int8) ORDER BY x SETTINGS table_readonyl = 1", "UNKNOWN_SETTING"),
        (
            "CREATE TABLE e (x Int8) ORDER BY x SETTINGS disk = disk(type = encrypted)",
            "NOT_IMPLEMENTED",
        ),
        (
            "CREATE TABLE e (x Int8) ENGINE = Memory SETTINGS max_rows_to_keep = 9",
            "NOT_IMPLEMENTED",
        ),
        ("CREATE TABLE e (x Int8, INDEX i y TYPE minmax) ORDER BY x", "UNKNOWN_IDENTIFIER"),
        ("CREATE MATERIALIZED VIEW e TO t AS SELECT 1 AS nope", "THERE_IS_NO_COLUMN"),
        (
            "CREATE MATERIALIZED VIEW e REFRESH EVERY 1 DAY TO t AS SELECT 1 AS id",
            "NOT_IMPLEMENTED",
        ),
        ("DROP VIEW t", "INCORRECT_QUERY"),
        ("RENAME TABLE made TO t", "TABLE_ALREADY_EXISTS"),
    ],
)
def test_refusals(sql, name):
    with pytest.raises(Error) as raised:
        applied(SCHEMA + sql)
    assert (raised.value.name, raised.value.line) == (name, SCHEMA.count("\n") + 1)
