"""Each rule has a file in rules/ with queries, whether it fires on each, and the final plan.

After a change that is meant, `UPDATE_PLANS=1 pytest` rewrites the plans.
"""

import os
import sys
from pathlib import Path

import pytest

from shardjoin.plan import rules

FOLDER = Path(__file__).with_name("rules")
each_rule = pytest.mark.parametrize("rule", rules.RULES, ids=lambda rule: rule.__name__)


@pytest.fixture(autouse=True)
def _small_tables_count_as_large(monkeypatch):
    monkeypatch.setattr(sys.modules[rules.aggregate_below_join.__module__], "FEWEST_ROWS", 10_000)


def cases(rule):
    text = (FOLDER / f"{rule.__name__}.txt").read_text("utf-8")
    return [case.partition("\n----")[0].split("\n") for case in text.split("\n\n")]


@each_rule
def test_it_fires_where_it_should_and_nowhere_else(shop, rule):
    recorded, verdicts = [], set()
    for title, sql in cases(rule):
        *plan, fired = (line for (line,) in shop.query(f"EXPLAIN rules = 1 {sql}").rows())
        fires = rule.__name__ in fired.removeprefix("Rules: ").split(", ")
        assert title.startswith("# fires: " if fires else "# does not fire: "), sql
        verdicts.add(fires)
        recorded.append("\n".join((title, sql, "----", *plan, "")))
    assert verdicts == {True, False}
    golden, text = FOLDER / f"{rule.__name__}.txt", "\n".join(recorded)
    if os.environ.get("UPDATE_PLANS"):
        golden.write_text(text, "utf-8")
    assert text == golden.read_text("utf-8")


@each_rule
def test_the_rows_are_the_same_without_it(shop, monkeypatch, rule):
    def answers():
        results = (shop.query(sql) for _, sql in cases(rule))
        return [(sorted(result.rows()), result.totals) for result in results]

    expected = answers()
    monkeypatch.setattr(rules, "RULES", tuple(other for other in rules.RULES if other is not rule))
    assert answers() == expected
