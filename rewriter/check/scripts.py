"""Checks and fixes a file of SQL, one statement after the other."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field, replace

from sqlglot import exp

from shardjoin.rewriter.catalog import TableName
from shardjoin.rewriter.check.finding import Finding
from shardjoin.rewriter.check.review import Review
from shardjoin.rewriter.check.silencing import Silencers
from shardjoin.rewriter.modes.edits import Edit, apply_edits
from shardjoin.rewriter.modes.prover import Prover
from shardjoin.rewriter.resolve import Scope, resolve
from shardjoin.rewriter.schema import Schema, Script, queries_in, replayed, scope_of
from shardjoin.rewriter.sql import Source, parse, split
from shardjoin.rewriter.statements import Insert, Statement
from shardjoin.semantics.errors import Error

MAX_PASSES = 4  # an IN that moved with its PREWHERE is only proved in its new place


@dataclass
class Checked:
    script: Script
    findings: list[Finding] = field(default_factory=list)
    queries: int = 0
    # The tables whose placement it relies on once fixed, each with a scope that knows it.
    trusted: dict[TableName, Scope] = field(default_factory=dict)


@dataclass(frozen=True)
class Fixed:
    script: Script
    trusted: set[TableName]  # the edits are right only if their keys placed their rows


@dataclass(frozen=True)
class _Query:
    source: Source
    position: int  # among the queries of its statement
    review: Review


def check_script(script: Script, schema: Schema, *, with_trust: bool = False) -> Checked:
    silencers = Silencers(script.text)
    queries, errors = _read(script.text, schema.scope_for(script), schema, silencers)
    checked, findings = Checked(script, queries=len(queries)), list(silencers.mistakes)
    for query in queries:
        try:
            findings += query.review.findings()
            if with_trust:
                scope = query.review.prover.layout.scope
                checked.trusted |= dict.fromkeys(query.review.trusted(), scope)
        except Error as error:
            errors.append(error.at(query.source.line, query.source.column))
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
    text, trusted = script.text, set[TableName]()
    for _ in range(MAX_PASSES):
        edits: list[Edit] = []
        for query in _read(text, schema.scope_for(script), schema, Silencers(text))[0]:
            if found := _sound_edits(query):
                edits += found
                trusted.update(query.review.trusted())
        if not edits:
            break
        text = apply_edits(text, edits)
    return Fixed(replace(script, text=text), trusted)


def _read(
    text: str, scope: Scope, schema: Schema, silencers: Silencers
) -> tuple[list[_Query], list[Error]]:
    queries, errors = [], []
    for source in split(text):
        try:
            statement = parse(source, scope.settings)
            layout = schema.layout(scope_of(statement, scope))
            for position, ast in enumerate(queries_in(statement)):
                queries.append(_Query(source, position, Review(Prover.of(ast, layout), silencers)))
                _require_target(statement, scope)
            scope = replayed(statement, scope)
        except Error as error:
            errors.append(error.at(source.line, source.column))
    return queries, errors


def _require_target(statement: Statement, scope: Scope) -> None:
    if isinstance(statement, Insert):
        try:
            scope.catalog.table(statement.name.qualified(scope.database))
        except Error as error:
            raise error.at(*statement.name.place) from None


def _sound_edits(query: _Query) -> list[Edit]:
    """None unless the edited query still resolves, to as many columns: its findings then stay."""
    source, prover = query.source, query.review.prover
    with suppress(Error):
        if edits := query.review.edits(source.script):
            fixed = apply_edits(source.script, edits, (source.start, source.end))
            scope = prover.layout.scope
            ast: exp.Expr = queries_in(parse(fixed, scope.settings))[query.position]
            if len(resolve(ast, scope).names) == len(prover.proof.query.names):
                return edits
    return []
