"""A long list after IN takes a path of its own, from the tokenizer to the kernel."""

import pytest

from shardjoin.rewriter.sql import parse, to_sql
from shardjoin.rewriter.sql.nodes import LiteralList

NUMBERS = ", ".join(str(7 * n - 700) for n in range(1200))
LARGE = ",".join(str(2**64 - 1 - n) for n in range(1200))
STRINGS = ", ".join(f"'{n},) --é'" for n in range(0, 2400, 2))
DAYS = ", ".join(f"'{1970 + n // 12}-{n % 12 + 1:02}-01'" for n in range(1200))


@pytest.mark.parametrize(
    ("tested", "items"),
    [
        ("number", NUMBERS),
        ("toInt8(number)", NUMBERS),
        ("number / 2", NUMBERS),
        ("toDecimal64(number, 2)", NUMBERS),
        ("nullIf(number, 7)", NUMBERS),
        ("toUInt64(-1 - number * 7)", LARGE),
        ("number", f"{NUMBERS}, {2**64 - 1}"),
        ("toLowCardinality(concat(toString(number), ',) --é'))", STRINGS),
        ("toDate(number)", DAYS),
    ],
    ids=lambda text: text[:20],
)
def test_answers_are_those_of_clickhouse(db, clickhouse, tested, items):
    for null_in in (0, 1):
        sql = (
            f"SELECT countIf(x IN ({items})), countIf(x NOT IN ({items})) "
            f"FROM (SELECT {tested} AS x FROM numbers(500)) SETTINGS transform_null_in = {null_in}"
        )
        assert db.query(sql).rows() == [tuple(map(int, clickhouse.tsv(sql).split()))]


def test_the_list_is_one_node_and_prints_as_typed():
    sql = f"SELECT 1 WHERE x GLOBAL NOT IN ({NUMBERS}) AND y IN ({STRINGS})"
    ast = parse(sql).ast
    assert (len(list(ast.find_all(LiteralList))), to_sql(ast)) == (2, sql)


def test_a_list_in_a_string_or_a_comment_stays_there(db):
    assert db.query(f"SELECT 'IN ({NUMBERS})'").rows() == [(f"IN ({NUMBERS})",)]
    assert db.query(f"SELECT 1 IN (1) -- IN ({NUMBERS})\n, 2").rows() == [(1, 2)]
