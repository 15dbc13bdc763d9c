"""Plans grow with the query, and no faster."""

import cProfile
import pstats

import pytest

import shardjoin

ALLOW = {"distributed_product_mode": "allow"}


def nested(template, innermost, depth):
    for _ in range(depth):
        innermost = template.format(innermost)
    return innermost


@pytest.mark.parametrize(
    ("template", "innermost", "settings"),
    [
        ("SELECT id + id AS id FROM ({}) WHERE id > 0", "SELECT id FROM products", {}),
        ("SELECT id FROM products WHERE id IN ({})", "SELECT id FROM products_local", ALLOW),
    ],
)
def test_twice_the_nesting_gives_about_twice_the_plan(shop, template, innermost, settings):
    def size(depth):
        return len(
            shop.query(f"EXPLAIN {nested(template, innermost, depth)}", settings).format("TSV")
        )

    assert size(16) < 4 * size(8)


def test_a_plan_that_each_shard_multiplies_at_every_level_is_refused(shop):
    template = (
        "SELECT id FROM products WHERE id GLOBAL IN (SELECT id FROM products_local) AND id IN ({})"
    )
    with pytest.raises(shardjoin.Error, match="TOO_BIG_AST"):
        shop.query(f"EXPLAIN {nested(template, 'SELECT 1', 20)}", ALLOW)


def chain(join, count):
    joins = (f"{join} products p{n} ON p{n - 1}.id = p{n}.id" for n in range(1, count + 1))
    return f"SELECT count() FROM products p0 {' '.join(joins)}"


@pytest.mark.parametrize("join", ["JOIN", "LEFT JOIN"])
def test_ten_times_the_joins_take_about_ten_times_the_calls(shop, join):
    def calls(count):
        profile = cProfile.Profile()
        profile.runcall(shop.query, f"EXPLAIN {chain(join, count)}")
        return pstats.Stats(profile).total_calls

    assert calls(200) < 15 * calls(20)


def test_999_joins_run(shop):
    assert shop.query(chain("JOIN", 999) + " WHERE p0.id = 7").rows() == [(1,)]
