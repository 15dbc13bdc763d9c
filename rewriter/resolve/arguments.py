"""Arguments that name something. They are read from the syntax alone, so the modes can too."""

from __future__ import annotations

from sqlglot import exp

from shardjoin.rewriter.catalog import TableName
from shardjoin.rewriter.resolve.block import Block
from shardjoin.rewriter.resolve.builder import Builder
from shardjoin.rewriter.resolve.constants import constant_text
from shardjoin.rewriter.resolve.dispatch import term
from shardjoin.rewriter.resolve.scope import Scope


def name_in(node: exp.Expr, what: str, scope: Scope) -> str:
    """A name with or without quotes, or a constant such as currentDatabase()."""
    if isinstance(node, exp.Column):
        return ".".join(part.name for part in node.parts)
    block = Block(Builder.of(scope))
    return constant_text(term(node, block).expr, what, block.build)


def qualified(name: str, scope: Scope) -> TableName:
    """`table` or `database.table`."""
    database, dot, table = name.partition(".")
    return TableName(database, table) if dot else TableName(scope.database, name)
