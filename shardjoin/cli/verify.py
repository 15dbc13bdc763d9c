"""shardjoin verify."""

from __future__ import annotations

import argparse
from pathlib import Path

from shardjoin.cli.common import DEFAULT_FOLDER, FAILED, UsageError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        nargs="?",
        type=Path,
        help=f"a closed folder (default: the config's path, else ./{DEFAULT_FOLDER})",
    )
    parser.add_argument(
        "--path", metavar="FOLDER", type=Path, help="the same, as other commands take it"
    )
    parser.add_argument("--config", metavar="FILE", type=Path, help="cluster.yaml, for its paths")
    parser.add_argument(
        "--accept-metastore",
        action="store_true",
        help="go on with a metastore that is behind, and without the commits that it lacks",
    )


def run(args: argparse.Namespace) -> int:
    from shardjoin.coordinator.config.cluster_file import Config, load_config
    from shardjoin.coordinator.storage.verification import accept_metastore, verify

    if args.folder and args.path:
        raise UsageError("name the folder once")
    config = load_config(args.config) if args.config else Config()
    folder = Path(args.folder or args.path or config.path or DEFAULT_FOLDER).expanduser()
    if args.accept_metastore:
        accept_metastore(folder)
    found = verify(folder, {name: node.path for name, node in config.nodes.items() if node.path})
    for line in (*found.faults, *found.notes):
        print(line)
    verdict = f"{len(found.faults)} faults" if found.faults else "no fault"
    print(
        f"{folder}: {found.rows:,} rows in {found.parts:,} parts, "
        f"{found.copies:,} whole copies, {verdict}"
    )
    return FAILED if found.faults else 0
