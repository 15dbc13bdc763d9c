"""The shuffled route before today's ClickHouse, and before 25.8 if OLDER_CHDB_PYTHON has it."""

import json
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from shardjoin.coordinator.shuffle import Declined
from shardjoin.upstream.address import Login
from shardjoin.upstream.errors import Refusal
from shardjoin.upstream.request import Request
from tests.differential.queries import queries
from tests.gateway.shuffle.route import TYPED, Route, in_any_order, run, text_of

PYTHONS = [sys.executable, *filter(None, [os.environ.get("OLDER_CHDB_PYTHON")])]
EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "300")) // 15
AS_WRITTEN = {"query_plan_enable_optimizations": "0", "max_threads": "1"}


@pytest.fixture(scope="module", params=PYTHONS, ids=("newest", "older")[: len(PYTHONS)])
def route(request):
    command = [request.param, "-m", "tests.gateway.shuffle.stand_in"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        subprocess.Popen(command, cwd=Path(__file__).parents[3], **pipes) as server,
        Route(json.loads(server.stdout.readline()), placed=("a", "b", "kept", "t0", "t1")) as route,
    ):
        yield route


def on_one_node(route, sql, **options):
    names = "|".join(name.table for name in route.survey.catalog.tables if name.database == "one")
    sql = re.sub(rf"\b(FROM|JOIN) ({names})\b", r"\1 one.\2", sql)
    options = {name: str(value) for name, value in options.items()} | {"default_format": TYPED}
    return route.client.read(route.survey.home, Request(sql, Login(), options)).decode()


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT a.k, b.* FROM a FULL JOIN b ON a.j = b.j AND a.s LIKE 'R%'",
        "SELECT soundex(a.s), sound, toString(v), m['a'], lc, d FROM a JOIN b USING j",
        "SELECT js.p.q::Int64 AS q, finalizeAggregation(state) FROM a JOIN b USING j WHERE q < 3",
        "SELECT a.k FROM a JOIN b USING j WHERE variantType(v) = 'String' AND b.s != ''",
        "SELECT b.k, n FROM b LEFT JOIN a ON a.k = b.j SETTINGS join_use_nulls = 1",
        "SELECT soundex(s), count() FROM a WHERE j IN (SELECT j FROM b) GROUP BY s",
        "SELECT soundex(a.s) AS x, sum(b.k) FROM a JOIN b USING j GROUP BY x WITH TOTALS",
        "SELECT count() FROM a LEFT JOIN b ON soundex(a.s) = soundex(b.s) OR a.j = b.j",
        "SELECT if(a.j = 0, '', soundex(toString(intDiv(6, a.j)))) FROM a JOIN b USING j",
        "SELECT b.k, dictGetOrDefault('default.doubles', 'twice', a.k + 1, 77), toString(v), "
        "soundex(a.s || 'x') FROM b LEFT JOIN a ON a.k = b.k",
        "SELECT soundex(a.s || 'x'), soundex(b.s || 'x') FROM a FULL JOIN b ON a.k = b.k "
        "SETTINGS join_use_nulls = 1",
        "SELECT b.k FROM a RIGHT JOIN b USING k WHERE soundex(a.s || 'x') = 'X000'",
        "SELECT dictGet(default.doubles, 'twice', b.k) FROM a JOIN b USING j",
        "SELECT arrayMap(k -> soundex(k), [a.s]), arrayExists(s -> s = b.s, ['y']) FROM a, b",
        "WITH a.s AS t SELECT arrayExists(s -> s = t, ['Ann']) FROM a JOIN b USING j",
        "WITH x -> length(x) + 1 AS f SELECT f(b.s) FROM a JOIN b USING j WHERE f(a.s) > 4",
        "SELECT y FROM (SELECT k + 1 AS y, s FROM a) AS x JOIN b ON y = b.k WHERE soundex(x.s) > 'B'",
        "SELECT a.k FROM a JOIN b USING j WHERE b.k > (SELECT avg(k) FROM a) AND a.d < now()",
        "SELECT a.k FROM a JOIN b USING j WHERE a.j != 0 AND intDiv(6, a.j) = 3",
        "SELECT toDate(d), toHour(d) FROM a JOIN b USING j SETTINGS session_timezone = 'Asia/Tokyo'",
        "SELECT a.k, evens.s FROM a JOIN evens USING j JOIN numbers(5) AS n ON n.number = a.k",
        *(f"SELECT k, v FROM {t} FINAL" for t in ("kept", "newest", "deleted", "sums", "versions")),
        "SELECT v FROM newest FINAL JOIN b USING k WHERE v < 6",
    ],
)
def test_one_node_answer_in_the_servers_names_and_types(route, sql):
    assert in_any_order(route.query(sql)) == in_any_order(on_one_node(route, sql))


def test_reads_take_columns_filters_and_expressions_in_the_users_words(route):
    sql = (
        "SELECT soundex(x.s), length(b.s) FROM a AS x JOIN b ON x.j = b.j "
        "WHERE lc ILIKE 'L%' AND x.j BETWEEN 1 AND {most:UInt8} AND variantType(v) = 'String'"
    )
    of_a, of_b = route.reads(sql, param_most=2)[::-1]
    assert of_a.startswith("SELECT j, (soundex(s)) FROM default.a_local WHERE (lc ILIKE 'L%') AND ")
    assert of_a.endswith("((variantType(v)) = 'String')")
    assert of_b.startswith("SELECT j, (length(s)) FROM default.b_local WHERE ")
    expected = on_one_node(route, sql.replace("{most:UInt8}", "2"))
    assert in_any_order(route.query(sql, param_most=2)) == in_any_order(expected)


def test_placement_is_relied_on_only_where_verified(route):
    def moves(sql):
        output = run(route.prepared(sql), streaming=False)
        list(output.batches)
        return output.stats.bytes_moved

    assert moves("SELECT count() FROM t0 JOIN t1 USING k") == 0
    assert moves("SELECT count() FROM t0 JOIN t2 USING k") > 0
    assert "on node2:" in "".join(route.prepared("SELECT v FROM t0 WHERE k = 1").explain())
    assert "on node1, node2, node3:" in "".join(
        route.prepared("SELECT v FROM t2 WHERE k = 1").explain()
    )
    assert route.reads("SELECT v FROM kept FINAL WHERE v > 1") == [
        "SELECT v FROM default.kept_local FINAL WHERE (v > 1)"
    ]


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        ("SELECT v FROM a JOIN b USING j", "lacks the type of v"),
        ("SELECT state FROM a JOIN b USING j", "lacks the type of state"),
        ("SELECT soundex(a.s || b.s) FROM a JOIN b USING j", "Function soundex"),
        ("SELECT groupBitmap(a.k) FROM a JOIN b USING j", "groupBitmap"),
        ("SELECT a.k + rowNumberInBlock() FROM a JOIN b USING j", "rowNumberInBlock"),
        ("SELECT version() FROM a JOIN b USING j", "only a server can answer version()"),
        ("SELECT a.k FROM a JOIN b USING j FORMAT Avro", "Format Avro"),
        ("SELECT a.k FROM a JOIN b USING j SETTINGS limit = 1", "settings"),
        ("SELECT a.k FROM a JOIN b USING j SETTINGS read_overflow_mode = 'break'", "overflow"),
        ("SELECT a.k FROM a JOIN b USING j SETTINGS cast_keep_nullable = 1", "cast_keep_nullable"),
        *(
            (f"{sql} SETTINGS {limit}", limit.split()[0])
            for sql, limit in (
                ("SELECT a.k FROM a JOIN b USING j", "max_rows_in_join = 6"),
                ("SELECT a.k FROM a JOIN b USING j", "max_rows_to_read = 13"),
                ("SELECT a.k FROM a JOIN b USING j", "max_bytes_to_read = 99"),
                ("SELECT a.k FROM a JOIN b USING j", "max_temporary_columns = 99"),
                ("SELECT a.k FROM a JOIN b USING j ORDER BY 1", "max_rows_to_sort = 9"),
                ("SELECT a.k FROM a JOIN b USING j GROUP BY 1", "max_rows_to_group_by = 2"),
                ("SELECT DISTINCT a.k FROM a JOIN b USING j", "max_rows_in_distinct = 2"),
                ("SELECT k FROM a WHERE j IN (SELECT k FROM b)", "max_rows_in_set = 2"),
                ("SELECT k FROM a WHERE j IN (SELECT k FROM b)", "max_bytes_in_set = 9999"),
                ("SELECT k FROM a", "force_grouping_standard_compatibility = 0"),
            )
        ),
        ("SELECT d FROM a, b SETTINGS session_timezone = 'Asia/Tokyo'", "time zone"),
        ("SELECT nothing FROM a JOIN b USING j", "the server refuses it"),
        ("SELECT k FROM signs FINAL", "its cancellation came first"),
        ("SELECT k FROM odd_key FINAL", "its sorting key"),
    ],
)
def test_declined_with_the_reason(route, sql, reason):
    assert reason in route.why_not(sql)


def test_limits_that_cannot_be_reached_do_not_decline(route):
    limits = {"max_rows_in_join": 99, "max_rows_to_read": 9999, "max_rows_to_sort": 1}
    sql = "SELECT count() FROM a JOIN b USING j"
    assert route.query(sql, **limits) == on_one_node(route, sql)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT a.k FROM a JOIN b USING j ORDER BY a.k LIMIT 2 OFFSET 1",
        "SELECT a.k, count() FROM a JOIN b USING j GROUP BY a.k ORDER BY 2, 1 LIMIT 2",
        "SELECT a.k, count() FROM a JOIN b USING j GROUP BY a.k WITH TOTALS ORDER BY 1 LIMIT 2",
        "SELECT a.k FROM a JOIN b USING j ORDER BY a.k",
    ],
)
def test_rows_before_the_limit_are_counted(route, sql):
    found = json.loads(route.query(sql, "JSON")).get("rows_before_limit_at_least")
    rows = on_one_node(route, re.sub(" WITH TOTALS| LIMIT.*", "", sql)).count("\n") - 2
    assert found == (rows if "LIMIT" in sql else None)


def test_a_policy_on_the_distributed_table_holds_as_on_the_server(route):
    """26.11 refuses to read such a table, and 25.8 takes no notice of the policy."""
    sql = "SELECT count() FROM guarded"
    try:
        direct = route.client.read(route.survey.home, Request(sql, Login())).decode()
    except Refusal as refusal:
        assert refusal.message in route.why_not(sql)
    else:
        assert route.query(sql, "TSV") == direct


def test_generated_queries(route):
    tally = Counter()

    @seed(int(os.environ.get("FUZZ_SEED", "0")))
    @settings(
        max_examples=EXAMPLES,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate],
    )
    @given(queries(correlated=False), st.sampled_from((0, 1)), st.sampled_from((0, 0, 300)))
    def agrees(query, use_nulls, join_bytes):
        try:
            expected = on_one_node(route, query.text(), join_use_nulls=use_nulls, **AS_WRITTEN)
        except Refusal:
            return
        prepared = route.prepare(
            query.text(), join_use_nulls=use_nulls, max_bytes_in_join=join_bytes
        )
        if isinstance(prepared, Declined):
            tally[prepared.reason[:100]] += 1
            return
        tally["ran"] += 1
        ordered = str if query.ordered else in_any_order
        assert ordered(text_of(prepared)) == ordered(expected)

    agrees()
    print(tally)
    assert tally["ran"] >= 0.7 * tally.total() > 0
