"""Loads the tables into each engine, and times the queries of queries.sql there."""

from __future__ import annotations

import math
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.harness import CORES, best_of
from benchmarks.tpch.layouts import KEYS, Layout

OURS = "shardjoin"
_NEEDS = {"q13": "join_use_nulls"}  # without which ClickHouse counts a missing order

Rows: TypeAlias = list[tuple[Any, ...]]
Engine: TypeAlias = Callable[[str], pa.Table]


@dataclass(frozen=True)
class Setup:
    folder: Path  # of tpchgen-cli's Parquet files
    scale: float
    layout: Layout
    shards: int

    def file(self, table: str) -> Path:
        return self.folder / f"{table}.parquet"


@dataclass(frozen=True)
class Timed:
    seconds: float
    rows: Rows


@contextmanager
def generated(scale: float) -> Iterator[Path]:
    """A folder of the tables."""
    with tempfile.TemporaryDirectory() as folder:
        generator = Path(sys.executable).with_name("tpchgen-cli")
        subprocess.run([generator, "parquet", "-s", str(scale), "-o", folder], check=True)
        yield Path(folder)


def queries(scale: float, clickhouse: bool) -> dict[str, str]:
    text = Path(__file__).with_name("queries.sql").read_text().replace("{scale}", f"{scale:g}")
    found = {}
    for block in text.split("\n\n")[1:]:
        title, _, sql = block.partition("\n")
        name = title.split()[1]
        setting = _NEEDS.get(name) if clickhouse else None
        found[name] = f"{sql} SETTINGS {setting} = 1" if setting else sql
    return found


def measure(engine: str, setup: Setup, runs: int) -> dict[str, Timed]:
    """To be called in a process of its own."""
    timed = {}
    with ENGINES[engine](setup) as answer:
        for name, sql in queries(setup.scale, clickhouse=engine != "duckdb").items():
            first = rows_of(answer(sql))
            check = partial(_require_again, f"{name} in {engine}", first)
            timed[name] = Timed(best_of(runs, partial(answer, sql), check), first)
    return timed


def rows_of(table: pa.Table) -> Rows:
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


def require_same(what: str, expected: Rows, found: Rows) -> None:
    if len(expected) != len(found):
        raise SystemExit(f"{what}: {len(found)} rows, not {len(expected)}")
    for one, other in zip(expected, found, strict=True):
        if len(one) != len(other) or not all(map(_same, one, other)):
            raise SystemExit(f"{what}: the answers differ\n{one}\n{other}")


def _require_again(what: str, first: Rows, found: pa.Table) -> None:
    require_same(what, first, rows_of(found))


def _same(one: object, other: object) -> bool:
    """Exact, but for floats. DuckDB divides Decimals as floats, where ClickHouse truncates."""
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=1e-9)
    if isinstance(one, float) and isinstance(other, Decimal):
        return 0 <= Decimal(one) - other < Decimal(1).scaleb(int(other.as_tuple().exponent))
    return one == other


def load(db: Any, setup: Setup) -> None:
    for table in KEYS:
        db.query(setup.layout.create(f"{table}_local", setup.file(table)))
        db.query(setup.layout.distribute(table))
        db.insert(table, pq.ParquetFile(setup.file(table)).read())
        db.query(f"OPTIMIZE TABLE {table}_local FINAL")


@contextmanager
def _shardjoin(setup: Setup) -> Iterator[Engine]:
    import shardjoin

    with shardjoin.connect(shards=setup.shards) as db:
        load(db, setup)
        yield lambda sql: db.query(sql).to_arrow()


@contextmanager
def _duckdb(setup: Setup) -> Iterator[Engine]:
    import duckdb

    with duckdb.connect(config={"threads": CORES}) as db:
        db.execute("SET enable_progress_bar = false")
        for table, order in setup.layout.sort_keys.items():
            db.execute(f"CREATE TABLE {table} AS FROM '{setup.file(table)}' ORDER BY {order}")
        yield lambda sql: db.sql(sql).to_arrow_table()


@contextmanager
def _chdb(setup: Setup) -> Iterator[Engine]:
    from chdb.session import Session

    with tempfile.TemporaryDirectory() as path, Session(path) as db:  # type: ignore[no-untyped-call]
        for table in KEYS:
            db.query(setup.layout.create(table, setup.file(table)))
            db.query(f"INSERT INTO {table} SELECT * FROM file('{setup.file(table)}')")
            db.query(f"OPTIMIZE TABLE {table} FINAL")
        db.query("SET use_query_condition_cache = 0")  # we keep nothing between queries either
        db.query(f"SET max_threads = {CORES}")
        yield lambda sql: db.query(sql, "ArrowTable")


ENGINES: dict[str, Callable[[Setup], AbstractContextManager[Engine]]] = {
    OURS: _shardjoin,
    "duckdb": _duckdb,
    "chdb": _chdb,
}
