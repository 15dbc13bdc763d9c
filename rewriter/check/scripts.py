"""Checks and fixes a file of SQL, one statement after the other."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from shardjoin.rewriter.catalog import TableName
from shardjoin.rewriter.check.finding import Finding
from shardjoin.rewriter.check.silencing import Silencers
from shardjoin.rewriter.check.statement import MAX_PASSES, StatementReview
from shardjoin.rewriter.modes.edits import Edit, apply_edits
from shardjoin.rewriter.resolve import Scope
from shardjoin.rewriter.schema import Schema, Script, replayed, scope_of
from shardjoin.rewriter.sql import parse, split
from shardjoin.rewriter.statements import Insert, Statement
from shardjoin.semantics.errors import Error


@dataclass
class Checked:
    script: Script
    findings: list[Finding] = field(default_factory=list)
    queries: int = 0
    passed_over: int = 0  # statements that were not judged in full, be it in silence
    # The tables on whose placement it can rely once fixed, each with a scope that knows it.
    trusted: dict[TableName, Scope] = field(default_factory=dict)


@dataclass(frozen=True)
class Fixed:
    script: Script
    trusted: set[TableName]  # the edits are right only if their keys placed their rows
    worth_placing: set[TableName]  # with --placed for them, fewer rows would move


def check_script(script: Script, schema: Schema, *, with_trust: bool = False) -> Checked:
    silencers = Silencers(script.text)
    reviews, errors = _read(script.text, schema.scope_for(script), schema, silencers)
    checked, findings = Checked(script), list(silencers.mistakes)
    for review in reviews:
        try:
            findings += review.findings()
            checked.queries += len(review.queries)
            checked.passed_over += review.is_passed_over
            if with_trust:
                tables = (*review.trusted(), *review.worth_placing())
                checked.trusted |= dict.fromkeys(tables, review.layout.scope)
        except Error as error:
            errors.append(error.at(review.source.line, review.source.column))
    checked.passed_over += len(errors)
    findings += [f for f in map(Finding.unchecked, errors) if not silencers(f.kind, f.line)]
    once = {(f.line, f.column, f.kind.is_warning, f.kind): f for f in reversed(findings)}
    checked.findings = [once[key] for key in sorted(once)]
    return checked


def schema_findings(schema: Schema) -> list[Checked]:
    """The statements of the schema that could not be read."""
    checked: dict[Script, Checked] = {}
    silencers = {script: Silencers(script.text) for script in dict(schema.mistakes)}
    for script, error in schema.mistakes:
        finding = Finding.unchecked(error)
        if not silencers[script](finding.kind, finding.line):
            checked.setdefault(script, Checked(script)).findings.append(finding)
    return list(checked.values())


def fix_script(script: Script, schema: Schema) -> Fixed:
    text, trusted, worth_placing = script.text, set[TableName](), set[TableName]()
    for _ in range(MAX_PASSES):
        edits: list[Edit] = []
        for review in _read(text, schema.scope_for(script), schema, Silencers(text))[0]:
            if found := review.edits():
                edits += found
                trusted.update(review.trusted())
                worth_placing.update(review.worth_placing())
        if not edits:
            break
        text = apply_edits(text, edits)
    return Fixed(replace(script, text=text), trusted, worth_placing)


def _read(
    text: str, scope: Scope, schema: Schema, silencers: Silencers
) -> tuple[list[StatementReview], list[Error]]:
    reviews, errors = [], []
    for source in split(text):
        try:
            statement = parse(source, scope.settings)
            layout = schema.layout(scope_of(statement, scope))
            review = StatementReview(statement, source, layout, silencers)
            has_query = bool(review.queries)
            reviews.append(review)
            if has_query:
                _require_target(statement, scope)
            scope = replayed(statement, scope)
        except Error as error:
            errors.append(error.at(source.line, source.column))
    return reviews, errors


def _require_target(statement: Statement, scope: Scope) -> None:
    if isinstance(statement, Insert):
        try:
            scope.catalog.table(statement.name.qualified(scope.database))
        except Error as error:
            raise error.at(*statement.name.place) from None
