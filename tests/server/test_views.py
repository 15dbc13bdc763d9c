"""What the page is told of a rewrite."""

import json

import pytest

import shardjoin
from tests.server.support import TABLES


def rewrite(server, sql, mode):
    return json.loads(server.text(sql, path="/play/rewrite", distributed_product_mode=mode))


@pytest.mark.parametrize("mode", ["auto", "local", "global", "allow"])
@pytest.mark.parametrize(
    "sql",
    [
        "SELECT '😀', all_t.name FROM all_t a\nJOIN`all_t`ON a.id = all_t.id",
        "SELECT 1 FROM all_t a LOCAL RIGHT JOIN all_t b ON a.name = b.name WHERE a.id IN (SELECT id FROM all_t)",
        "WITH c AS (SELECT * FROM all_t) SELECT 1 FROM all_t a JOIN c ON a.id = c.id JOIN c d ON a.name = d.name",
        "SELECT 1 FROM all_t WHERE id IN(SELECT id FROM all_t WHERE name GLOBAL IN (SELECT name FROM all_t))",
    ],
)
def test_the_pieces_make_the_query_and_its_preview(server, sql, mode):
    shown, preview = rewrite(server, sql, mode), shardjoin.rewrite(sql, TABLES, mode)
    before, after = (
        "".join(p.get(side, "") for p in shown["pieces"]) for side in ("before", "after")
    )
    assert (before, after) == (sql, preview.sql)
    assert [p["decision"] for p in shown["pieces"] if "decision" in p] == list(
        range(len(preview.decisions))
    )


def test_the_rewrite_knows_of_rows_that_went_past_the_sharding_key(server):
    sql = "SELECT 1 FROM all_t a JOIN all_t b ON a.id = b.id"
    assert rewrite(server, sql, "auto")["decisions"][0]["action"] == "local"
    server.text("INSERT INTO t VALUES (1, 'a')")
    assert rewrite(server, sql, "auto")["decisions"][0]["action"] == "global"
