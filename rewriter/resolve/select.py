"""One SELECT."""

from __future__ import annotations

from dataclasses import dataclass

from sqlglot import exp

from shardjoin.plan.node import Node
from shardjoin.plan.relation import Project
from shardjoin.plan.resolved import Select
from shardjoin.rewriter.resolve.block import Block
from shardjoin.rewriter.resolve.dispatch import resolve_rows, term
from shardjoin.rewriter.resolve.grouping import Grouping, group, grouping_of
from shardjoin.rewriter.resolve.joins import from_clause
from shardjoin.rewriter.resolve.matchers import terms
from shardjoin.rewriter.resolve.ordering import Finish
from shardjoin.rewriter.resolve.pipeline import Pipeline, as_condition
from shardjoin.rewriter.resolve.term import Rows, Term
from shardjoin.rewriter.sql import place, settings_of
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Column, Expr

_CLAUSES_WITH_ALIASES = (
    *("expressions", "distinct", "prewhere", "where", "group", "having"),
    *("windows", "qualify", "order", "limit_by", "limit"),
)


@dataclass(frozen=True)
class Clauses:
    """A SELECT with its expressions resolved, and its steps made as far as WHERE."""

    syntax: exp.Expr
    block: Block
    pipeline: Pipeline
    selected: list[Term]
    grouping: Grouping
    having: Expr | None
    qualify: Expr | None
    finish: Finish

    @property
    def is_grouped(self) -> bool:
        return bool(
            self.syntax.args.get("group")
            or self.block.pending.aggregates
            or self.block.pending.groupings
        )


@resolve_rows.register
def _select(select: exp.Select, parent: Block) -> Rows:
    try:
        clauses = _clauses(select, parent)
        node = _steps(clauses)
    except Error as error:
        raise error.at(*place(select)) from None
    return Rows(
        Select(node, clauses.block.settings, select), tuple(t.name for t in clauses.selected)
    )


def _block(select: exp.Expr, parent: Block) -> Block:
    settings = parent.settings
    if select.args.get("settings"):
        try:
            settings = settings.updated(settings_of(select), lenient=parent.scope.lenient)
        except Error as error:
            raise error.at(*place(select.args["settings"][0])) from None
    block = parent.child(settings)
    block.state.count_source()
    block.names.define_with(select.args.get("with_"))
    for key in _CLAUSES_WITH_ALIASES:
        clause = select.args.get(key) or []
        for node in clause if isinstance(clause, list) else [clause]:
            block.names.aliases.define_all_in(node)
    for join in select.args.get("joins") or ():
        if on := join.args.get("on"):
            block.names.aliases.define_all_in(on)
    block.names.windows = {window.name: window for window in select.args.get("windows") or ()}
    return block


def _clauses(select: exp.Expr, parent: Block) -> Clauses:
    block = _block(select, parent)
    namespace = from_clause(select, block)
    block.names.see(namespace)
    selected = terms(select.expressions, block)
    if not selected:
        raise Error(Code.EMPTY_LIST_OF_COLUMNS_QUERIED, "The SELECT has no columns left")
    pipeline = Pipeline(namespace.node, block.build, block.pending)
    if where := _condition(select, "WHERE", block):
        pipeline.filter(where)
    grouping = grouping_of(select.args.get("group"), selected, block)
    having, qualify = _condition(select, "HAVING", block), _condition(select, "QUALIFY", block)
    finish = Finish.of(select, selected, block)
    return Clauses(select, block, pipeline, selected, grouping, having, qualify, finish)


def _condition(select: exp.Expr, word: str, block: Block) -> Expr | None:
    clause = select.args.get(word.lower())
    if clause is None:
        return None
    expr = term(clause.this, block).expr
    try:
        if word == "WHERE":
            block.pending.reject_aggregates(expr, "in WHERE")
        elif word == "HAVING":
            block.pending.reject_windows(expr, "in HAVING")
    except Error as error:
        raise error.at(*place(clause)) from None
    return as_condition(expr, clause, word, block.build)


def _steps(clauses: Clauses) -> Node:
    pipeline, finish, selected = clauses.pipeline, clauses.finish, clauses.selected
    if clauses.is_grouped:
        group(pipeline, clauses.block.names, clauses.grouping, clauses.having)
    elif clauses.having is not None:
        pipeline.filter(clauses.having)
    pipeline.add_windows()
    if clauses.qualify is not None:
        pipeline.filter(clauses.qualify)
    pipeline.unroll(clauses.block.pending.unrolled.values())
    exprs = [item.expr for item in selected]
    if not finish.has_steps:
        node = _projection(pipeline, [pipeline.ready(expr) for expr in exprs], selected)
        return finish.limited(node, (), clauses.block)
    columns = pipeline.columns(exprs, [item.name for item in selected])
    columns = finish.add_steps(pipeline, columns, clauses.block)
    return _projection(pipeline, list(columns), selected)


def _projection(pipeline: Pipeline, exprs: list[Expr], selected: list[Term]) -> Node:
    """A column is passed on under its own id the first time that it is selected."""
    unused = set(pipeline.node.columns)
    items: list[tuple[Column, Expr]] = []
    for expr, item in zip(exprs, selected, strict=True):
        if isinstance(expr, Column) and expr in unused:
            unused.remove(expr)
            items.append((expr, expr))
        else:
            items.append((pipeline.build.column(item.name, expr.type), expr))
    return Project(pipeline.node, tuple(items))
