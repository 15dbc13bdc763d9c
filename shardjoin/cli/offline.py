"""What `rewrite` and `check` share: the schema and the cluster that their flags describe."""

from __future__ import annotations

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from shardjoin.cli.common import UsageError, add_layout_flags
from shardjoin.preview import offline_scope
from shardjoin.rewriter.modes.text_edits import MODE_SETTING
from shardjoin.rewriter.schema import Schema, Script, read_schema
from shardjoin.rewriter.schema.files import schema_scripts, script_of
from shardjoin.semantics.errors import Error
from shardjoin.semantics.quoting import to_bytes
from shardjoin.semantics.settings import MODES

STDIN = "<stdin>"


def add_schema_flags(parser: argparse.ArgumentParser, default_mode: str) -> None:
    parser.add_argument(
        "--schema",
        metavar="PATH",
        type=Path,
        action="append",
        default=[],
        help="a file or folder of DDL or migrations; may be repeated",
    )
    parser.add_argument(
        "--mode", choices=MODES, help=f"distributed_product_mode (default: {default_mode})"
    )
    parser.add_argument(
        "--database", metavar="NAME", default="default", help="the one that a bare name is in"
    )
    parser.add_argument(
        "--untrusted",
        metavar="TABLE",
        action="append",
        default=[],
        help="do not assume that its rows were written through the sharding key; may be repeated",
    )
    parser.add_argument(
        "--replicated",
        metavar="TABLE",
        action="append",
        default=[],
        help="a local table of which every node holds all the rows; may be repeated",
    )
    add_layout_flags(parser)


def load_schema(args: argparse.Namespace, default_mode: str | None = None) -> Schema:
    settings: dict[str, object] = {MODE_SETTING: default_mode} if default_mode else {}
    settings |= dict(args.settings) | ({MODE_SETTING: args.mode} if args.mode else {})
    try:
        scope = offline_scope(args.config, args.shards, settings, args.database)
        schema = read_schema(schema_scripts(args.schema), scope)
        return replace(
            schema,
            untrusted=schema.untrusted.union(*map(schema.stored_in, _listed(args.untrusted))),
            replicated=schema.replicated.union(*map(schema.stored_in, _listed(args.replicated))),
        )
    except Error as error:
        raise UsageError(str(error)) from None


def read_stdin() -> Script:
    if sys.stdin.isatty():
        raise UsageError("give a file of SQL, or pipe it in")
    return script_of(STDIN, sys.stdin.buffer.read())


def write_exactly(text: str) -> None:
    """To standard output, with the line ends and the stray bytes that the user's file had."""
    sys.stdout.flush()
    sys.stdout.buffer.write(to_bytes(text))
    sys.stdout.buffer.flush()


def _listed(values: list[str]) -> list[str]:
    return [name.strip() for value in values for name in value.split(",")]
