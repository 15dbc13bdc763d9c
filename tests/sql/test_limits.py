"""What people bring runs, and what lies past a limit is refused by name."""

import pytest

import shardjoin


@pytest.fixture
def numbers(db):
    db.script(
        "CREATE TABLE local (x Int64, s String) ENGINE = MergeTree ORDER BY x;"
        "CREATE TABLE t AS local ENGINE = Distributed(test, default, local, x);"
        "INSERT INTO t SELECT number, toString(number) FROM numbers(100)"
    )
    return db


def nest(template, innermost, levels):
    for _ in range(levels):
        innermost = template.replace("@", innermost)
    return innermost


def doubling_aliases(levels):
    return (
        "SELECT x AS a0, "
        + ", ".join(f"a{n} + a{n} AS a{n + 1}" for n in range(levels))
        + " FROM t"
    )


def doubling_ctes(levels):
    ctes = ", ".join(
        f"c{n + 1} AS (SELECT * FROM c{n} UNION ALL SELECT * FROM c{n})" for n in range(levels)
    )
    return f"WITH c0 AS (SELECT 1), {ctes} SELECT count() FROM c{levels}"


def joins(count):
    return "SELECT count() FROM t AS t0 " + " ".join(
        f"JOIN t AS t{n + 1} ON t{n + 1}.x = t{n}.x" for n in range(count)
    )


WITHIN = {
    "long IN list": (
        f"SELECT count() FROM t WHERE x IN ({', '.join(map(str, range(50, 10_050)))})",
        50,
    ),
    "many ORs": (
        f"SELECT count() FROM t WHERE {' OR '.join(f'x = {n}' for n in range(50, 1050))}",
        50,
    ),
    "nested FROM": (
        f"SELECT count() FROM {nest('(SELECT x FROM @ WHERE x > 9 GROUP BY x ORDER BY x LIMIT 80)', 't', 30)}",
        80,
    ),
    "nested IN": (
        f"SELECT count() FROM t WHERE {nest('x IN (SELECT x FROM t WHERE @)', 'x < 7', 30)}",
        7,
    ),
    "nested scalars": (f"SELECT {nest('(SELECT @ + 1)', '0', 30)}", 30),
    "nested calls": (f"SELECT max({nest('abs(@)', 'x', 190)}) FROM t", 99),
    "long sum": (f"SELECT max(x{' + 1' * 450}) FROM t", 549),
    "long UNION": (f"SELECT count() FROM ({' UNION ALL '.join(['SELECT 1'] * 300)})", 300),
    "many joins": (joins(20), 100),
}
PAST = {
    "size": ("SELECT '" + "a" * (1 << 20) + "'", "SYNTAX_ERROR"),
    "parentheses": ("SELECT " + "(" * 5000 + "1" + ")" * 5000, "TOO_DEEP_RECURSION"),
    "parenthesized query": ("(" * 5000 + "SELECT 1" + ")" * 5000, "TOO_DEEP_RECURSION"),
    "NOTs": ("SELECT " + "NOT " * 5000 + "1", "TOO_DEEP_RECURSION"),
    "chain of operators": ("SELECT 1" + " + 1" * 5000, "TOO_DEEP_AST"),
    "chain of subscripts": ("SELECT [1]" + "[1]" * 5000, "TOO_DEEP_AST"),
    "chain of EXCEPTs": ("SELECT 1" + " EXCEPT SELECT 1" * 1000, "TOO_DEEP_AST"),
    "chain of aliases": (
        "SELECT " + ", ".join(f"a{n + 1} AS a{n}" for n in range(1000)) + ", 1 AS a1000",
        "TOO_DEEP_AST",
    ),
    "aliases on aliases": (
        "SELECT x AS a0, " + ", ".join(f"abs(a{n}) AS a{n + 1}" for n in range(600)) + " FROM t",
        "TOO_DEEP_AST",
    ),
    "subqueries": (f"SELECT * FROM {nest('(SELECT * FROM @)', 't', 150)}", "TOO_DEEP_SUBQUERIES"),
    "doubling aliases": (doubling_aliases(60), "TOO_BIG_AST"),
    "doubling CTEs": (doubling_ctes(40), "TOO_BIG_AST"),
    "doubling BETWEEN": (f"SELECT {nest('(@ BETWEEN 0 AND 1)', 'x', 60)} FROM t", "TOO_BIG_AST"),
    "doubling lambda": (
        f"WITH v -> v + v AS f SELECT {nest('f(@)', 'x', 60)} FROM t",
        "TOO_BIG_AST",
    ),
    "recursive lambda": ("WITH v -> f(v) AS f SELECT f(1)", "TOO_DEEP_AST"),
    "intervals that are names": (f"SELECT {nest('interval (@)', '1', 60)}", "UNKNOWN_FUNCTION"),
    "chain of windows": (
        "SELECT rank() OVER w0 FROM t WINDOW "
        + ", ".join(f"w{n} AS (w{n + 1})" for n in range(300)),
        "TOO_DEEP_AST",
    ),
    "wide CUBE": (
        f"SELECT 1 FROM t GROUP BY CUBE({', '.join(f'x + {n}' for n in range(30))})",
        "TOO_BIG_AST",
    ),
    "joins": ("SELECT count() FROM t" + ", t" * 1500, "TOO_DEEP_AST"),
    "nested type": (f"SELECT CAST([] AS {nest('Array(@)', 'Int8', 5000)})", "TOO_DEEP_RECURSION"),
    "deep value": (f"INSERT INTO t VALUES ({nest('(@)', '1', 5000)}, '')", "TOO_DEEP_RECURSION"),
}


@pytest.mark.parametrize("name", WITHIN)
def test_within_the_limits(numbers, name):
    sql, answer = WITHIN[name]
    assert numbers.query(sql).rows() == [(answer,)]


@pytest.mark.parametrize("name", PAST)
def test_past_a_limit(numbers, name):
    sql, error = PAST[name]
    with pytest.raises(shardjoin.Error) as raised:
        numbers.query(sql)
    assert raised.value.name == error
    assert len(raised.value.message) < 1000


def test_inline_data_is_exempt_from_the_size_limit(numbers):
    rows = ", ".join(f"({n}, 'row {n}')" for n in range(100_000))
    numbers.query(f"INSERT INTO t VALUES {rows}", settings={"max_query_size": 100})
    assert numbers.query("SELECT count(), max(s) FROM t WHERE s LIKE 'row%'").rows() == [
        (100_000, "row 99999")
    ]


def test_views_that_read_each_other(db):
    db.script(
        "CREATE VIEW a AS SELECT 1 AS x; CREATE VIEW b AS SELECT x FROM a; CREATE OR REPLACE VIEW a AS SELECT x FROM b"
    )
    with pytest.raises(shardjoin.Error, match="TOO_DEEP_SUBQUERIES"):
        db.query("SELECT * FROM a")
