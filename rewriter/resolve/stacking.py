"""Several tables read as one, their columns matched by name."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from shardjoin.plan.relation import Project, Union, Values
from shardjoin.rewriter.resolve.builder import Builder
from shardjoin.rewriter.resolve.namespace import Field, FromItem, Namespace
from shardjoin.semantics.expr import Expr, Literal


def stacked(
    parts: Sequence[Namespace], source: FromItem, build: Builder, like: Sequence[Field] = ()
) -> Namespace:
    """It has fields `like` these, or the first part's. One that a part lacks is its default."""
    label = ".".join((*source.qualifiers[-1:], ""))
    fields = [
        replace(field, column=build.column(label + field.name, field.column.type), source=source)
        for field in like or parts[0].fields
    ]
    branches = tuple(
        Project(part.node, tuple((build.copy(f.column), _value(f, part, build)) for f in fields))
        for part in parts
    )
    header = tuple(field.column for field in fields)
    return Namespace.of(Union(branches, header) if parts else Values(header, ()), fields, source)


def _value(wanted: Field, part: Namespace, build: Builder) -> Expr:
    type_, found = wanted.column.type, part.find((), wanted.name)
    return build.cast(found.expr, type_) if found else Literal(type_.default, type_)
