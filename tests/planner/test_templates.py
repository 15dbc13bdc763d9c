"""A query that is bound from a template does all that it would have done if compiled afresh."""

import random
import re
from itertools import count

import pytest

import shardjoin
from shardjoin.coordinator import compiler, shapes
from shardjoin.coordinator.explain.trees import plan_tree

SCHEMA = """
    CREATE TABLE l (id Int64, small UInt8, maybe Nullable(Int32), name String,
        tag LowCardinality(String), kind Enum8('a' = 1, 'b' = 2), day Date, at DateTime,
        price Decimal(9, 2)) ENGINE = ReplacingMergeTree PARTITION BY toYear(day) ORDER BY id;
    CREATE TABLE t AS l ENGINE = Distributed(c, default, l, id);
    INSERT INTO t SELECT number - 20, number % 256, nullIf(number % 7, 3), toString(number % 9),
        ['a', 'b', ''][number % 3 + 1], number % 2 + 1, toDate('2023-12-01') + number,
        toDateTime('2024-01-01') + number * 600, number / 4 FROM numbers(400);
    CREATE VIEW v AS SELECT id, name FROM t WHERE small > 5
"""
CONSTANTS = {
    "N": ["0", "1", "5", "007", "255", "256", "70000", "2.5", "5.0", "-3", "-200", "9" * 20],
    "S": ["'a'", "'b'", "''", "'5'", "'%'", "'('", "'x;\n-- y'", "'it''s'", r"'\x61'", "'é'"],
    "D": ["'2024-01-01'", "'2023-12-31'", "'2024-01-02 03:00:00'", "'2024-13-45'", "'soon'"],
}
CONDITIONS = [
    *("id = $N", "$N < small", "maybe != $N", "price >= $N", "id % $N = $N", "id=$N", "id -$N"),
    *("id IN ($N, $N)", "small NOT IN ($N)", "id BETWEEN $N AND $N", "intDiv(9, $N) > id"),
    *("name = $S", "tag <= $S", "kind = $S", "kind IN ($S, $S)", "name LIKE $S", "id = $S"),
    *("match(name, $S)", "day >= $D", "at < $D", "day = DATE $D - INTERVAL $N DAY"),
    *("toDate(at) = toDate($D)", "round(price, $N) > $N", "if($N, id, small) > 300", "$N = $N"),
    *("(id = $N) AS hit", "id = $N::UInt8", "id > 3 /* $S, $N */", "(id, name) = ($N, $S)"),
    "id IN (SELECT small FROM t WHERE name = $S)",
    "id > (SELECT max(id) FROM t WHERE id < $N)",
]
QUERIES = [
    "SELECT id, name FROM t WHERE {0} ORDER BY id",
    "SELECT id + $N FROM t WHERE {0} AND NOT ({1}) ORDER BY id LIMIT 3 FORMAT JSON",
    "SELECT count(), sum(id) FROM t FINAL PREWHERE {0} WHERE {1} OR {0}",
    "SELECT tag, count() FROM t WHERE {0} GROUP BY tag WITH TOTALS ORDER BY tag",
    "SELECT count() FROM (SELECT * FROM t WHERE {0}) a LEFT JOIN v ON a.small = v.id WHERE {1}",
    "WITH w AS (SELECT id FROM t WHERE {0}) SELECT min(id) FROM w WHERE id IN w",
    "SELECT (SELECT count() FROM t WHERE {0}), (SELECT count() FROM t WHERE {1})",
    "SELECT count() FROM t WHERE {0} SETTINGS distributed_product_mode = 'global'",
    "SELECT max(id) FROM (SELECT id FROM t WHERE {0} SETTINGS session_timezone = 'Asia/Tokyo')",
    "SELECT id FROM t WHERE {0} SETTINGS max_threads = 'many'",
    "SELECT id FROM t WHERE {0} AND missing",
]
_FRESH = count()


@pytest.fixture(scope="module")
def db():
    with shardjoin.connect(shards=3, runtime="inline") as cluster:
        cluster.script(SCHEMA)
        yield cluster


@pytest.fixture
def calls(monkeypatch):
    """What each of these has given."""
    given = {"parse": [], "bind": [], "plan_query": []}

    def watch(module, name):
        function = getattr(module, name)

        def watched(*args):
            given[name].append(result := function(*args))
            return result

        monkeypatch.setattr(module, name, watched)

    watch(shapes, "parse")
    watch(compiler, "bind")
    watch(compiler, "plan_query")
    return given


def outcome(db, calls, sql, parameters=None):
    try:
        result = db.query(sql, None, parameters)
    except shardjoin.Error as error:
        return str(error)
    plan = plan_tree(calls["plan_query"][-1].root, {}, header=True).lines()
    answer = result.columns, result.types, result.rows(), result.totals
    return answer, list(plan), result.stats.shards_used


def afresh(sql):
    """With a comment that no query before it had."""
    return f"{sql} -- {next(_FRESH)}"


@pytest.mark.parametrize("seed", range(len(CONDITIONS)))
def test_other_constants_give_what_a_fresh_compilation_does(db, calls, seed):
    chance = random.Random(seed)
    for query in (QUERIES[0], QUERIES[seed % len(QUERIES)]):
        shape = query.format(CONDITIONS[seed], chance.choice(CONDITIONS))
        for _ in range(6):
            sql = re.sub(r"\$(\w)", lambda found: chance.choice(CONSTANTS[found[1]]), shape)
            assert outcome(db, calls, sql) == outcome(db, calls, afresh(sql)), sql


def test_a_point_query_is_parsed_once_and_asks_one_shard(db, calls):
    for key in (1, 2, 300, 3, 70000):
        result = db.query(f"SELECT id AS point FROM t WHERE id = {key}")
        assert (result.rows(), result.stats.shards_used) == ([(key,)] * (key < 400), 1)
    assert (len(calls["parse"]), len(calls["bind"])) == (1, 4)


def test_parameters_are_bound_in_a_filter_and_fixed_elsewhere(db, calls):
    sql = "SELECT id + {add:UInt8} FROM t WHERE id IN {ids:Array(Int64)} AND id > {add:UInt8}"
    for add, ids in [(1, [5]), (1, [6, 0]), (1, []), (2, [2, 7]), (2, ["x"]), (300, [1])]:
        given = {"add": add, "ids": ids}
        assert outcome(db, calls, sql, given) == outcome(db, calls, afresh(sql), given)
    assert len(calls["bind"]) == 3


def test_a_name_given_as_a_parameter_is_never_kept(db):
    sql = "SELECT {column:Identifier} FROM t WHERE id = 1"
    found = [db.query(sql, None, {"column": name}).rows() for name in ("id", "small", "name")]
    assert found == [[(1,)], [(21,)], [("3",)]]


def test_a_template_outlasts_an_insert_but_not_a_change_of_schema(db):
    def found(key):
        return db.query(f"SELECT * FROM changing WHERE n = {key}").rows()

    db.query("CREATE TABLE changing (n UInt8) ENGINE = MergeTree ORDER BY n")
    assert [found(1), found(2)] == [[], []]
    db.query("INSERT INTO changing VALUES (3), (4)")
    assert found(3) == [(3,)]
    db.query("ALTER TABLE changing ADD COLUMN twice UInt8 DEFAULT n * 2")
    assert found(4) == [(4, 8)]


def test_the_size_of_a_query_is_still_limited(db):
    sql, settings = "SELECT count() FROM t WHERE name = '{}'", {"max_query_size": 200}
    assert [db.query(sql.format(name), settings).rows() for name in "xy"] == [[(0,)]] * 2
    with pytest.raises(shardjoin.Error, match="Max query size"):
        db.query(sql.format("z" * 200), settings)
