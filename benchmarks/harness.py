"""What benchmarks share: a process of one's own, timing, memory (on Linux) and tables."""

from __future__ import annotations

import multiprocessing
import os
import platform
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import ParamSpec, TypeVar

MB = 10**6
CORES = len(os.sched_getaffinity(0))
_SAMPLE_SECONDS = 0.002

_P = ParamSpec("_P")
_T = TypeVar("_T")


def isolated(function: Callable[_P, _T], *args: _P.args, **kwargs: _P.kwargs) -> _T:
    """Call a module-level function in a new process, so that engines share no memory or threads."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args, **kwargs).result()


def best_of(runs: int, work: Callable[[], _T], check: Callable[[_T], None]) -> float:
    """The seconds of the quickest run. The answer of every run is checked, off the clock."""
    best = float("inf")
    for _ in range(runs):
        started = time.perf_counter()
        answer = work()
        best = min(best, time.perf_counter() - started)
        check(answer)
    return best


@dataclass
class Memory:
    """Bytes that one process took while it was watched."""

    pid: int
    peak: int = 0  # resident, mapped files included
    growth: int = 0  # the most that its private memory rose by


@contextmanager
def watch_memory(pids: Iterable[int], sample: bool = False) -> Iterator[list[Memory]]:
    """The figures are ready afterwards. `growth` needs `sample`, which disturbs timing."""
    watched = [Memory(pid) for pid in pids]
    before = [_status(memory.pid, "RssAnon") for memory in watched]
    for memory in watched:
        Path(f"/proc/{memory.pid}/clear_refs").write_text("5")  # resets the peak
    done = threading.Event()

    def follow() -> None:
        while sample and not done.wait(_SAMPLE_SECONDS):
            for memory, start in zip(watched, before, strict=True):
                memory.growth = max(memory.growth, _status(memory.pid, "RssAnon") - start)

    sampler = threading.Thread(target=follow)
    sampler.start()
    try:
        yield watched
    finally:
        done.set()
        sampler.join()
    for memory in watched:
        memory.peak = _status(memory.pid, "VmHWM")


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A table whose first column is set left and the others right."""
    lines = [header, *rows]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]

    def line(cells: Sequence[str]) -> str:
        padded = [cells[0].ljust(widths[0]), *map(str.rjust, cells[1:], widths[1:])]
        return f"| {' | '.join(padded)} |"

    return "\n".join(map(line, [header, rule, *lines[1:]]))


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def machine() -> str:
    models = [
        line for line in Path("/proc/cpuinfo").read_text().splitlines() if "model name" in line
    ]
    model = models[0].partition(":")[2].strip() if models else platform.machine()
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return f"{CORES} cores of {model}, {memory:.0f} GiB, Python {platform.python_version()}"


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def _status(pid: int, field: str) -> int:
    fields = Path(f"/proc/{pid}/status").read_text().split()
    return int(fields[fields.index(f"{field}:") + 1]) * 1024
