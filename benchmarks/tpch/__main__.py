"""Times TPC-H's 22 queries on Ray shards, in DuckDB and in chdb, and compares their answers."""

from __future__ import annotations

import argparse
from collections.abc import Mapping
from statistics import geometric_mean

from benchmarks.harness import isolated, machine, markdown, progress, verdict
from benchmarks.tpch.engines import ENGINES, OURS, Setup, Timed, generated, measure, require_same
from benchmarks.tpch.layouts import LAYOUTS, Layout

_SUMMARIES = {"geometric mean": geometric_mean, "lowest": min}


def main() -> None:
    args = _parser().parse_args()
    print(f"{machine()}; {args.shards} shards, best of {args.runs}. Every answer is checked.")
    for scale in args.scales:
        with generated(scale) as folder:
            for name in args.layouts:
                setup = Setup(folder, scale, LAYOUTS[name], args.shards)
                results = {}
                for engine in (OURS, *args.peers):
                    progress(f"Scale {scale:g}, {name}: {engine}")
                    results[engine] = isolated(measure, engine, setup, args.runs)
                print(f"\nScale {scale:g}, sorted by {name}\n", flush=True)
                print(_report(results, setup.layout), flush=True)


def _report(results: Mapping[str, Mapping[str, Timed]], layout: Layout) -> str:
    ours = results[OURS]
    ratios: dict[str, dict[str, float]] = {peer: {} for peer in results if peer != OURS}
    for peer, ratio in ratios.items():
        for query, theirs in results[peer].items():
            require_same(f"{query} beside {peer}", theirs.rows, ours[query].rows)
            ratio[query] = theirs.seconds / ours[query].seconds
    times = [
        [query, *(f"{1000 * timed[query].seconds:.0f}" for timed in results.values())]
        + [f"{ratio[query]:.2f}" for ratio in ratios.values()]
        for query in ours
    ]
    means = [f"{geometric_mean(ratio.values()):.2f}" for ratio in ratios.values()]
    times.append(["geometric mean", *[""] * len(results), *means])
    targets = []
    for target in layout.targets:
        if target.peer in ratios:
            found = _SUMMARIES[target.of](ratios[target.peer].values())  # type: ignore[operator]
            figures = [f"{found:.2f}", f"{target.ratio:.1f}", verdict(found >= target.ratio)]
            targets.append([f"{target.peer} ÷ ours: {target.of}", *figures])
    header = ["Milliseconds", *results, *(f"{peer} ÷ ours" for peer in ratios)]
    summary = markdown(["Ratio", "Measured", "At least", "Target"], targets)
    return f"{markdown(header, times)}\n\n{summary}"


def _parser() -> argparse.ArgumentParser:
    peers = [engine for engine in ENGINES if engine != OURS]
    parser = argparse.ArgumentParser("python -m benchmarks.tpch", description=__doc__)
    parser.add_argument("--scales", nargs="+", type=float, default=[1, 5])
    parser.add_argument("--layouts", nargs="+", choices=LAYOUTS, default=list(LAYOUTS))
    parser.add_argument("--peers", nargs="+", choices=peers, default=peers)
    parser.add_argument("--shards", type=int, default=2)
    parser.add_argument("--runs", type=int, default=3, help="the quickest counts")
    return parser


if __name__ == "__main__":
    main()
