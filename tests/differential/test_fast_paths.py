"""Each method that the data can choose gives ClickHouse's answer, on tables large enough for it."""

import pytest

import shardjoin
from shardjoin.shard.functions import size_limit
from tests.support.clickhouse import empty_clickhouse

SHARDS = 2
ROWS = 700_000  # more than one stored batch on each shard
COLUMNS = """
    id Int64, far Int64, third Int64, small UInt8, maybe Nullable(Int64), word String, long String,
    price Decimal(15, 2)
"""
VALUES = """
    number, intHash64(number) % 4000000000000000000, intDiv(number, 3) * 6 - 999, number % 251,
    if(number % 5 = 0, NULL, number % 1009), repeat('ab', number % 11), repeat(toString(number % 5003), 7),
    toDecimal64(number % 9973, 2) - 5000
"""
TOTALS = "SELECT count(), sum(a.small), sum(b.price), sum(cityHash64(a.long, b.word))"


@pytest.fixture(scope="module")
def engines():
    clickhouse = empty_clickhouse()
    with shardjoin.connect(shards=SHARDS, runtime="inline") as db:
        for name, every in (("big", 1), ("some", 3), ("few", 97)):
            rows = f"SELECT {VALUES} FROM numbers({ROWS}) WHERE intHash32(number) % {every} = 0"
            clickhouse.tsv(f"CREATE TABLE {name} ({COLUMNS}) ENGINE = Memory AS {rows}")
            db.script(f"""
                CREATE TABLE {name}_local ({COLUMNS}) ENGINE = MergeTree ORDER BY id;
                CREATE TABLE {name} AS {name}_local ENGINE = Distributed(test, default, {name}_local, id);
                INSERT INTO {name} {rows}
            """)
        yield db, clickhouse


def grouped(keys):
    groups = (
        f"SELECT count() AS n, sumIf(price, small < 99) AS s, min(id) AS m FROM big GROUP BY {keys}"
    )
    return f"SELECT count(), sum(cityHash64(n, toString(s), m)) FROM ({groups})"


@pytest.mark.parametrize(
    ("sql", "method"),
    [
        (f"{TOTALS} FROM big a JOIN some b ON a.id = b.id", "streaming merge"),
        (f"{TOTALS} FROM big a LEFT JOIN some b ON a.id - 1000 = b.third", "direct table"),
        (f"{TOTALS} FROM big a JOIN some b ON a.far = b.far", "hash table"),
        (f"{TOTALS} FROM big a JOIN few b ON a.far = b.far", "hash table with Bloom filter"),
        (
            f"{TOTALS} FROM big a JOIN few b ON a.third + 999 = intDiv(b.third, 6) * 2",
            "ranked bitmap with Bloom filter",
        ),
        (
            f"{TOTALS} FROM big a FULL JOIN few b ON a.maybe * 9 = b.third * b.maybe % 99999",
            "ranked bitmap",
        ),
        (
            f"{TOTALS} FROM big a JOIN few b ON a.third = b.third AND a.maybe = b.maybe",
            "hash table with Bloom filter, keys packed",
        ),
        (
            f"{TOTALS} FROM big a FULL JOIN few b ON a.third = b.third AND a.maybe = b.maybe",
            "hash table with Bloom filter, keys packed",
        ),
        (
            f"{TOTALS} FROM big a JOIN some b ON a.far = b.far AND a.third = b.third",
            "hash table",
        ),
        (
            f"{TOTALS} FROM big a JOIN some b ON a.far = b.far SETTINGS join_algorithm = 'full_sorting_merge'",
            "sort-merge",
        ),
        (
            f"{TOTALS} FROM few a LEFT JOIN few b ON a.maybe >= b.small * 4 AND a.maybe < b.small * 4 + b.id % 3",
            "direct table, sorted for inequalities",
        ),
        (
            f"{TOTALS} FROM some a JOIN few b ON a.small = b.small AND b.far BETWEEN a.far - 99999999999999999 AND a.far",
            "direct table, sorted for inequalities",
        ),
        (grouped("id"), "runs of sorted keys"),
        (grouped("third, maybe"), "hash table of packed keys"),
        (grouped("small, maybe"), "direct table"),
        (grouped("small"), "direct table"),
        (grouped("far"), "hash table of packed keys"),
        (grouped("word, third"), "hash table of words"),
        (grouped("long, maybe"), "hash table"),
        (
            "SELECT sum(cityHash64(word, long)), sum(price * (1 - price)) FROM big WHERE small % 7 < 2 AND id > 200000",
            None,
        ),
    ],
)
def test_method_agrees_with_clickhouse(engines, sql, method):
    db, clickhouse = engines
    assert db.query(sql).format("TSV").decode() == clickhouse.tsv(sql)
    if method:
        lines = [line for (line,) in db.query(f"EXPLAIN ANALYZE {sql}").rows()]
        assert method in {line.partition(", by ")[2] for line in lines}


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT word, long, count(), min(id) FROM big WHERE small > 9 GROUP BY ALL ORDER BY 4 LIMIT 9",
        "SELECT word, count(), sum(maybe) FROM big WHERE long LIKE '%12%' GROUP BY word ORDER BY word",
        "SELECT countIf(word IN ('', 'abab')), sum(length(long)), countIf(word > 'aba') FROM big",
        "SELECT count(), sum(id) FROM big WHERE long < '1' AND toUInt64(long) = 0",
        f"{TOTALS} FROM big a JOIN few b ON a.id * 3 = b.third WHERE a.small < 99 AND b.word != ''",
        f"{TOTALS} FROM big a JOIN some b ON a.id = b.id WHERE a.maybe > 5 AND b.small % 2",
        f"{TOTALS} FROM big a JOIN few b ON a.id = b.id WHERE a.small > 3",
        f"{TOTALS} FROM big a JOIN few b ON toUInt64(a.far) * 5 = toUInt64(b.far) * 5",
        "SELECT a.word, b.word, count() FROM big a JOIN big b ON a.id = b.third "
        "WHERE a.small < 9 GROUP BY ALL ORDER BY ALL",
        f"{TOTALS} FROM big a FULL JOIN few b ON a.far = b.far AND a.word <= b.word",
        *(
            f"SELECT countIf(price {sign} -4999.93), countIf(price {sign} -4950.005), countIf(price {sign} 1e30) FROM big"
            for sign in ("=", "!=", "<", "<=", ">", ">=")
        ),
    ],
)
def test_deferred_and_coded_columns_agree_with_clickhouse(engines, sql):
    db, clickhouse = engines
    assert db.query(sql).format("TSV").decode() == clickhouse.tsv(sql)


def test_a_range_of_the_sort_key_reads_only_its_granules(engines):
    db, _ = engines
    result = db.query("SELECT count() FROM big WHERE id BETWEEN 140000 AND 270000")
    assert (result.rows(), result.stats.rows_read) == ([(130_001,)], SHARDS * 2 * 65_536)


def test_results_come_in_blocks_and_a_limit_reads_one(engines):
    db, _ = engines
    assert max(batch.num_rows for batch in db.stream("SELECT id FROM big")) == 65_536
    assert db.query("SELECT id FROM big LIMIT 5").stats.rows_read <= SHARDS * 65_536


@pytest.mark.parametrize(
    "value", ["range(200 + small % 2)", f"'{'x' * 6000}'"], ids=["call", "constant"]
)
def test_a_wide_read_passes_no_limit_that_a_block_is_within(engines, value):
    db, _ = engines
    assert db.query(f"SELECT countIf(length(materialize({value})) > 9) FROM big").rows() == [
        (ROWS,)
    ]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT sum(length(repeat(long, 500))) FROM few",
        "SELECT count() FROM few WHERE has(range(id % 3000), 2900)",
        "SELECT count() FROM few a JOIN few b ON a.id = b.id AND length(repeat(a.word, 2000)) > b.id",
    ],
)
def test_large_values_are_made_a_few_rows_at_a_time(engines, monkeypatch, sql):
    db, clickhouse = engines
    sizes, fits = [], size_limit.fits
    monkeypatch.setattr(
        size_limit, "fits", lambda nbytes: fits(nbytes) and not sizes.append(nbytes)
    )
    result = db.query(sql, {"max_memory_usage": 16 << 20})
    assert result.format("TSV").decode() == clickhouse.tsv(sql)
    assert 1 << 18 < max(sizes) <= 2 << 20


def test_one_value_past_the_memory_limit_is_refused(engines):
    with pytest.raises(shardjoin.Error, match="MEMORY_LIMIT_EXCEEDED"):
        engines[0].query("SELECT repeat(long, 900000) FROM few", {"max_memory_usage": 16 << 20})


def test_a_limit_gets_rare_rows_without_waiting_for_more(engines):
    rare = "SELECT number FROM system.numbers WHERE number IN (5, 900000) LIMIT 2"
    assert engines[0].query(f"SELECT sum(number) FROM ({rare})").rows() == [(900005,)]
