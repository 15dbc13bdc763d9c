"""`shardjoin check`: reports unsafe or slow joins, and fixes them on request."""

from __future__ import annotations

import argparse
import difflib
import io
import sys
from pathlib import Path

from shardjoin.cli.common import FAILED, UsageError
from shardjoin.cli.offline import STDIN, add_schema_flags, load_schema, read_stdin, write_exactly
from shardjoin.rewriter.check.finding import Finding, Kind
from shardjoin.rewriter.check.misplaced import placement_sql
from shardjoin.rewriter.check.report import FORMATS, assumption, located
from shardjoin.rewriter.check.scripts import (
    Checked,
    Fixed,
    check_script,
    fix_script,
    schema_findings,
)
from shardjoin.rewriter.schema import Schema, Script
from shardjoin.rewriter.schema.files import read_script, replace_file, sql_files
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.wording import counted, printable

DEFAULT_MODE = "deny"  # as in ClickHouse


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", metavar="FILE", nargs="*", help="files or folders of SQL (default: standard input)"
    )
    parser.add_argument("--format", choices=FORMATS, default="text", help="of the findings")
    parser.add_argument("--strict", action="store_true", help="fail on warnings too")
    action = parser.add_mutually_exclusive_group()
    action.add_argument(
        "--fix", action="store_true", help="edit the files, and report what is left"
    )
    action.add_argument("--diff", action="store_true", help="print the edits that --fix would make")
    action.add_argument(
        "--placement-sql",
        action="store_true",
        help="print queries that count misplaced rows in the tables that the fixes rely on "
        "(with no FILE: in every table)",
    )
    add_schema_flags(parser, DEFAULT_MODE)


def run(args: argparse.Namespace) -> int:
    schema = load_schema(args, DEFAULT_MODE)
    if args.placement_sql:
        return _print_placement_sql(args, schema)
    scripts, unread = _read(args.files or ["-"])
    takes_stdout = args.diff or (args.fix and any(script.name == STDIN for script in scripts))
    if args.diff:
        for script in scripts:
            _print_diff(script, fix_script(script, schema))
    elif args.fix:
        scripts = [_save(script, fix_script(script, schema)) for script in scripts]
        schema = load_schema(args, DEFAULT_MODE)  # a view may have been fixed
    results = [*unread, *(check_script(script, schema) for script in scripts)]
    return _report([*schema_findings(schema), *results], args, to_stderr=takes_stdout)


def _read(names: list[str]) -> tuple[list[Script], list[Checked]]:
    """The scripts, and a finding for each file that is not text."""
    scripts, unread = [], []
    try:
        paths = sql_files(Path(name) for name in names if name != "-")
    except Error as error:
        raise UsageError(str(error)) from None
    for path in [*paths, *[None] * ("-" in names)]:
        try:
            scripts.append(read_script(path) if path else read_stdin())
        except Error as error:
            if error.code != Code.CANNOT_PARSE_TEXT:
                raise UsageError(str(error)) from None
            unread.append(Checked(Script(str(path or STDIN), ""), [Finding.unchecked(error)]))
    return scripts, unread


def _report(results: list[Checked], args: argparse.Namespace, *, to_stderr: bool) -> int:
    findings = list(dict.fromkeys(located(results, strict=args.strict)))
    if to_stderr:
        sys.stderr.write(FORMATS[args.format](findings))
    else:
        write_exactly(FORMATS[args.format](findings))
    errors = sum(each.severity == "error" for each in findings)
    queries = sum(result.queries for result in results)
    counts = f"{counted(errors, 'error')}, {counted(len(findings) - errors, 'warning')}"
    _note(f"Checked {counted(queries, 'query', 'queries')}: {counts}.")
    return FAILED if errors else 0


def _save(script: Script, fixed: Fixed) -> Script:
    if script.name == STDIN:
        write_exactly(fixed.script.text)
    elif fixed.script != script:
        try:
            replace_file(Path(script.name), fixed.script.text)
        except Error as error:
            _note(str(error))
            return script
        _note(f"Fixed {script.name}.")
    _note_assumption(fixed)
    return fixed.script


def _print_diff(script: Script, fixed: Fixed) -> None:
    before, after = (list(io.StringIO(s.text, newline="\n")) for s in (script, fixed.script))
    for line in difflib.unified_diff(before, after, script.name, script.name):
        write_exactly(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n")
    _note_assumption(fixed)


def _note_assumption(fixed: Fixed) -> None:
    if fixed.trusted:
        _note(f"{fixed.script.name}: local tables are read: {assumption(sorted(fixed.trusted))}.")


def _print_placement_sql(args: argparse.Namespace, schema: Schema) -> int:
    scripts, unread = _read(args.files)
    results = [check_script(script, schema, with_trust=True) for script in scripts]
    results += [*unread, *schema_findings(schema)]
    everything = dict.fromkeys(schema.scope.catalog.tables, schema.scope)
    trusted = {name: scope for result in results for name, scope in result.trusted.items()}
    tables = trusted if args.files else everything
    text = "\n".join(filter(None, (placement_sql(name, tables[name]) for name in sorted(tables))))
    write_exactly(text)
    if not text:
        _note("Nothing here relies on where the rows of a table lie.")
    found = located(results, strict=False)
    unchecked = [each for each in found if each.finding.kind is Kind.UNCHECKED]
    sys.stderr.write(FORMATS[args.format](unchecked) if unchecked else "")
    return FAILED if unchecked else 0


def _note(text: str) -> None:
    print(printable(text), file=sys.stderr)
