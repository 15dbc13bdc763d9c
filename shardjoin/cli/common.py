"""What the commands share: flags, the cluster that they name, and how errors are shown."""

from __future__ import annotations

import argparse
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from shardjoin.rewriter.disk import read_bytes
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.wording import printable, width

if TYPE_CHECKING:
    from shardjoin.client import Cluster
    from shardjoin.formats.registry import Format

FAILED = 1
DEFAULT_FOLDER = Path("shardjoin-data")
PASSWORD_VARIABLE = "SHARDJOIN_PASSWORD"
_SHOWN_CHARACTERS = 160


class UsageError(Exception):
    """A wrong call, found after the flags were parsed."""


def add_layout_flags(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    """--config, --shards, --set and --temporary: for commands that need no running cluster."""
    group = parser.add_argument_group("cluster")
    layout = group.add_mutually_exclusive_group()
    layout.add_argument("--config", metavar="FILE", help="a cluster.yaml")
    layout.add_argument("--shards", metavar="N", type=at_least(1), help="how many, with no config")
    group.add_argument(
        "--set",
        dest="settings",
        metavar="NAME=VALUE",
        type=assignment,
        action="append",
        default=[],
        help="change a setting; may be repeated",
    )
    add_temporary_flag(group)
    return group


def add_temporary_flag(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--temporary", action="store_true", help="keep any tables in a folder that goes on exit"
    )


def add_cluster_flags(parser: argparse.ArgumentParser) -> None:
    """Those of `add_layout_flags`, and --path and --runtime."""
    group = add_layout_flags(parser)
    group.add_argument(
        "--path",
        metavar="FOLDER",
        type=Path,
        help="where the tables are kept (default: the config's path, else "
        f"./{DEFAULT_FOLDER}, made at the first write)",
    )
    group.add_argument(
        "--runtime",
        choices=("ray", "inline"),
        help="a process for each node, or all in this one",
    )


def at_least(least: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not (text.isascii() and text.isdigit()) or int(text) < least:
            raise argparse.ArgumentTypeError(f"expected a whole number from {least}, not {text!r}")
        return int(text)

    return number


def assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals or not name.strip():
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, not {text!r}")
    return name.strip(), value


def text_encoding(name: str) -> str:
    try:
        b"\0\0\0\0".decode(name)
    except (LookupError, ValueError):
        raise argparse.ArgumentTypeError(f"unknown encoding {name!r}") from None
    return name


def known_format(name: str) -> Format:
    from shardjoin.formats.registry import find_format

    try:
        return find_format(name)
    except Error as error:
        raise UsageError(str(error)) from None


def connect(args: argparse.Namespace) -> Cluster:
    """Start the cluster that the flags of `add_cluster_flags` describe."""
    from shardjoin.client import start_cluster
    from shardjoin.coordinator.config.cluster_file import Config, load_config

    if args.temporary and args.path:
        raise UsageError("give --path or --temporary, not both")
    config = load_config(args.config) if args.config else Config()
    config = replace(config, settings={**config.settings, **dict(args.settings)})
    named = Path(os.path.expanduser(args.path)) if args.path else config.path  # noqa: PTH111
    if args.temporary:
        unpinned = {name: replace(node, path=None) for name, node in config.nodes.items()}
        config = replace(config, path=None, nodes=unpinned)
    else:
        config = replace(config, path=named or DEFAULT_FOLDER)
    return start_cluster(config, args.shards, None, args.runtime or "ray", defer_folder=not named)


def where_tables_are(db: Cluster) -> str:
    path = db._coordinator.config.path
    return f"Tables are kept in {path}." if path else "Tables are dropped on exit."


@contextmanager
def stopping_cleanly() -> Iterator[None]:
    """Make SIGTERM and a closed terminal unwind the stack, as Ctrl-C does."""
    signals = [s for s in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(s) != signal.SIG_IGN]
    before = [signal.signal(each, lambda number, _: sys.exit(128 + number)) for each in signals]
    try:
        yield
    finally:
        for each, handler in zip(signals, before, strict=True):
            signal.signal(each, handler)


def read_sql(name: str, encoding: str = "utf-8") -> str:
    """A file, or for `-` standard input, with plain line ends."""
    data = sys.stdin.buffer.read() if name == "-" else read_bytes(Path(name))
    try:
        text = data.decode(encoding)
    except UnicodeError:
        message = f"{name} is not {encoding} text. Give --encoding, such as cp1252 or utf-16"
        raise Error(Code.INCORRECT_DATA, message) from None
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def report(error: Error, text: str | None = None, origin: str | None = None) -> None:
    """Print an error, and under it the line of `text` that it points at. `origin` is a file."""
    print(error, file=sys.stderr)
    lines = [] if text is None else text.split("\n")
    if error.line is None or error.column is None or not 0 < error.line <= len(lines):
        if origin:
            print(f" --> {origin}", file=sys.stderr)
        return
    if origin:
        print(f" --> {origin}:{error.line}:{error.column}", file=sys.stderr)
    line = lines[error.line - 1].rstrip("\r")
    start = max(0, error.column - _SHOWN_CHARACTERS // 2) if len(line) > _SHOWN_CHARACTERS else 0
    shown = printable(line[start : start + _SHOWN_CHARACTERS])
    before = shown[: error.column - 1 - start]
    indent = " " * width(before)
    margin = " " * len(str(error.line))
    print(f"{error.line} | {shown}\n{margin} | {indent}^", file=sys.stderr)
