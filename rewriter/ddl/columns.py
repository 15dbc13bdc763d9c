"""From what CREATE TABLE says of columns, or a query gives, to their definitions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from shardjoin.plan.resolved import Query
from shardjoin.rewriter.catalog import ColumnDefinition
from shardjoin.rewriter.resolve import Scope, resolve_expression
from shardjoin.rewriter.resolve.standalone import default_values, in_dependency_order
from shardjoin.rewriter.sql import parse_columns
from shardjoin.rewriter.statements import ColumnDeclaration
from shardjoin.semantics.errors import Code, Error, not_implemented
from shardjoin.semantics.expr import Column
from shardjoin.semantics.type_parser import parse_type
from shardjoin.semantics.types import UNKNOWN, DataType, Kind, opaque


def define_columns(
    declarations: Sequence[ColumnDeclaration],
    scope: Scope,
    existing: Sequence[ColumnDefinition] = (),
) -> tuple[ColumnDefinition, ...]:
    """Their defaults may read the `existing` columns too."""
    flat = [column for declared in declarations for column in _flattened(declared)]
    columns = {column.name: column for column in existing}
    for declared in flat:
        try:
            if declared.name in columns and not scope.lenient:
                raise _repeated(declared.name)
            columns[declared.name] = _checked(declared, scope)
        except Error as error:
            raise error.at(*declared.place) from None
    untyped = {declared.name for declared in flat if declared.type is None}
    for column in in_dependency_order(tuple(columns.values())) if untyped else ():
        if column.name in untyped and column.default is not None:
            others = {name: Column(name, other.type) for name, other in columns.items()}
            type_ = resolve_expression(column.default, others, scope).type
            require_storable(column.name, type_, scope)
            columns[column.name] = replace(column, type=type_)
    if not scope.lenient and any(column.default for column in columns.values()):
        list(default_values(tuple(columns.values()), {}, scope))
    return tuple(columns[name] for name in dict.fromkeys(declared.name for declared in flat))


def definition(declared: ColumnDeclaration, type_: DataType) -> ColumnDefinition:
    kind, default = declared.default_kind, declared.default
    return ColumnDefinition(declared.name, type_, kind, default, declared.comment, declared.codec)


def result_columns(query: Query, scope: Scope) -> tuple[ColumnDefinition, ...]:
    columns: dict[str, ColumnDefinition] = {}
    for name, column in zip(query.names, query.root.columns, strict=True):
        if name in columns and not scope.lenient:
            raise _repeated(name)
        columns[name] = ColumnDefinition(name, column.type)
    return tuple(columns.values())


def require_storable(name: str, type_: DataType, scope: Scope) -> None:
    if scope.lenient:
        return
    if type_.kind is Kind.OPAQUE:
        raise not_implemented(f"Type {type_}, of column {name},")
    if type_.kind in (Kind.NOTHING, Kind.INTERVAL):
        message = f"Data type {type_} of column {name} cannot be used in tables"
        raise Error(Code.DATA_TYPE_CANNOT_BE_USED_IN_TABLES, message)
    for element in type_.elements:
        require_storable(name, element, scope)


def _repeated(name: str) -> Error:
    message = f"Cannot add column {name}: column with this name already exists"
    return Error(Code.ILLEGAL_COLUMN, message)


def _flattened(declared: ColumnDeclaration) -> Iterator[ColumnDeclaration]:
    """`n Nested(a T, b U)` is `n.a Array(T), n.b Array(U)`."""
    family, _, inner = (declared.type or "").partition("(")
    if family.strip() != "Nested":
        yield declared
        return
    for part in parse_columns(inner.removesuffix(")")):
        yield replace(declared, name=f"{declared.name}.{part.name}", type=f"Array({part.type})")


def _checked(declared: ColumnDeclaration, scope: Scope) -> ColumnDefinition:
    if declared.ttl and not scope.lenient:
        raise not_implemented("TTL")
    if declared.type is None:
        if declared.default is None:
            raise Error(Code.SYNTAX_ERROR, f"Column {declared.name} needs a type or a default")
        return definition(declared, UNKNOWN)
    try:
        type_ = parse_type(declared.type)
    except Error:
        if not scope.lenient:
            raise
        type_ = opaque(declared.type)
    require_storable(declared.name, type_, scope)
    return definition(declared, type_)
