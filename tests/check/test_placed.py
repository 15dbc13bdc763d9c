"""What a fix may rely on: --placed, --determines, and the tables that the gateway has seen."""

import pytest

from shardjoin.preview import offline_scope
from shardjoin.rewriter.catalog import TableName
from shardjoin.rewriter.check.exact import KnownCluster, exact_form
from shardjoin.rewriter.modes.auto import Repair
from shardjoin.rewriter.schema import Script, read_schema
from tests.check.conftest import SCHEMA

JOIN = "SELECT a.amount FROM orders a {} b ON a.customer = b.id"
PLAIN, GLOBAL = JOIN.format("JOIN customers"), JOIN.format("GLOBAL JOIN customers")
LOCAL = JOIN.format("JOIN default.customers_local")
WRAPPED = JOIN.replace("orders", "(SELECT * FROM orders)")
METRICS = [
    statement
    for name, value in (("samples", "value Float64"), ("series", "labels String"))
    for statement in (
        f"CREATE TABLE {name}_local (env String, name String, fingerprint UInt64, {value}) ENGINE = ReplacingMergeTree ORDER BY fingerprint",
        f"CREATE TABLE {name} AS {name}_local ENGINE = Distributed(test, default, {name}_local, cityHash64(env, name, fingerprint))",
    )
]
DETERMINES = "--determines=fingerprint -> env, name"
BY_FINGERPRINT = "SELECT labels FROM samples JOIN (SELECT fingerprint, any(labels) AS labels FROM series_local GROUP BY fingerprint) AS s USING fingerprint"


@pytest.mark.parametrize(
    ("sql", "flags", "fixed"),
    [
        (PLAIN, "", GLOBAL),
        (PLAIN, "--placed=orders", GLOBAL),
        (PLAIN, "--placed=orders,customers_local", LOCAL),
        (PLAIN, "--placed=all", LOCAL),
        (PLAIN, "--placed=all --untrusted=orders", GLOBAL),
        (GLOBAL, "", GLOBAL),
        (GLOBAL, "--placed=all", LOCAL),
        (LOCAL, "", LOCAL),
        (JOIN.format("GLOBAL JOIN customers_local"), "", JOIN.format("GLOBAL JOIN default.customers")),
        (JOIN.format("ANY JOIN customers"), "", WRAPPED.format("ANY JOIN customers")),
        (JOIN.format("ANY JOIN customers"), "--placed=orders", JOIN.format("GLOBAL ANY JOIN customers")),
        (JOIN.format("GLOBAL ANY JOIN customers"), "", JOIN.format("GLOBAL ANY JOIN customers")),
        (JOIN.format("FULL JOIN customers"), "--placed=all", WRAPPED.format("FULL JOIN customers")),
        (JOIN.format("FULL JOIN customers"), "--placed=all --release=25.8", JOIN.format("FULL JOIN default.customers_local")),
        (JOIN.format("RIGHT JOIN customers"), "--release=26.9", JOIN.format("GLOBAL RIGHT JOIN customers")),
        ("SELECT 1 FROM orders, customers", "", "SELECT 1 FROM orders GLOBAL JOIN customers ON 1"),
        ("SELECT 1 FROM orders, customers", "--release=23.8", "SELECT 1 FROM orders GLOBAL CROSS JOIN customers"),
        ("SELECT 1 FROM orders, customers WHERE product = id", "", "SELECT 1 FROM orders GLOBAL CROSS JOIN customers WHERE product = id"),
        ("SELECT 1 FROM orders GLOBAL CROSS JOIN customers", "--set=join_default_strictness=ANY", "SELECT 1 FROM orders GLOBAL ALL JOIN customers ON 1"),
    ],
)  # fmt: skip
def test_the_fix(check, sql, flags, fixed):
    assert check(sql, "--fix", *flags.split()).out == fixed


def test_a_fix_says_what_placed_would_gain(check):
    assert (
        "with --placed default.orders,default.customers, read" in check(PLAIN).findings[0]["remedy"]
    )
    assert "with --placed default.customers, rows" in check(PLAIN, "--fix", "--placed=orders").err
    assert check(PLAIN, "-", "--placement-sql").out.count("AS misplaced") == 2


@pytest.mark.parametrize(
    ("sql", "mode", "name", "releases"),
    [
        (JOIN.format("GLOBAL RIGHT JOIN customers"), "deny", "repeats-rows", "23.8 to 26.8"),
        (JOIN.format("RIGHT JOIN customers_local"), "global", "may-lose-rows", "26.9 to 26.11"),
        (f"{GLOBAL.replace('a.customer', 'a.product')} JOIN customers_local c ON a.customer = c.id", "deny", "may-lose-rows", "23.8 to 24.2"),
        ("SELECT 1 FROM orders GLOBAL CROSS JOIN rates", "deny", "refused", "24.12 to 26.11"),
        (PLAIN, "deny", "refused", None),
    ],
)  # fmt: skip
def test_a_finding_says_on_which_releases(check, sql, mode, name, releases):
    (finding,) = check(sql, "--mode", mode).findings
    assert (finding["name"], finding["releases"]) == (name, releases)
    assert finding["reason"].startswith(f"on ClickHouse {releases}") == bool(releases)


@pytest.fixture
def metrics(check, tmp_path):
    (tmp_path / "metrics.sql").write_text(";".join(METRICS))
    return lambda sql, *flags: check(sql, *flags, schema="metrics.sql")


@pytest.mark.parametrize(
    ("sql", "flag", "is_sound"),
    [
        (BY_FINGERPRINT, DETERMINES, True),
        (BY_FINGERPRINT, "--determines=samples, series: fingerprint -> name, env", True),
        (BY_FINGERPRINT, "--determines=samples: fingerprint -> name, env", False),
        (BY_FINGERPRINT, "--determines=fingerprint -> name", False),
        ("SELECT 1 FROM samples JOIN series_local USING (env, name)", DETERMINES, False),
        ("SELECT 1 FROM samples JOIN series_local USING (env, name)", "--determines=env, name -> fingerprint", True),
        ("SELECT * FROM series FINAL", DETERMINES, True),
    ],
)  # fmt: skip
def test_a_column_that_determines_the_key(metrics, sql, flag, is_sound):
    assert metrics(sql).status == 1
    assert metrics(sql, flag).status == (not is_sound)


def test_the_query_that_tests_a_dependency(metrics, clickhouse):
    query = metrics("", "--placement-sql", DETERMINES).out.split(";")[-2]
    for name, value in (("samples", "0"), ("series", "''")):
        clickhouse.tsv(
            f"CREATE TABLE {name} ENGINE = Memory AS SELECT 'a' AS env, 'b' AS name, 1 AS fingerprint, {value}"
        )
    assert clickhouse.tsv(query) == "0\n"
    clickhouse.tsv("INSERT INTO samples VALUES ('a', 'b', 2, 0)")
    clickhouse.tsv("INSERT INTO series VALUES ('a', 'other', 2, '')")
    assert clickhouse.tsv(query) == "1\n"


@pytest.mark.parametrize(
    ("flag", "complaint"),
    [
        ("--determines=fingerprint", "COLUMN, … -> OTHER_COLUMN"),
        ("--determines=fingerprnt -> env", "No Distributed table has"),
        ("--placed=sampels", "Maybe you meant samples"),
        ("--release=20.3", "from '21.3' to '26.11'"),
    ],
)
def test_a_wrong_flag(metrics, flag, complaint):
    run = metrics(BY_FINGERPRINT, flag)
    assert run.status == 2
    assert complaint in run.err


def known(*placed, **settings):
    scope = offline_scope(None, 2, {"clickhouse_release": "25.8", **settings})
    scope = read_schema([Script("schema", SCHEMA.read_text())], scope).scope
    return KnownCluster(scope, frozenset(TableName("default", name) for name in placed))


def test_exact_forms_for_a_known_cluster():
    both = known("orders", "customers")
    local = exact_form(PLAIN, both)
    assert (local.sql, local.relies_on) == (LOCAL, both.placed)
    assert [decision.action for decision in local.decisions] == ["local"]
    for sql in (PLAIN, LOCAL):  # a local read is not left to rely on what nobody has seen
        copied = exact_form(sql, known("orders"))
        assert copied.sql.replace("default.", "") == GLOBAL
        assert not (copied.joins_on_initiator or copied.relies_on or copied.errors)
    assert exact_form(JOIN.format("RIGHT JOIN customers"), known()).joins_on_initiator
    assert exact_form(PLAIN, both, on_initiator=True).sql == WRAPPED.format("JOIN customers")
    (error,) = exact_form("SELECT * FROM customers FINAL", known("orders")).errors
    assert error.kind == "unmerged-rows"
    assert exact_form("SELECT * FROM customers FINAL", both).errors == ()


def test_findings_for_a_known_cluster():
    def findings(*placed):
        cluster = known(*placed, distributed_product_mode="local")
        return cluster.review(PLAIN, Repair(any_mode=False)).findings()

    assert findings("orders", "customers") == []
    (finding,) = findings("orders")
    assert finding.kind == "may-lose-rows"
