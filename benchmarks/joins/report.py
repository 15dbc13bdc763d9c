"""The measurements as Markdown tables and a chart."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from statistics import geometric_mean
from typing import TypeAlias

from benchmarks.harness import MB, markdown, verdict
from benchmarks.joins.engines import OURS, Measurement

Results: TypeAlias = Mapping[str, Mapping[str, Measurement]]  # by workload, then engine


def tables(results: Results) -> str:
    engines = list(next(iter(results.values())))
    times = [[name, *(f"{m.seconds:.3f}" for m in row.values())] for name, row in results.items()]
    peaks = [[name, *(f"{m.peak / MB:.0f}" for m in row.values())] for name, row in results.items()]
    time_header, peak_header = ["Seconds", *engines], ["Peak MB", *engines]
    compared = OURS in engines and len(engines) > 1
    if compared:
        time_header.append("fastest peer ÷ ours")
        for line, row in zip(times, results.values(), strict=True):
            line.append(f"{_speedup(row):.2f}")
    if OURS in engines:
        peak_header.append("largest shard")
        for line, row in zip(peaks, results.values(), strict=True):
            line.append(f"{row[OURS].shard_peak / MB:.0f}")
    parts = [markdown(time_header, times), markdown(peak_header, peaks)]
    if compared:
        parts.append(markdown(["Ratio", "Measured", "At least", "Target"], _targets(results)))
    return "\n\n".join(parts)


def chart(results: Results, title: str, path: Path) -> None:
    from matplotlib.figure import Figure

    engines = list(next(iter(results.values())))
    figure = Figure(figsize=(11, 4), layout="constrained")
    axes = figure.subplots()
    width = 0.84 / len(engines)
    for number, engine in enumerate(engines):
        shift = (number - (len(engines) - 1) / 2) * width
        places = [place + shift for place in range(len(results))]
        seconds = [row[engine].seconds for row in results.values()]
        bars = axes.bar(places, seconds, width, label=engine, alpha=1 if engine == OURS else 0.55)
        axes.bar_label(bars, fmt="%.2f", fontsize=6, rotation=90, padding=2)
    axes.set_xticks(range(len(results)), list(results))
    axes.set(ylabel="seconds (lower is better)", title=title)
    axes.margins(y=0.1)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(path)


def _speedup(row: Mapping[str, Measurement]) -> float:
    return min(m.seconds for engine, m in row.items() if engine != OURS) / row[OURS].seconds


def _targets(results: Results) -> Iterator[list[str]]:
    in_place = [_speedup(row) for name, row in results.items() if name != "moved"]
    ratios = []
    if in_place:
        ratios.append(("fastest peer, in place: geometric mean", geometric_mean(in_place), 2.7))
        ratios.append(("fastest peer, in place: lowest", min(in_place), 1.2))
    for name, target in (("dense", 1.5), ("unsorted", 1.5), ("moved", 0.8)):
        if "duckdb" in (row := results.get(name, {})):
            ratios.append((f"duckdb, {name}", row["duckdb"].seconds / row[OURS].seconds, target))
    for name, ratio, target in ratios:
        yield [name, f"{ratio:.2f}", f"{target:.1f}", verdict(ratio >= target)]
