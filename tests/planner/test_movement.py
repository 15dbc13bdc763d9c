"""`auto` moves only what it must."""

import pytest

from shardjoin.coordinator.planner import merges, reduction

TWO_COLUMNS = 40_000 * 16  # what each of these joins reads of a large table


def joined(db, left, right, on, kind="INNER"):
    return db.query(
        f"SELECT sum(a.amount), sum(b.amount) FROM {left} a {kind} JOIN {right} b ON {on}"
    )


@pytest.mark.parametrize("kind", ["INNER", "LEFT", "RIGHT", "FULL", "LEFT ANY", "RIGHT ANTI"])
@pytest.mark.parametrize(
    ("left", "right", "tables_moved"),
    [
        ("orders", "payments", 0),
        ("orders", "clicks", 1),
        ("clicks", "orders", 1),
        ("clicks", "views", 2),
    ],
)
def test_equal_tables(shop, left, right, tables_moved, kind):
    moved = joined(shop, left, right, "a.customer = b.customer", kind).stats.bytes_moved
    assert tables_moved * TWO_COLUMNS * 0.7 <= moved <= tables_moved * TWO_COLUMNS


@pytest.mark.parametrize(
    "tables",
    ["orders o JOIN products p", "products p JOIN orders o", "products p RIGHT JOIN orders o"],
)
def test_a_small_side_is_copied(shop, tables):
    result = shop.query(
        f"SELECT count(), sum(o.amount), max(p.price) FROM {tables} ON o.product = p.id"
    )
    assert result.rows() == [(40_000, 1_980_000, 139)]
    assert result.stats.bytes_moved < TWO_COLUMNS * 0.02


def test_filters_run_before_an_exchange(shop):
    on = "a.customer = b.customer WHERE a.amount = 1 AND b.amount = 1"
    assert joined(shop, "clicks", "views", on).stats.bytes_moved < TWO_COLUMNS * 0.04


@pytest.mark.parametrize(
    ("condition", "shards"),
    [
        ("a.customer = 5", 1),
        ("5 = b.customer AND a.amount > 0", 1),
        ("a.customer IN (1, 5, 2)", 2),
        ("a.customer = 1 OR a.customer = 2", 2),
        ("a.customer = 1 OR a.amount = 2", 4),
        ("a.customer != 1", 4),
    ],
)
def test_a_filter_on_the_key_skips_shards(shop, condition, shards):
    result = joined(shop, "orders", "payments", f"a.customer = b.customer WHERE {condition}")
    assert result.stats.shards_used == shards


def test_insert_select_moves_rows_only_to_another_key(shop):
    for name, key in (("by_customer", "customer"), ("by_id", "id")):
        shop.query(f"CREATE TABLE {name}_local AS orders_local")
        shop.query(
            f"CREATE TABLE {name} AS orders_local ENGINE = Distributed(shop, default, {name}_local, {key})"
        )
    assert shop.query("INSERT INTO by_customer SELECT * FROM orders").stats.bytes_moved == 0
    assert shop.query("INSERT INTO by_id SELECT * FROM orders").stats.bytes_moved > 0
    assert joined(shop, "by_customer", "orders", "a.customer = b.customer").stats.bytes_moved == 0
    assert joined(shop, "by_id", "views", "a.id = b.id").stats.bytes_moved == 0


def test_the_side_with_a_hot_key_is_not_built_on(shop):
    shop.script("""
        CREATE TABLE hot_local AS orders_local;
        CREATE TABLE hot AS hot_local ENGINE = Distributed(shop, default, hot_local, customer);
        INSERT INTO hot SELECT id, if(id % 2, customer, 0), product, amount FROM orders
    """)
    plan = shop.query("EXPLAIN SELECT count() FROM orders a JOIN hot b ON a.customer = b.customer")
    assert "orders_local" in plan.rows()[-1][0]


@pytest.mark.parametrize("having", ["", "HAVING n > 0"])
def test_groups_merge_where_the_next_join_wants_them(shop, monkeypatch, having):
    monkeypatch.setattr(merges, "MANY_GROUPS", 1000)
    groups = (
        f"SELECT customer AS who, product, count() AS n FROM clicks GROUP BY who, product {having}"
    )
    sql = f"SELECT sum(n), sum(amount) FROM orders a LEFT JOIN ({groups}) b ON a.customer = b.who"
    assert shop.query(f"EXPLAIN {sql}").format("TSV").count(b"Exchange (repartition") == 1
    assert shop.query(sql).rows() == [(40_022, 1_981_089)]


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        ("FROM orders a LEFT JOIN clicks b ON a.id = b.id WHERE a.id < 100", (100, 4950)),
        ("FROM clicks b RIGHT JOIN products a ON a.price = b.id", (40, 780)),
        ("FROM products a ANY JOIN clicks b ON a.price = b.id", (40, 780)),
    ],
)
def test_rows_that_match_nothing_stay_where_they_are(shop, monkeypatch, sql, rows):
    monkeypatch.setattr(reduction, "EXCHANGE_BYTES", 0)
    result = shop.query(f"SELECT count(), sum(b.amount) {sql}")
    assert result.rows() == [rows]
    assert result.stats.bytes_moved < TWO_COLUMNS * 0.02


@pytest.mark.parametrize(
    "sql",
    [
        "products a FULL JOIN clicks b ON a.price = b.id",
        "products a RIGHT ANTI JOIN clicks b ON a.price = b.id",
        "(SELECT rand() AS price FROM products) a LEFT JOIN clicks b ON a.price = b.id",
        "orders a LEFT JOIN clicks b ON a.id = b.id",
    ],
)
def test_keys_do_not_go_first_where_that_is_wrong_or_saves_nothing(shop, monkeypatch, sql):
    monkeypatch.setattr(reduction, "EXCHANGE_BYTES", 0)
    assert b"go first" not in shop.query(f"EXPLAIN SELECT sum(b.amount) FROM {sql}").format("TSV")


def test_a_filter_crosses_a_join_to_a_key_of_another_type(shop):
    right = "(SELECT toNullable(toInt32(customer)) AS customer, amount FROM views)"
    result = joined(shop, "clicks", right, "a.customer = b.customer WHERE a.customer < 40", "LEFT")
    assert 0 < result.stats.bytes_moved < TWO_COLUMNS * 0.01


def test_what_a_filter_rules_out_is_not_run(shop):
    branch = "SELECT '{0}' AS source, count() AS n FROM {0} GROUP BY amount"
    both = f"({branch.format('orders')} UNION ALL {branch.format('clicks')})"
    one = shop.query(f"SELECT sum(n) FROM {both} WHERE source = 'clicks'")
    assert (one.rows(), one.stats.rows_read) == ([(40_000,)], 40_000)
    none = shop.query(f"SELECT * FROM ({branch.format('orders')}) WHERE 1 = 0")
    assert (none.rows(), none.stats.rows_read) == ([], 0)


def test_keys_that_went_first_say_nothing_of_where_unmatched_rows_lie(shop, monkeypatch):
    monkeypatch.setattr(reduction.Reduction, "cost", 0)
    few = "(SELECT * FROM orders WHERE id < 70)"
    on = "a.id = b.id AND a.product = b.id"
    sql = f"SELECT a.product, count() FROM {few} a LEFT JOIN views b ON {on} GROUP BY a.product"
    assert b"go first" in shop.query(f"EXPLAIN {sql}").format("TSV")
    assert sorted(shop.query(sql).rows()) == [(product, 7) for product in range(10)]
