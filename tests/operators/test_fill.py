"""Generated WITH FILL queries give ClickHouse's rows, in its order."""

import os
import random

import pytest

import shardjoin
from tests.support.clickhouse import ClickHouseError

QUERIES = int(os.environ.get("FILL_QUERIES", "100"))


def key(name, chance, alone):
    sign = chance.choice([1, 1, -1])
    start, stop = sorted(chance.choices(range(9), k=2))[::sign]
    words = [name, "DESC" * (sign < 0), chance.choice(["", "", "NULLS FIRST"]), "WITH FILL"]
    has_start = chance.random() < 0.5
    words += [f"FROM {start}"] * has_start + [f"TO {stop}"] * (chance.random() < 0.6)
    words += [f"STEP {sign * chance.choice([1, 2, 3])}"] * (chance.random() < 0.5)
    if alone and not has_start and chance.random() < 0.4:
        words.append(f"STALENESS {sign * chance.randint(1, 4)}")
    return " ".join(words)


def query(chance, type_, odd_values):
    names = "abc"[: chance.choice([1, 2, 2, 3])]
    values = [*map(str, range(9)), *odd_values]
    rows = ", ".join(
        f"({chance.randrange(2)}, {', '.join(chance.choices(values, k=len(names)))}, 1)"
        for _ in range(chance.randint(1, 6))
    )
    columns = ", ".join(f"{name} {type_}" for name in names)
    keys = ["g"] * chance.randrange(2) + [key(name, chance, len(names) == 1) for name in names]
    return (
        f"SELECT {'g, ' * ('g' in keys)}{', '.join(names)}, given"
        f" FROM values('g UInt8, {columns}, given UInt8', {rows})"
        f" WHERE {int(chance.random() < 0.95)} ORDER BY {', '.join(keys)}"
    )


@pytest.mark.parametrize(
    ("type_", "odd_values"),
    [
        ("Int32", []),
        ("Nullable(Int32)", ["NULL", "NULL"]),
        ("Float64", ["2.5", "nan", "inf", "-inf"]),
    ],
)
def test_generated_queries(db, clickhouse, type_, odd_values):
    chance = random.Random(1)
    for _ in range(QUERIES):
        sql = query(chance, type_, odd_values)
        try:
            expected = clickhouse.tsv(sql)
        except ClickHouseError:
            with pytest.raises(shardjoin.Error):
                db.query(sql).rows()
        else:
            blocks = {"max_block_size": chance.choice([1, 1000])}
            assert db.query(sql, settings=blocks).format("TSV").decode() == expected, sql
