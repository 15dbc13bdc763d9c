"""The `shardjoin` command.

Each subcommand is a module here with `configure(parser)` and `run(args) -> int`. Only the one
that is asked for is imported.
"""

from __future__ import annotations

import argparse
import atexit
import gc
import importlib
import os
import signal
import sys
from collections.abc import Sequence

from shardjoin.cli.common import FAILED, UsageError, report
from shardjoin.semantics.errors import Error
from shardjoin.semantics.recursion import deep_recursion

COMMANDS = {
    "sql": "run statements, or open a prompt",
    "load": "load CSV, TSV, JSON, Parquet, Arrow or Native files into a table",
    "rewrite": "show what a mode makes of a query, and why",
    "check": "find and fix unsafe or slow joins in SQL meant for a ClickHouse cluster",
    "serve": "answer ClickHouse's HTTP protocol",
    "verify": "check a folder's metastore and every byte of its parts",
    "demo": "compare the modes on generated rows",
}
_OFFLINE = ("check", "rewrite")


@deep_recursion()
def main(argv: Sequence[str] | None = None) -> int:
    """Gives 0, or 1 for a failed statement or a finding. A wrong call exits with 2."""
    words = list(sys.argv[1:] if argv is None else argv)
    if argv is None and words and words[0] in _OFFLINE:  # the process is ours
        _collect_seldom()
    try:
        status = _dispatch(words)
        sys.stdout.flush()
        return status
    except Error as error:
        report(error)
        return FAILED
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 128 + signal.SIGINT
    except BrokenPipeError:
        _silence_stdout()
        return 128 + signal.SIGPIPE
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        print(f"shardjoin: {place}{error.strerror or error}", file=sys.stderr)
        _silence_stdout()
        return FAILED


def _collect_seldom() -> None:
    """Modules and a schema are many small objects that all stay, so seeking cycles is waste."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def _dispatch(words: list[str]) -> int:
    if not words or words[0] not in COMMANDS:
        top = _top_parser()
        if not top.parse_args(words).version:
            top.error(f"give a command first: {', '.join(COMMANDS)}")
        from importlib.metadata import version

        print(f"shardjoin {version('shardjoin')}")
        return 0
    name, module = words[0], importlib.import_module(f"{__name__}.{words[0]}")
    description = f"{COMMANDS[name][0].upper()}{COMMANDS[name][1:]}."
    parser = argparse.ArgumentParser(prog=f"shardjoin {name}", description=description)
    module.configure(parser)
    words = _with_a_flag_for_each_url(words[1:])
    if name in _OFFLINE:
        from shardjoin.cli.options_file import apply_options_file

        words = apply_options_file(parser, words)
    try:
        return int(module.run(parser.parse_intermixed_args(words)))
    except UsageError as error:
        parser.error(str(error))


def _with_a_flag_for_each_url(words: list[str]) -> list[str]:
    """In `--upstream A B`, B would be a FILE or a mistake, and be printed with its password."""
    spread, is_listing = list[str](), False
    for word in words:
        is_url = is_listing and word.startswith(("http://", "https://"))
        spread += ["--upstream"] * (is_url and spread[-1] != "--upstream") + [word]
        is_listing = is_url or word.partition("=")[0] == "--upstream"
    return spread


def _top_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="shardjoin",
        description="Sharded joins in ClickHouse's SQL.",
        epilog="`shardjoin COMMAND --help` lists a command's options.",
    )
    parser.add_argument("--version", action="store_true", help="print the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser


def _silence_stdout() -> None:
    """Or Python would try again, and complain, as it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
