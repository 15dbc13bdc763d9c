"""Golden plans. After a change that is meant, `UPDATE_PLANS=1 pytest` rewrites plans.txt."""

import json
import os
from pathlib import Path

import pytest

import shardjoin
from shardjoin.coordinator.planner import reduction

GOLDEN = Path(__file__).with_name("plans.txt")
CASES = [
    case.partition("\n----")[0].split("\n") for case in GOLDEN.read_text("utf-8").split("\n\n")
]
MOVED = "SELECT sum(c.amount) FROM clicks c JOIN orders o ON c.customer = o.customer"


def explained(db, sql):
    result = db.query(sql)
    assert list(result.columns) == ["explain"]
    return "\n".join(line for (line,) in result.rows())


def test_plans_are_as_recorded(shop, monkeypatch):
    monkeypatch.setattr(reduction, "EXCHANGE_BYTES", 100_000)  # these tables are small
    text = "\n".join(f"{title}\n{sql}\n----\n{explained(shop, sql)}\n" for title, sql in CASES)
    if os.environ.get("UPDATE_PLANS"):
        GOLDEN.write_text(text, "utf-8")
    assert text == GOLDEN.read_text("utf-8")


def steps(step):
    yield step
    for child in step.get("Plans", ()):
        yield from steps(child)


def test_analyze_counts_each_step_on_each_shard(shop):
    (tree,) = json.loads(explained(shop, f"EXPLAIN ANALYZE json = 1 {MOVED}"))
    by_name = {step["Node Type"]: step["Shards"] for step in steps(tree["Plan"])}
    assert [shard["Shard"] for shard in by_name["Join"]] == ["node1", "node2", "node3", "node4"]
    assert sum(shard["Rows"] for shard in by_name["Join"]) == 40_022
    moved = sum(shard["Bytes Moved"] for step in steps(tree["Plan"]) for shard in step["Shards"])
    assert moved == shop.query(MOVED).stats.bytes_moved > 0


def test_analyze_shows_spilling(shop):
    sql = f"EXPLAIN ANALYZE json = 1 {MOVED} SETTINGS max_bytes_in_join = 20000"
    (tree,) = json.loads(explained(shop, sql))
    assert any(shard["Bytes Spilled"] for step in steps(tree["Plan"]) for shard in step["Shards"])


def test_plain_explain_reads_no_rows(shop):
    assert shop.query(f"EXPLAIN header = 1 {MOVED}").stats.rows_read == 0


@pytest.mark.parametrize(
    ("sql", "name"),
    [
        ("EXPLAIN jsn = 1 SELECT 1", "UNKNOWN_SETTING"),
        ("EXPLAIN ESTIMATE SELECT 1", "NOT_IMPLEMENTED"),
    ],
)
def test_what_explain_lacks_is_refused(shop, sql, name):
    with pytest.raises(shardjoin.Error, match=name):
        shop.query(sql)
