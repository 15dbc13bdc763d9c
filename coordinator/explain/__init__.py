"""EXPLAIN: each stage of a query, shown as it really is."""

from __future__ import annotations

import json
from collections import deque

from sqlglot import exp

from shardjoin.coordinator.compiler import Compiler
from shardjoin.coordinator.explain.step import Step
from shardjoin.coordinator.explain.trees import pipeline_tree, plan_tree, syntax_tree
from shardjoin.coordinator.planner import plan
from shardjoin.coordinator.runner import Runner
from shardjoin.formats.result import Output
from shardjoin.rewriter.modes import explain_syntax
from shardjoin.rewriter.statements import Explain, SelectStatement
from shardjoin.semantics.errors import Code, Error, near, not_implemented
from shardjoin.semantics.settings.values import as_text, read
from shardjoin.semantics.types import STRING

# Those beyond `json` and `header` ask ClickHouse for more or less detail; we always give it all.
_OPTIONS = ("json", "header", "actions", "compact", "description", "indexes", "oneline", "pretty")


def explain(statement: Explain, compiler: Compiler, runner: Runner) -> Output:
    if not isinstance(statement.statement, SelectStatement):
        raise not_implemented("EXPLAIN of a statement other than SELECT")
    ast, options = statement.statement.ast, _chosen_options(statement)
    if statement.kind == "SYNTAX":
        sql = explain_syntax(
            ast, compiler.scope, lambda scan: compiler.snapshot.stored(scan).placed
        )
        lines = [_as_json({"Query": sql})] if "json" in options else sql.split("\n")
    else:
        trees = _trees(statement.kind, ast, compiler, runner, header="header" in options)
        lines = [line for tree in trees for line in tree.lines()]
        if "json" in options:
            lines = [_as_json(*({"Plan": tree.as_data()} for tree in trees))]
    rows = [(line.encode(errors="surrogateescape"),) for line in lines]
    return Output.of(["explain"], [STRING], rows)


def _trees(
    kind: str, ast: exp.Expr, compiler: Compiler, runner: Runner, *, header: bool
) -> list[Step]:
    """One tree, and another for WITH TOTALS."""
    if kind == "AST":
        return [syntax_tree(ast)]
    if kind not in ("PLAN", "PIPELINE", "ANALYZE"):
        raise not_implemented(f"EXPLAIN {kind}")
    query = compiler.resolve(ast)
    plans = [plan(root, compiler.environment) for root in (query.root, query.totals) if root]
    if kind == "PIPELINE":
        return [pipeline_tree(planned.root) for planned in plans]
    if kind == "ANALYZE":
        for planned in plans:
            deque(runner.execute(planned), maxlen=0)
    return [plan_tree(planned, runner.steps, header=header) for planned in plans]


def _chosen_options(statement: Explain) -> set[str]:
    for name in statement.options:
        if name not in _OPTIONS:
            message = f"Unknown setting {name} for EXPLAIN{near(name, _OPTIONS)}"
            raise Error(Code.UNKNOWN_SETTING, message)
    return {name for name, value in statement.options.items() if read(name, as_text(value), bool)}


def _as_json(*items: object) -> str:
    return json.dumps(items, indent=2, ensure_ascii=False)
