import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import shardjoin
from shardjoin.rewriter.sql import split

FIXTURES = Path(__file__).parent / "fixtures"
SCHEMA = (FIXTURES / "schema.sql").read_text()
COLOCATION = Path(__file__).parents[1] / "cases" / "colocation"
VERDICTS = tomllib.loads((COLOCATION / "verdicts.toml").read_text())["case"]
JOIN = "SELECT b.region\nFROM orders a\n  JOIN customers b ON a.customer = b.id"


def rewrites():
    """`-- title`, the query, `-- => actions`, and the rewritten query unless it is the same."""
    for case in (FIXTURES / "rewrites.sql").read_text().strip().split("\n\n"):
        title, _, body = case.partition("\n")
        sql, _, result = body.partition("\n-- =>")
        actions, _, expected = result.partition("\n")
        yield pytest.param(sql, actions.replace(",", "").split(), expected or sql, id=title[3:])


@pytest.mark.parametrize(("sql", "actions", "expected"), list(rewrites()))
def test_rewrite(sql, actions, expected):
    preview = shardjoin.rewrite(sql, SCHEMA)
    assert preview.sql == expected
    assert [decision.action for decision in preview.decisions] == actions
    assert shardjoin.rewrite(expected, SCHEMA).sql == expected
    assert shardjoin.rewrite(expected, SCHEMA, "deny").sql == expected


def test_clickhouse_gives_the_same_answer_for_each_rewritten_text(clickhouse):
    """On one node, where a Distributed table is a second copy of its local table's rows."""
    for source in split(SCHEMA):
        head, distributed, _ = source.text.partition(" ENGINE = Distributed")
        clickhouse.tsv(head)
        if distributed:
            _, _, name, _, local = head.split(" ", 4)
            width = 3 if name == "orders" else 2
            values = ", ".join(f"cityHash64(number, {n}) % 7" for n in range(width))
            clickhouse.tsv(f"INSERT INTO {local} SELECT {values} FROM numbers(12)")
            clickhouse.tsv(f"INSERT INTO {name} SELECT * FROM {local}")
    for case in rewrites():
        before, after = (split(case.values[n])[-1].text for n in (0, 2))
        if "_shard_num" not in before and "'auto'" not in before:
            answers = [sorted(clickhouse.tsv(sql).splitlines()) for sql in (before, after)]
            assert answers[0] == answers[1], case.id


@pytest.mark.parametrize("case", VERDICTS, ids=lambda case: case["name"])
def test_colocation_verdict(case):
    schema, config = COLOCATION / "schema.ddl", COLOCATION / "cluster.yaml"
    decisions = shardjoin.rewrite(case["sql"], schema, config=config).decisions
    assert [decision.alias for decision in decisions if decision.action == "local"] == case["local"]


def test_a_decision_says_where_and_why():
    (decision,) = shardjoin.rewrite(JOIN.replace("a.customer", "a.product"), SCHEMA).decisions
    reason = "orders is sharded by customer, but the join is on product"
    assert decision == shardjoin.Decision("customers", "b", 3, 8, "global", reason)


def test_a_local_read_says_what_it_assumes():
    assert "assuming" in shardjoin.rewrite(JOIN, SCHEMA).decisions[0].reason


@pytest.mark.parametrize(
    ("more_ddl", "options", "action"),
    [
        ("", {"shards": 1}, "unchanged"),
        ("", {"shards": 5}, "local"),
        ("", {"settings": {"prefer_global_in_and_join": 1}}, "global"),
        ("", {"settings": {"compatibility": "21.3"}}, "unchanged"),
        ("INSERT INTO customers_local VALUES (1, 1)", {}, "global"),
        ("CREATE TABLE c2 AS customers ENGINE = Distributed(test, default, customers_local, region)", {}, "global"),
        ("CREATE TABLE c2 AS customers ENGINE = Distributed(test, default, customers_local)", {}, "local"),
        ("CREATE OR REPLACE TABLE customers ENGINE = Distributed(test, default, customers_local, id)", {}, "local"),
        ("CREATE OR REPLACE TABLE customers ENGINE = Distributed(other, default, customers_local, id)", {}, "global"),
        ("CREATE OR REPLACE TABLE customers ENGINE = Distributed(other, default, customers_local, id)", {"shards": 2}, "local"),
        ("ALTER TABLE customers MODIFY COLUMN region String", {}, "global"),
        ("ALTER TABLE customers_local ADD COLUMN unused String", {}, "local"),
    ],
)  # fmt: skip
def test_what_bears_on_a_decision(more_ddl, options, action):
    (decision,) = shardjoin.rewrite(JOIN, SCHEMA + more_ddl, **options).decisions
    assert decision.action == action


@pytest.mark.parametrize(
    ("sql", "options", "name", "place", "words"),
    [
        (JOIN, {"mode": "deny"}, "DISTRIBUTED_IN_JOIN_SUBQUERY_DENIED", (3, 8), "GLOBAL JOIN; or name default.customers_local"),
        ("SELECT 1 FROM orders WHERE 1 IN (SELECT id FROM customers)", {"mode": "local", "settings": {"compatibility": "21.3"}}, "DISTRIBUTED_IN_JOIN_SUBQUERY_DENIED", (1, 49), "needs an alias"),
        ("SELECT * FROM bought", {"mode": "deny"}, "DISTRIBUTED_IN_JOIN_SUBQUERY_DENIED", (1, 15), "customers"),
        (JOIN.replace("customers", "custmers"), {}, "UNKNOWN_TABLE", (3, 8), "Maybe you meant customers"),
        (JOIN.replace("b.id", "b.idd"), {}, "UNKNOWN_IDENTIFIER", (3, 36), "b.id"),
        ("SELECT 1;\nSELECT 1 +", {}, "SYNTAX_ERROR", (2, 11), ""),
        (JOIN, {"mode": "locl"}, None, (None, None), "local"),
        (JOIN, {"settings": {"join_use_null": 1}}, "UNKNOWN_SETTING", (None, None), "join_use_nulls"),
        (JOIN, {"shards": 0}, "BAD_ARGUMENTS", (None, None), "shards"),
        (JOIN, {"config": {"clusters": {"tests": {"shards": [{"replicas": ["a"]}]}}}}, "CLUSTER_DOESNT_EXIST", (2, 6), "Maybe you meant tests"),
    ],
)  # fmt: skip
def test_a_mistake(sql, options, name, place, words):
    with pytest.raises(shardjoin.Error) as raised:
        shardjoin.rewrite(sql, SCHEMA, **options)
    assert name in (raised.value.name, None)
    assert (raised.value.line, raised.value.column) == place
    assert words in str(raised.value)


def test_ctes_that_double_at_each_step_are_refused():
    ctes = "".join(
        f", c{n + 1} AS (SELECT id FROM c{n} UNION ALL SELECT id FROM c{n})" for n in range(60)
    )
    with pytest.raises(shardjoin.Error, match="TOO_BIG_AST"):
        shardjoin.rewrite(f"WITH c0 AS (SELECT id FROM customers){ctes} SELECT * FROM c60", SCHEMA)


def test_the_command_prints_sql_and_reasons_and_loads_no_data_library():
    program = (
        "import sys; from shardjoin.cli import main; status = main(sys.argv[1:]);"
        "assert not {'ray', 'pyarrow', 'numba', 'numpy'} & set(sys.modules); sys.exit(status)"
    )
    command = [
        sys.executable,
        "-c",
        program,
        "rewrite",
        "--schema",
        FIXTURES / "schema.sql",
        "-q",
        JOIN,
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout == JOIN.replace("customers", "default.customers_local") + "\n"
    assert done.stderr.startswith("3:8: customers AS b: local: orders is sharded by customer")


def test_the_command_points_at_a_mistake(shardjoin_command):
    run = shardjoin_command(
        "rewrite", "--schema", FIXTURES / "schema.sql", "--mode", "deny", stdin=JOIN
    )
    assert (run.status, run.out) == (1, "")
    assert "Code: 288" in run.err
    assert "3 |   JOIN customers b" in run.err
