"""How the tables are sharded and sorted, and what is asked of each layout."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

KEYS = {
    "lineitem": "l_orderkey, l_linenumber",
    "orders": "o_orderkey",
    "customer": "c_custkey",
    "part": "p_partkey",
    "partsupp": "ps_partkey, ps_suppkey",
    "supplier": "s_suppkey",
    "nation": "n_nationkey",
    "region": "r_regionkey",
}
_DATES = {"lineitem": "l_shipdate, l_orderkey", "orders": "o_orderdate, o_orderkey"}
_TYPES = {
    pa.int64(): "Int64",
    pa.int32(): "Int32",
    pa.decimal128(15, 2): "Decimal(15, 2)",
    pa.date32(): "Date",
    pa.string_view(): "String",
}


@dataclass(frozen=True)
class Target:
    """The least that a peer's time over ours may be."""

    peer: str
    of: str  # "geometric mean" or "lowest"
    ratio: float


@dataclass(frozen=True)
class Layout:
    sharding: str  # an expression, in which {} is the first column of the table's key
    sort_keys: Mapping[str, str]
    targets: tuple[Target, ...]

    def create(self, name: str, file: Path) -> str:
        fields = pq.read_schema(file)
        columns = ", ".join(f"{field.name} {_TYPES[field.type]}" for field in fields)
        engine = f"MergeTree ORDER BY ({self.sort_keys[file.stem]})"
        return f"CREATE TABLE {name} ({columns}) ENGINE = {engine}"

    def distribute(self, table: str) -> str:
        key = self.sharding.format(KEYS[table].partition(",")[0])
        engine = f"Distributed(tpch, default, {table}_local, {key})"
        return f"CREATE TABLE {table} AS {table}_local ENGINE = {engine}"


LAYOUTS = {
    "keys": Layout(
        "{}", KEYS, (Target("duckdb", "geometric mean", 1), Target("duckdb", "lowest", 0.5))
    ),
    "dates": Layout(
        "cityHash64({})",
        KEYS | _DATES,
        (Target("duckdb", "geometric mean", 0.6), Target("chdb", "geometric mean", 2)),
    ),
}
