"""Reading a view, with or without parameters. It sees no name of the query that reads it."""

from __future__ import annotations

from dataclasses import replace

from sqlglot import exp

from shardjoin.plan.relation import Project
from shardjoin.rewriter.catalog import Table
from shardjoin.rewriter.resolve.block import Block
from shardjoin.rewriter.resolve.builder import Builder
from shardjoin.rewriter.resolve.dispatch import resolve_rows, term
from shardjoin.rewriter.resolve.names import Names
from shardjoin.rewriter.resolve.term import Rows
from shardjoin.rewriter.sql import place, to_sql
from shardjoin.rewriter.sql.ctes import BODY
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Expr


def view_arguments(call: exp.Expr, block: Block) -> dict[str, Expr]:
    return dict(_argument(node, block.subquery(correlated=False)) for node in call.expressions)


def view_rows(view: Table, syntax: exp.Expr, block: Block, arguments: dict[str, Expr]) -> Rows:
    assert view.view is not None
    inner = replace(block.nested(Names()), build=replace(block.build, view_arguments=arguments))
    try:
        rows = resolve_rows(syntax.args.get(BODY) or view.view, inner)
    except Error as error:  # its place is in the text of CREATE VIEW
        prefix = "" if error.message.startswith("In view") else f"In view {view.name}: "
        raise Error(Code(error.code), prefix + error.message) from None
    return _as_declared(rows, view, block.build) if view.columns else rows


def _argument(node: exp.Expr, block: Block) -> tuple[str, Expr]:
    if not (isinstance(node, exp.EQ) and isinstance(node.this, exp.Column)):
        message = f"A view takes its parameters as name = value, not {to_sql(node)}"
        raise Error(Code.BAD_ARGUMENTS, message, *place(node))
    return node.this.name, term(node.expression, block).expr


def _as_declared(rows: Rows, view: Table, build: Builder) -> Rows:
    """The tables under a view may have been made anew, with other columns."""
    found = dict(zip(rows.names, rows.node.columns, strict=True))
    declared = [(column.name, column.type) for column in view.columns]
    is_same = declared == [(name, column.type) for name, column in found.items()]
    if is_same or build.scope.lenient or any(type_.is_opaque for _, type_ in declared):
        return rows
    values: list[Expr] = []
    for name, type_ in declared:
        if name not in found:
            message = f"The query of view {view.name} gives no column {name}"
            raise Error(Code.NOT_FOUND_COLUMN_IN_BLOCK, message)
        values.append(
            build.cast(found[name], type_.or_null() if found[name].type.nullable else type_)
        )
    names = tuple(name for name, _ in declared)
    items = ((build.column(n, value.type), value) for n, value in zip(names, values, strict=True))
    return Rows(Project(rows.node, tuple(items)), names)
