"""EXPLAIN: each stage of a query, shown as it really is."""

from __future__ import annotations

import json
from collections import deque

from sqlglot import exp

from shardjoin.coordinator.compiler import Compiler
from shardjoin.coordinator.explain.step import Step
from shardjoin.coordinator.explain.trees import pipeline_tree, plan_tree, syntax_tree
from shardjoin.coordinator.planner import plan_query
from shardjoin.coordinator.runner import Runner
from shardjoin.formats.result import Output
from shardjoin.rewriter.modes import explain_syntax
from shardjoin.rewriter.statements import Explain, SelectStatement
from shardjoin.semantics.errors import Code, Error, near, not_implemented
from shardjoin.semantics.settings.values import as_text, read
from shardjoin.semantics.types import STRING

# These ask ClickHouse for more or less detail; we always give it all.
_DETAILS = ("actions", "compact", "description", "indexes", "oneline", "pretty")
_OPTIONS = ("json", "header", "rules", *_DETAILS)


def explain(statement: Explain, compiler: Compiler, runner: Runner) -> Output:
    if not isinstance(statement.statement, SelectStatement):
        raise not_implemented("EXPLAIN of a statement other than SELECT")
    ast, options = statement.statement.ast, _chosen_options(statement)
    if statement.kind == "SYNTAX":
        sql = explain_syntax(
            ast, compiler.scope, lambda scan: compiler.snapshot.stored(scan).placed
        )
        lines = [_as_json({"Query": sql})] if "json" in options else sql.split("\n")
    elif statement.kind == "AST":
        lines = _shown(syntax_tree(ast), None, options)
    else:
        lines = _plan_lines(statement.kind, ast, compiler, runner, options)
    rows = [(line.encode(errors="surrogateescape"),) for line in lines]
    return Output.of(["explain"], [STRING], rows)


def _plan_lines(
    kind: str, ast: exp.Expr, compiler: Compiler, runner: Runner, options: set[str]
) -> list[str]:
    if kind not in ("PLAN", "PIPELINE", "ANALYZE"):
        raise not_implemented(f"EXPLAIN {kind}")
    planned = plan_query(compiler.resolve(ast), compiler.environment)
    rules = planned.logical.fired() if planned.logical and "rules" in options else None
    if kind == "PIPELINE":
        return _shown(pipeline_tree(planned.root), rules, options)
    if kind == "ANALYZE":
        deque(runner.execute(planned), maxlen=0)
    return _shown(plan_tree(planned.root, runner.steps, header="header" in options), rules, options)


def _shown(tree: Step, rules: list[str] | None, options: set[str]) -> list[str]:
    if "json" in options:
        return [_as_json({"Plan": tree.as_data()} | ({} if rules is None else {"Rules": rules}))]
    return [*tree.lines(), *([] if rules is None else [f"Rules: {', '.join(rules) or 'none'}"])]


def _chosen_options(statement: Explain) -> set[str]:
    for name in statement.options:
        if name not in _OPTIONS:
            message = f"Unknown setting {name} for EXPLAIN{near(name, _OPTIONS)}"
            raise Error(Code.UNKNOWN_SETTING, message)
    return {name for name, value in statement.options.items() if read(name, as_text(value), bool)}


def _as_json(*items: object) -> str:
    return json.dumps(items, indent=2, ensure_ascii=False)
