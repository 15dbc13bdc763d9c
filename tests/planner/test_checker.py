"""A planner that takes an inexact way is stopped by the checker."""

import pytest

import shardjoin
from shardjoin.coordinator.planner import join_strategies, merges
from shardjoin.plan.placement import Verdict


@pytest.mark.parametrize(
    ("module", "rule", "sql"),
    [
        (
            join_strategies,
            "colocated",
            "SELECT count() FROM orders a JOIN views b ON a.customer = b.customer",
        ),
        (
            join_strategies,
            "may_copy_right",
            "SELECT count() FROM orders a RIGHT JOIN products b ON a.product = b.id",
        ),
        (merges, "runs_in_place", "SELECT product, count() FROM orders GROUP BY product"),
        (
            merges,
            "runs_in_place",
            "SELECT rank() OVER (PARTITION BY product ORDER BY id) FROM orders",
        ),
    ],
)
def test_an_unsound_plan_is_refused(shop, monkeypatch, module, rule, sql):
    monkeypatch.setattr(module, rule, lambda *_: Verdict(True, "a mistake"))
    with pytest.raises(shardjoin.Error, match="The plan is unsound"):
        shop.query(sql)
