"""Limits on what a statement reads, gives and folds, and on how long it is planned."""

import tracemalloc

import pytest

import shardjoin
from shardjoin.coordinator import runner
from shardjoin.coordinator.planner import join_order

BREAK = {"read_overflow_mode": "break", "result_overflow_mode": "break"}


@pytest.mark.parametrize(
    ("sql", "limit"),
    [
        ("SELECT sum(amount) FROM orders", 100),
        ("SELECT sum(amount) FROM orders", 39_999),  # which no one shard passes
        ("SELECT (SELECT sum(amount) FROM orders)", 39_999),
        ("SELECT count() FROM system.numbers", 10),
        ("INSERT INTO payments SELECT * FROM orders", 39_999),
    ],
)
def test_max_rows_to_read_counts_all_shards(shop, sql, limit):
    with pytest.raises(shardjoin.Error, match=r"\(TOO_MANY_ROWS\)"):
        shop.query(sql, {"max_rows_to_read": limit})
    assert shop.query("SELECT count() FROM payments").rows() == [(40_000,)]


@pytest.mark.parametrize(
    ("sql", "limit", "rows"),
    [
        ("SELECT id FROM orders", 40_000, 40_000),
        ("SELECT id FROM orders LIMIT 2", 20, 2),
        ("SELECT * FROM numbers(100) LIMIT 2", 10, 2),
        ("SELECT id FROM orders WHERE customer = 7919", 11_000, 2),
    ],
)
def test_rows_that_are_not_read_do_not_count(shop, sql, limit, rows):
    assert len(shop.query(sql, {"max_rows_to_read": limit}).rows()) == rows


def test_break_reads_and_gives_whole_blocks(shop):
    for limit in ("max_rows_to_read", "max_result_rows"):
        result = shop.query("SELECT * FROM system.numbers", {limit: 3, "max_block_size": 2} | BREAK)
        assert result.rows() == [(0,), (1,), (2,), (3,)]


def test_break_cuts_no_merge_short():
    with shardjoin.connect(shards=1, runtime="inline") as db:
        db.query("CREATE TABLE t (n UInt8) ENGINE = MergeTree ORDER BY n")
        limited = db.session(settings={"max_rows_to_read": 1} | BREAK)
        limited.script(
            "INSERT INTO t VALUES (1), (2); INSERT INTO t VALUES (3); OPTIMIZE TABLE t FINAL"
        )
        assert db.query("SELECT count() FROM t").rows() == [(3,)]


def test_max_result_rows_counts_only_the_result(shop):
    limit = {"max_result_rows": 40}
    sql = "SELECT product, count() FROM (SELECT * FROM orders) GROUP BY product WITH TOTALS"
    assert len(shop.query(sql, limit).rows()) == 40
    with pytest.raises(shardjoin.Error, match="TOO_MANY_ROWS_OR_BYTES"):
        shop.query("SELECT * FROM system.numbers", limit)


def test_folding_keeps_to_max_memory_usage(shop):
    doubled = ", ".join(f"concat(s{n}, s{n}) AS s{n + 1}" for n in range(10))
    sql = f"WITH repeat('x', 1000000) AS s0, {doubled} SELECT length(s10)"
    tracemalloc.start()
    try:
        with pytest.raises(shardjoin.Error, match="MEMORY_LIMIT_EXCEEDED"):
            shop.query(sql, {"max_memory_usage": 10_000_000})
        assert tracemalloc.get_traced_memory()[1] < 50_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("double", ["arrayConcat({0}, {0})", "[{0}, {0}]"])
def test_a_doubled_array_is_refused_before_it_outgrows_the_limit(shop, double):
    doubled = ", ".join(f"{double.format(f'a{n}')} AS a{n + 1}" for n in range(9))
    sql = f"WITH range(100000) AS a0, {doubled} SELECT length(a9)"
    with pytest.raises(shardjoin.Error, match=r"would take \d{7} bytes, and the limit is 2500000"):
        shop.query(sql, {"max_memory_usage": 10_000_000})


@pytest.mark.parametrize("statement", ["EXPLAIN {}", "EXPLAIN PIPELINE {}", "DESCRIBE ({})"])
def test_a_preview_gives_up_on_an_endless_constant(shop, monkeypatch, statement):
    monkeypatch.setattr(runner, "PREVIEW_SECONDS", 0.01)
    sql = "SELECT 1 LIMIT (SELECT max(number) FROM system.numbers)"
    with pytest.raises(shardjoin.Error, match=r"stands for a constant.*TIMEOUT_EXCEEDED"):
        shop.query(statement.format(sql))


def test_planning_stops_when_the_statement_is_killed(shop, monkeypatch):
    planned, plan_join = [], join_order.exact_join

    def killing(*arguments):
        planned.append(shop.session().query("KILL QUERY WHERE query_id = 'long' ASYNC"))
        return plan_join(*arguments)

    monkeypatch.setattr(join_order, "exact_join", killing)
    joins = " ".join(f"JOIN views v{n} USING id" for n in range(5))
    with pytest.raises(shardjoin.Error, match="QUERY_WAS_CANCELLED"):
        shop.query(f"EXPLAIN SELECT count() FROM views {joins}", query_id="long")
    assert len(planned) == 1


@pytest.mark.parametrize("piece", [7, 16, 33])
def test_text_that_is_read_in_pieces_gives_the_same_tokens(shop, monkeypatch, piece):
    sql = """SELECT 'a, b c', /* d, e /* f, g */ h */ $x$ i, j k$x$, 1.5e3 AS `l, m`, -- n, o
        (1, 2).1, 0x1F <=> 31 AS t, 'it''s, \\' so' AS "p q" FROM system.one"""
    whole = shop.query(sql).format("TSVWithNames")
    monkeypatch.setattr("shardjoin.rewriter.sql.dialect._PIECE", piece)
    assert shop.query(sql).format("TSVWithNames") == whole
