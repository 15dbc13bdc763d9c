"""What one node cannot show: cluster(), dictionaries over time, and recursion that is stopped."""

import pytest

import shardjoin

SCHEMA = (
    "CREATE TABLE t_local (k UInt32) ENGINE = MergeTree ORDER BY k",
    "CREATE TABLE t AS t_local ENGINE = Distributed(c, default, t_local, k)",
    "CREATE VIEW own AS SELECT count() AS n FROM t_local",
    "CREATE TABLE all_own AS own ENGINE = Distributed(c, default, own)",
    "INSERT INTO t SELECT number FROM numbers(5)",
)
DICTIONARY = "CREATE OR REPLACE DICTIONARY d (k UInt64) PRIMARY KEY k SOURCE({}) LAYOUT({}) {}"
FROM_T = "CLICKHOUSE(TABLE 't')"


@pytest.fixture
def db():
    with shardjoin.connect(shards=2, replicas=2, runtime="inline") as cluster:
        for sql in SCHEMA:
            cluster.query(sql)
        yield cluster


def test_cluster_reads_one_replica_of_each_shard_or_all(db):
    def by_host(source, value="count()"):
        return db.query(f"SELECT hostName(), {value} FROM {source} GROUP BY 1 ORDER BY 1").rows()

    shards = [("node1", 3), ("node2", 2)]
    replicas = [*shards, ("node3", 3), ("node4", 2)]
    assert by_host("cluster(c, default.t_local)") == shards
    assert by_host("cluster('other', currentDatabase(), 't_local')") == shards
    assert by_host("cluster(c, view(SELECT k FROM t_local))") == shards
    assert by_host("all_own", "sum(n)") == shards
    assert by_host("clusterAllReplicas(c, t_local)") == replicas
    assert by_host("clusterAllReplicas(c, system.parts)", "sum(rows)") == replicas
    assert by_host("clusterAllReplicas(c, system, one)") == [(host, 1) for host, _ in replicas]
    assert by_host("clusterAllReplicas(c, system.processes)") == [("node1", 1)]


def test_cluster_joins_in_place_by_the_key_of_its_distributed_table(db):
    sql = "SELECT count() FROM cluster(c, t_local) AS a JOIN t USING k"
    assert db.query(sql).rows() == [(5,)]
    plan = db.query(f"EXPLAIN {sql}").format("TSV").decode()
    assert plan.count("Exchange") == 1


@pytest.mark.parametrize(
    ("layout", "lifetime", "later", "rows"),
    [
        ("HASHED()", "LIFETIME(0)", 1e6, 5),
        ("HASHED()", "LIFETIME(MIN 60 MAX 90)", 30, 5),
        ("HASHED()", "LIFETIME(MIN 60 MAX 90)", 91, 6),
        ("DIRECT()", "", 0, 6),
    ],
)
def test_a_dictionary_keeps_its_rows_for_its_lifetime(
    db, monkeypatch, layout, lifetime, later, rows
):
    clock = [0.0]
    monkeypatch.setattr("shardjoin.coordinator.dictionaries.monotonic", lambda: clock[0])
    db.query(DICTIONARY.format(FROM_T, layout, lifetime))
    assert db.query("SELECT count() FROM d").rows() == [(5,)]
    db.query("INSERT INTO t VALUES (9)")
    clock[0] += later
    assert db.query("SELECT count() FROM d").rows() == [(rows,)]


def test_a_definition_loads_no_dictionary_and_a_new_one_starts_afresh(db):
    db.query(create := DICTIONARY.format(FROM_T, "FLAT()", "LIFETIME(0)"))
    db.query("CREATE VIEW v AS SELECT dictHas(d, 8), dictHas(d, 9)")
    db.query("INSERT INTO t VALUES (8)")
    assert db.query("SELECT * FROM v").rows() == [(1, 0)]
    db.query("INSERT INTO t VALUES (9)")
    db.query(create)
    assert db.query("SELECT * FROM v").rows() == [(1, 1)]


@pytest.mark.parametrize(
    ("source", "layout", "message"),
    [
        ("HTTP(URL 'http://localhost/x' FORMAT 'CSV')", "FLAT()", "HTTP.*NOT_IMPLEMENTED"),
        ("CLICKHOUSE(HOST 'elsewhere' TABLE 't')", "FLAT()", "another server.*NOT_IMPLEMENTED"),
        (FROM_T, "IP_TRIE()", "IP_TRIE.*NOT_IMPLEMENTED"),
        ("CLICKHOUSE(TABLE 'd')", "FLAT()", "filled from itself"),
        ("CLICKHOUSE(QUERY 'DROP TABLE t')", "FLAT()", "must be a SELECT"),
    ],
)
def test_a_dictionary_that_cannot_be_filled_says_why(db, source, layout, message):
    def create_and_read():
        db.query(DICTIONARY.format(source, layout, "LIFETIME(0)"))
        db.query("SELECT dictHas(d, 1)")

    with pytest.raises(shardjoin.Error, match=message):
        create_and_read()


def test_a_function_that_is_written_out_captures_no_name(db):
    db.query("CREATE FUNCTION plus_each AS (xs, n) -> arrayMap(x -> x + n, xs)")
    db.query("CREATE VIEW v AS SELECT plus_each([1], x) AS r FROM (SELECT 10 AS x)")
    assert db.query("SELECT r FROM v").rows() == [([11],)]


def test_a_recursion_with_no_end_is_stopped_by_the_time_limit(db):
    sql = "WITH RECURSIVE r AS (SELECT 1 AS n UNION ALL SELECT n FROM r) SELECT count() FROM r"
    limits = {"max_recursive_cte_evaluation_depth": 10**9, "max_execution_time": 0.2}
    with pytest.raises(shardjoin.Error, match="TIMEOUT_EXCEEDED"):
        db.query(sql, settings=limits)


def test_a_definition_names_the_same_things_from_another_database(db):
    db.query(DICTIONARY.format(FROM_T, "FLAT()", "LIFETIME(0)"))
    sources = ("dictionary(d)", "merge('^t$')", "cluster(c, t_local)", "t WHERE dictHas(d, k)")
    db.query(f"CREATE VIEW v AS SELECT {', '.join(f'(SELECT count() FROM {s})' for s in sources)}")
    db.query("CREATE TABLE z (k UInt8, known UInt8 DEFAULT dictHas('d', k)) ENGINE = Memory")
    db.script("CREATE DATABASE other; USE other; INSERT INTO default.z (k) VALUES (1)")
    assert db.query("SELECT * FROM default.v, default.z").rows() == [(5, 5, 5, 5, 1, 1)]


def test_no_key_reads_a_dictionary(db):
    db.query(DICTIONARY.format(FROM_T, "FLAT()", "LIFETIME(0)"))
    with pytest.raises(shardjoin.Error, match="A key cannot depend on dictHas"):
        db.query("CREATE TABLE u AS t ENGINE = Distributed(c, default, t_local, dictHas('d', k))")


@pytest.mark.parametrize("name", ["plus", "sum", "now", "dictGet"])
def test_no_function_takes_the_name_of_one_that_is_built_in(db, name):
    with pytest.raises(shardjoin.Error, match="FUNCTION_ALREADY_EXISTS"):
        db.query(f"CREATE FUNCTION {name} AS x -> x")
