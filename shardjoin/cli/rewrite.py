"""`shardjoin rewrite`: the rewritten SQL on stdout, and the reason for each table on stderr."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from shardjoin.cli.common import FAILED, UsageError, report
from shardjoin.cli.offline import add_schema_flags, load_schema, read_stdin, write_exactly
from shardjoin.preview import preview
from shardjoin.rewriter.schema import Script
from shardjoin.rewriter.schema.files import read_script
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.wording import printable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", nargs="?", help="the SQL (default: standard input)")
    parser.add_argument("-q", "--query", metavar="SQL", help="the SQL itself")
    add_schema_flags(parser, "auto")


def run(args: argparse.Namespace) -> int:
    schema = load_schema(args)
    for faulty, error in schema.mistakes:
        report(error, faulty.text, faulty.name)
    if schema.mistakes:
        return FAILED
    script = _script(args)
    try:
        result = preview(script.text, schema)
    except Error as error:
        report(error, script.text.removeprefix("\ufeff"), args.file)
        return FAILED
    write_exactly(result.sql + "\n" * (args.query is not None and not result.sql.endswith("\n")))
    for each in result.decisions:
        table = f"{each.table} AS {each.alias}" if each.alias else each.table
        line = f"{each.line}:{each.column}: {table}: {each.action}: {each.reason}"
        print(printable(line), file=sys.stderr)
    return 0


def _script(args: argparse.Namespace) -> Script:
    if args.query is not None:
        if args.file:
            raise UsageError("give FILE or -q, not both")
        return Script("the query", args.query)
    try:
        return read_stdin() if args.file in (None, "-") else read_script(Path(args.file))
    except Error as error:
        if error.code == Code.CANNOT_PARSE_TEXT:
            raise
        raise UsageError(str(error)) from None
