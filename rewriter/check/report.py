"""Findings for people, for programs and for GitHub's annotations."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass

from shardjoin.rewriter.catalog import TableName
from shardjoin.rewriter.check.finding import Finding
from shardjoin.semantics.wording import counted, in_units, printable, width

CONTEXT = 80  # characters shown on either side of a finding, in a longer line


@dataclass(frozen=True)
class Usage:
    """What the runs of a logged query came to."""

    database: str
    runs: int
    seconds: float
    bytes_read: int

    def __lt__(self, other: Usage) -> bool:
        """Total time weighs how often it ran with what each run cost."""
        ours, theirs = ((u.seconds, u.bytes_read, u.runs) for u in (self, other))
        return ours < theirs

    def __str__(self) -> str:
        where = f" in {self.database}" if self.database else ""
        read = in_units(self.bytes_read, 1000, (" B", " kB", " MB", " GB", " TB", " PB"))
        return (
            f"ran {counted(self.runs, 'time')}{where}, took {self.seconds:,.1f} s and read {read}"
        )


@dataclass(frozen=True)
class Located:
    file: str
    source: str  # its line
    finding: Finding
    identity: str  # what a baseline knows it by
    usage: Usage | None = None
    is_strict: bool = False

    @property
    def severity(self) -> str:
        return "warning" if self.finding.kind.is_warning and not self.is_strict else "error"


def assumption(tables: Iterable[TableName]) -> str:
    names = ", ".join(map(str, tables))
    return (
        f"this assumes that every row of {names} was written through the sharding key; "
        "--placement-sql tests that, and --untrusted TABLE withdraws it"
    )


def as_text(findings: Sequence[Located]) -> str:
    return "".join(f"{printable(line)}\n" for each in findings for line in _text_lines(each))


def _text_lines(each: Located) -> Iterator[str]:
    finding, at = each.finding, each.finding.column - 1
    where = f"{each.file}:{finding.line}:{finding.column}"
    yield f"{where}: {each.severity}[{finding.kind}]: {finding.reason}"
    before, rest = each.source[:at], each.source[at:]
    before = f"…{before[-CONTEXT:]}" if len(before) > 2 * CONTEXT else before
    rest = f"{rest[:CONTEXT]}…" if len(rest) > 2 * CONTEXT else rest
    yield f"    {before}{rest}"
    indent, length = (width(printable(text)) for text in (before, rest[: finding.length]))
    yield f"    {' ' * indent}{'^' * max(1, length)}"
    if each.usage:
        yield f"    log: {each.usage}"
    yield f"    remedy: {finding.remedy}"
    if finding.trusts:
        yield f"    note: {assumption(finding.trusts)}"
    yield ""


def as_json(findings: Sequence[Located]) -> str:
    items = [
        {
            "name": each.finding.kind,
            "severity": each.severity,
            "file": each.file,
            "line": each.finding.line,
            "column": each.finding.column,
            "source": each.source.encode(errors="replace").decode(),
            "reason": each.finding.reason,
            "remedy": each.finding.remedy,
            "assumes_placed": [str(name) for name in each.finding.trusts],
            "releases": each.finding.releases or None,
            **(asdict(each.usage) if each.usage else {}),
        }
        for each in findings
    ]
    return json.dumps(items, indent=2) + "\n"


def as_github(findings: Sequence[Located]) -> str:
    return "".join(map(_workflow_command, findings))


def _workflow_command(each: Located) -> str:
    finding = each.finding
    file = _escaped(each.file).replace(":", "%3A").replace(",", "%2C")
    end = min(finding.column + finding.length - 1, max(len(each.source), finding.column))
    where = f"file={file},line={finding.line},col={finding.column},endColumn={end}"
    note = f"\nNote: {assumption(finding.trusts)}" if finding.trusts else ""
    note += f"\nLog: {each.usage}" if each.usage else ""
    message = _escaped(f"{finding.reason}\nRemedy: {finding.remedy}{note}")
    return f"::{each.severity} {where},title={finding.kind}::{printable(message)}\n"


def _escaped(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


FORMATS: dict[str, Callable[[Sequence[Located]], str]] = {
    "text": as_text,
    "json": as_json,
    "github": as_github,
}
