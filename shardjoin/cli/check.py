"""`shardjoin check`: reports unsafe or slow joins, and fixes them on request."""

from __future__ import annotations

import argparse
import difflib
import io
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from shardjoin.cli.common import FAILED, UsageError, at_least
from shardjoin.cli.gateway import add_upstream_flag
from shardjoin.cli.offline import (
    STDIN,
    LiveScope,
    add_schema_flags,
    load_schema,
    read_stdin,
    write_exactly,
)
from shardjoin.inputs.baseline import new_findings, write_baseline
from shardjoin.inputs.checking import CheckOutcome, check_all
from shardjoin.inputs.excerpt import Document
from shardjoin.inputs.paths import Inputs, read_inputs, unreadable
from shardjoin.inputs.plain import sql_document
from shardjoin.rewriter.check.dependencies import dependency_sql
from shardjoin.rewriter.check.finding import FindingKind
from shardjoin.rewriter.check.misplaced import placement_sql
from shardjoin.rewriter.check.remedies import placed_flags
from shardjoin.rewriter.check.report import FORMATS, Located, assumption
from shardjoin.rewriter.check.scripts import (
    Fixed,
    fix_script,
)
from shardjoin.rewriter.schema import Schema
from shardjoin.rewriter.schema.files import replace_file
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.wording import counted, printable

DEFAULT_MODE = "deny"  # as in ClickHouse


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files",
        metavar="FILE",
        nargs="*",
        help="SQL, a dbt project, a Grafana dashboard, an export of system.query_log, or a folder "
        "(default: standard input)",
    )
    parser.add_argument("--format", choices=FORMATS, default="text", help="of the findings")
    parser.add_argument("--strict", action="store_true", help="fail on warnings too")
    parser.add_argument(
        "--baseline", metavar="FILE", type=Path, help="report only findings that are not in it"
    )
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
    action.add_argument(
        "--write-baseline", action="store_true", help="accept the present findings into --baseline"
    )
    add_upstream_flag(parser, "to take the schema, release and placement from")
    parser.add_argument(
        "--query-log",
        metavar="DAYS",
        type=at_least(1),
        help="with --upstream, check the queries that it ran in so many days",
    )
    add_schema_flags(parser, DEFAULT_MODE)


def run(args: argparse.Namespace) -> int:
    if args.write_baseline and not args.baseline:
        raise UsageError("--write-baseline needs --baseline FILE")
    if urls := _upstream(args):
        return _check_live(args, urls)
    if args.query_log:
        raise UsageError("--query-log needs --upstream; give an export of the log as a FILE")
    inputs = _read(args.files or ([] if args.placement_sql else ["-"]))
    return _check(args, inputs, partial(_schema, args, inputs))


def _upstream(args: argparse.Namespace) -> list[str]:
    from shardjoin.coordinator.config.remote_servers import load_any_config

    try:
        return list(args.upstream or (load_any_config(args.config).upstream if args.config else ()))
    except Error as error:
        raise UsageError(str(error)) from None


def _check_live(args: argparse.Namespace, urls: list[str]) -> int:
    """With nothing else to check, it checks the cluster's views."""
    from shardjoin.inputs.live import live_cluster

    if args.shards or (args.config and args.upstream):
        raise UsageError("--upstream gives the layout, so it takes neither --shards nor --config")
    is_piped = not (args.query_log or args.placement_sql or sys.stdin is None or sys.stdin.isatty())
    inputs = _read(args.files or ["-"] * is_piped)
    try:
        with live_cluster(urls) as live:
            inputs.logged += live.logged(args.query_log) if args.query_log else []
            if not (args.files or args.query_log or any(d.text for d in inputs.documents)):
                if args.fix:
                    raise UsageError("--fix needs a FILE: the cluster is only read")
                inputs.documents = live.views()
            scripts = [e.script for d in inputs.documents for e in d.excerpts]
            trust = live.placement(s.text for s in scripts + [q.script for q in inputs.logged])
            for name, (standing, reason) in sorted(trust.items()):
                _note(f"Placement of {name}: {standing}{f', since {reason}' * bool(reason)}.")

            def schema() -> Schema:
                read = _schema(args, inputs, live.scope)
                return replace(read, assumptions=live.assumptions(trust, read.assumptions))

            return _check(args, inputs, schema)
    except Error as error:
        raise UsageError(str(error)) from None


def _check(args: argparse.Namespace, inputs: Inputs, read_schema: Callable[[], Schema]) -> int:
    schema = read_schema()
    if args.placement_sql:
        return _print_placement_sql(args, inputs, schema)
    if args.diff:
        for document in inputs.documents:
            _print_diff(document, *_fixed(document, schema))
    elif args.fix:
        inputs.documents = [_save(each, *_fixed(each, schema)) for each in inputs.documents]
        schema = read_schema()  # a view may have been fixed
    takes_stdout = args.diff or (args.fix and any(d.name == STDIN for d in inputs.documents))
    outcome = check_all(inputs.documents, inputs.logged, schema)
    return _report(outcome, args, to_stderr=takes_stdout)


def _read(names: list[str]) -> Inputs:
    try:
        inputs = read_inputs(Path(name) for name in names if name != "-")
    except Error as error:
        raise UsageError(str(error)) from None
    if "-" in names:
        try:
            inputs.documents.append(sql_document(read_stdin()))
        except Error as error:
            inputs.documents.append(unreadable(STDIN, error))
    return inputs


def _schema(args: argparse.Namespace, inputs: Inputs, live: LiveScope | None = None) -> Schema:
    """A dbt model that is checked takes its place among the others of its project."""
    documents = {Path(d.name).resolve(): d for d in (*inputs.context, *inputs.documents)}
    return load_schema(args, None if live else DEFAULT_MODE, documents.values(), live)


def _report(outcome: CheckOutcome, args: argparse.Namespace, *, to_stderr: bool) -> int:
    findings = [replace(each, is_strict=args.strict) for each in _new(outcome.findings, args)]
    if to_stderr:
        sys.stderr.write(FORMATS[args.format](findings))
    else:
        write_exactly(FORMATS[args.format](findings))
    errors = sum(each.severity == "error" for each in findings)
    queries = sum(result.queries for result in outcome.checked)
    counts = f"{counted(errors, 'error')}, {counted(len(findings) - errors, 'warning')}"
    if args.baseline:
        counts += f", and {len(outcome.findings) - len(findings):,} in {args.baseline}"
    passed_over = sum(result.passed_over for result in outcome.checked)
    rest = f" Passed over {counted(passed_over, 'statement')}." if passed_over else ""
    _note(f"Checked {counted(queries, 'query', 'queries')}: {counts}.{rest}")
    return FAILED if errors else 0


def _new(findings: list[Located], args: argparse.Namespace) -> list[Located]:
    try:
        if args.write_baseline:
            write_baseline(args.baseline, findings)
        return new_findings(args.baseline, findings) if args.baseline else findings
    except Error as error:
        hint = ". --write-baseline makes it" if error.code == Code.FILE_DOESNT_EXIST else ""
        raise UsageError(error.message + hint) from None


def _fixed(document: Document, schema: Schema) -> tuple[Document, list[Fixed]]:
    """With the fixes of its parts, if they changed it."""
    # A local table's name may be generated text, where GLOBAL can still be written before it.
    unplaced = replace(schema.assumptions, placed=frozenset(), all_placed=False)
    cautious = [replace(schema, assumptions=unplaced)] * (unplaced != schema.assumptions)
    for each in (schema, *cautious):
        fixes = [fix_script(excerpt.script, each) for excerpt in document.excerpts]
        fixed = document.with_sql([fix.script.text for fix in fixes])
        pairs = zip(fixes, fixed.excerpts, strict=True)
        if all(fix.script.text == excerpt.script.text for fix, excerpt in pairs):
            break
    else:
        _note(f"{document.name}: an edit would touch generated text, and is left to you.")
    return fixed, fixes if fixed.text != document.text else []


def _save(document: Document, fixed: Document, fixes: list[Fixed]) -> Document:
    if document.name == STDIN:
        write_exactly(fixed.text)
    elif fixed.text != document.text:
        try:
            replace_file(Path(document.name), fixed.text)
        except Error as error:
            _note(str(error))
            return document
        _note(f"Fixed {document.name}.")
    _note_placement(document.name, fixes)
    return fixed


def _print_diff(document: Document, fixed: Document, fixes: list[Fixed]) -> None:
    before, after = (list(io.StringIO(each.text, newline="\n")) for each in (document, fixed))
    for line in difflib.unified_diff(before, after, document.name, document.name):
        write_exactly(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n")
    _note_placement(document.name, fixes)


def _note_placement(name: str, fixes: list[Fixed]) -> None:
    if trusted := sorted({table for fix in fixes for table in fix.trusted}):
        _note(f"{name}: local tables are read: {assumption(trusted)}.")
    if tables := sorted({table for fix in fixes for table in fix.worth_placing}):
        gain = f"with {placed_flags(tables)}, rows that now move between shards would stay in place"
        _note(f"{name}: {gain}; --placement-sql tests whether you may say so.")


def _print_placement_sql(args: argparse.Namespace, inputs: Inputs, schema: Schema) -> int:
    outcome = check_all(inputs.documents, inputs.logged, schema, with_trust=True)
    everything = dict.fromkeys(schema.scope.catalog.tables, schema.scope)
    trusted = {name: scope for result in outcome.checked for name, scope in result.trusted.items()}
    tables = trusted if args.files else everything
    queries = [placement_sql(name, tables[name]) for name in sorted(tables)]
    layout = schema.layout(schema.scope)
    queries += [dependency_sql(each, layout) for each in schema.assumptions.dependencies]
    text = "\n".join(filter(None, queries))
    write_exactly(text)
    if not text:
        _note("Nothing here relies on where the rows of a table lie.")
    unchecked = [each for each in outcome.findings if each.finding.kind is FindingKind.UNCHECKED]
    sys.stderr.write(FORMATS[args.format](unchecked) if unchecked else "")
    return FAILED if unchecked else 0


def _note(text: str) -> None:
    print(printable(text), file=sys.stderr)
