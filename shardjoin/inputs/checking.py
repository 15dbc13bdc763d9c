"""Checks what was read, and gives each finding its place in the user's own file."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from shardjoin.inputs.excerpt import Document, Excerpt, Lines
from shardjoin.inputs.query_log import LoggedQuery, shape_of
from shardjoin.inputs.tokens import unmarked
from shardjoin.rewriter.check.finding import Finding, FindingKind
from shardjoin.rewriter.check.report import Located, Usage
from shardjoin.rewriter.check.scripts import Checked, check_script, schema_findings
from shardjoin.rewriter.schema import Schema
from shardjoin.rewriter.sql import split
from shardjoin.rewriter.sql.source import StatementSource

MOST_UNCHECKED = 5  # statements of one file that are reported singly, where most of it fails


@dataclass
class CheckOutcome:
    findings: list[Located] = field(default_factory=list)
    checked: list[Checked] = field(default_factory=list)


def check_all(
    documents: Iterable[Document],
    logged: Iterable[LoggedQuery],
    schema: Schema,
    *,
    with_trust: bool = False,
) -> CheckOutcome:
    outcome = CheckOutcome()
    for result in schema_findings(schema):
        document = Document(result.script.name, result.script.text, (Excerpt(result.script),))
        outcome.findings += _in_document(document, [result])
    for document in documents:
        results = [check_script(e.script, schema, with_trust=with_trust) for e in document.excerpts]
        outcome.findings += _in_document(document, results)
        outcome.checked += results
    runs = [(query, check_script(query.script, schema, with_trust=with_trust)) for query in logged]
    outcome.findings = [*dict.fromkeys(outcome.findings), *_ranked(runs)]
    outcome.checked += [result for _, result in runs]
    return outcome


def _in_document(document: Document, results: Sequence[Checked]) -> list[Located]:
    file = Lines(document.text)
    found = [Located(document.name, file.line(p.line), p, p.reason) for p in document.problems]
    for excerpt, result in zip(document.excerpts, results, strict=True):
        sql = Lines(excerpt.script.text)
        for finding in result.findings:
            moved = _moved(finding, excerpt, sql, document.text)
            identity = (
                f"{excerpt.label} {' '.join(unmarked(sql.line(finding.line)).split())}".strip()
            )
            found.append(Located(document.name, file.line(moved.line), moved, identity))
    return _collapsed(found, document)


def _moved(finding: Finding, excerpt: Excerpt, sql: Lines, file: str) -> Finding:
    if not excerpt.splices:
        return finding
    at = sql.offset(finding.line, finding.column)
    start, end = excerpt.origin(at), excerpt.origin(at + finding.length)
    line, column = StatementSource.whole(file).place(start)
    reason = f"in {excerpt.label}, {finding.reason}" if excerpt.label else finding.reason
    return replace(finding, line=line, column=column, length=max(1, end - start), reason=reason)


def _collapsed(found: list[Located], document: Document) -> list[Located]:
    """A file in another dialect, or one whose schema is missing, has one fault and not hundreds."""
    unchecked = [each for each in found if each.finding.kind is FindingKind.UNCHECKED]
    if len(unchecked) <= MOST_UNCHECKED:
        return found
    statements = len(document.problems) + sum(len(split(e.script.text)) for e in document.excerpts)
    if 2 * len(unchecked) <= statements:
        return found
    first = unchecked[0]
    count = f"{min(len(unchecked), statements):,} of this file's {statements:,} statements"
    reason = f"{count} cannot be checked. The first: {first.finding.reason}"
    rest = [each for each in found if each.finding.kind is not FindingKind.UNCHECKED]
    return [replace(first, finding=replace(first.finding, reason=reason)), *rest]


def _ranked(runs: Iterable[tuple[LoggedQuery, Checked]]) -> Iterator[Located]:
    """A fault that a shape has under several settings is one. The costliest comes first."""
    alike = defaultdict(list)
    for query, result in runs:
        sql, script = Lines(query.script.text), query.script
        for finding in result.findings:
            at = sql.offset(finding.line, finding.column)
            key = script.name, script.database, query.shape, len(shape_of(script.text[:at]))
            alike[*key, finding.kind].append(
                (query, replace(finding, line=query.line, column=at + 1))
            )
    found = []
    for group in alike.values():
        queries, (query, finding) = [query for query, _ in group], group[0]
        usage = Usage(
            query.script.database or "",
            sum(each.runs for each in queries),
            sum(each.milliseconds for each in queries) / 1000,
            sum(each.bytes_read for each in queries),
        )
        one_line = query.script.text.replace("\r", " ").replace("\n", " ")
        found.append(Located(query.script.name, one_line, finding, query.shape, usage))
    yield from sorted(found, key=lambda each: each.usage or Usage("", 0, 0, 0), reverse=True)
