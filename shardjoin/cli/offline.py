"""What `rewrite` and `check` share: the schema and the cluster that their flags describe."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

from shardjoin.cli.common import UsageError, add_layout_flags
from shardjoin.inputs.dbt import PROJECT_FILE, project_documents
from shardjoin.inputs.excerpt import Document
from shardjoin.inputs.following import followed_scripts, with_dbt_cluster
from shardjoin.preview import offline_scope
from shardjoin.rewriter.catalog import TableName
from shardjoin.rewriter.check.dependencies import parse_dependency
from shardjoin.rewriter.modes.assumptions import Assumptions
from shardjoin.rewriter.modes.layout import SchemaLayout
from shardjoin.rewriter.modes.text_edits import MODE_SETTING
from shardjoin.rewriter.resolve import Scope
from shardjoin.rewriter.schema import Schema, Script, read_schema
from shardjoin.rewriter.schema.files import schema_scripts, script_of
from shardjoin.semantics.errors import Error
from shardjoin.semantics.quoting import to_bytes
from shardjoin.semantics.releases import NEWEST, OLDEST_CHECKED
from shardjoin.semantics.settings import MODES

STDIN = "<stdin>"
LiveScope: TypeAlias = Callable[[str, Mapping[str, object]], Scope]  # from a database and settings


def add_schema_flags(parser: argparse.ArgumentParser, default_mode: str) -> None:
    parser.add_argument(
        "--schema",
        metavar="[DATABASE=]PATH",
        action="append",
        default=[],
        help="a file or folder of DDL or migrations, or a dbt project; may be repeated",
    )
    parser.add_argument(
        "--mode", choices=MODES, help=f"distributed_product_mode (default: {default_mode})"
    )
    parser.add_argument(
        "--database", metavar="NAME", default="default", help="the one that a bare name is in"
    )
    parser.add_argument(
        "--release",
        metavar="RELEASE",
        help="that of your ClickHouse, such as 25.8 (default: for check, all from "
        f"{OLDEST_CHECKED} on; for rewrite, {NEWEST})",
    )
    parser.add_argument(
        "--placed",
        metavar="TABLE",
        action="append",
        default=[],
        help="all its rows went through the sharding key, so a fix may read it locally; "
        "may be repeated, or `all`",
    )
    parser.add_argument(
        "--determines",
        metavar="'COLUMN -> OTHERS'",
        action="append",
        default=[],
        help="rows that agree on a column agree on the others too; may be repeated",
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


def load_schema(
    args: argparse.Namespace,
    default_mode: str | None = None,
    checked: Iterable[Document] = (),
    live: LiveScope | None = None,
) -> Schema:
    """The DDL and models in `checked` are part of it. `live` gives a running cluster's scope."""
    settings: dict[str, object] = {MODE_SETTING: default_mode} if default_mode else {}
    settings |= dict(args.settings) | ({MODE_SETTING: args.mode} if args.mode else {})
    settings |= {"clickhouse_release": args.release} if args.release else {}
    try:
        scope = (
            live(args.database, settings)
            if live
            else offline_scope(args.config, args.shards, settings, args.database)
        )
        scripts, models = _schema_files(args.schema)
        followed = followed_scripts([*models, *checked])
        schema = with_dbt_cluster(read_schema(scripts, scope, followed))
        return replace(schema, assumptions=_assumptions(args, schema))
    except Error as error:
        raise UsageError(str(error)) from None


def _assumptions(args: argparse.Namespace, schema: Schema) -> Assumptions:
    def stored(names: Iterable[str]) -> frozenset[TableName]:
        return frozenset().union(*map(schema.stored_in, names))

    placed, layout = _listed(args.placed), SchemaLayout(schema.scope)
    return Assumptions(
        stored(name for name in placed if name != "all"),
        "all" in placed,
        dict.fromkeys(stored(_listed(args.untrusted)), "--untrusted names it"),
        stored(_listed(args.replicated)),
        tuple(parse_dependency(text, layout, schema.stored_in) for text in args.determines),
    )


def _schema_files(named: Iterable[str]) -> tuple[list[Script], list[Document]]:
    scripts, models = list[Script](), list[Document]()
    for text in dict.fromkeys(named):
        database, equals, rest = text.partition("=")
        is_whole = not equals or Path(text).exists()
        path = Path(text if is_whole else rest)
        if (path / PROJECT_FILE).is_file():
            models += project_documents(path)
        else:
            scripts += schema_scripts([path], None if is_whole else database)
    return list({(Path(s.name).resolve(), s.database): s for s in scripts}.values()), models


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
