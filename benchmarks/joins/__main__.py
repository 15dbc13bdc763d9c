"""Times the headline join through `db.query` on two Ray shards, beside other engines."""

from __future__ import annotations

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks.harness import isolated, machine, progress
from benchmarks.joins.engines import ENGINES, OURS, Measurement, measure
from benchmarks.joins.report import chart, tables
from benchmarks.joins.workloads import WORKLOADS, generate

_EITHER_ORDER = ("string", "skewed", "repeated", "selective")


def main() -> None:
    args = _parser().parse_args()
    results: dict[str, dict[str, Measurement]] = {}
    for name in args.workloads:
        workload = WORKLOADS[name]
        if args.sorted and name in _EITHER_ORDER:
            workload = replace(workload, by_key=True)
        # To an engine with no shards, these two are the same tables.
        same = results.get("unsorted", {}) if name == "moved" else {}
        row = results[name] = {}
        with tempfile.TemporaryDirectory() as folder:
            data = generate(workload, args.rows, Path(folder))
            for engine in args.engines:
                reused = engine != OURS and engine in same
                row[engine] = same[engine] if reused else isolated(measure, engine, data, args.runs)
                progress(f"{name}, {engine}: {row[engine].seconds:.3f} s")
    title = f"{args.rows:,} rows a table, best of {args.runs}; {machine()}"
    report = f"{title}. Every answer was checked.\n\n{tables(results)}\n"
    print(report)
    args.output.mkdir(parents=True, exist_ok=True)
    (args.output / "joins.md").write_text(report)
    chart(results, title, args.output / "joins.svg")
    progress(f"Wrote joins.md and joins.svg in {args.output}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks.joins", description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000, help="in each table")
    parser.add_argument("--runs", type=int, default=3, help="the quickest counts")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=list(ENGINES))
    parser.add_argument(
        "--sorted", action="store_true", help=f"store {', '.join(_EITHER_ORDER)} in key order too"
    )
    parser.add_argument("--output", type=Path, default=Path("build/benchmarks"), help="a folder")
    return parser


if __name__ == "__main__":
    main()
