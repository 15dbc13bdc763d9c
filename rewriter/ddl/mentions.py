"""Which columns the expressions in a table's definition read, found by name alone."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from itertools import accumulate

from sqlglot import exp

from shardjoin.rewriter.catalog import Table


def mentioned(trees: Iterable[exp.Expr | None], columns: Collection[str]) -> set[str]:
    """A name that is not among `columns` is given in full."""
    return {name for tree in trees if tree for _, name in _references(tree, columns)}


def key_columns(table: Table) -> set[str]:
    """Those that decide a row's partition and its place in a part."""
    return mentioned((*table.order_by, *table.partition_by), column_names(table))


def column_names(table: Table) -> set[str]:
    return {column.name for column in table.columns}


def renamed(tree: exp.Expr, old: str, new: str) -> exp.Expr:
    holder = exp.Paren(this=tree.copy())
    for node, name in list(_references(holder, [old])):
        if name == old:
            column: exp.Expr = exp.Column(this=exp.Identifier(this=new, quoted=False))
            for part in _path(node).removeprefix(old).split(".")[1:]:
                column = exp.Dot(this=column, expression=exp.to_identifier(part))
            node.replace(column)
    inner: exp.Expr = holder.this
    return inner


def _references(tree: exp.Expr, columns: Collection[str]) -> Iterator[tuple[exp.Expr, str]]:
    """`m.keys` reads the column `m`. A name after IN is parsed as a table's."""
    bound = {name.name for f in tree.find_all(exp.Lambda) for name in f.expressions}
    for node in tree.walk(prune=lambda node: isinstance(node, exp.Subquery)):
        if isinstance(node, exp.Column | exp.Table):
            prefixes = list(accumulate(_path(node).split("."), "{}.{}".format))
            if prefixes[0] not in bound:
                yield node, next((p for p in reversed(prefixes) if p in columns), prefixes[-1])


def _path(node: exp.Expr) -> str:
    assert isinstance(node, exp.Column | exp.Table)
    return ".".join(part.name for part in node.parts)
