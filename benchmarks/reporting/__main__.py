"""Times ten reports on Ray shards and in chdb, and compares their answers."""

from __future__ import annotations

import argparse
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import isolated, machine, markdown, progress, verdict
from benchmarks.reporting.engines import clickhouse, ours, require_same


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--shards", type=int, default=4)
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        generator = Path(sys.executable).with_name("tpchgen-cli")
        subprocess.run([generator, "parquet", "-s", str(args.scale), "-o", name], check=True)
        progress("shardjoin")
        mine = isolated(ours, Path(name), args.shards, args.runs)
        progress("chdb")
        theirs = isolated(clickhouse, Path(name), args.runs)
    ratios = {}
    for query, (seconds, answer) in mine.items():
        require_same(query, theirs[query][1], answer)
        ratios[query] = theirs[query][0] / seconds
    rows = [[q, f"{mine[q][0]:.3f}", f"{theirs[q][0]:.3f}", f"{r:.2f}"] for q, r in ratios.items()]
    print(f"{machine()}; scale {args.scale:g}, {args.shards} shards, best of {args.runs}\n")
    print(markdown(["Query", "shardjoin, s", "chdb, s", "Times as fast"], rows))
    mean = statistics.geometric_mean(ratios.values())
    print(f"\nGeometric mean {mean:.2f}; at least 1: {verdict(mean >= 1)}. The answers agree.")


if __name__ == "__main__":
    main()
