from pathlib import Path

import pytest

from shardjoin.rewriter.check.finding import FindingKind

EXAMPLE = Path(__file__).parents[2] / "examples" / "check"
JOIN = "SELECT a.amount FROM orders a {} customers b ON a.{} = b.id"
ON_KEY, OFF_KEY = JOIN.format("JOIN", "customer"), JOIN.format("JOIN", "product")
HAND_NAMED = OFF_KEY.replace("customers", "customers_local")
OLD = "--set=compatibility=21.3"


@pytest.mark.parametrize(
    ("sql", "flags", "names"),
    [
        (ON_KEY, "", "refused"),
        (ON_KEY, "--mode=local", ""),
        (ON_KEY, "--mode=local --untrusted=customers", "may-lose-rows"),
        (ON_KEY, "--mode=local --untrusted=default.orders_local", "may-lose-rows"),
        (ON_KEY, "--mode=global", "could-be-local"),
        (ON_KEY, "--mode=global --untrusted=orders", ""),
        (ON_KEY, "--mode=allow", "reads-every-shard"),
        (ON_KEY, "--mode=auto", ""),
        (ON_KEY, "--shards=1", ""),
        (ON_KEY, "--set=prefer_global_in_and_join=1", ""),
        (ON_KEY, OLD, "reads-every-shard"),
        (ON_KEY, f"{OLD} --mode=local", "reads-every-shard"),
        ("SELECT 1 FROM orders WHERE customer IN (SELECT id FROM customers)", f"{OLD} --mode=local", "refused"),
        (OFF_KEY, "--mode=local", "may-lose-rows"),
        (OFF_KEY, "--mode=global", ""),
        (f"SET distributed_product_mode = 'local'; {OFF_KEY}", "", "may-lose-rows"),
        (f"{OFF_KEY} SETTINGS distributed_product_mode = 'global'; {OFF_KEY}", "", "refused"),
        (f"{OFF_KEY} SETTINGS max_threads = 2, some_new_setting = 'x' FORMAT Prometheus", "", "refused"),
        (HAND_NAMED, "", "may-lose-rows"),
        (HAND_NAMED, "--replicated=customers_local", ""),
        (ON_KEY.replace("customers", "customers_local"), "", ""),
        (ON_KEY.replace("JOIN customers", "GLOBAL JOIN customers_local"), "", "may-lose-rows"),
        (HAND_NAMED.replace("orders", "(SELECT * FROM orders)"), "", "may-lose-rows"),
        (HAND_NAMED.replace("orders", "orders_local"), "", ""),
        ("SELECT 1 FROM orders WHERE product GLOBAL IN (SELECT id FROM customers WHERE id IN (SELECT customer FROM orders_local))", "", ""),
        ("SELECT customer FROM orders GROUP BY customer HAVING customer IN (SELECT id FROM customers_local)", "", "may-lose-rows"),
        (JOIN.format("GLOBAL LEFT ANY JOIN", "product"), "", ""),
        (JOIN.format("GLOBAL LEFT ANTI JOIN", "product"), "", ""),
        (JOIN.format("GLOBAL ANY JOIN", "product"), "", "repeats-rows"),
        (JOIN.format("GLOBAL JOIN", "product") + " SETTINGS join_default_strictness = 'ANY'", "", "repeats-rows"),
        (JOIN.format("GLOBAL RIGHT SEMI JOIN", "product"), "", "repeats-rows"),
        (JOIN.format("GLOBAL FULL JOIN", "customer"), "", "repeats-rows"),
        (JOIN.format("RIGHT JOIN", "customer"), "--mode=allow", "repeats-rows reads-every-shard"),
        (JOIN.format("RIGHT JOIN", "customer"), "--mode=local", ""),
        ("SELECT 1 FROM orders GLOBAL PASTE JOIN customers", "", "repeats-rows"),
        ("SELECT 1 FROM orders RIGHT JOIN numbers(3) AS n ON product = number", "", "repeats-rows"),
        ("SELECT 1 FROM customers JOIN regions USING region", "", "assumes-copies"),
        ("SELECT 1 FROM customers FULL JOIN regions USING region", "--replicated=regions", "repeats-rows"),
        ("SELECT 1 FROM orders JOIN northern ON customer = id", "", "reads-every-shard"),
        (f"INSERT INTO rates {OFF_KEY}", "", "refused"),
        (f"INSERT INTO FUNCTION file('out.csv') {OFF_KEY}", "", "refused"),
        ("WITH c AS (SELECT id FROM customers) INSERT INTO regions SELECT 1, '' FROM orders WHERE customer IN c", "", "refused"),
        ("WITH customer IN (SELECT id FROM customers) AS known SELECT * FROM (SELECT known FROM orders)", "", "refused"),
        (f"CREATE VIEW v AS {OFF_KEY}", "", "refused"),
        (f"CREATE MATERIALIZED VIEW v TO rates AS {OFF_KEY}", "", "refused"),
        (f"CREATE TABLE t ENGINE = Memory AS {OFF_KEY}", "", "refused"),
        (f"EXPLAIN PLAN {OFF_KEY}", "", "refused"),
        ("USE old; SELECT 1 FROM orders a JOIN `orders 2019` b USING customer", "", ""),
        ("SELECT 1 FROM orders a JOIN `orders 2019` b USING amount", "--database=old", "may-lose-rows"),
        ("GRANT SELECT ON *.* TO someone; INSERT INTO rates VALUES (1, 2); SELECT * FROM system.parts", "", ""),
        (f"SELECT FROM WHERE; {ON_KEY}", "", "unchecked refused"),
        (f"SELECT * FROM nowhere; {ON_KEY}", "", "unchecked refused"),
        (f"INSERT INTO nowhere {ON_KEY}", "", "unchecked refused"),
        ("SELECT 1 FROM orders a JOIN cluster(test, default.customers_local) b ON a.customer = b.id", "", "reads-every-shard"),
        ("SELECT 1 FROM remote('h', default.orders) WHERE customer IN (SELECT id FROM customers)", "", "unchecked"),
        ("CREATE VIEW v AS SELECT * FROM customers WHERE id = {id:Int64}; SELECT 1 FROM orders JOIN v(id = 1) AS c ON id = product", "", "reads-every-shard"),
        ("SELECT 1 FROM remote('h', default.orders) WHERE customer IN (1, 2)", "", ""),
    ],
)  # fmt: skip
def test_findings(check, sql, flags, names):
    run = check(sql, *flags.split())
    assert run.names == names.split()
    fails = {"refused", "may-lose-rows", "repeats-rows", "unchecked"} & set(run.names)
    assert run.status == bool(fails)
    assert check(sql, *flags.split(), "--strict").status == bool(names)

    placed = [*flags.split(), "--placed=all"]
    fixed = check(sql, *placed, "--fix").out
    assert check(fixed, *placed).names == ["unchecked"] * ("unchecked" in names)
    assert check(fixed, *placed, "--fix").out == fixed


def test_a_fault_inside_a_view_is_shown_at_its_use_and_left_to_its_author(check):
    sql = "SELECT count() FROM bought"
    (finding,) = check(sql).findings
    assert (finding["name"], finding["column"]) == ("refused", 21)
    assert finding["reason"].startswith("in the view bought")
    assert check(sql, "--fix").out == sql


@pytest.mark.parametrize(
    ("sql", "names"),
    [
        (f"{HAND_NAMED} -- shardjoin: ignore may-lose-rows", ""),
        (f"-- shardjoin: ignore may-lose-rows because every shard has them\n{HAND_NAMED}", ""),
        (f"{HAND_NAMED}; /* shardjoin: ignore refused, may-lose-rows */", ""),
        (f"{HAND_NAMED}; -- shardjoin: ignore may-lose-rows\n{HAND_NAMED}", "may-lose-rows"),
        (f"{HAND_NAMED} -- shardjoin: ignore refused", "may-lose-rows"),
        (f"{HAND_NAMED} WHERE '-- shardjoin: ignore may-lose-rows' != ''", "may-lose-rows"),
        (f"{HAND_NAMED} -- shardjoin: ignore may-loose-rows", "may-lose-rows unchecked"),
        ("SELECT FROM WHERE -- shardjoin: ignore unchecked", ""),
    ],
)
def test_a_comment_silences_one_finding(check, sql, names):
    assert check(sql).names == names.split()
    assert (check(sql, "--fix").out == sql) == (not names)


def test_text_underlines_the_table(shardjoin_command, check):
    run = check(
        "\ufeffSELECT '表'\tFROM orders JOIN customers ON customer = id -- \x1b[2J\r\n",
        "--format=text",
        "--placed=all",
    )
    head, line, underline, remedy, note = run.out.splitlines()[:5]
    assert head.startswith("<stdin>:1:29: error[refused]: ")
    assert line == "    SELECT '表' FROM orders JOIN customers ON customer = id -- ?[2J"
    assert underline == " " * 33 + "^" * len("customers")
    assert "read default.customers_local in place of customers" in remedy
    assert "--placement-sql" in note
    assert run.err == "Checked 1 query: 1 error, 0 warnings.\n"


def test_github_annotations_stay_on_one_line(check):
    Path("a,b.sql").write_text("SELECT 1;\nSELECT * FROM `50%\\n::error::`")
    (line,) = check("", "a,b.sql", "--format=github").out.splitlines()
    assert line.startswith("::error file=a%2Cb.sql,line=2,col=15,endColumn=15,title=unchecked::")
    assert "50%25%0A::error::" in line


def test_the_example_shows_every_finding(shardjoin_command):
    flags = ("--schema", EXAMPLE / "migrations", "--config", EXAMPLE / "clickhouse.xml")
    run = shardjoin_command("check", *flags, "--format=json", EXAMPLE / "queries")
    assert sorted(run.names) == sorted(FindingKind)


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--untrusted", "custmers"], "Maybe you meant customers"),
        (["missing.sql"], "missing.sql does not exist"),
        (["--schema", "."], "no .sql or .ddl file"),
        (["--config", "missing.xml"], "missing.xml does not exist"),
        (["--set", "join_use_null=1"], "join_use_nulls"),
        (["--fix", "--diff"], "not allowed with"),
    ],
)
def test_a_wrong_call(check, flags, complaint):
    run = check(ON_KEY, *flags)
    assert run.status == 2
    assert complaint in run.err
