"""`shardjoin sql`: run statements from files, the command line or a prompt."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from shardjoin.cli import common
from shardjoin.cli.shell.backend import Backend
from shardjoin.cli.shell.runner import ScriptRunner
from shardjoin.semantics.wording import counted


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", metavar="FILE", nargs="*", help="a script; - is standard input")
    parser.add_argument(
        "-q", "--query", metavar="SQL", action="append", default=[], help="runs after the files"
    )
    parser.add_argument(
        "-f", "--format", help="of the results (default: PrettyCompact on a terminal, else TSV)"
    )
    parser.add_argument(
        "--param",
        dest="parameters",
        metavar="NAME=VALUE",
        type=common.assignment,
        action="append",
        default=[],
        help="the value of {NAME:Type}; may be repeated",
    )
    parser.add_argument(
        "--encoding", type=common.text_encoding, default="utf-8", help="of the scripts"
    )
    parser.add_argument(
        "--stats", action="store_true", help="print rows, time and bytes moved after each statement"
    )
    parser.add_argument(
        "--url",
        help="a running server, instead of a cluster of its own; "
        f"the password is taken from {common.PASSWORD_VARIABLE}",
    )
    common.add_cluster_flags(parser)


def run(args: argparse.Namespace) -> int:
    piped = sys.stdin is not None and not sys.stdin.isatty()
    names = args.files or (["-"] if piped and not args.query else [])
    scripts = [(common.read_sql(n, args.encoding), None if n == "-" else n) for n in names]
    scripts += [(sql, None) for sql in args.query]
    format = args.format or ("PrettyCompact" if sys.stdout.isatty() else "TSV")
    with _backend(args) as (backend, description), common.stopping_cleanly():
        if not scripts:
            from shardjoin.cli.shell.prompt import interact

            interact(ScriptRunner(backend, format, show_stats=True), description)
            return 0
        data = sys.stdin.buffer if piped and "-" not in names else None
        runner = ScriptRunner(backend, format, args.stats, data)
        return 0 if all(runner.run_script(*script) for script in scripts) else common.FAILED


@contextmanager
def _backend(args: argparse.Namespace) -> Iterator[tuple[Backend, str]]:
    """With a line that says where the statements will run."""
    if args.url is not None:
        from shardjoin.cli.shell.remote import RemoteBackend

        if args.config or args.shards or args.path or args.temporary or args.runtime:
            raise common.UsageError(
                "--url goes with none of --config, --shards, --path, --temporary, --runtime"
            )
        remote = RemoteBackend(args.url, dict(args.settings), dict(args.parameters))
        yield remote, f"Statements go to {args.url}."
        return

    from shardjoin.cli.shell.local import LocalBackend

    if args.format:
        common.known_format(args.format)
    with common.connect(args) as db:
        shards = counted(len(db._coordinator.topology.sites), "shard")
        description = f"{shards}. {common.where_tables_are(db)}"
        yield LocalBackend(db._session, dict(args.parameters)), description
