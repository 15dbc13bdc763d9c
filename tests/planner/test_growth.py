"""Plans grow with the query, and no faster."""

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
