"""The tables. Each left row is made from the right rows that it matches, which gives the answer."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

QUERY = "SELECT a.age, sum(b.age) FROM a INNER JOIN b ON a.id = b.id GROUP BY a.age"
AGES = 100
_ZIPF = 1.1

Answer: TypeAlias = list[tuple[int, int]]
_Numbers: TypeAlias = NDArray[np.int64]


@dataclass(frozen=True)
class Workload:
    name: str
    by_key: bool = False  # stored in key order, else shuffled
    sharding_key: str = "id"

    @property
    def id_type(self) -> str:
        return "String" if self.name == "string" else "Int64"

    @property
    def order_by(self) -> str:
        return "id" if self.by_key else "tuple()"


WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload("dense", by_key=True),
        Workload("sparse", by_key=True),
        Workload("unsorted"),
        Workload("string", sharding_key="cityHash64(id)"),
        Workload("skewed"),
        Workload("repeated"),
        Workload("selective"),
        Workload("moved", sharding_key="rand()"),
    )
}


@dataclass(frozen=True)
class Data:
    """Tables `a` and `b`, in files that every engine loads."""

    workload: Workload
    folder: Path
    answer: Answer

    def table(self, name: str) -> pa.Table:
        with pa.OSFile(str(self.folder / f"{name}.arrow")) as file:
            return pa.ipc.open_file(file).read_all()

    def check(self, rows: Answer) -> None:
        if sorted(rows) != self.answer:
            raise AssertionError(f"A wrong answer on {self.workload.name}: {sorted(rows)[:3]}…")


def generate(workload: Workload, rows: int, folder: Path) -> Data:
    random = np.random.default_rng(0)
    keys = np.arange(rows) if workload.name == "dense" else _distinct_keys(random, rows)
    ages = {}
    sides = dict(zip("ab", _key_numbers(workload.name, rows, random), strict=True))
    for name, numbers in sides.items():
        numbers = sides[name] = np.sort(numbers) if workload.by_key else random.permutation(numbers)
        ages[name] = random.integers(0, AGES, len(numbers), np.int32)
        ids = pa.array(keys[numbers])
        table = pa.table({"id": ids, "age": ages[name]})
        if workload.id_type == "String":
            table = table.set_column(0, "id", ids.cast(pa.large_string()))
            table = table.sort_by("id") if workload.by_key else table
        with pa.ipc.new_file(str(folder / f"{name}.arrow"), table.schema) as file:
            file.write_table(table, max_chunksize=1 << 20)
    # Sums this small are exact in the floats that bincount adds in.
    sums = np.bincount(ages["a"], np.bincount(sides["b"], ages["b"], rows)[sides["a"]], AGES)
    found = np.bincount(ages["a"], np.bincount(sides["b"], minlength=rows)[sides["a"]], AGES)
    return Data(workload, folder, [(age, int(sums[age])) for age in range(AGES) if found[age]])


def _distinct_keys(random: np.random.Generator, count: int) -> _Numbers:
    """Random 62-bit numbers, ascending."""
    keys = np.sort(random.integers(0, 2**62 - count, count))
    return keys + np.arange(count)


def _key_numbers(name: str, rows: int, random: np.random.Generator) -> tuple[_Numbers, _Numbers]:
    """Which key each left row has, and each right row."""
    every = np.arange(rows)
    match name:
        case "skewed":
            return random.permutation(rows)[(random.zipf(_ZIPF, rows) - 1) % rows], every
        case "hot":
            return np.where(every % 2, every, 0), every
        case "hot right":
            return every, np.where(every % 2, every, 0)
        case "repeated":
            return every // 4, every // 4
        case "selective":
            return every, every[::100]
    return every, every
