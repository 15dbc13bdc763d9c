"""Loads the tables into each engine, and times the queries of queries.sql there."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.harness import best_of

# Each table is sharded by the first column of its sort key.
SORT_KEYS = {
    "lineitem": "l_orderkey, l_linenumber",
    "orders": "o_orderkey",
    "customer": "c_custkey",
    "part": "p_partkey",
    "partsupp": "ps_partkey, ps_suppkey",
    "supplier": "s_suppkey",
    "nation": "n_nationkey",
    "region": "r_regionkey",
}
TYPES = {
    pa.int64(): "Int64",
    pa.int32(): "Int32",
    pa.decimal128(15, 2): "Decimal(15, 2)",
    pa.date32(): "Date",
    pa.string_view(): "String",
}

Measured = dict[str, tuple[float, bytes]]  # each query's seconds, and its answer as TSV


def queries() -> dict[str, str]:
    blocks = Path(__file__).with_name("queries.sql").read_text().split("\n\n")[1:]
    named = (block.partition("\n") for block in blocks)
    return {title.removeprefix("-- "): sql for title, _, sql in named}


def create(table: str, file: Path, suffix: str = "") -> str:
    columns = ", ".join(f"{field.name} {TYPES[field.type]}" for field in pq.read_schema(file))
    engine = f"MergeTree ORDER BY ({SORT_KEYS[table]})"
    return f"CREATE TABLE {table}{suffix} ({columns}) ENGINE = {engine}"


def measure(answer: Callable[[str], bytes], runs: int) -> Measured:
    measured = {}
    for name, sql in queries().items():
        first = answer(sql)
        measured[name] = (
            best_of(runs, partial(answer, sql), partial(require_same, name, first)),
            first,
        )
    return measured


def require_same(name: str, expected: bytes, found: bytes) -> None:
    if found != expected:
        raise SystemExit(f"{name}: the answers differ\n{expected.decode()}\n{found.decode()}")


def ours(folder: Path, shards: int, runs: int) -> Measured:
    import shardjoin

    with shardjoin.connect(shards=shards) as db:
        for table, key in SORT_KEYS.items():
            file = folder / f"{table}.parquet"
            engine = f"Distributed(tpch, default, {table}_local, {key.partition(',')[0]})"
            db.query(create(table, file, "_local"))
            db.query(f"CREATE TABLE {table} AS {table}_local ENGINE = {engine}")
            db.insert(table, pq.read_table(file))
        return measure(lambda sql: db.query(sql).format("TSV"), runs)


def clickhouse(folder: Path, runs: int) -> Measured:
    from chdb.session import Session

    with tempfile.TemporaryDirectory() as path, Session(path) as session:
        for table in SORT_KEYS:
            file = folder / f"{table}.parquet"
            session.query(create(table, file))
            session.query(f"INSERT INTO {table} SELECT * FROM file('{file}')")
            session.query(f"OPTIMIZE TABLE {table} FINAL")
        session.query("SET use_query_condition_cache = 0")  # we keep nothing between queries either
        return measure(lambda sql: session.query(sql, "TSV").bytes(), runs)
