"""Each engine with both tables loaded, in the order that the workload stores them."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from benchmarks.harness import CORES, best_of, watch_memory
from benchmarks.joins.workloads import QUERY, Answer, Data

if TYPE_CHECKING:
    from shardjoin import Cluster

OURS = "shardjoin"
SHARDS = 2


@dataclass(frozen=True)
class Loaded:
    query: Callable[[], Answer]
    shard_pids: tuple[int, ...] = ()


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak: int  # resident bytes, of the client and any shards together
    shard_peak: int


def measure(engine: str, data: Data, runs: int) -> Measurement:
    """To be called in a process of its own."""
    with ENGINES[engine](data) as loaded:
        pa.default_memory_pool().release_unused()
        with watch_memory([os.getpid(), *loaded.shard_pids]) as memory:
            seconds = best_of(runs, loaded.query, data.check)
    peaks = [process.peak for process in memory]
    return Measurement(seconds, sum(peaks), max(peaks[1:], default=0))


@contextmanager
def cluster_with(data: Data, shards: int = SHARDS) -> Iterator[Cluster]:
    import shardjoin

    workload = data.workload
    with shardjoin.connect(shards=shards) as db:
        for name in "ab":
            db.script(
                f"CREATE TABLE {name}_local (id {workload.id_type}, age Int32) "
                f"ENGINE = MergeTree ORDER BY {workload.order_by};"
                f"CREATE TABLE {name} AS {name}_local "
                f"ENGINE = Distributed(bench, default, {name}_local, {workload.sharding_key})"
            )
            db.insert(name, data.table(name))
            db.query(f"OPTIMIZE TABLE {name}_local FINAL")
        yield db


def on_cluster(db: Cluster, settings: Mapping[str, object] | None = None) -> Loaded:
    pids = tuple(node.pid for node in db.nodes() if node.pid)
    return Loaded(lambda: db.query(QUERY, settings).rows(), pids)


@contextmanager
def _shardjoin(data: Data) -> Iterator[Loaded]:
    with cluster_with(data) as db:
        yield on_cluster(db)


@contextmanager
def _duckdb(data: Data) -> Iterator[Loaded]:
    import duckdb

    with duckdb.connect(config={"threads": CORES}) as db:
        db.execute("SET enable_progress_bar = false")
        for name in "ab":
            db.from_arrow(data.table(name)).create(name)
        yield Loaded(lambda: db.execute(QUERY).fetchall())


@contextmanager
def _polars(data: Data) -> Iterator[Loaded]:
    import polars as pl

    a, b = (pl.DataFrame(data.table(name)).rechunk() for name in "ab")
    if data.workload.by_key:
        a, b = a.set_sorted("id"), b.set_sorted("id")
    plan = a.lazy().join(b.lazy(), on="id").group_by("age")
    sums = plan.agg(pl.col("age_right").cast(pl.Int64).sum())
    yield Loaded(lambda: sums.collect().rows())


@contextmanager
def _datafusion(data: Data) -> Iterator[Loaded]:
    import datafusion

    db = datafusion.SessionContext(datafusion.SessionConfig().with_target_partitions(CORES))
    for name in "ab":
        batches = data.table(name).to_batches(max_chunksize=1 << 16)
        share = -(-len(batches) // CORES)
        db.register_record_batches(
            name, [batches[i : i + share] for i in range(0, len(batches), share)]
        )
    yield Loaded(lambda: _rows(db.sql(QUERY).to_arrow_table()))


@contextmanager
def _chdb(algorithm: str, data: Data) -> Iterator[Loaded]:
    from chdb.session import Session

    workload = data.workload
    with tempfile.TemporaryDirectory() as folder, Session(folder) as db:  # type: ignore[no-untyped-call]
        for name in "ab":
            db.query(
                f"CREATE TABLE {name} (id {workload.id_type}, age Int32) "
                f"ENGINE = MergeTree ORDER BY {workload.order_by}"
            )
            db.query(f"INSERT INTO {name} SELECT * FROM file('{data.folder / name}.arrow', Arrow)")
            db.query(f"OPTIMIZE TABLE {name} FINAL")
        sql = f"{QUERY} SETTINGS join_algorithm = '{algorithm}', max_threads = {CORES}"
        yield Loaded(lambda: _rows(db.query(sql, "ArrowTable")))


def _rows(table: pa.Table) -> list[Any]:
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


ENGINES: dict[str, Callable[[Data], AbstractContextManager[Loaded]]] = {
    OURS: _shardjoin,
    "duckdb": _duckdb,
    "polars": _polars,
    "datafusion": _datafusion,
    "chdb-hash": partial(_chdb, "parallel_hash"),
    "chdb-merge": partial(_chdb, "full_sorting_merge"),
}
