"""Estimates that decide which side is copied and built on are near the truth."""

import pytest

import shardjoin
from shardjoin.coordinator.planner import environment
from shardjoin.plan.estimates import Estimates

SCHEMA = """
    CREATE TABLE sales ENGINE = MergeTree ORDER BY id AS
        SELECT number AS id, 5000 + number % 500 AS day, number % 997 AS item FROM numbers(50000);
    CREATE TABLE days ENGINE = MergeTree ORDER BY day AS
        SELECT number AS day, intDiv(number, 100) AS season FROM numbers(20000);
    CREATE TABLE items ENGINE = MergeTree ORDER BY item AS
        SELECT number AS item, number % 200 AS brand, number % 101 AS size FROM numbers(997)
"""
TWICE = "(SELECT item FROM sales UNION ALL SELECT item FROM sales) AS s"


def rows_of(root):
    return Estimates(of_scan=None).of(root).rows


@pytest.fixture(scope="module")
def db():
    with shardjoin.connect(shards=1, runtime="inline") as db:
        db.script(SCHEMA)
        yield db


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT id FROM sales JOIN days USING day",
        "SELECT id FROM sales JOIN days USING day WHERE season = 51",
        "SELECT id FROM sales JOIN items USING item WHERE brand < 20",
        f"SELECT brand FROM {TWICE} JOIN items USING item",
        "SELECT brand, size FROM sales JOIN items USING item GROUP BY brand, size",
    ],
)
def test_rows_are_estimated_within_a_factor_of_two(db, monkeypatch, sql):
    estimated = []
    monkeypatch.setattr(environment, "check", lambda root, **_: estimated.append(rows_of(root)))
    rows = len(db.query(sql).rows())
    assert rows / 2 < estimated[-1] < rows * 2
