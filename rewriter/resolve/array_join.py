"""The ARRAY JOIN clause."""

from __future__ import annotations

from dataclasses import replace

from sqlglot import exp

from shardjoin.plan.relation import ArrayJoin
from shardjoin.rewriter.resolve.block import Block
from shardjoin.rewriter.resolve.calls import element_type
from shardjoin.rewriter.resolve.dispatch import term
from shardjoin.rewriter.resolve.identifiers import path_of
from shardjoin.rewriter.resolve.namespace import Field, Namespace
from shardjoin.rewriter.resolve.pipeline import Pipeline
from shardjoin.rewriter.sql import place, to_sql
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Expr
from shardjoin.semantics.types import Kind


def array_join(syntax: exp.Join, namespace: Namespace, block: Block) -> Namespace:
    """With an alias an element is a new column; without, it takes its array's name."""
    block.names.see(namespace)
    items = [item for node in (syntax.this, *syntax.expressions) for item in _arrays(node, block)]
    pipeline = Pipeline(namespace.node, block.build, block.pending)
    arrays = pipeline.columns([array for _, array, _ in items])
    elements = [block.build.column(name, element_type(array.type)) for name, array, _ in items]
    node = ArrayJoin(
        pipeline.node, tuple(zip(elements, arrays, strict=True)), syntax.side == "LEFT"
    )
    replaced, added = {}, []
    for (name, value, has_alias), array, element in zip(items, arrays, elements, strict=True):
        if has_alias or value != array:
            added.append(Field(name, element, None, in_star=False))
            block.names.aliases.defined.pop(name, None)
        else:
            replaced[array] = element
    names = {field.name for field in added}
    namespace = namespace.with_columns(node, replaced)
    fields = (replace(f, shadowed=True) if f.name in names else f for f in namespace.fields)
    return namespace.with_fields((*fields, *added))


def _arrays(node: exp.Expr, block: Block) -> list[tuple[str, Expr, bool]]:
    """Each array with the name of its element, and whether that is an alias."""
    assert block.names.namespace
    value, has_alias = node.unalias(), isinstance(node, exp.Alias)
    if isinstance(value, exp.Column):  # a Nested column is the arrays that start with its name
        prefix = ".".join(path_of(value)) + "."
        if nested := [
            field for field in block.names.namespace.fields if field.name.startswith(prefix)
        ]:
            new = f"{node.alias}." if has_alias else prefix
            return [(new + f.name.removeprefix(prefix), f.column, has_alias) for f in nested]
    found = term(value, block)
    block.pending.reject_aggregates(found.expr, "in ARRAY JOIN")
    array = found.expr
    if not array.type.is_list and array.type.kind is not Kind.OPAQUE:
        message = f"ARRAY JOIN needs an Array, and {to_sql(value)} is {array.type}"
        array = block.build.excuse(Error(Code.TYPE_MISMATCH, message, *place(node)), array)
    return [(node.alias if has_alias else found.name, array, has_alias)]
